//! `tell`, `wait` and `notify`.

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
        s.says(
            0,
            "git agent tell one -m word1",
            "before the job can be ready",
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
    s.says(0, "git agent merge --all", "No job is ready");
    s.says(
        0,
        "git agent merge one",
        "a follow-up that its agent has yet to get",
    );
    s.sh("git agent gc\ngit agent drop one\ngit agent restore one");
    s.says(0, "git agent next", "git agent run one");
    s.sh("git agent run --all --merge");
    assert_eq!(s.read("one"), "word1\n");
    s.says(128, "git agent tell one -m late", "git agent restore one");
}

#[test]
fn an_answer_comes_with_its_question_and_a_comment_with_its_lines() {
    let s = Sandbox::new();
    s.coded(
        "one",
        "touch one\necho Which? > $GIT_AGENT_OUTBOX/question.md",
    );
    s.sh("printf '\\357\\273\\277Blue\\r\\n' | git agent tell one -F -");
    s.sh("git agent tell one --at a.txt:10 -m 'Not this'");
    s.says(
        128,
        "git agent tell one --at a.txt:21 -m x",
        "only 20 lines",
    );
    s.says(
        128,
        "git agent tell one --at ../../a.txt:1 -m x",
        "has no file",
    );
    s.says(
        129,
        "git agent tell one --at a.txt -m x",
        "a path and a line",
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
    s.says(0, "git agent wait", "No job is running");
    s.sh("git agent run one idle -m task --detach --merge");
    s.says(1, "git agent wait one --timeout 1s", "still at work");
    s.sh("touch $T/go");
    s.says(0, "git agent wait one", "merged");
    s.says(1, "git agent wait idle", "no-change");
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
    s.says(128, "git agent run one -m task", "notify = ");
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
    s.says(
        0,
        "git agent run one two three -m task --merge",
        "notify did not go through",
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
