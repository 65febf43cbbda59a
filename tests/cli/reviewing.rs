use snapbox::str;

use crate::harness::{Sandbox, has};

const PASS: &str =
    r#"echo '{"verdict": "pass", "summary": "Looks right"}' > $GIT_AGENT_OUTBOX/verdict.json"#;

#[test]
fn review_and_verify_see_the_whole_change_and_send_findings_back() {
    let s = Sandbox::new();
    s.agent("code", "echo line-$GIT_AGENT_ROUND >> work");
    let rework = |message: &str| {
        format!(
            r#"echo '{{"verdict": "needs-rework", "findings": [{{"message": "{message}", "file": "work", "line": 1}}]}}' > $GIT_AGENT_OUTBOX/verdict.json"#
        )
    };
    s.agent(
        "review",
        &format!(
            "if test $GIT_AGENT_ROUND = 1; then {}; else {PASS}; fi",
            rework("too short")
        ),
    );
    s.agent(
        "verify",
        &format!(
            "if test $GIT_AGENT_ROUND = 2; then {}; else {PASS}; fi",
            rework("it crashes")
        ),
    );
    s.sh("git agent run one -m 'The task'");
    has(&s.read("../prompt.one.code.2"), "review, work:1: too short");
    has(
        &s.read("../prompt.one.code.3"),
        "verify, work:1: it crashes",
    );
    ["The task", "+line-1", "+line-3"]
        .iter()
        .for_each(|words| has(&s.read("../prompt.one.verify.3"), words));
    assert_eq!(s.job("one")["review"], "Looks right");
}

#[test]
fn a_missing_or_malformed_verdict_is_never_a_pass() {
    let s = Sandbox::new();
    s.agent(
        "code",
        &format!(
            "echo x >> x
             {PASS}"
        ),
    );
    s.sh("git agent add one -m task");
    for write in [
        ":",
        "echo pass > $V",
        r#"echo '{"verdict": "PASS!"}' > $V"#,
        "echo '{}' > $V",
        "mkfifo $V",
        "yes | head -c 99999 > $V",
    ] {
        s.agent(
            "review",
            &format!(
                "V=$GIT_AGENT_OUTBOX/verdict.json
                 {write}"
            ),
        );
        s.expect(1, "git agent run one");
        assert_eq!(s.state("one"), "blocked: review", "{write}");
    }
    s.agent("review", PASS);
    s.sh("git agent run one");
    assert_eq!(
        s.read(".worktrees/one/x"),
        "x\n",
        "only the review ran again"
    );
}

#[test]
fn a_reviewers_edits_and_commits_are_saved_aside_and_undone() {
    let s = Sandbox::new();
    s.simple_agent();
    s.agent(
        "review",
        &format!(
            "echo meddled > a.txt
             git commit -qam meddle
             git switch -q --detach
             touch stray
             {PASS}"
        ),
    );
    s.sh("git agent run one -m task");
    assert_eq!(
        (s.state("one"), s.sh("git agent diff one --name-only")),
        ("ready".into(), "one.txt".into())
    );
    assert_eq!(
        s.sh("git show $(git for-each-ref --format='%(refname)' refs/git-agent):a.txt"),
        "meddled"
    );
}

#[test]
fn an_interrupted_run_goes_on_from_its_stage() {
    let s = Sandbox::new();
    s.simple_agent();
    s.check(":");
    s.agent(
        "review",
        "echo meddled > a.txt
         touch $T/reviewing
         sleep 100",
    );
    let mut runner = s.spawn("git-agent run one -m task");
    s.until("test -f $T/reviewing");
    runner.kill().and_then(|()| runner.wait()).unwrap();
    assert_eq!(
        (s.state("one"), s.job("one")["stage"].as_str()),
        ("interrupted".into(), Some("review"))
    );
    s.agent("review", PASS);
    s.sh("git agent run --all");
    assert_eq!(
        (
            s.state("one"),
            s.checks_run(),
            s.read(".worktrees/one/one.txt")
        ),
        ("ready".into(), 1, "one\n".into())
    );
    assert_eq!(s.sh("git agent diff one --name-only"), "one.txt");
}

#[test]
fn after_a_kill_a_reviewers_edits_are_told_from_a_persons() {
    for (person, next, lands) in [
        (":", "merge one", "one.txt"),
        (":", "run one -m more --merge", "one.txt"),
        ("touch mine", "run one --merge", "junk\nmine\none.txt"),
    ] {
        let s = Sandbox::new();
        s.simple_agent();
        s.agent(
            "review",
            "touch junk
             echo $PPID > $T/supervisor
             sleep 100",
        );
        let mut runner = s.spawn("git-agent run one -m task");
        s.until("test -s $T/supervisor");
        runner.kill().and_then(|()| runner.wait()).unwrap();
        s.until("not grep -q 'State:.[SR]' /proc/$(cat $T/supervisor)/status");
        s.agent("review", PASS);
        if person != ":" {
            s.prints(
                0,
                &format!(
                    "git agent run one -- {person}
                     git agent run --all"
                ),
                str![[r#"
--- stderr
warning: skipping 'one': it has uncommitted edits that no run made
No job is waiting to run. 'git agent next' shows what needs you.
"#]],
            );
        }
        assert_eq!(
            s.sh(&format!(
                "git agent -q {next}
                 git diff --name-only HEAD~"
            )),
            lands
        );
    }
}

#[test]
fn a_rejected_review_cannot_be_skipped() {
    let s = Sandbox::new();
    s.simple_agent();
    s.agent(
        "review",
        r#"echo '{"verdict": "needs-rework"}' > $GIT_AGENT_OUTBOX/verdict.json"#,
    );
    s.expect(1, "git agent run one -m task --rounds 1");
    s.expect(1, "git agent run one --from verify --rounds 1");
    s.prints(
        128,
        "git agent run one --from checks -m 'and more'",
        str![[r#"
--- stderr
fatal: a follow-up is for the code stage, and --from skips that stage
hint: leave out one or the other
"#]],
    );
}

#[test]
fn a_file_that_a_reviewer_ignored_is_saved_too() {
    let s = Sandbox::new();
    s.simple_agent();
    s.agent(
        "review",
        &format!(
            "echo thoughts > notes
             echo notes >> .gitignore
             {PASS}"
        ),
    );
    assert_eq!(
        s.sh("git agent run -q one -m task
              cat .git/git-agent/jobs/one/aside/*/notes"),
        "thoughts"
    );
}
