//! Whatever git runs for a run has a time limit, and ends with `stop` or the runner. Every wait can
//! be interrupted.

use snapbox::str;

use crate::harness::{Sandbox, has};
use crate::scheduling::PATIENT;

/// Hangs, in a process whose pid is in `$T/hanging`. It is a grandchild of the git that ran it.
const HANG: &str = "sh -c 'echo $$ > $T/pid; mv $T/pid $T/hanging; exec sleep 600'; :";

/// A job for which git runs a program that hangs: a hook of this name, a clean filter or a signer.
fn hanging_in(place: &str) -> Sandbox {
    let s = Sandbox::new();
    s.simple_agent();
    s.sh("git agent add one -m task");
    // Only once, so that tidying up and the next run can get through.
    s.script("bin/hang", &format!("test -f $T/hanging || {{ {HANG}; }}"));
    match place {
        "clean filter" => {
            s.sh("echo 'one.txt filter=slow' > .git/info/attributes");
            s.sh("git config filter.slow.clean 'hang; cat'");
        }
        "signer" => {
            s.sh("git config commit.gpgSign true");
            s.sh("git config gpg.program hang");
        }
        hook => s.hook(hook, "hang"),
    }
    s
}

#[track_caller]
fn assert_hang_has_ended(s: &Sandbox) {
    s.until("not grep -q 'State:.[SR]' /proc/$(cat $T/hanging)/status");
}

#[test]
fn a_hook_that_hangs_is_ended_at_the_time_limit_and_the_work_is_kept() {
    for (place, output) in [
        (
            "pre-commit",
            str![[r#"
JOB  STATE             ROUNDS  NOTES
one  blocked: timeout  1       git commit, or a program that it ran, did not end within 2s
--- stderr
warning: the guard is off: agents can do whatever you can
warning: there are no checks, so work will land untested
hint: 'git agent init' sets some up
one: code, round 1: coder
one: blocked: timeout
hint: 'git agent show one' says more; to go on: git agent run one
"#]],
        ),
        (
            "commit-msg",
            str![[r#"
JOB  STATE             ROUNDS  NOTES
one  blocked: timeout  1       git hook, or a program that it ran, did not end within 2s
--- stderr
warning: the guard is off: agents can do whatever you can
warning: there are no checks, so work will land untested
hint: 'git agent init' sets some up
one: code, round 1: coder
one: blocked: timeout
hint: 'git agent show one' says more; to go on: git agent run one
"#]],
        ),
        (
            "post-commit",
            str![[r#"
JOB  STATE             ROUNDS  NOTES
one  blocked: timeout  1       git commit, or a program that it ran, did not end within 2s
--- stderr
warning: the guard is off: agents can do whatever you can
warning: there are no checks, so work will land untested
hint: 'git agent init' sets some up
one: code, round 1: coder
one: blocked: timeout
hint: 'git agent show one' says more; to go on: git agent run one
"#]],
        ),
        (
            "pre-merge-commit",
            str![[r#"
JOB  STATE  ROUNDS  NOTES
one  ready  1       unchecked
--- stderr
warning: the guard is off: agents can do whatever you can
warning: there are no checks, so work will land untested
hint: 'git agent init' sets some up
one: code, round 1: coder
one: ready
error: one: not merged: git merge, or a program that it ran, did not end within 2s
hint: read it with 'git agent diff one', and land it with 'git agent merge one'
"#]],
        ),
        (
            "clean filter",
            str![[r#"
JOB  STATE             ROUNDS  NOTES
one  blocked: timeout  1       git add, or a program that it ran, did not end within 2s
--- stderr
warning: the guard is off: agents can do whatever you can
warning: there are no checks, so work will land untested
hint: 'git agent init' sets some up
one: code, round 1: coder
one: blocked: timeout
hint: 'git agent show one' says more; to go on: git agent run one
"#]],
        ),
        (
            "signer",
            str![[r#"
JOB  STATE             ROUNDS  NOTES
one  blocked: timeout  1       git commit, or a program that it ran, did not end within 2s
--- stderr
warning: the guard is off: agents can do whatever you can
warning: there are no checks, so work will land untested
hint: 'git agent init' sets some up
one: code, round 1: coder
one: blocked: timeout
hint: 'git agent show one' says more; to go on: git agent run one
"#]],
        ),
    ] {
        let s = hanging_in(place);
        s.prints(1, "git -c agent.timeout=2s agent run one --merge", output);
        let at_landing = place == "pre-merge-commit";
        assert_eq!(
            s.state("one"),
            if at_landing {
                "ready"
            } else {
                "blocked: timeout"
            },
            "{place}"
        );
        assert_hang_has_ended(&s);
        s.sh("git -c commit.gpgSign=false agent run one --merge");
        assert_eq!(s.read("one.txt"), "one\n");
    }
}

#[test]
fn a_hook_that_hangs_ends_with_a_stop_or_with_the_runner() {
    for place in ["pre-commit", "pre-merge-commit", "signer"] {
        for end in [
            "git agent stop one",
            "kill -TERM $RUNNER",
            "kill -KILL $RUNNER",
        ] {
            let s = hanging_in(place);
            let mut runner = s.spawn("git-agent run one --merge");
            s.until("test -f $T/hanging");
            s.sh(&format!("RUNNER={}\n{end}", runner.id()));
            runner.wait().unwrap();
            assert_hang_has_ended(&s);
            s.sh("test ! -f one.txt");
            s.sh("git -c commit.gpgSign=false agent run one --merge");
        }
    }
}

#[test]
fn a_hook_that_hangs_while_a_run_makes_its_job_is_ended_too() {
    let s = Sandbox::new();
    s.simple_agent();
    s.hook("post-checkout", HANG);
    s.prints(
        128,
        "git -c agent.timeout=2s agent run one -m task",
        str![[r#"
--- stderr
warning: the guard is off: agents can do whatever you can
fatal: cannot create job 'one': git hook, or a program that it ran, did not end within 2s
"#]],
    );
    assert_hang_has_ended(&s);
    s.assert_no_jobs();
}

#[test]
fn a_daemon_that_a_hook_leaves_stays_when_git_ends_by_itself() {
    let s = Sandbox::new();
    s.simple_agent();
    s.hook(
        "pre-commit",
        "sh -c 'until test -f $T/go; do sleep 0.05; done; touch $T/alive' &",
    );
    s.sh("git agent run one -m task");
    s.sh("touch $T/go");
    s.until("test -f $T/alive");
}

fn with_silent_remote() -> Sandbox {
    let s = Sandbox::cloned();
    s.simple_agent();
    s.script("bin/remote", HANG);
    s.sh("git agent add one two --base origin/main -m task");
    s.sh("git config protocol.ext.allow always");
    s.sh("git remote set-url origin ext::remote");
    s
}

#[test]
fn a_fetch_that_hangs_ends_with_a_stop() {
    let s = with_silent_remote();
    let mut runner = s.spawn("git-agent run one two");
    s.until("test -f $T/hanging");
    s.sh("git agent stop --all");
    runner.wait().unwrap();
    assert_hang_has_ended(&s);
    assert_eq!([s.state("one"), s.state("two")], ["interrupted"; 2]);
}

#[test]
fn a_fetch_that_hangs_is_given_up_once_and_the_jobs_go_on() {
    let s = with_silent_remote();
    let said = s
        .expect(0, "git -c agent.timeout=3s agent run one two -j 1")
        .err;
    assert_eq!(
        said.matches("cannot fetch origin/main").count(),
        1,
        "{said}"
    );
}

#[test]
fn the_wait_for_another_merge_can_be_interrupted() {
    for (command, end) in [
        ("merge two", "kill -INT $WAITER"),
        ("merge two", "kill -TERM $WAITER"),
        ("run two --from checks --merge", "git agent stop two"),
    ] {
        let s = Sandbox::new();
        s.worked("one", "touch one");
        s.worked("two", "touch two");
        s.check(
            "test -f one || exit 0\ntouch $T/checking\nuntil test -f $T/go; do sleep 0.05; done",
        );
        let mut first = s.spawn("git-agent merge one");
        s.until("test -f $T/checking");
        let mut waiter = s.spawn(&format!("git-agent {command}"));
        s.until("grep -q 'Waiting for another merge' $T/background");
        s.sh(&format!("WAITER={}\n{end}", waiter.id()));
        assert_eq!(waiter.wait().unwrap().code(), Some(1));
        s.sh("touch $T/go");
        assert!(first.wait().unwrap().success());
        assert!(s.exists("one") && !s.exists("two"));
    }
}

#[test]
fn time_spent_suspended_does_not_count_against_an_agent_or_a_hook() {
    for in_hook in [false, true] {
        let s = Sandbox::new();
        if in_hook {
            s.simple_agent();
            s.hook(
                "pre-commit",
                "touch $T/started.one\nuntil test -f $T/go; do sleep 0.05; done",
            );
        } else {
            s.agent("code", PATIENT);
        }
        s.sh("git config agent.timeout 4s");
        let mut runner = s.spawn("git-agent run one -m task");
        s.until("test -f $T/started.one");
        s.sh(&format!("kill -STOP {}", runner.id()));
        s.sh("sleep 5");
        s.sh(&format!("kill -CONT {}", runner.id()));
        // The runner gets to look at its clock while the command is still at work.
        s.sh("sleep 0.5");
        s.sh("touch $T/go");
        runner.wait().unwrap();
        has(&s.state("one"), "ready");
    }
}

#[test]
fn a_hangup_stops_a_run_unless_it_was_started_to_ignore_one() {
    for (start, state) in [("", "interrupted"), ("trap '' HUP;", "ready")] {
        let s = Sandbox::new();
        s.agent(
            "code",
            "touch work $T/started; until [ -e $T/go ]; do sleep 0.05; done",
        );
        s.sh(&format!(
            "({start} exec git-agent run one -m task) > /dev/null 2>&1 &
             until [ -e $T/started ]; do sleep 0.05; done
             kill -HUP $!
             if [ {state} = ready ]; then touch $T/go; fi
             wait"
        ));
        assert_eq!(s.state("one"), state);
    }
}
