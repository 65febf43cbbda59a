//! Budgets, prices and the reserve, with scripts that play back clients' events. `tests/real/limits.sh`
//! has the real clients.

use snapbox::str;

use crate::harness::{Sandbox, has};
use crate::outages::{WORK, with_client};

/// Spends $4 in all, in calls of $0.25, and stops after the call that reaches `--max-budget-usd`.
const SPENDER: &str = r#"limit=$(echo "$@" | sed 's/.*--max-budget-usd=\([0-9.]*\).*/\1/')
    touch $T/spent.$GIT_AGENT_ID
    subtype=error_max_budget_usd
    while :; do
        echo >> $T/spent.$GIT_AGENT_ID
        cents=$((25 * $(wc -l < $T/spent.$GIT_AGENT_ID)))
        cost=$((cents / 100)).$(printf %02d $((cents % 100)))
        if [ $cents = 400 ]; then touch $GIT_AGENT_ID; subtype=success; break; fi
        if [ "$(printf '%s\n' $cost $limit | sort -g | head -n 1)" = $limit ]; then break; fi
    done
    echo '{"type":"result","subtype":"'$subtype'","total_cost_usd":'$cost'}'"#;

fn quarters_spent(s: &Sandbox) -> usize {
    s.sh("cat $T/spent.* | wc -l").trim().parse().unwrap()
}

#[test]
fn a_run_ends_within_one_call_a_slot_of_its_budget_and_the_next_resumes() {
    let s = with_client(SPENDER);
    s.sh("git agent add a b c -m task");
    s.expect(1, "git agent run --all --budget 2");
    assert!(
        (8..=8 + 3).contains(&quarters_spent(&s)),
        "{}",
        quarters_spent(&s)
    );
    assert_eq!(["a", "b", "c"].map(|id| s.state(id)), ["interrupted"; 3]);

    s.sh(": > $T/args\ngit agent run --all --budget 11");
    assert_eq!(quarters_spent(&s), 3 * 16);
    assert_eq!(s.job("a")["cost_usd"], 4.0);
    has(&s.read("../args"), "--resume s-a");
}

#[test]
fn a_job_that_needs_more_than_its_share_gets_what_the_others_leave() {
    let s = with_client(&format!(
        "if [ $GIT_AGENT_ID = cheap ]; then\n{WORK}\nexit\nfi\n{SPENDER}"
    ));
    s.sh("git agent run cheap dear -m task --budget 6");
    assert_eq!(s.job("dear")["runs"][0]["rounds"], 1);
}

#[test]
fn a_lower_limit_in_the_users_arguments_holds_and_is_not_retried() {
    let s = with_client(SPENDER);
    s.sh("git config agent.claude.args '--max-budget-usd 0.5'");
    s.expect(1, "git agent run one -m task --budget 9");
    assert_eq!(
        (s.state("one"), quarters_spent(&s)),
        ("blocked: budget".into(), 2)
    );
}

#[test]
fn a_client_that_reports_only_tokens_needs_a_price() {
    let s = Sandbox::new();
    s.script(
        "bin/codex",
        r#"cat > /dev/null; touch $GIT_AGENT_ID
           echo '{"type":"turn.completed","usage":{"input_tokens":3000000,"cached_input_tokens":2000000,"output_tokens":100000}}'"#,
    );
    s.sh("git config agent.review none\ngit agent add one two -m task");
    s.prints(
        128,
        "git agent run --all --budget 1",
        str![[r#"
--- stderr
fatal: the budget can't be enforced, since agent 'codex' reports tokens and no cost
hint: give its model's price, in dollars for a million tokens, as in:
hint: git config agent.codex.price 'input = 1.25, cached = 0.125, output = 10'
"#]],
    );
    s.expect(128, "git -c agent.budgetUsd=1 agent run one");
    for bad in [
        "1.25",
        "input = 1",
        "input = -1, output = 1",
        "input = 1, output = 1, cache = 1",
    ] {
        s.expect(
            128,
            &format!("git -c 'agent.codex.price={bad}' agent run one"),
        );
    }

    s.sh("git config agent.codex.price 'input = 1.25, cached = 0.125, output = 10'");
    s.prints(
        1,
        "git agent run --all --budget 1 -j 1 2> /dev/null",
        str![[r#"
JOB  STATE        ROUNDS  COST   NOTES
one  ready        1       $2.50  unchecked
two  interrupted  0              code, round 1
"#]],
    );
    s.prints(
        0,
        "git agent next | tail -n 2",
        str![[r#"
Used in the last 24 hours
  codex: $2.50, 3100000 tokens
"#]],
    );
}

#[test]
fn a_price_in_the_teams_file_needs_trust() {
    let s = with_client(WORK);
    s.sh("printf '[agents.claude]\nprice = { input = 0, output = 0 }\n' > .ithyno.toml");
    s.prints(
        128,
        "git agent run one -m task",
        str![[r#"
--- stderr
fatal: .ithyno.toml on 'main' has settings that you have not trusted:
    agents.claude.price = {"input":0.0,"output":0.0}
hint: if they are safe to run: git agent trust --base main
"#]],
    );
}

#[test]
fn a_custom_agent_is_told_its_share_and_reports_its_cost() {
    let s = Sandbox::new();
    s.agent(
        "code",
        r#"echo $GIT_AGENT_BUDGET_USD > $GIT_AGENT_ID
           case $GIT_AGENT_ID in a) echo NaN ;; *) printf '\357\273\277$1.50\r\n' ;; esac > $GIT_AGENT_OUTBOX/cost.txt"#,
    );
    s.prints(
        1,
        "git agent run a b c d -m task -j 1 --budget 2 --reserve 10% 2> $T/said",
        str![[r#"
JOB  STATE        ROUNDS  COST   NOTES
a    ready        1              unchecked
b    ready        1       $1.50  unchecked
c    ready        1       $1.50  unchecked
d    interrupted  0              code, round 1
"#]],
    );
    s.prints(0, "grep ^warning $T/said", str![[r#"
warning: the guard is off: agents can do whatever you can
warning: the budget counts only what agent 'coder' writes to cost.txt in its outbox
warning: agent 'coder' reports no usage windows, so the reserve does not limit it
warning: a: a file in the outbox is left out: cost.txt is not an amount of dollars, such as 0.25, so it is not counted
warning: the budget of $2.00 is spent, so no more agents start
"#]]);
    assert_eq!(s.sh("git show agent/c:c").trim(), "0.5");
}

#[test]
fn past_the_reserve_a_turn_is_cut_off_and_goes_on_when_the_window_has_reset() {
    let s = with_client(&format!(
        r#"if mkdir $T/first; then
            echo '{{"type":"rate_limit_event","rate_limit_info":{{"status":"allowed","unifiedWindows":{{"five_hour":{{"utilization":0.75,"resetsAt":'$(($(date +%s) + 3))'}},"seven_day":{{"utilization":0.4,"resetsAt":4000000000}}}}}}}}'
            echo '{{"type":"assistant","message":{{"content":[{{"type":"tool_use","name":"Bash"}}]}}}}'
            sleep 600
        fi
        {WORK}"#
    ));
    s.sh("git agent run one -m task --reserve 25% 2> $T/said");
    has(
        &s.read("../said"),
        "75% of its 5-hour window is used, and 25% is reserved for you",
    );
    has(&s.read("../args"), "--resume s-one");
    assert_eq!(s.job("one")["runs"][0]["rounds"], 1);
    s.prints(
        0,
        "git agent next | tail -n 3",
        str![[r#"
Used in the last 24 hours
  claude: $1.50
    40% of its 7-day window, which resets [DATE]
"#]],
    );

    // The window that is already known to be past the reserve costs no call.
    s.sh(": > $T/calls\ngit config agent.reserve 60%\ngit config agent.onLimit stop");
    s.expect(1, "git agent run two -m task");
    assert_eq!(
        (s.state("two"), s.read("../calls")),
        ("blocked: limit".into(), String::new())
    );
    s.sh("git agent run two --reserve 0%");
    s.prints(
        129,
        "git agent run two --reserve 25",
        str![[r#"
--- stderr
error: invalid value '25' for '--reserve <share>': expected a share from "0%" to "99%"

For more information, try '--help'.
"#]],
    );
}

#[test]
fn a_run_that_waits_for_its_reserve_does_not_hold_off_one_without() {
    let window = r#"{"type":"rate_limit_event","rate_limit_info":{"status":"allowed","unifiedWindows":{"five_hour":{"utilization":0.8,"resetsAt":4000000000}}}}"#;
    let s = with_client(&format!("echo '{window}'\n{WORK}"));
    s.sh("git config agent.onLimit stop\ngit agent run first -m task");
    // While the user's run is between two turns, the other finds the window past its reserve.
    s.check("mkdir $T/once || exit 0; touch $T/checking; until [ -e $T/held ]; do sleep 0.05; done; exit 1");
    s.sh("git config agent.retries 0
          git agent run mine -m task > $T/mine 2>&1 &
          until [ -e $T/checking ]; do sleep 0.05; done
          git agent run night -m task --reserve 25% || touch $T/held
          wait");
    assert_eq!(
        [s.state("night"), s.state("mine")],
        ["blocked: limit", "ready"]
    );
}

#[test]
fn parallel_attempts_share_their_jobs_budget() {
    let s = with_client(SPENDER);
    s.sh("git config agent.budgetUsd 3");
    s.expect(1, "git agent run one --attempts 3 -m task");
    let spent = quarters_spent(&s);
    assert!((12..=12 + 3).contains(&spent), "{spent}");
}
