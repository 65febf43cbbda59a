//! `tell`, `wait` and `notify`.

use snapbox::{IntoData, str};

use crate::harness::{Sandbox, has};

/// Writes down each follow-up that starts with `word`.
const LISTENER: &str = "touch $GIT_AGENT_ID\ngrep '^word' $PROMPT > $GIT_AGENT_ID || :";

/// Stops at this point the first time, until `$T/go` is there.
const PAUSE: &str = "! mkdir $T/paused 2> /dev/null || until test -f $T/go; do sleep 0.05; done";

#[test]
fn words_at_any_stage_reach_the_agent_before_the_job_is_done_and_cost_no_round() {
    for stage in ["code", "check", "review", "landing"] {
        let s = Sandbox::new();
        let pause_in = |own: &str| if own == stage { PAUSE } else { ":" };
        s.agent("code", &format!("{}\n{LISTENER}", pause_in("code")));
        s.check(&format!(
            "case $(git log -1 --format=%s) in task) {} ;; Merge*) {} ;; esac",
            pause_in("check"),
            pause_in("landing")
        ));
        s.agent(
            "review",
            &format!(
                "{}\necho '{{\"verdict\": \"pass\"}}' > $GIT_AGENT_OUTBOX/verdict.json",
                pause_in("review")
            ),
        );

        if stage == "landing" {
            s.sh("git agent run one -m task");
            s.sh("rm -r .git/git-agent/cache");
        }
        let mut runner = s.spawn(if stage == "landing" {
            "git-agent run one --merge --rounds 1"
        } else {
            "git-agent run one -m task --merge --rounds 1"
        });
        s.until("test -d $T/paused");
        s.prints(
            0,
            "git agent tell one -m word1",
            str![[r#"
Told one. Its agent gets the message before the job can be ready.
"#]],
        );
        s.sh("touch $T/go");
        assert!(
            runner.wait().unwrap().success(),
            "{}",
            s.read("../background")
        );
        assert_eq!(s.read("one"), "word1\n", "{stage}");
    }
}

#[test]
fn no_race_with_a_run_or_its_landing_loses_a_word() {
    let s = Sandbox::new();
    s.agent("code", LISTENER);
    s.sh("git agent add one -m task");
    let mut runner = s.spawn("git-agent run one --merge");
    let mut told = String::new();
    for number in 0..25 {
        if s.run(&format!("git agent tell one -m word{number}")).code == 0 {
            told += &format!("word{number}\n");
        }
    }
    runner.wait().unwrap();
    s.sh("git agent gc\ngit agent run --all --merge");
    assert_eq!(s.read("one"), told);
}

#[test]
fn a_job_at_rest_becomes_open_and_stays_until_its_agent_has_heard() {
    let s = Sandbox::new();
    s.agent("code", LISTENER);
    s.sh("git agent run one -m task");
    s.sh("git agent tell one -m word1");
    assert_eq!(s.state("one"), "open");
    s.prints(
        0,
        "git agent merge --all",
        str![[r#"
--- stderr
No job is ready to land. 'git agent next' shows what needs you.
"#]],
    );
    s.prints(
        0,
        "git agent merge one --force",
        str![[r#"
Merged one into main as [HASH], unchecked.
--- stderr
warning: one: it has landed, and its worktree stays: it has a follow-up that its agent has yet to finish
hint: git agent run one
"#]],
    );
    s.sh("git agent gc\ngit agent drop one\ngit agent restore one");
    s.prints(
        0,
        "git agent next",
        str![[r#"
Open
  one: task
    git agent run one
"#]],
    );
    s.sh("git agent run --all --merge");
    assert_eq!(s.read("one"), "word1\n");
    s.prints(
        128,
        "git agent tell one -m late",
        str![[r#"
--- stderr
fatal: job 'one' is finished
hint: 'git agent restore one' brings it back
"#]],
    );
}

#[test]
fn an_answer_comes_with_its_question_and_a_comment_with_its_lines() {
    let s = Sandbox::new();
    s.coded(
        1,
        "one",
        "touch one\necho Which? > $GIT_AGENT_OUTBOX/question.md",
    );
    s.sh("printf '\\357\\273\\277Blue\\r\\n' | git agent tell one -F -");
    s.sh("git agent tell one --at a.txt:10 -m 'Not this'");
    s.prints(
        128,
        "git agent tell one --at a.txt:21 -m x",
        str![[r#"
--- stderr
fatal: 'a.txt' has only 20 lines in job 'one'
"#]],
    );
    s.prints(
        128,
        "git agent tell one --at ../../a.txt:1 -m x",
        str![[r#"
--- stderr
fatal: job 'one' has no file '../../a.txt'
hint: give the path from the top of its worktree
"#]],
    );
    s.prints(
        129,
        "git agent tell one --at a.txt -m x",
        str![[r#"
--- stderr
error: invalid value 'a.txt' for '--at <path:line>': expected a path and a line, such as src/login.rs:42

For more information, try '--help'.
"#]],
    );
    s.sh("git agent run --all");
    let prompt = s.read("../prompt.one.code.1");
    has(&prompt, "Which?\n\n# The answer\n\nBlue\n");
    has(&prompt, "At a.txt:10:");
    has(&prompt, "      9  9\n    >   10  10");
}

#[test]
fn wait_returns_with_how_the_jobs_ended() {
    let s = Sandbox::new();
    s.agent("code", "until test -f $T/go; do sleep 0.05; done\ntest $GIT_AGENT_ID = idle || touch $GIT_AGENT_ID");
    s.prints(
        0,
        "git agent wait",
        str![[r#"
--- stderr
No job is running.
"#]],
    );
    s.sh("git agent run one idle -m task --detach --merge");
    s.prints(
        1,
        "git agent wait one --timeout 1s",
        str![[r#"
JOB  STATE    ROUNDS  NOTES
one  running  1       code, round 1
--- stderr
warning: the timeout was reached, and some jobs are still queued or running
hint: 'git agent show one' says more; to go on: git agent wait one
"#]],
    );
    s.sh("touch $T/go");
    s.prints(
        0,
        "git agent wait one",
        str![[r#"
JOB  STATE   ROUNDS
one  merged  1
"#]],
    );
    s.prints(
        1,
        "git agent wait idle",
        str![[r#"
JOB   STATE               ROUNDS  NOTES
idle  blocked: no-change  1       it has no difference from main
--- stderr
hint: 'git agent show idle' says more; to go on: git agent run idle -m '<what is missing>'
"#]],
    );
    s.expect(128, "git agent wait nobody");
}

#[test]
fn notify_gets_each_event_with_its_json() {
    let s = Sandbox::new();
    s.agent(
        "code",
        "case $GIT_AGENT_ID in
     one) touch one ;;
     down) echo > $GIT_AGENT_OUTBOX/unavailable.txt ;;
     esac",
    );
    s.write(".ithyno.toml", "on_limit = 'stop'\nnotify = 'cat > $T/$GIT_AGENT_EVENT.$GIT_AGENT_ID; echo $GIT_AGENT_EVENT >> $T/events'\n");
    s.prints(
        128,
        "git agent run one -m task",
        str![[r#"
--- stderr
fatal: .ithyno.toml on 'main' has settings that you have not trusted:
    notify = "cat > $T/$GIT_AGENT_EVENT.$GIT_AGENT_ID; echo $GIT_AGENT_EVENT >> $T/events"
hint: if they are safe to run: git agent trust --base main
"#]],
    );
    s.sh("git agent trust");
    s.sh("git agent run one -m task --merge --detach");
    s.until("grep -q finished $T/events");
    s.expect(1, "git agent run down -m task");
    assert_eq!(
        s.sh("xargs < $T/events"),
        "ready merged finished waiting blocked finished"
    );
    assert_eq!(s.json("cat $T/ready.one")["state"], "ready");
    assert_eq!(s.json("cat $T/merged.one")["state"], "merged");
    assert_eq!(s.json("cat $T/blocked.down")["reason"], "limit");
    assert_eq!(s.json("cat $T/finished.")["blocked"][0]["id"], "down");
}

#[test]
fn a_notify_that_fails_or_hangs_harms_nothing() {
    let s = Sandbox::new();
    s.simple_agent();
    s.sh("git config agent.notify 'test $GIT_AGENT_EVENT != finished || exit 3; echo $$ >> $T/pids; exec sleep 600'");
    s.prints(
        0,
        "git agent run one two three -m task --merge",
        str![[r#"
Merged one into main as [HASH], unchecked.
Merged two into main as [HASH], unchecked.
Merged three into main as [HASH], unchecked.
JOB    STATE   ROUNDS
one    merged  1
two    merged  1
three  merged  1
--- stderr
warning: the guard is off: agents can do whatever you can
warning: there are no checks, so work will land untested
hint: 'git agent init' sets some up
one: code, round 1: coder
two: code, round 1: coder
three: code, round 1: coder
three: ready
one: ready
two: ready
warning: the notify command failed: sh -c, or a program that it ran, did not end within 15s
warning: the notify command failed: sh -c failed with exit code 3
"#]]
        .unordered(),
    );
    s.sh("not kill -0 $(cat $T/pids)");
}

#[test]
fn the_commit_for_a_comment_on_a_line_is_named_for_its_file() {
    let s = Sandbox::new();
    s.simple_agent();
    s.sh("git agent run one -m task");
    s.sh("git agent tell one --at a.txt:10 -m 'Use a word'");
    s.sh("git agent run one");
    assert_eq!(
        s.sh("git log -1 --format=%s agent/one"),
        "Address a comment on a.txt"
    );
}
