//! Several attempts at one job: how the best is found, and how they go together until then.

use serde_json::json;

use snapbox::str;

use crate::harness::{Sandbox, has, lacks};

const FIX: &str = "echo 'echo $(($1 * 2))' > double.sh";
const PART: &str = "echo 'echo 4' > double.sh";
const TEST_TWO: &str = "echo 'test $(sh double.sh 2) = 4' > tests/two.sh";
const TEST_THREE: &str = "echo 'test $(sh double.sh 3) = 6' > tests/three.sh";
const WAIT: &str = "touch $T/at.$GIT_AGENT_ID; until test -f $T/go; do sleep 0.05; done";

/// Attempt `x.<n>` does the nth edit. `double.sh` is wrong, and no test says so.
fn with_attempts(edits: &[&[&str]]) -> Sandbox {
    let s = Sandbox::new();
    s.commit("mkdir tests; echo 'echo $1' > double.sh; echo 'test -f a.txt' > tests/old.sh");
    s.check("for test in tests/*.sh; do sh $test || exit 1; done");
    for (number, edit) in (1..).zip(edits) {
        s.script(format!("edits/x.{number}"), &edit.join("\n"));
    }
    s.script("edits/x", "echo more > more");
    s.script("edits/next", "cp double.sh next");
    s.agent("code", "$T/edits/$GIT_AGENT_ID");
    s
}

/// The id of the chosen attempt, and the reason.
fn chosen(s: &Sandbox) -> String {
    let job = s.job("x");
    let attempts = job["attempts"].as_array().unwrap();
    let chosen = attempts
        .iter()
        .find(|attempt| attempt["chosen"] == true)
        .unwrap();
    format!(
        "{}: {}",
        chosen["id"].as_str().unwrap(),
        chosen["why"].as_str().unwrap()
    )
}

#[track_caller]
fn assert_choice(edits: &[&[&str]], expected: &str) {
    let s = with_attempts(edits);
    s.sh(&format!(
        "git agent run x -m Double --attempts {}",
        edits.len()
    ));
    assert_eq!(chosen(&s), expected);
    assert_eq!(s.job("x")["verified"], true);
    assert_eq!(
        s.sh("git branch --list 'agent/*' --format='%(refname:short)'"),
        "agent/x"
    );
}

#[test]
fn the_evidence_decides_in_its_order() {
    assert_choice(
        &[&["echo false > tests/new.sh"], &[FIX]],
        "x.2: it is the only one that passed",
    );
    assert_choice(
        &[&[FIX, TEST_TWO, "touch AGENTS.md"], &[PART]],
        "x.2: it has the fewest flags",
    );
    assert_choice(
        &[&[PART, TEST_TWO], &[FIX, TEST_TWO, TEST_THREE]],
        "x.2: it passes the tests of the most attempts",
    );
    assert_choice(
        &[&[FIX], &[FIX, TEST_TWO]],
        "x.2: its tests prove its change",
    );
    assert_choice(
        &[&[FIX, "seq 9 > notes"], &[FIX]],
        "x.2: it is the smallest change",
    );
    assert_choice(
        &[&[FIX], &[FIX]],
        "x.1: it is the first of several equally good attempts",
    );
}

#[test]
fn no_attempt_wins_by_removing_or_changing_the_test_that_fails() {
    let s = with_attempts(&[
        &["rm tests/two.sh"],
        &["sed -i s/4/2/ tests/two.sh"],
        &[FIX, "seq 9 > notes"],
    ]);
    s.commit(TEST_TWO);
    s.agent(
        "review",
        r#"echo '{"verdict": "pass", "best": "A"}' > $GIT_AGENT_OUTBOX/verdict.json"#,
    );
    s.sh("git agent run x -m Double --attempts 3");
    assert_eq!(chosen(&s), "x.3: it passes the base's tests");
}

#[test]
fn the_judge_is_blind_and_one_that_fails_is_passed_over() {
    for (answer, expected) in [
        (
            r#"echo '{"best": "b", "summary": "Clearer."}' > $V"#,
            "x.2: the judge chose it: Clearer.",
        ),
        (
            r#"echo '{"best": "C"}' > $V"#,
            "x.1: it is the smallest change",
        ),
        ("exit 1", "x.1: it is the smallest change"),
        (
            "touch $GIT_AGENT_OUTBOX/unavailable.txt",
            "x.1: it is the smallest change",
        ),
    ] {
        let s = with_attempts(&[
            &[FIX],
            &[FIX, "echo because > notes"],
            &[FIX, "touch AGENTS.md"],
        ]);
        s.sh("git config agent.alpha.command code-agent");
        s.sh("git config agent.beta.command code-agent");
        s.agent(
            "review",
            &format!(
                r#"V=$GIT_AGENT_OUTBOX/verdict.json
             test $GIT_AGENT_STAGE = judge || exec echo '{{"verdict": "pass"}}' > $V
             touch judged; {answer}"#
            ),
        );
        s.sh("git agent run x -m Double --agent alpha --agent beta --attempts 3");
        assert_eq!(chosen(&s), expected);
        assert_eq!(s.job("x")["attempts"][1]["agent"], "beta");
        assert!(!s.exists(".worktrees/x/judged"));
        let prompt = s.read("../prompt.x.judge.1");
        has(&prompt, "+because");
        for hint in ["alpha", "beta", "x.1", "x.2", "Attempt C"] {
            lacks(&prompt, hint);
        }
    }
}

#[test]
fn the_winners_flags_hold_the_job_and_pick_overrules() {
    let s = with_attempts(&[
        &[FIX, "touch AGENTS.md"],
        &[PART, "touch CLAUDE.md .env"],
        &["echo false > tests/new.sh"],
    ]);
    s.sh("git config agent.hold true");
    s.expect(1, "git agent run x -m Double --attempts 3 --merge");
    assert_eq!(s.state("x"), "blocked: approval");
    s.sh("git agent approve x");
    s.prints(
        0,
        "git agent pick x.2",
        str![[r#"
x now has the work of x.2, and is blocked: approval.
--- stderr
warning: x: the chosen attempt replaces its earlier commits, which are saved as refs/git-agent/x/1/replaced/[HASH]
x: chose x.2: you picked it
"#]],
    );
    has(&s.files_in("agent/x"), "CLAUDE.md");
    s.prints(
        0,
        "git agent pick x.3",
        str![[r#"
x now has the work of x.3, and is blocked: checks.
--- stderr
warning: x: the chosen attempt replaces its earlier commits, which are saved as refs/git-agent/x/1/replaced/[HASH]
x: chose x.3: you picked it
"#]],
    );
    s.prints(
        0,
        "git agent pick x.1",
        str![[r#"
x now has the work of x.1, and is ready.
--- stderr
warning: x: the chosen attempt replaces its earlier commits, which are saved as refs/git-agent/x/1/replaced/[HASH]
x: chose x.1: you picked it
"#]],
    );
    assert_eq!(chosen(&s), "x.1: you picked it");
    s.sh("git agent restore x.2");
    s.prints(
        128,
        "git agent merge x.2 --force",
        str![[r#"
--- stderr
fatal: job 'x.2' is an attempt, which must be picked before it can land
hint: git agent pick x.2 && git agent merge x
"#]],
    );
    s.sh("git agent merge x --no-cleanup");
    s.prints(
        128,
        "git agent pick x.2",
        str![[r#"
--- stderr
fatal: job 'x' has landed, so its work cannot be replaced
hint: 'git agent revert x' undoes it
"#]],
    );
    lacks(&s.files_in("main"), "CLAUDE.md");
}

#[test]
fn if_none_passes_they_stay_and_an_answer_reaches_them_all() {
    let ask = "grep -q Twice $T/prompt.$GIT_AGENT_ID.* || exec echo 'How?' > $GIT_AGENT_OUTBOX/question.md";
    let s = with_attempts(&[&[PART, ask], &[FIX, ask, TEST_TWO]]);
    s.expect(1, "git agent run x -m Double --attempts 2");
    assert_eq!(s.state("x"), "blocked: question");
    assert_eq!(s.job("x")["attempts"][0]["outcome"], "question");
    assert_eq!(s.job("x.1")["conflicts"], json!([]));
    s.prints(
        128,
        "git agent merge x --force",
        str![[r#"
--- stderr
fatal: job 'x' has attempts, and none has been chosen yet
hint: 'git agent run x' goes on with them, and 'git agent pick x.<n>' chooses one
"#]],
    );
    s.sh("git agent drop x");
    s.assert_no_jobs();
    s.sh("git agent restore x");
    s.sh("git agent run x -m Twice");
    assert_eq!(s.state("x"), "ready");
    assert_eq!(
        s.job("x")["follow_ups"],
        json!([{"question": "How?", "text": "Twice", "state": "done"}])
    );
}

#[test]
fn tell_stop_and_after_take_the_attempts_as_one_job() {
    let s = with_attempts(&[&[PART], &[WAIT, FIX, TEST_TWO, TEST_THREE]]);
    s.sh("git agent run x -m Double --attempts 2 --merge --detach");
    s.until("test -f $T/at.x.2 && git agent wait x.1");
    s.sh("git agent stop x");
    assert_eq!(s.state("x"), "interrupted");
    assert_eq!(s.state("x.2"), "interrupted");
    s.prints(
        0,
        "git agent merge --all",
        str![[r#"
--- stderr
No job is ready to land. 'git agent next' shows what needs you.
"#]],
    );
    s.prints(
        128,
        "git agent add next --after x.1",
        str![[r#"
--- stderr
fatal: job 'x.1' is an attempt, so nothing can come after it
hint: name its job, 'x'
"#]],
    );
    s.sh("git agent add next --after x -m Copy");
    s.sh("git agent tell x -m 'Mind zero'");
    s.sh("touch $T/go");
    s.sh("git agent run --all --merge");
    has(&s.read("../prompt.x.1.code.1"), "Mind zero");
    has(&s.read("../prompt.x.2.code.1"), "Mind zero");
    assert_eq!(s.read("next"), "echo $(($1 * 2))\n");
    assert!(!s.exists("more"));
    s.assert_no_jobs();
}

#[test]
fn a_winner_that_had_ended_before_it_was_told_gets_the_words_as_the_job() {
    for id in ["x", "x.1"] {
        let s = half_done();
        s.sh(&format!("git agent tell {id} -m 'Mind zero'"));
        s.sh("touch $T/go");
        s.sh("git agent wait x");
        has(&s.read("../prompt.x.code.1"), "Mind zero");
        has(&s.files_in("agent/x"), "more");
    }
}

#[test]
fn a_killed_runner_or_a_curfew_chooses_nothing_and_the_next_run_goes_on() {
    let s = with_attempts(&[&[PART], &[WAIT, FIX, TEST_TWO, TEST_THREE]]);
    s.expect(1, "git agent run x -m Double --attempts 2 --until 0s");
    assert_eq!(s.state("x"), "interrupted");
    let mut runner = s.spawn("git-agent run x");
    s.until("test -f $T/at.x.2 && git agent wait x.1");
    runner.kill().unwrap();
    runner.wait().unwrap();
    s.sh("touch $T/go");
    s.sh("git agent run x --attempts 2");
    assert_eq!(s.job("x")["attempts"].as_array().unwrap().len(), 2);
    has(&chosen(&s), "x.2");
}

#[test]
fn attempts_start_from_the_jobs_work_and_take_free_numbers() {
    let s = with_attempts(&[&[], &[FIX], &[PART, "touch AGENTS.md"]]);
    s.sh("git agent add x.1");
    s.sh("git agent run x -m First");
    s.sh("git agent run x -m Double --attempts 2");
    has(&chosen(&s), "x.2");
    assert_eq!(
        s.sh("git agent diff x --name-only | xargs"),
        "double.sh more"
    );
    assert_eq!(s.state("x.1"), "open");
}

/// `x.1` has passed, and `x.2` waits for `$T/go`.
fn half_done() -> Sandbox {
    let s = with_attempts(&[&[FIX, TEST_TWO], &[WAIT, "touch other"]]);
    s.sh("git agent run x -m Double --attempts 2 --detach");
    s.until("test -f $T/at.x.2 && git agent wait x.1");
    s
}

#[test]
fn the_winner_has_to_pass_what_its_job_has_to_pass() {
    for (change, run) in [
        ("true", "--check 'test -f more'"),
        ("git config agent.check 'test -f more'", ""),
    ] {
        let s = half_done();
        s.sh("git agent stop x");
        s.prints(
            128,
            "git agent run x.1 --after x",
            str![[r#"
--- stderr
fatal: that would make a cycle: x.1 after x after x.1
"#]],
        );
        s.sh("git agent drop x.2");
        s.sh(change);
        s.sh(&format!("git agent run x {run}"));
        assert_eq!(s.job("x")["verified"], true);
        has(&s.files_in("agent/x"), "more");
    }
}

#[test]
fn a_persons_work_in_the_job_is_not_replaced_unasked() {
    for work in [
        "touch mine",
        "touch mine; git add mine; git commit -qm mine",
    ] {
        let s = half_done();
        s.sh(&format!("cd .worktrees/x; {work}"));
        s.sh("touch $T/go");
        s.expect(1, "git agent wait x");
        assert_eq!(s.state("x"), "blocked: conflict");
        assert!(s.exists(".worktrees/x/mine"));
    }
}

#[test]
fn a_picked_attempt_brings_no_edit_of_a_reviewer_that_was_cut_off() {
    let s = with_attempts(&[&[FIX]]);
    s.agent("review", "touch scribble; sleep 1000");
    let mut runner = s.spawn("git-agent run x -m Double --attempts 1");
    s.until("test -f .worktrees/x.1/scribble");
    runner.kill().unwrap();
    runner.wait().unwrap();
    s.sh("git agent pick x.1");
    assert!(!s.exists(".worktrees/x/scribble"));
}

#[test]
fn a_follow_up_that_the_picked_attempt_never_got_is_news_again() {
    for follow_up in ["git agent run x -m Banana", "git agent tell x -m Banana"] {
        let s = with_attempts(&[&[FIX], &[PART, "echo long > long"]]);
        s.sh("git agent run x -m Double --attempts 2");
        s.sh(follow_up);
        s.prints(
            0,
            "git agent pick x.2",
            str![[r#"
x now has the work of x.2, and is open.
--- stderr
warning: x: the chosen attempt replaces its earlier commits, which are saved as refs/git-agent/x/1/replaced/[HASH]
x: chose x.2: you picked it
hint: that attempt never got your follow-up; 'git agent run x' gives it to the agent
"#]],
        );
        s.prints(
            0,
            "git agent next",
            str![[r#"
Open
  x: Double
    git agent run x
"#]],
        );
        s.prints(
            0,
            "git agent next",
            str![[r#"
Open
  x: Double
    git agent run x
"#]],
        );
        s.sh("git agent run --all --merge");
        has(&s.files_in("main"), "more");
        assert_eq!(s.sh("git agent show x | grep -c ^Follow-up"), "1");
    }
}
