//! Ids from tasks, `add --plan`, and an agent's plan from `plan` to `approve`.

use serde_json::json;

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
    for (plan, said) in [
        (
            format!("{PLAN}after = ['flag']"),
            "line 12: that makes a cycle: flag after parser after flag",
        ),
        (
            format!("{PLAN}after = ['parser']"),
            "line 12: that makes a cycle: parser after parser",
        ),
        (
            format!("{PLAN}after = ['nowhere']"),
            "line 12: there is no job 'nowhere'",
        ),
        (
            format!("{PLAN}checks = []"),
            "line 12: unknown field `checks`",
        ),
        (
            format!("{PLAN}check = [\"true \\u001b]0;; false\\u0007\"]"),
            "line 12: the check is empty, or has",
        ),
        (
            format!("{PLAN}[[job]]\nid = 'taken'\ntask = 't'"),
            "line 13: job 'taken' already exists",
        ),
        (
            format!("{PLAN}[[job]]\nid = 'Flag'\ntask = 't'"),
            "line 13: the id 'Flag' is taken",
        ),
        (
            format!("{PLAN}[[job]]\nid = '../x'\ntask = 't'"),
            "line 13: '../x' is not a valid job id",
        ),
        (
            format!("{PLAN}[[job]]\nid = 'x'\ntask = ' '"),
            "line 14: the task is empty",
        ),
        (
            format!("{PLAN}[[job]]\nid = 'x'"),
            "line 12: missing field `task`",
        ),
        (format!("{PLAN}[[job]]\nid = “x”"), "U+201C"),
        (many, "line 1502: a plan may have at most 500 jobs"),
        (String::new(), "has no jobs"),
    ] {
        s.write("../plan", &plan);
        s.says(128, "git agent add --plan $T/plan", said);
        assert_eq!(live_ids(&s), "taken");
    }
}

#[test]
fn a_job_that_cannot_be_made_takes_the_others_with_it() {
    let s = Sandbox::new();
    s.write("../plan", PLAN);
    s.hook("post-checkout", "test $(basename $PWD) != flag");
    s.says(
        128,
        "git agent add --plan $T/plan",
        "cannot create job 'flag'",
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
    has(
        &s.sh("git agent show time"),
        "
    parser
    │  Parse durations.
    └─ flag (after parser)
          Add --timeout,
          in café time.
          check: test -f parser.txt
          check: test -f flag.txt",
    );
    s.sh("git agent run --all --merge");
    s.sh("git agent wait time");
    s.says(128, "git agent merge time --force", "is a plan");
    s.says(128, "git agent add next --after time", "is a plan");
    s.says(
        128,
        "git agent run time -- git agent approve time",
        "nothing can be approved",
    );
    assert_eq!(live_ids(&s), "time");

    s.sh("rm $T/plan.1");
    s.sh("git agent tell time -m 'Use seconds'");
    s.says(128, "git agent approve time", "no finished plan");
    s.sh("git agent run time -m 'And minutes'");
    has(&s.read("../prompt.time.plan.1"), "Parse durations.");
    s.says(0, "git agent approve time", "added parser, flag");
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
    s.says(
        128,
        "git agent approve let-commands-time-out",
        "no finished plan",
    );
}

#[test]
fn reviewing_a_plan_edits_it_and_keeps_a_bad_edit() {
    let s = with_planner();
    s.sh("git agent plan time -m goal");
    s.says(
        128,
        "GIT_EDITOR=\"sed -i 's/^id = .parser/&s/'\" git agent review",
        "line 9: there is no job 'parser'",
    );
    s.says(
        0,
        "GIT_EDITOR=\"sed -i 's/.parser.]/\\\"parsers\\\"]/'\" git agent review",
        "Saved your edits",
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
    s.says(0, "GIT_EDITOR=true git agent review", "which is kept in");
    assert_eq!(s.job("time")["plan"][0]["id"], "revised");
}
