//! A follow-up stays open, and keeps its job from landing or being cleaned up, until an agent has
//! finished with it.

use snapbox::str;

use crate::harness::{Sandbox, has};

#[test]
fn a_follow_up_to_a_landed_job_outlives_a_run_that_ends_early() {
    for early_end in [
        "echo 5h > $GIT_AGENT_OUTBOX/unavailable.txt; exit 1",
        "echo 'Which one?' > $GIT_AGENT_OUTBOX/question.md",
        "exit 1",
    ] {
        let s = Sandbox::new();
        s.check("true");
        s.coded(0, "x", "touch x");
        s.sh("git config agent.onLimit stop
              git agent merge x --no-cleanup
              git agent tell x -m 'Also add more'");
        s.agent("code", early_end);
        s.expect(1, "git agent run --all --merge");
        s.sh("git agent gc");
        has(&s.state("x"), "blocked");
        assert_eq!(s.job("x")["follow_ups"][0]["state"], "open", "{early_end}");

        s.agent("code", "touch more");
        s.sh("git agent run x -m 'Go on' --merge; test -e more");
        assert_eq!(s.job("x")["follow_ups"][0]["state"], "done");
    }
}

#[test]
fn a_job_with_an_open_follow_up_is_merged_only_by_force() {
    let s = Sandbox::new();
    s.check("true");
    s.coded(0, "x", "touch x");
    s.sh("git agent tell x -m 'Not like that'");
    s.prints(
        128,
        "git agent merge x",
        str![[r#"
--- stderr
error: x: not merged: it has a follow-up that its agent has yet to finish
hint: 'git agent run x --merge' gives the follow-up to the agent; --force lands the job as it is
"#]],
    );
    s.sh("test ! -e x; git agent merge x --force; test -e x");
}

#[test]
fn tell_calls_off_a_landing_and_the_rest_of_the_batch_lands() {
    let s = Sandbox::new();
    s.check(
        "test -e migration -a -e y -a ! -e $T/told || exit 0
         touch $T/landing; until test -e $T/told; do sleep 0.1; done",
    );
    s.agent(
        "code",
        "if grep -q 'Keep the table' $PROMPT; then echo keep; else echo drop; fi > migration",
    );
    s.sh("git agent run x -m 'Write the migration'");
    s.worked("y", "touch y");
    s.sh("git agent run y --from checks");
    let mut run = s.spawn("git-agent run --all --merge");
    s.until("test -e $T/landing");
    s.sh("git agent tell x -m 'Keep the table'; touch $T/told");
    run.wait().unwrap();
    assert_eq!(s.sh("cat y migration"), "keep");
    let landed = "git log --first-parent -p --format= main -- migration | grep '^+[a-z]'";
    assert_eq!(s.sh(landed), "+keep");
}

#[test]
fn bare_wait_tells_once_of_a_job_that_blocked_before_it_was_called() {
    let s = Sandbox::new();
    s.agent("code", "echo 'Which one?' > $GIT_AGENT_OUTBOX/question.md");
    s.sh("git agent run x -m task --detach");
    s.until("git agent list | grep -q blocked");
    s.prints(
        1,
        "git agent wait",
        str![[r#"
JOB  STATE              ROUNDS  NOTES
x    blocked: question  1       Which one?
--- stderr
hint: 'git agent show x' says more; to go on: git agent run x -m '<answer>'
"#]],
    );
    s.prints(
        0,
        "git agent wait",
        str![[r#"
--- stderr
No job is running.
"#]],
    );
}

#[test]
#[ignore = "needs strace"]
fn what_the_user_types_is_synced_before_it_replaces_a_record() {
    let s = Sandbox::new();
    s.allow("strace");
    s.sh("git config agent.hold true");
    s.coded(
        1,
        "held",
        "mkdir -p .github/workflows; touch .github/workflows/ci.yml",
    );
    s.script("bin/comment", "echo 'A comment' >> \"$1\"");
    for command in [
        "add x -m 'A task'",
        "tell x -m 'A follow-up'",
        "approve held",
        "review held",
    ] {
        s.sh(&format!(
            "GIT_EDITOR=comment strace -f -y -o $T/trace -e trace=fsync,fdatasync git agent {command}"
        ));
        // Both the file and the folder that names it are synced.
        let syncs = s.sh("grep -c 'sync(.*/git-agent/' $T/trace");
        assert!(syncs.parse::<u32>().unwrap() >= 2, "{command}");
    }
}
