//! A failure of git's or of our own is reported as that, and never taken for an answer.

use crate::harness::{Sandbox, has, lacks};

#[test]
fn our_own_failure_blocks_one_job_as_internal_and_the_others_go_on() {
    for (sabotage, words) in [
        (
            "echo x > x; echo 'x filter=broken' > .gitattributes",
            "broken",
        ),
        (
            "echo x > x; echo junk > $GIT_AGENT_ROOT/.git/refs/heads/agent/bad",
            "agent/bad",
        ),
    ] {
        let s = Sandbox::new();
        s.sh("git config filter.broken.clean false");
        s.sh("git config filter.broken.required true");
        s.agent(
            "code",
            &format!("if test $GIT_AGENT_ID = bad; then {sabotage}; else touch good; fi"),
        );
        s.says(
            1,
            "git agent run bad good -j 1 -m task",
            "bad: blocked: internal",
        );
        has(&s.read(".git/git-agent/jobs/bad/job.json"), words);
        assert_eq!(s.state("good"), "ready");
    }
}

#[test]
fn a_broken_signer_is_not_the_agents_fault_and_costs_no_second_call() {
    let s = Sandbox::new();
    s.simple_agent();
    s.expect(
        1,
        "git -c commit.gpgSign=true -c gpg.program=false agent run one -m task",
    );
    assert_eq!(s.state("one"), "blocked: internal");
    s.sh("git agent run one");
    assert_eq!(s.read(".worktrees/one/one.txt"), "one\n");
}

#[test]
fn a_ref_that_cannot_be_read_is_not_a_ref_that_is_gone() {
    let s = Sandbox::new();
    s.simple_agent();
    s.sh("git agent run one two -m task");
    s.sh("echo junk > .git/refs/heads/agent/one");
    let listed = s.expect(0, "git agent list");
    has(&listed.err, "cannot read the ref 'refs/heads/agent/one'");
    assert_eq!([s.state("one"), s.state("two")], ["open", "ready"]);
    for command in ["merge one", "drop one", "run one"] {
        let said = s.expect(128, &format!("git agent {command}")).err;
        has(&said, "cannot read the ref");
        lacks(&said, "deleted");
    }
    assert!(s.exists(".worktrees/one/one.txt"));
}

#[test]
fn a_folder_of_records_that_cannot_be_read_is_not_an_empty_one() {
    let s = Sandbox::new();
    s.sh("git agent add one");
    s.sh("mv .git/git-agent/jobs $T/jobs");
    s.sh("touch .git/git-agent/jobs");
    lacks(&s.expect(128, "git agent list").err, "No jobs");
}

#[test]
fn a_dependency_whose_record_is_damaged_is_named() {
    let s = Sandbox::new();
    s.simple_agent();
    s.sh("git agent run one -m task");
    s.sh("git agent add two --after one -m task");
    s.sh("echo '{' > .git/git-agent/jobs/one/job.json");
    s.says(1, "git agent run two", "the record of job 'one' is damaged");
}
