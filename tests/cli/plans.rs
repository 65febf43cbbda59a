//! Ids from tasks, `add --plan`, and an agent's plan from `plan` to `approve`.

use serde_json::json;

use snapbox::str;

use crate::harness::{Sandbox, has, lacks};

const PLAN: &str = r#"[[job]]
id = "flag"
task = """
Add --timeout,
in café time."""
after = ["parser"]
check = ["test -f parser.txt", "test -f flag.txt"]

[[job]]
id = "parser"
task = "Parse durations."
"#;

fn live_ids(s: &Sandbox) -> String {
    s.sh("ls .git/git-agent/jobs 2> /dev/null | xargs")
}

/// As a planner, it writes `$T/plan.<round>` if there is one, and else `$T/plan`.
fn with_planner() -> Sandbox {
    let s = Sandbox::new();
    s.write("../plan", PLAN);
    s.agent("code", "echo $GIT_AGENT_ID >> $GIT_AGENT_ID.txt
         test $GIT_AGENT_STAGE = plan || exit 0
         cp $T/plan.$GIT_AGENT_ROUND $GIT_AGENT_OUTBOX/plan.toml || cp $T/plan $GIT_AGENT_OUTBOX/plan.toml");
    s
}

#[test]
fn an_id_is_made_from_a_task_in_any_script() {
    let s = Sandbox::new();
    for (task, id) in [
        (
            "# Fix the user's redirect after login fails",
            "fix-users-redirect-after",
        ),
        (
            "Fix the users redirect after logout",
            "fix-users-redirect-after-2",
        ),
        ("Réparer l’entrée", "reparer-lentree"),
        ("Исправить вход", "ispravit-vkhod"),
        ("修复登录", "xiu-fu-deng-lu"),
        ("../..; $(rm) -x.lock", "rm-x-lock"),
        ("?!", "job"),
        (&"x".repeat(300), &"x".repeat(32)),
    ] {
        s.write("../task", task);
        assert_eq!(s.sh("basename $(git agent add -F $T/task)"), id);
    }
    s.expect(129, "git agent add");
}

#[test]
fn a_made_up_id_is_never_one_that_is_in_use() {
    let s = Sandbox::new();
    s.simple_agent();
    s.sh("git agent add Tidy tidy-2");
    s.sh("git agent drop tidy-2");
    s.sh("git branch agent/tidy-3");
    s.sh("for n in 1 2 3 4; do git agent run -m Tidy & done; wait");
    assert_eq!(live_ids(&s), "Tidy tidy-4 tidy-5 tidy-6 tidy-7");
    assert_eq!(s.job("tidy-7")["follow_ups"], json!([]));
}

#[test]
fn a_plan_becomes_jobs_that_land_in_order() {
    for saved in [
        PLAN.to_owned(),
        format!("\u{feff}{}", PLAN.replace('\n', "\r\n")),
    ] {
        let s = Sandbox::new();
        s.simple_agent();
        s.sh("git config agent.setup 'echo $GIT_AGENT_ID >> $T/set-up'");
        s.write("../plan", &saved);
        s.sh("git agent add --plan $T/plan");
        assert_eq!(s.read("../set-up"), "parser\n");
        let flag = s.job("flag");
        assert_eq!(flag["task"], "Add --timeout,\nin café time.");
        assert_eq!(flag["after"], json!(["parser"]));
        s.sh("git agent run --all --merge");
        assert_eq!(s.job("flag")["checks"][1]["name"], "test -f flag.txt");
        s.sh("test -f flag.txt");
    }
}

#[test]
fn a_bad_plan_names_its_line_and_adds_nothing() {
    let s = Sandbox::new();
    s.sh("git agent add taken");
    let many: String = (0..501)
        .map(|n| format!("[[job]]\nid = 'j{n}'\ntask = 't'\n"))
        .collect();
    for (plan, output) in [
        (
            format!("{PLAN}after = ['flag']"),
            str![[r#"
--- stderr
fatal: $T/plan, line 12: that makes a cycle: flag after parser after flag
    after = ['flag']
"#]],
        ),
        (
            format!("{PLAN}after = ['parser']"),
            str![[r#"
--- stderr
fatal: $T/plan, line 12: that makes a cycle: parser after parser
    after = ['parser']
"#]],
        ),
        (
            format!("{PLAN}after = ['nowhere']"),
            str![[r#"
--- stderr
fatal: $T/plan, line 12: there is no job 'nowhere'
    after = ['nowhere']
"#]],
        ),
        (
            format!("{PLAN}checks = []"),
            str![[r#"
--- stderr
fatal: $T/plan, line 12: unknown field `checks`, expected one of `id`, `task`, `after`, `check`
    checks = []
"#]],
        ),
        (
            format!("{PLAN}check = [\"true \\u001b]0;; false\\u0007\"]"),
            str![[r#"
--- stderr
fatal: $T/plan, line 12: the check is empty, or has a character that cannot be shown
    check = ["true \u001b]0;; false\u0007"]
"#]],
        ),
        (
            format!("{PLAN}[[job]]\nid = 'taken'\ntask = 't'"),
            str![[r#"
--- stderr
fatal: $T/plan, line 13: job 'taken' already exists
    id = 'taken'
"#]],
        ),
        (
            format!("{PLAN}[[job]]\nid = 'Flag'\ntask = 't'"),
            str![[r#"
--- stderr
fatal: $T/plan, line 13: the id 'Flag' is taken by an earlier job of the plan
    id = 'Flag'
"#]],
        ),
        (
            format!("{PLAN}[[job]]\nid = '../x'\ntask = 't'"),
            str![[r#"
--- stderr
fatal: $T/plan, line 13: '../x' is not a valid job id: it must start with a letter or a digit
    id = '../x'
"#]],
        ),
        (
            format!("{PLAN}[[job]]\nid = 'x'\ntask = ' '"),
            str![[r#"
--- stderr
fatal: $T/plan, line 14: the task is empty, or is not text
    task = ' '
"#]],
        ),
        (
            format!("{PLAN}[[job]]\nid = 'x'"),
            str![[r#"
--- stderr
fatal: $T/plan, line 12: missing field `task`
    [[job]]
"#]],
        ),
        (
            format!("{PLAN}[[job]]\nid = “x”"),
            str![[r#"
--- stderr
fatal: $T/plan, line 13: string values must be quoted, expected literal string
    id = “x”
hint: it has U+201C in place of a plain space or quote
"#]],
        ),
        (
            many,
            str![[r#"
--- stderr
fatal: $T/plan, line 1502: a plan may have at most 500 jobs
    id = 'j500'
"#]],
        ),
        (
            String::new(),
            str![[r#"
--- stderr
fatal: $T/plan has no jobs
hint: begin each with the line [[job]], and give it an id and a task
"#]],
        ),
    ] {
        s.write("../plan", &plan);
        s.prints(128, "git agent add --plan $T/plan", output);
        assert_eq!(live_ids(&s), "taken");
    }
}

#[test]
fn a_job_that_cannot_be_made_takes_the_others_with_it() {
    let s = Sandbox::new();
    s.write("../plan", PLAN);
    s.hook("post-checkout", "test $(basename $PWD) != flag");
    s.prints(
        128,
        "git agent add --plan $T/plan",
        str![[r#"
--- stderr
fatal: cannot create job 'flag': the post-checkout hook failed:
"#]],
    );
    s.assert_no_jobs();
}

#[test]
fn nothing_of_an_agents_plan_runs_until_it_is_approved() {
    let s = with_planner();
    s.write(
        "../plan.1",
        "[[job]]\nid = 'time'\ntask = 'Taken by the plan itself'",
    );
    s.sh("git agent plan time -m 'Let commands time out'");
    has(
        &s.read("../prompt.time.plan.2"),
        "line 2: job 'time' already exists",
    );
    assert_eq!(s.state("time"), "blocked: plan");
    assert_eq!(s.job("time")["dirty"], false);
    assert_eq!(s.job("time")["plan"][1]["after"], json!(["parser"]));
    s.prints(
        0,
        "git agent show time",
        str![[r#"
job time
State:     blocked: plan
Branch:    agent/time
Base:      main (0 ahead, 0 behind)
Worktree:  $T/repo/.worktrees/time
Ports:     [PORTS]
Records:   $T/repo/.git/git-agent/jobs/time

Plan
    parser
    │  Parse durations.
    └─ flag (after parser)
          Add --timeout,
          in café time.
          check: test -f parser.txt
          check: test -f flag.txt

Task
    Let commands time out

RUN  STARTED           TOOK  AGENT  ROUNDS  OUTCOME
1    [DATE]  [TIME]  coder  2       plan
"#]],
    );
    s.sh("git agent run --all --merge");
    s.sh("git agent wait time");
    s.prints(
        128,
        "git agent merge time --force",
        str![[r#"
--- stderr
fatal: job 'time' is a plan, which has no work to land
hint: 'git agent approve time' creates its jobs
"#]],
    );
    s.prints(
        128,
        "git agent add next --after time",
        str![[r#"
--- stderr
fatal: job 'time' is a plan, so nothing can come after it
hint: name one of the plan's jobs
"#]],
    );
    s.prints(
        128,
        "git agent run time -- git agent approve time",
        str![[r#"
--- stderr
fatal: nothing can be approved from inside a job's session
hint: do it in a shell of your own
"#]],
    );
    assert_eq!(live_ids(&s), "time");

    s.sh("rm $T/plan.1");
    s.sh("git agent tell time -m 'Use seconds'");
    s.prints(
        128,
        "git agent approve time",
        str![[r#"
--- stderr
fatal: job 'time' has no finished plan
hint: 'git agent run time' has its agent write one
"#]],
    );
    s.sh("git agent run time -m 'And minutes'");
    has(&s.read("../prompt.time.plan.1"), "Parse durations.");
    s.prints(
        0,
        "git agent approve time",
        str![[r#"
Approved the plan time, and added parser, flag.
--- stderr
hint: 'git agent run --all' starts them
"#]],
    );
    assert_eq!(s.state("time"), "archived");
    s.sh("git agent run --all --merge");
    has(
        &s.read("../prompt.flag.code.1"),
        "    Let commands time out\n\n    Use seconds\n\n    And minutes",
    );
    lacks(&s.files_in("main"), "time.txt");
    s.assert_no_jobs();
}

#[test]
fn a_planner_that_never_writes_a_valid_plan_has_failed() {
    let s = with_planner();
    s.write("../plan", "not TOML");
    s.expect(1, "git agent plan -m 'Let commands time out'");
    assert_eq!(s.state("let-commands-time-out"), "blocked: agent");
    s.prints(
        128,
        "git agent approve let-commands-time-out",
        str![[r#"
--- stderr
fatal: job 'let-commands-time-out' has no finished plan
hint: 'git agent run let-commands-time-out' has its agent write one
"#]],
    );
}

#[test]
fn reviewing_a_plan_edits_it_and_keeps_a_bad_edit() {
    let s = with_planner();
    s.sh("git agent plan time -m goal");
    s.prints(
        128,
        "GIT_EDITOR=\"sed -i 's/^id = .parser/&s/'\" git agent review",
        str![[r#"
--- stderr
fatal: plan.toml, line 9: there is no job 'parser'
    after = ["parser"]
hint: your text is kept in $T/repo/.git/git-agent/reviews/time.1/plan.toml, and 'git agent review time' opens it again
"#]],
    );
    s.prints(
        0,
        "GIT_EDITOR=\"sed -i 's/.parser.]/\\\"parsers\\\"]/'\" git agent review",
        str![[r#"
Saved your edits to the plan. 'git agent approve time' creates its jobs.
"#]],
    );
    assert_eq!(s.job("time")["plan"][0]["id"], "parsers");
    s.sh("GIT_EDITOR=\"sed -i '1s/skip/approve/; s/durations/lengths/'\" git agent review time");
    assert_eq!(s.job("parsers")["task"], "Parse lengths.");
}

#[test]
fn an_edit_that_was_kept_does_not_replace_a_revised_plan() {
    let s = with_planner();
    s.sh("git agent plan time -m goal");
    s.expect(
        128,
        "GIT_EDITOR=\"sed -i 's/^id = .parser/&s/'\" git agent review",
    );
    s.write("../plan", "[[job]]\nid = 'revised'\ntask = 't'");
    s.sh("git agent run time -m Shorter");
    s.prints(0, "GIT_EDITOR=true git agent review", str![[r#"
--- stderr
warning: time: the job has changed since your unsent review, which is kept in $T/repo/.git/git-agent/reviews/time.1/plan.[..].old
Skipped time.
"#]]);
    assert_eq!(s.job("time")["plan"][0]["id"], "revised");
}
