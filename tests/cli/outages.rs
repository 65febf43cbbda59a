//! Limits, outages and logins. A script named `claude` plays back events to reach the runner's own
//! rules, and `tests/real/` shows that the real clients send those.

use snapbox::{IntoData, str};

use crate::harness::{Sandbox, has, lacks};

pub const WORK: &str = r#"touch $GIT_AGENT_ID
    echo '{"type":"assistant","message":{"content":[{"type":"text","text":"All done."}]}}'
    echo '{"type":"result","subtype":"success","is_error":false,"total_cost_usd":1.5}'"#;

fn error(status: &str, words: &str) -> String {
    format!(
        r#"echo '{{"type":"result","subtype":"success","is_error":true,"api_error_status":{status},"result":"{words}","total_cost_usd":0.5}}'"#
    )
}

/// Each call adds its job to `$T/calls`, and its arguments to `$T/args`.
pub fn with_client(body: &str) -> Sandbox {
    let s = Sandbox::new();
    let init = r#"echo '{"type":"system","subtype":"init","session_id":"s-'$GIT_AGENT_ID'","model":"big"}'"#;
    s.script("bin/claude", &format!("cat > $T/prompt\necho $GIT_AGENT_ID >> $T/calls\necho \"$@\" >> $T/args\n{init}\n{body}"));
    s.sh("git config agent.review none");
    s
}

/// A custom agent whose service is down until `$T/up` is there.
fn with_outage() -> Sandbox {
    let s = Sandbox::new();
    s.agent("code", "echo $GIT_AGENT_ID >> $T/calls
     if test -f $T/up; then touch $GIT_AGENT_ID; else echo 'No route' > $GIT_AGENT_OUTBOX/unavailable.txt; exit 1; fi");
    s
}

fn calls(s: &Sandbox) -> String {
    s.sh("xargs < $T/calls")
}

#[test]
fn each_kind_of_failure_gets_its_own_reason() {
    let disk = r#"echo '{"type":"result","subtype":"error_during_execution","is_error":true,"errors":["EDQUOT: Disk quota exceeded"]}'"#;
    let tool = r#"echo '{"type":"user","message":{"content":[{"type":"tool_result","content":"429 rate limit, 503"}]}}'; exit 1"#;
    let overage = r#"echo '{"type":"rate_limit_event","rate_limit_info":{"status":"rejected","isUsingOverage":true,"resetsAt":4000000000}}'"#;
    for (events, state) in [
        (error("429", "slow down"), "blocked: limit"),
        (error("400", "Credit balance is too low"), "blocked: limit"),
        (error("529", "Overloaded"), "blocked: limit"),
        (
            error("null", "API Error: Connection dropped"),
            "blocked: limit",
        ),
        (error("401", "expired"), "blocked: login"),
        (error("null", "Not logged in"), "blocked: login"),
        (error("400", "malformed"), "blocked: agent"),
        (disk.to_owned(), "blocked: agent"),
        (tool.to_owned(), "blocked: agent"),
        (
            format!("{overage}\n{}", error("400", "malformed")),
            "blocked: agent",
        ),
        (format!("{overage}\n{WORK}"), "ready"),
    ] {
        let s = with_client(&events);
        s.expect(
            if state == "ready" { 0 } else { 1 },
            "git -c agent.onLimit=stop agent run one -m task",
        );
        assert_eq!(s.state("one"), state, "{events}");
    }
}

#[test]
fn an_outage_is_waited_out_by_every_runner_with_one_job_trying() {
    let s = with_outage();
    s.sh("git config agent.jobs 1\ngit config agent.rounds 1");
    s.sh("git agent add one two three four -m task");
    let mut first = s.spawn("git-agent run one two");
    s.until("grep -q 'two: its agent.s service is down' $T/background");
    assert_eq!(calls(&s), "one");
    let mut second = s.spawn("git-agent run three four");
    s.until("grep -q 'four: its agent.s service is down' $T/background");
    assert_eq!(
        s.sh("grep -c four $T/calls || :"),
        "0",
        "a new run tries once"
    );
    s.sh("touch $T/up");
    assert!(first.wait().unwrap().success() && second.wait().unwrap().success());
}

#[test]
fn a_wait_with_no_stated_end_stops_at_max_wait_and_a_new_run_tries_at_once() {
    let s = with_outage();
    s.prints(
        1,
        "git -c agent.maxWait=1s agent run one two -j 1 -m task",
        str![[r#"
JOB  STATE           ROUNDS  NOTES
one  blocked: limit  1       the code agent 'coder' met an outage: No route
two  blocked: limit  0       the code agent 'coder' met an outage: No route
--- stderr
warning: the guard is off: agents can do whatever you can
two: queued
one: code, round 1: coder
warning: agent 'coder' is held off: No route
one: its agent's service is down; waiting until [DATE]
two: its agent's service is down; waiting until [DATE]
one: queued
two: blocked: limit
one: blocked: limit
hint: 'git agent next' says what to do with each
"#]],
    );
    assert_eq!([s.state("one"), s.state("two")], ["blocked: limit"; 2]);
    s.sh("touch $T/up");
    s.prints(
        0,
        "git agent run --all -j 1",
        str![[r#"
JOB  STATE  ROUNDS  NOTES
one  ready  1       unchecked
two  ready  1       unchecked
--- stderr
warning: the guard is off: agents can do whatever you can
two: queued
one: code, round 1: coder
one: ready
two: code, round 1: coder
two: ready
hint: 'git agent next' says what to do with each
"#]],
    );
}

#[test]
fn a_refused_login_starts_no_more_jobs_and_run_all_takes_them_up() {
    let s = with_client(&format!(
        "if test -f $T/up; then {WORK}; else {}; fi",
        error("401", "expired")
    ));
    s.expect(1, "git agent run one two three -j 1 -m task");
    assert_eq!(
        (calls(&s), s.state("three")),
        ("one".into(), "blocked: login".into())
    );
    s.sh("touch $T/up");
    s.sh("git agent run --all");
}

#[test]
fn fallbacks_take_over_in_order_unless_a_flag_chose_the_agent() {
    let s = with_client(&format!(
        "case $* in *haiku*) {WORK} ;; *) {} ;; esac",
        error("429", "slow down")
    ));
    s.write(".ithyno.toml", "on_limit = 'stop'\n[roles]\nfallback = ['slow', 'quick']\n[agents.slow]\nclient = 'claude'\n[agents.quick]\nclient = 'claude'\nmodel = 'haiku'\n");
    s.prints(
        0,
        "git agent run one -m task",
        str![[r#"
JOB  STATE  ROUNDS  COST   NOTES
one  ready  1       $2.50  unchecked
--- stderr
warning: the guard is off: agents can do whatever you can
The job starts without your uncommitted work. --carry would give it a copy.
one: code, round 1: claude
warning: agent 'claude' is held off: slow down
one: slow takes the place of claude
one: code, round 1: slow
warning: agent 'slow' is held off: slow down
one: quick (haiku) takes the place of claude
one: code, round 1: quick
one: ready
hint: read it with 'git agent diff one', and land it with 'git agent merge one'
"#]],
    );
    let stages = &s.job("one")["runs"][0]["stages"];
    assert_eq!(
        [0, 1, 2].map(|number| stages[number]["agent"].as_str().unwrap()),
        ["claude", "slow", "quick"]
    );
    s.expect(1, "git agent run two -m task --agent claude");
    s.expect(1, "git agent run three -m task --model opus");
}

#[test]
fn a_stage_that_was_cut_off_goes_on_with_its_agent_its_model_and_its_conversation() {
    for end in ["git agent stop one", "kill -KILL $RUNNER"] {
        let s = with_client(&format!(
            "case $* in *--resume*) {WORK} ;; *) sleep 100 ;; esac"
        ));
        s.simple_agent();
        s.sh("git config agent.claude.args '--model sonnet'");
        s.sh("git agent add one -m task");
        let mut runner = s.spawn("git-agent run one --agent claude --model opus");
        s.until("test -f .git/git-agent/jobs/one/session-code.json");
        s.sh(&format!("RUNNER={}\n{end}", runner.id()));
        runner.wait().unwrap();
        s.until("git agent list | grep interrupted");
        s.sh("git agent run --all");
        let args = s.sh("tail -1 $T/args");
        has(&args, "--model=opus");
        has(&args, "--resume s-one");
        lacks(&args, "sonnet");
        has(&s.read("../prompt"), "You were cut off");
        assert_eq!(s.job("one")["summary"], "All done.");
        s.sh("git agent run -i one --resume");
        assert_eq!(s.sh("tail -1 $T/args"), "--model=opus --resume s-one");
    }
}

#[test]
fn a_resumed_session_is_not_paid_for_twice_and_a_lost_one_starts_afresh() {
    for (resumed, cost) in [
        (WORK, 1.5),
        ("echo 'No conversation found' >&2; exit 1", 2.0),
    ] {
        let s = with_client(&format!(
            "case $* in *--resume*) {resumed} ;; *) if test -f $T/up; then {WORK}; else {}; fi ;; esac",
            error("503", "down")
        ));
        s.expect(1, "git -c agent.onLimit=stop agent run one -m task");
        s.sh("touch $T/up");
        s.sh("git agent run one");
        assert_eq!(s.job("one")["cost_usd"], cost);
    }
}

#[test]
fn a_client_that_waits_for_a_command_is_neither_idle_nor_finished() {
    let command =
        r#"echo '{"type":"assistant","message":{"content":[{"type":"tool_use","name":"Bash"}]}}'"#;
    let background = format!(
        r#"echo '{{"type":"system","subtype":"background_tasks_changed","tasks":[1]}}'; {WORK}"#
    );
    for busy in [command, &background] {
        let s = with_client(&format!("{busy}\nsleep 3\ntouch late\n{WORK}"));
        s.sh("git -c agent.idleTimeout=1s agent run one -m task");
        has(&s.files_in("agent/one"), "late");
        s.expect(1, "git -c agent.timeout=2s agent run two -m task");
        assert_eq!(s.state("two"), "blocked: timeout");
    }
}

#[test]
fn a_commit_that_skipped_the_hooks_is_shown_to_them() {
    for (hook, body, state, subject) in [
        (
            "pre-commit",
            "! git diff --cached --name-only | grep key",
            "blocked: checks",
            "first",
        ),
        ("commit-msg", "! grep -q Mine $1", "ready", "task"),
        ("pre-commit", "true", "ready", "Mine"),
    ] {
        let s = Sandbox::new();
        s.hook(hook, body);
        s.coded(
            if state == "ready" { 0 } else { 1 },
            "one",
            "touch key\ngit add key\ngit commit -qm Mine --no-verify",
        );
        assert_eq!(
            (
                s.state("one").as_str(),
                s.sh("git log -1 --format=%s agent/one").as_str()
            ),
            (state, subject)
        );
    }
}

#[test]
fn srun_is_asked_for_one_task() {
    let s = Sandbox::new();
    s.simple_agent();
    s.script(
        "bin/srun",
        "echo $1 $2 $3 $4 > $T/srun\nshift 4\nexec \"$@\"",
    );
    s.sh("git -c agent.wrap='srun --time=5' agent run one -m task");
    assert_eq!(
        s.read("../srun"),
        "--nodes=1 --ntasks=1 --export=ALL --time=5\n"
    );
}

#[test]
fn past_its_budget_or_its_time_a_run_starts_no_agent() {
    let s = with_client(WORK);
    s.sh("git agent add one two three -m task\ngit agent add four --after three -m task");
    s.prints(
        1,
        "git agent run one two three four -j 1 --budget 2 --merge",
        str![[r#"
Merged one into main as [HASH], unchecked.
Merged two into main as [HASH], unchecked.
JOB    STATE        ROUNDS  COST   NOTES
one    merged       1       $1.50
two    merged       1       $1.50
three  interrupted  0              code, round 1
four   interrupted  0              code, round 1
--- stderr
warning: the guard is off: agents can do whatever you can
warning: there are no checks, so work will land untested
hint: 'git agent init' sets some up
two: queued
three: queued
four: waiting for three
one: code, round 1: claude
one: ready
two: code, round 1: claude
two: ready
three: interrupted
four: interrupted
warning: the budget of $2.00 is spent, so no more agents start
hint: 'git agent run --all' resumes the remaining jobs
hint: 'git agent next' says what to do with each
"#]]
        .unordered(),
    );
    assert_eq!(
        ["one", "two", "three", "four"].map(|id| s.state(id)),
        ["merged", "merged", "interrupted", "interrupted"]
    );
    s.prints(
        1,
        "git agent run --all --until 0s",
        str![[r#"
JOB    STATE        ROUNDS  NOTES
three  interrupted  0       code, round 1
four   interrupted  0       code, round 1
--- stderr
warning: the guard is off: agents can do whatever you can
three: interrupted
four: interrupted
warning: it is past [DATE], so no more agents start
hint: 'git agent run --all' resumes the remaining jobs
hint: 'git agent next' says what to do with each
"#]],
    );
    assert_eq!(calls(&s), "one two");
    s.prints(129, "git agent run --all --until 25:00", str![[r#"
--- stderr
error: invalid value '25:00' for '--until <time>': expected a time of day such as 07:00, or a length of time such as 90m

For more information, try '--help'.
"#]]);
    s.sh("git agent run --all --until 1h --budget '$9'");
}

/// A stand-in for `srun` that refuses to start a stage once for each `$T/refuse.<stage>`, and cancels
/// one for each `$T/cancel.<stage>`. `tests/real/cluster.sh` has the real Slurm.
fn with_scheduler() -> Sandbox {
    let s = Sandbox::new();
    s.script(
        "bin/srun",
        r#"shift 3
           if rm $T/refuse.$GIT_AGENT_STAGE 2> /dev/null; then echo 'Required partition not available' >&2; exit 1; fi
           if rm $T/cancel.$GIT_AGENT_STAGE 2> /dev/null; then export CANCEL=1; fi
           "$@""#,
    );
    let work = "test -z \"${CANCEL-}\" || { kill $PPID; exit 1; }";
    s.agent("code", &format!("{work}\ntouch work"));
    s.check("test ! -f $T/broken");
    s.sh("git config agent.wrap srun\ngit config agent.rounds 1\ngit config agent.retries 0");
    s
}

#[test]
fn a_stage_that_the_scheduler_refuses_or_cancels_costs_no_round() {
    for trouble in ["refuse.code", "cancel.code", "refuse.check"] {
        let s = with_scheduler();
        s.sh(&format!("touch $T/{trouble}"));
        s.expect(1, "git -c agent.onLimit=stop agent run one -m task");
        assert_eq!(s.state("one"), "blocked: limit", "{trouble}");
        s.sh("git agent run --all");
        lacks(&s.sh("git agent logs one"), "the wrapper has run");
    }
}

#[test]
fn a_check_waits_for_the_scheduler_and_its_own_failure_still_counts() {
    let s = with_scheduler();
    s.sh("touch $T/refuse.check");
    s.prints(0, "git agent run one -m task", str![[r#"
JOB  STATE  ROUNDS
one  ready  1
--- stderr
warning: the guard is off: agents can do whatever you can
one: code, round 1: coder
one: check, round 1: check
warning: one: waiting to try again, since 'wrap' refused or cancelled the command: Required partition not available
one: check, round 1: check
one: ready
hint: read it with 'git agent diff one', and land it with 'git agent merge one'
"#]]);
    s.sh("touch $T/broken");
    s.agent("code", "touch other");
    s.expect(1, "git agent run two -m task");
    assert_eq!(s.state("two"), "blocked: checks");
}

#[test]
fn once_an_outage_is_over_every_job_goes_on_even_if_the_run_would_not_wait() {
    let s = with_outage();
    s.sh("git config agent.onLimit stop");
    s.expect(1, "git agent run one two three -m task");
    s.sh("touch $T/up\ngit agent run --all");
}
