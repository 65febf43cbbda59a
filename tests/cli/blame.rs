//! A check's failure is the job's only if it isn't a flake, and isn't the base's.

use crate::harness::{Sandbox, has, lacks};

/// Fails on the runs whose numbers are in `$T/flakes`.
const FLAKY: &str = "! grep -qx $(wc -l < $T/checks) $T/flakes";

#[test]
fn a_flake_costs_no_round_and_is_told_of() {
    let s = Sandbox::new();
    s.check(FLAKY);
    s.sh("echo 1 > $T/flakes");
    s.coded("one", "touch one");
    let job = s.job("one");
    assert_eq!(
        (&job["runs"][0]["rounds"], &job["checks"][0]["flaky"]),
        (&1.into(), &true.into())
    );
    s.says(0, "git agent next", "check: failed and then passed 1 time");
    s.sh("echo 4 > $T/flakes\ngit config agent.retries 0");
    s.coded("two", "touch two");
    assert_eq!(s.job("two")["runs"][0]["rounds"], 2);
}

#[test]
fn a_check_does_not_pass_on_what_its_own_failed_run_left() {
    let s = Sandbox::new();
    s.check("test ! -f one || test -f made.db || { touch made.db; exit 1; }");
    s.coded("one", "touch one");
    assert_eq!(s.state("one"), "blocked: checks");
}

#[test]
fn a_check_that_timed_out_is_not_run_again() {
    let s = Sandbox::new();
    s.write(".ithyno.toml", "rounds = 1\n[[check]]\nrun = 'test ! -f one || { echo >> $T/runs; sleep 100; }'\ntimeout = '1s'\n");
    s.sh("git agent trust");
    s.coded("one", "touch one");
    s.expect(1, "git agent merge one --force");
    assert_eq!(s.read("../runs"), "\n\n");
}

#[test]
fn a_flake_at_any_step_of_a_bisection_blames_only_the_culprit() {
    for flake in 1..=5 {
        let s = Sandbox::new();
        s.check(&format!("{FLAKY} && test ! -f c"));
        s.sh(&format!("echo {flake} > $T/flakes"));
        for id in ["a", "b", "c", "d"] {
            s.worked(id, &format!("touch {id}"));
        }
        s.expect(1, "git agent merge a b c d");
        assert_eq!(
            ["a", "b", "c", "d"].map(|id| s.exists(id)),
            [true, true, false, true],
            "run {flake}"
        );
    }
}

#[test]
fn a_failing_base_is_told_apart_and_its_jobs_are_taken_up_when_it_passes() {
    let s = Sandbox::new();
    s.check("test ! -f $T/down");
    s.agent("code", "touch $GIT_AGENT_ID\necho >> $T/calls");
    s.sh("git agent run before -m task --merge");
    s.sh("touch $T/down\n: > $T/calls\n: > $T/checks");
    s.says(
        1,
        "git agent run one two three -m task --rounds 5",
        "its base main fails the checks too",
    );
    assert_eq!(s.read("../calls").len(), 6);
    let tries = s.sh("cat .git/git-agent/jobs/*/log | grep -c 'trying the base by itself'");
    assert_eq!(tries, "1", "the answer is shared");
    has(&s.read("../prompt.one.code.2"), "which fails on main too");
    s.says(0, "git agent run --all", "its base still fails");
    s.sh("rm $T/down");
    s.sh("git agent run --all");
    assert_eq!(
        (s.state("two"), s.read("../calls").len()),
        ("ready".into(), 6)
    );
}

#[test]
fn a_job_that_is_to_mend_the_base_gets_all_its_rounds() {
    let s = Sandbox::new();
    s.check("grep -q 4 answer");
    s.agent("code", "echo $GIT_AGENT_ROUND > answer");
    s.sh("git agent run one -m task --rounds 4 --merge");
}

#[test]
fn a_base_that_passed_before_its_service_went_down_is_not_taken_to_pass() {
    let s = Sandbox::new();
    s.check("test ! -f $T/down");
    s.worked("one", "touch one");
    s.worked("two", "touch two");
    s.sh("git agent merge one\ntouch $T/down");
    s.says(1, "git agent merge two", "no job is to blame");
}

#[test]
fn a_flake_in_either_try_does_not_hide_the_real_failure_from_the_agent() {
    for flaky_try in [1, 2] {
        let s = Sandbox::new();
        s.simple_agent();
        s.check(&format!(
            "test $(wc -l < $T/checks) != {flaky_try} || exit 1
             test ! -e one.txt || {{ echo 'the real cause'; exit 1; }}"
        ));
        s.expect(1, "git agent run one -m task --rounds 2");
        has(&s.read("../prompt.one.code.2"), "the real cause");
    }
}

#[test]
fn six_sound_jobs_whose_checks_want_one_port_are_ready_in_one_round() {
    let s = Sandbox::new();
    s.simple_agent();
    s.check("mkdir $T/port || exit 1\nsleep 0.5\nrmdir $T/port");
    s.sh("git config agent.jobs 6; git config agent.retries 0");
    let said = s
        .expect(0, "git agent run a b c d e f -m task --rounds 1")
        .err;
    has(
        &said,
        "the check 'check' failed while other checks ran, and passes alone",
    );
    lacks(&s.sh("git agent next"), "Flaky");
}

#[test]
fn a_tree_that_has_failed_takes_two_passes_in_a_row_also_in_a_later_round() {
    let s = Sandbox::new();
    s.check("test -f one || exit 0\necho >> $T/tries\ntest $(($(wc -l < $T/tries) % 2)) = 0");
    s.coded("one", "touch one");
    assert_eq!(s.state("one"), "blocked: checks");
    s.expect(1, "git agent merge one --force");
    s.check("true");
    s.sh("git agent run one --from checks");
    assert_eq!(s.checks_run(), 2);
}

#[test]
fn checks_that_begin_alike_are_told_apart() {
    let s = Sandbox::new();
    let start = format!("set -e\n: {}\n", "long ".repeat(20));
    s.sh(&format!(
        "git config agent.check '{start}test -f a.txt'; git config --add agent.check '{start}test -f b.txt'"
    ));
    s.worked("one", "rm b.txt");
    lacks(&s.expect(1, "git agent merge one").err, "flaky");
    lacks(&s.sh("git agent next"), "Flaky");
}
