//! `run --merge`: jobs land while others are at work.

use crate::harness::{Sandbox, has};
use crate::scheduling::PATIENT;

#[test]
fn a_job_lands_while_another_is_still_coding() {
    let s = Sandbox::new();
    s.agent(
        "code",
        &format!("test $GIT_AGENT_ID = slow || {{ touch quick; exit; }}\n{PATIENT}"),
    );
    let mut runner = s.spawn("git-agent run quick slow -m task --merge");
    s.until("test -f quick");
    assert_eq!(s.state("slow"), "running");
    s.sh("touch $T/go");
    assert!(runner.wait().unwrap().success());
}

#[test]
fn jobs_go_on_coding_while_a_merge_is_checked_and_then_land_as_one_batch() {
    let s = Sandbox::new();
    s.agent(
        "code",
        &format!("test $GIT_AGENT_ID = first || {{ {PATIENT}; }}\ntouch $GIT_AGENT_ID.txt"),
    );
    s.check("git log -1 --format=%s | grep \"Merge branch 'agent\" || exit 0\necho >> $T/landing\nuntil test -f $T/land; do sleep 0.05; done");
    s.sh("git agent add first -m task");
    s.sh("git agent run first");
    s.sh("git agent add b c d -m task");
    s.commit("touch news");
    let mut runner = s.spawn("git-agent run b c d --merge");
    let mut merge = s.spawn("git-agent merge first");
    s.until("test -f $T/landing");
    s.sh("touch $T/go");
    s.until("test $(grep -c ': ready' $T/background) = 3");
    s.sh("touch $T/land");
    assert!(merge.wait().unwrap().success() && runner.wait().unwrap().success());
    assert!(s.read("../landing").len() <= 3);
    s.assert_no_jobs();
}

#[test]
fn a_job_starts_from_the_base_as_it_is_when_it_gets_its_slot() {
    for base in ["main", "origin/main"] {
        let s = Sandbox::cloned();
        s.agent("code", &format!("ls > $T/saw.$GIT_AGENT_ID\n{PATIENT}"));
        let mut runner = s.spawn(&format!("git-agent run one two -j 1 -m task --base {base}"));
        s.until("test -f $T/started.one");
        s.commit("touch news");
        s.sh("git -C $T/remote fetch -q $T/repo main:main");
        // Jobs that start within a few seconds of each other share a fetch.
        s.sh("sleep 5");
        s.sh("touch $T/go");
        assert!(runner.wait().unwrap().success());
        has(&s.read("../saw.two"), "news");
    }
}

#[test]
fn many_jobs_on_one_line_all_land_and_none_conflicts_twice_with_a_job_that_was_sent_back() {
    let s = Sandbox::new();
    s.agent(
        "code",
        "echo $GIT_AGENT_ID >> $T/calls
         { grep '^j' list; echo $GIT_AGENT_ID; } | sort -u > new
         mv new list",
    );
    s.commit("touch list");
    s.sh("git agent run $(seq -f j%g 8) -j 8 -m task --merge");
    assert_eq!(s.read("list").lines().count(), 8);
    // A job that is sent back early may meet one first try more.
    assert!(s.read("../calls").lines().count() <= 8 + 2 * 7);
}

#[test]
fn a_job_that_was_sent_back_by_landing_is_taken_up_again_after_a_kill() {
    let s = Sandbox::new();
    s.agent(
        "code",
        &format!("test $GIT_AGENT_ROUND = 1 || {{ {PATIENT}; }}\necho $GIT_AGENT_ID > a.txt"),
    );
    let mut runner = s.spawn("git-agent run one two -m task --merge");
    s.until("ls $T/started.*");
    runner.kill().unwrap();
    runner.wait().unwrap();
    s.sh("touch $T/go");
    s.until("git agent run --all --merge");
    s.assert_no_jobs();
}
