//! A failure of git's or of our own is reported as that, and never taken for an answer.

use snapbox::str;

use crate::harness::{Sandbox, has};

#[test]
fn our_own_failure_blocks_one_job_as_internal_and_the_others_go_on() {
    for (sabotage, words, output) in [
        (
            "echo x > x; echo 'x filter=broken' > .gitattributes",
            "broken",
            str![[r#"
JOB   STATE              ROUNDS  NOTES
bad   blocked: internal  1       git add failed: external filter '[..] __filter false %f' failed 1
good  ready              1       unchecked
--- stderr
warning: the guard is off: agents can do whatever you can
good: queued
bad: code, round 1: coder
bad: blocked: internal
good: code, round 1: coder
good: ready
hint: 'git agent next' says what to do with each
"#]],
        ),
        (
            "echo x > x; echo junk > $GIT_AGENT_ROOT/.git/refs/heads/agent/bad",
            "agent/bad",
            str![[r#"
JOB   STATE  ROUNDS  NOTES
bad   open   1       branch deleted
good  ready  1       unchecked
--- stderr
warning: the guard is off: agents can do whatever you can
good: queued
bad: code, round 1: coder
bad: blocked: internal
good: code, round 1: coder
good: ready
warning: bad: cannot read its full status: cannot read the ref 'refs/heads/agent/bad': The reference at "refs/heads/agent/bad" could not be decoded: Reference content could not be parsed, input="junk\n"
hint: 'git agent next' says what to do with each
"#]],
        ),
    ] {
        let s = Sandbox::new();
        s.sh("git config filter.broken.clean false");
        s.sh("git config filter.broken.required true");
        s.agent(
            "code",
            &format!("if test $GIT_AGENT_ID = bad; then {sabotage}; else touch good; fi"),
        );
        s.prints(1, "git agent run bad good -j 1 -m task", output);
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
    s.prints(0, "git agent list", str![[r#"
JOB  STATE  COMMITS  NOTES           TASK
one  open            branch deleted  task
two  ready  +1       unchecked       task
--- stderr
warning: one: cannot read its full status: cannot read the ref 'refs/heads/agent/one': The reference at "refs/heads/agent/one" could not be decoded: Reference content could not be parsed, input="junk\n"
"#]]);
    assert_eq!([s.state("one"), s.state("two")], ["open", "ready"]);
    for command in ["merge one", "drop one", "run one"] {
        s.prints(128, &format!("git agent {command}"), str![[r#"
--- stderr
fatal: cannot [..]read the ref 'refs/heads/agent/one': The reference at "refs/heads/agent/one" could not be decoded: Reference content could not be parsed, input="junk\n"
"#]]);
    }
    assert!(s.exists(".worktrees/one/one.txt"));
}

#[test]
fn a_folder_of_records_that_cannot_be_read_is_not_an_empty_one() {
    let s = Sandbox::new();
    s.sh("git agent add one");
    s.sh("mv .git/git-agent/jobs $T/jobs");
    s.sh("touch .git/git-agent/jobs");
    s.prints(
        128,
        "git agent list",
        str![[r#"
--- stderr
fatal: cannot use '$T/repo/.git/git-agent/jobs': Not a directory (os error 20)
"#]],
    );
}

#[test]
fn a_dependency_whose_record_is_damaged_is_named() {
    let s = Sandbox::new();
    s.simple_agent();
    s.sh("git agent run one -m task");
    s.sh("git agent add two --after one -m task");
    s.sh("echo '{' > .git/git-agent/jobs/one/job.json");
    s.prints(1, "git agent run two", str![[r#"
JOB  STATE  ROUNDS
two  open   0
--- stderr
warning: the guard is off: agents can do whatever you can
two: blocked: internal
warning: two: cannot read its full status: the record of job 'one' is damaged: EOF while parsing an object at line 2 column 0
hint: 'git agent doctor --fix' mends it, and keeps every commit and file
hint: 'git agent show two' says more; to go on: git agent run two
"#]]);
}
