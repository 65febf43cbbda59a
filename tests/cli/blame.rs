//! A check's failure is the job's only if it isn't a flake, and isn't the base's.

use snapbox::str;

use crate::harness::{Sandbox, has};

/// Fails on the runs whose numbers are in `$T/flakes`.
const FLAKY: &str = "! grep -qx $(wc -l < $T/checks) $T/flakes";

#[test]
fn a_flake_costs_no_round_and_is_told_of() {
    let s = Sandbox::new();
    s.check(FLAKY);
    s.sh("echo 1 > $T/flakes");
    s.coded(0, "one", "touch one");
    let job = s.job("one");
    assert_eq!(
        (&job["runs"][0]["rounds"], &job["checks"][0]["flaky"]),
        (&1.into(), &true.into())
    );
    s.prints(
        0,
        "git agent next",
        str![[r#"
Ready to land, in this order
  one: task
    1 file, +0 -0; checks pass
  git agent merge one

Flaky checks
  check: failed and then passed 1 time, last on [DATE]
"#]],
    );
    s.sh("echo 4 > $T/flakes\ngit config agent.retries 0");
    s.coded(0, "two", "touch two");
    assert_eq!(s.job("two")["runs"][0]["rounds"], 2);
}

#[test]
fn a_round_that_a_flake_has_caused_is_given_back() {
    let s = Sandbox::new();
    s.check(FLAKY);
    s.agent(
        "code",
        "touch one; test $GIT_AGENT_ROUND -lt 3 || touch reviewed",
    );
    s.agent(
        "review",
        r#"test -f reviewed && result=pass || result=needs-rework
           echo "{\"verdict\": \"$result\"}" > $GIT_AGENT_OUTBOX/verdict.json"#,
    );
    s.sh("seq 2 > $T/flakes; git agent run one -m task --rounds 2");
    assert_eq!(s.job("one")["runs"][0]["rounds"], 3);
}

#[test]
fn a_check_that_is_known_to_be_flaky_is_repeated_once_before_it_blocks_a_job() {
    let s = Sandbox::new();
    s.check(&format!("test ! -f broken || exit 1\n{FLAKY}"));
    s.agent("code", "touch $GIT_AGENT_ID");
    s.sh("git config agent.rounds 1; seq 2 > $T/flakes");
    s.expect(1, "git agent run unknown -m task");
    s.sh(": > $T/checks; echo 1 > $T/flakes; git agent run first -m task");

    s.sh(": > $T/checks; seq 2 > $T/flakes");
    has(
        &s.expect(0, "git agent run lucky -m task").err,
        "lucky: checking once more",
    );
    let said = s.expect(1, "git agent run broken -m task").err;
    assert_eq!(said.matches("checking once more").count(), 1);
    assert_eq!(s.state("broken"), "blocked: checks");
}

#[test]
fn a_flaky_check_of_the_merged_result_does_not_block_a_job_on_its_last_round() {
    let s = Sandbox::new();
    s.check(FLAKY);
    s.agent("code", "touch $GIT_AGENT_ID");
    s.sh("git config agent.rounds 1; echo 1 > $T/flakes; git agent run first -m task");
    // The base moves after the job's own check, so the merged result has to be checked too.
    s.agent(
        "review",
        r#"test -f $T/repo/moved || (unset $(env | grep -o '^GIT_[A-Z_]*' | grep -v CONFIG); cd $T/repo; touch moved; git add moved; git commit -qm Move)
           echo '{"verdict": "pass"}' > $GIT_AGENT_OUTBOX/verdict.json"#,
    );
    s.sh(": > $T/checks; seq 2 3 > $T/flakes");
    has(
        &s.expect(0, "git agent run one -m task --merge").err,
        "one: checking once more",
    );
    assert_eq!(s.state("one"), "merged");
}

#[test]
fn a_check_does_not_pass_on_what_its_own_failed_run_left() {
    let s = Sandbox::new();
    s.check("test ! -f one || test -f made.db || { touch made.db; exit 1; }");
    s.coded(1, "one", "touch one");
    assert_eq!(s.state("one"), "blocked: checks");
}

#[test]
fn a_check_that_timed_out_is_not_run_again() {
    let s = Sandbox::new();
    s.write(".ithyno.toml", "rounds = 1\n[[check]]\nrun = 'test ! -f one || { echo >> $T/runs; sleep 100; }'\ntimeout = '1s'\n");
    s.sh("git agent trust");
    s.coded(1, "one", "touch one");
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
    s.prints(
        1,
        "git agent run one two three -m task --rounds 5",
        str![[r#"
JOB    STATE            ROUNDS  NOTES
one    blocked: checks  2       check 'check', which fails on main too: it exited with 1
two    blocked: checks  2       check 'check', which fails on main too: it exited with 1
three  blocked: checks  2       check 'check', which fails on main too: it exited with 1
--- stderr
warning: the guard is off: agents can do whatever you can
...
warning: [..]: its base main fails the checks too
...
hint: 'git agent next' says what to do with each
"#]],
    );
    assert_eq!(s.read("../calls").len(), 6);
    let tries = s.sh("cat .git/git-agent/jobs/*/log | grep -c 'trying the base by itself'");
    assert_eq!(tries, "1", "the answer is shared");
    has(&s.read("../prompt.one.code.2"), "which fails on main too");
    s.prints(
        0,
        "git agent run --all",
        str![[r#"
--- stderr
Checking main by itself
(the base): check: check
(the base): check: check
warning: skipping 'one': its base still fails the checks
warning: skipping 'two': its base still fails the checks
warning: skipping 'three': its base still fails the checks
No job is waiting to run. 'git agent next' shows what needs you.
"#]],
    );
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
    s.prints(1, "git agent merge two", str![[r#"
--- stderr
Checking main with two
(merged result): check: check
(merged result): check: check
Checking main by itself
(merged result): check: check
(merged result): check: check
error: two: not merged: the base fails its checks by itself, so no job is to blame
    check 'check': it exited with 1
hint: fix the base first, or pass --no-checks; 'git agent logs .landing' has the whole output
hint: if they pass in your checkout, the guard may be the cause: 'git agent doctor --checks' tries without it, and names the setting that is needed
"#]]);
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
    s.prints(
        0,
        "git agent next",
        str![[r#"
Ready to land, in this order (6)
  a: task
    1 file, +1 -0; checks pass
  b: task
    1 file, +1 -0; checks pass
  c: task
    1 file, +1 -0; checks pass
  d: task
    1 file, +1 -0; checks pass
  e: task
    1 file, +1 -0; checks pass
  f: task
    1 file, +1 -0; checks pass
  git agent merge --all
"#]],
    );
}

#[test]
fn a_tree_that_has_failed_takes_two_passes_in_a_row_also_in_a_later_round() {
    let s = Sandbox::new();
    s.check("test -f one || exit 0\necho >> $T/tries\ntest $(($(wc -l < $T/tries) % 2)) = 0");
    s.coded(1, "one", "touch one");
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
    s.prints(1, "git agent merge one", str![[r#"
--- stderr
Checking main with one
(merged result): check: set -e; : long long long long long long long long long long …
(merged result): check: set -e; : long long long long long long long long long long …
(merged result): check: set -e; : long long long long long long long long long long …
(merged result): check: set -e; : long long long long long long long long long long …
Checking main by itself
(merged result): check: set -e; : long long long long long long long long long long …
(merged result): check: set -e; : long long long long long long long long long long …
error: one: not merged: the merged result fails
    check 'set -e; : long long long long long long long long long long …': `set -e
    : long long long long long long long long long long long long long long long long long long long long
    test -f b.txt` exited with 1
hint: 'git agent run one --from checks' merges the base into its worktree, where you can fix it
"#]]);
    s.prints(0, "git agent next", str![[r#"
Blocked
  one (blocked: checks)
    check 'set -e; : long long long long long long long long long long …', once merged with main: `set -e
    : long long long long long long long long long long long long long long long long long long long long
    test -f b.txt` exited with 1
    git agent run one --from checks
"#]]);
}
