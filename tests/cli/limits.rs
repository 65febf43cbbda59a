//! Time, money, memory and stray processes. A script named `claude` plays back events here to reach
//! the runner's own rules. That the adapters match the real clients is shown in `tests/real/`.

use snapbox::str;

use crate::harness::{Sandbox, has, lacks};

const DONE: &str = r#"echo '{"type":"result","subtype":"success","is_error":false,"total_cost_usd":1.5,"usage":{"input_tokens":7}}'"#;
/// Leaves behind a process that is in a session of its own and ignores SIGTERM.
const STRAY: &str = "setsid sh -c 'trap \"\" TERM; echo $$ > $T/stray; while :; do sleep 1; done' & until test -s $T/stray; do sleep 0.05; done";

fn with_client(body: &str) -> Sandbox {
    let s = Sandbox::new();
    s.script(
        "bin/claude",
        &format!(
            "cat > /dev/null
             echo $GIT_AGENT_ROUND >> $T/rounds
             {body}"
        ),
    );
    s.sh("git config agent.review none");
    s
}

#[test]
#[cfg(target_os = "linux")]
fn nothing_that_a_stage_started_outlives_it_and_nothing_else_is_signalled() {
    for (rest, end) in [
        (":", ":"),
        ("sleep 100", "git agent stop one"),
        ("sleep 100", "kill -9 $RUNNER"),
    ] {
        let s = Sandbox::new();
        s.allow("setsid");
        s.agent(
            "code",
            &format!(
                "touch work
                 {STRAY}
                 {rest}"
            ),
        );
        let (mut bystander, mut runner) =
            (s.spawn("sleep 100"), s.spawn("git-agent run one -m task"));
        s.until("test -s $T/stray");
        s.sh(&format!(
            "RUNNER={}
             {end}",
            runner.id()
        ));
        runner.wait().unwrap();
        assert_eq!(
            s.state("one"),
            if rest == ":" { "ready" } else { "interrupted" }
        );
        s.until("! kill -0 $(cat $T/stray)");
        assert!(bystander.try_wait().unwrap().is_none());
        bystander.kill().and_then(|()| bystander.wait()).unwrap();
        s.agent("code", ":");
        s.sh("git agent run one");
    }
}

#[test]
fn agents_and_checks_time_out() {
    let s = Sandbox::new();
    s.agent(
        "code",
        "touch work
         test -f $T/go || sleep 100",
    );
    s.expect(1, "git -c agent.timeout=1s agent run one -m task");
    assert_eq!(s.state("one"), "blocked: timeout");
    s.sh("touch $T/go");
    s.sh(r#"printf '[[check]]\nrun = "sleep 100"\ntimeout = "1s"\n' > .ithyno.toml"#);
    s.sh("git agent trust");
    s.prints(
        1,
        "git agent run one --rounds 1",
        str![[r#"
JOB  STATE            ROUNDS  NOTES
one  blocked: checks  1       check 'sleep 100': it did not end within 1s
--- stderr
warning: the guard is off: agents can do whatever you can
one: code, round 1: coder
one: check, round 1: sleep 100
one: blocked: checks
hint: 'git agent show one' says more; to go on: git agent run one
"#]],
    );
}

#[test]
fn a_client_that_hangs_frees_its_slot_and_keeps_its_work() {
    let s = with_client(&format!(
        "touch work
         test $GIT_AGENT_ID = before || {DONE}
         sleep 100"
    ));
    s.expect(
        1,
        "git -c agent.idleTimeout=2s agent run before after -j 1 -m task",
    );
    assert_eq!(
        [s.state("before"), s.state("after")],
        ["blocked: timeout", "ready"]
    );
    assert!(s.exists(".worktrees/before/work"));
}

#[test]
fn a_rate_limit_with_exit_0_is_not_ready() {
    let s = with_client(
        r#"touch work
           echo '{"type":"result","subtype":"success","is_error":true,"api_error_status":429,"result":"slow down"}'"#,
    );
    s.prints(
        1,
        "git -c agent.onLimit=stop agent run one -m task",
        str![[r#"
JOB  STATE           ROUNDS  NOTES
one  blocked: limit  1       the code agent 'claude' hit a limit: slow down
--- stderr
warning: the guard is off: agents can do whatever you can
one: code, round 1: claude
warning: agent 'claude' is held off: slow down
one: blocked: limit
hint: 'git agent show one' says more; to go on: git agent run one
"#]],
    );
    assert_eq!(s.state("one"), "blocked: limit");
}

#[test]
fn a_usage_limit_is_waited_out_without_a_round_or_a_slot() {
    let limit = r#"echo "{\"type\":\"rate_limit_event\",\"rate_limit_info\":{\"status\":\"rejected\",\"resetsAt\":$(($(date +%s) + 4))}}""#;
    let s = with_client(&format!(
        "echo $GIT_AGENT_ID >> $T/order
         if mkdir $T/once; then {limit}; else touch work; {DONE}; fi"
    ));
    s.prints(
        0,
        "git agent run one two -j 1 --rounds 1 -m task",
        str![[r#"
JOB  STATE  ROUNDS  COST   NOTES
one  ready  1       $1.50  unchecked
two  ready  1       $1.50  unchecked
--- stderr
warning: the guard is off: agents can do whatever you can
two: queued
one: code, round 1: claude
warning: agent 'claude' is held off: the usage limit is reached
one: usage limit reached; waiting until [DATE]
two: usage limit reached; waiting until [DATE]
one: queued
two: code, round 1: claude
two: ready
one: code, round 1: claude
one: ready
hint: 'git agent next' says what to do with each
"#]],
    );
    assert_eq!(
        (s.read("../order"), s.read("../rounds")),
        ("one\ntwo\none\n".into(), "1\n1\n1\n".into())
    );
}

#[test]
fn a_run_stops_at_its_budget() {
    let s = with_client(&format!(
        "echo x >> work
         {DONE}"
    ));
    s.check("false");
    s.expect(
        1,
        "git -c agent.budgetUsd=2 agent run one --rounds 9 -m task",
    );
    assert_eq!(
        (s.state("one"), s.job("one")["cost_usd"].as_f64()),
        ("blocked: budget".into(), Some(3.0))
    );
}

#[test]
#[cfg(target_os = "linux")]
fn any_amount_of_any_bytes_takes_bounded_memory_and_disk() {
    let noise = r"head -c 50000000 /dev/zero | tr '\0' x; yes | head -c 300000 >&2; printf '\n\377\376\033]0;title\007\033[2Jlast words\n'";
    let peak = "grep VmHWM /proc/$(cat $T/runner)/status | tr -dc 0-9 > $T/peak";
    for agent in ["claude", "coder"] {
        let body = format!("touch work; {noise}; {peak}; {DONE}");
        let s = with_client(&body);
        s.agent("code", &body);
        s.sh(&format!(
            "echo $$ > $T/runner
             exec git-agent run one -m task --agent {agent}"
        ));
        let (log, peak) = (
            s.sh("git agent logs one"),
            s.read("../peak").parse::<u32>().unwrap(),
        );
        assert!(
            log.len() < 6_000_000 && peak < 50_000,
            "{} bytes of log, {peak} kB of memory",
            log.len()
        );
        has(&log, "last words");
        lacks(&log, "\x1b");
    }
}

#[test]
fn no_escape_sequence_of_an_agents_reaches_the_terminal() {
    let s = Sandbox::new();
    s.agent("code", r#"cd $GIT_AGENT_OUTBOX
                       for f in question.md handoff.md message.txt findings/f.md; do printf 'a\033[31mb\302\233c' > $f; done
                       touch "../$(printf 'n\033m')""#);
    let said = s.sh("{ git agent run one -m task || :; for c in list next 'show one' 'show one --json' 'memory list' 'memory show f'; do git agent $c; done; git log agent/one; } 2>&1");
    has(&said, "abc");
    assert!(!said.contains(['\x1b', '\u{9b}']));
}

#[test]
fn attempts_have_one_budget_and_one_cost() {
    let s = with_client(&format!("echo x >> work\n{DONE}"));
    s.sh("git -c agent.budgetUsd=2 agent run one -m task --attempts 3 -j 1");
    let job = s.job("one");
    assert_eq!(job["attempts"][2]["outcome"], "budget");
    assert_eq!(job["cost_usd"], 3.0);
}
