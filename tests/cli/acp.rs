//! Agents of the Agent Client Protocol, played by a script. `tests/real/acp.sh` has real ones.

use snapbox::str;

use crate::harness::{Sandbox, has, lacks};

/// `reply` answers the request that was read last, and `update` sends a session update.
const PROTOCOL: &str = r#"reply() { echo '{"jsonrpc":"2.0","id":'$id','"$1"'}'; }
    update() { echo '{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s1","update":'"$1"'}}'; }
    say() { update '{"sessionUpdate":"agent_message_chunk","content":{"text":"'"$1"'"}}'; }
    stop() { reply '"result":{"stopReason":"'$1'","usage":{"inputTokens":7,"outputTokens":2}}'; }
    hear() { read -r line; printf '%s\n' "$line" >> $T/heard; }
    id=0
    while read -r line; do
        printf '%s\n' "$line" >> $T/heard
        id=$((id + 1))
        case $line in
        *'"initialize"'*) reply '"result":{"protocolVersion":1,"agentCapabilities":{"loadSession":true}}' ;;
        *'"session/new"'*) reply '"result":{"sessionId":"s1"}' ;;
        *'"session/load"'*) say 'From history.'; reply '"result":{}' ;;
        *'"session/prompt"'*) turn ;;
        esac
    done"#;

fn with_program(script: &str) -> Sandbox {
    let s = Sandbox::new();
    s.script("bin/speaker", script);
    s.sh("git config agent.mine.acp 'speaker --acp'
          git config agent.code mine
          git config agent.review none");
    s
}

fn with_turn(turn: &str) -> Sandbox {
    with_program(&format!("turn() {{\n{turn}\n}}\n{PROTOCOL}"))
}

fn permission(kinds: [&str; 2]) -> String {
    let options = kinds
        .map(|kind| format!(r#"{{"optionId":"{kind}!","kind":"{kind}"}}"#))
        .join(",");
    format!(
        r#"echo '{{"jsonrpc":"2.0","id":"p","method":"session/request_permission","params":{{"toolCall":{{"toolCallId":"t","title":"touch work"}},"options":[{options}]}}}}'; hear"#
    )
}

#[test]
fn a_turn_gets_its_permissions_once_each_and_reports_its_cost() {
    let s = with_turn(&format!(
        r#"echo 'Welcome to Speaker 1.0'
           {}
           touch work
           update '{{"sessionUpdate":"tool_call_update","toolCallId":"t","status":"completed","content":[{{"content":{{"text":"touched"}}}}]}}'
           {}
           echo '{{"jsonrpc":"2.0","id":9,"method":"fs/read_text_file"}}'; hear
           update '{{"sessionUpdate":"usage_update","cost":{{"amount":0.25,"currency":"USD"}}}}'
           say 'All '; say done.; stop end_turn"#,
        permission(["allow_always", "allow_once"]),
        permission(["allow_always", "reject_once"]),
    ));
    s.prints(
        0,
        "git agent run one -m task --budget 5",
        str![[r#"
JOB  STATE  ROUNDS  COST   NOTES
one  ready  1       $0.25  unchecked
--- stderr
warning: the guard is off: agents can do whatever you can
warning: the budget counts only the cost that agent 'mine' reports, or its tokens if it has a price
one: code, round 1: mine
one: ready
hint: read it with 'git agent diff one', and land it with 'git agent merge one'
"#]],
    );
    s.prints(
        0,
        "git agent logs one | grep -v '^not a message'\ntail -n 3 $T/heard",
        str![[r#"
== [DATE] code, round 1: mine
> touch work
    touched
refused: touch work
All done.
{"id":"p","jsonrpc":"2.0","result":{"outcome":{"optionId":"allow_once!","outcome":"selected"}}}
{"id":"p","jsonrpc":"2.0","result":{"outcome":{"optionId":"reject_once!","outcome":"selected"}}}
{"error":{"code":-32601,"message":"Method not found"},"id":9,"jsonrpc":"2.0"}
"#]],
    );
    assert_eq!(s.job("one")["summary"], "All done.");
}

#[test]
fn each_end_and_each_error_has_its_class() {
    for (turn, state) in [
        ("say No; stop refusal", "blocked: agent"),
        ("say Half; stop max_tokens", "blocked: agent"),
        ("stop end_turn", "blocked: agent"),
        ("say Half; stop cancelled", "blocked: agent"),
        ("say Half; stop bored", "blocked: agent"),
        (
            r#"reply '"error":{"code":429,"message":"Slow down"}'"#,
            "blocked: limit",
        ),
        (
            r#"reply '"error":{"code":-32603,"message":"Internal error","data":{"details":"Overloaded"}}'"#,
            "blocked: limit",
        ),
        (
            r#"reply '"error":{"code":-32000,"message":"Authentication required"}'"#,
            "blocked: login",
        ),
        (
            r#"reply '"error":{"code":-32603,"message":"Oops"}'"#,
            "blocked: agent",
        ),
    ] {
        let s = with_turn(&format!("touch work\n{turn}"));
        s.expect(1, "git -c agent.onLimit=stop agent run one -m task");
        assert_eq!(s.state("one"), state, "{turn}");
    }
}

#[test]
fn garbage_a_huge_message_and_silence_each_get_a_clear_end() {
    for (program, said) in [
        (
            "yes garbage",
            "does not speak the Agent Client Protocol, and printed: garbage",
        ),
        ("yes | tr -d '\\n'", "it sent a message of more than 16 MiB"),
        (
            "echo 'Unknown option'; exit 2",
            "it exited with 2 before it had answered",
        ),
        (
            "sleep 600 & exit 0",
            "it exited with 0 before it had answered",
        ),
        (
            r#"echo '{"jsonrpc":"2.0","id":1,"result":{"protocolVersion":2}}'; cat > /dev/null"#,
            "it speaks version 2",
        ),
    ] {
        let s = with_program(program);
        s.expect(1, "git agent run one -m task");
        has(s.job("one")["detail"].as_str().unwrap(), said);
    }
    let s = with_program("exec sleep 600");
    s.expect(1, "git -c agent.idleTimeout=1s agent run one -m task");
    has(
        s.job("one")["detail"].as_str().unwrap(),
        "it was silent for 1s",
    );
}

#[test]
fn stop_cancels_the_turn_and_the_next_run_loads_its_session() {
    let s = with_turn(
        "if test -f half; then say Done.; stop end_turn; return; fi
         say Half.; touch half; hear; stop cancelled",
    );
    s.sh("git agent run one -m task --detach");
    s.until("test -f .worktrees/one/half");
    s.sh("git agent stop one\ngit agent run one");
    has(&s.read("../heard"), "session/cancel");
    has(&s.read("../heard"), "session/load");
    lacks(&s.sh("git agent logs one"), "From history.");
}

#[test]
fn a_model_that_cannot_be_chosen_is_an_error() {
    let s = with_turn("touch work; say Done.; stop end_turn");
    s.expect(1, "git agent run one -m task --model big");
    has(
        s.job("one")["detail"].as_str().unwrap(),
        "it offers no choice of model",
    );
}

#[test]
fn init_and_doctor_name_the_known_agents_on_path() {
    let s = Sandbox::new();
    s.script("bin/qwen", "exit 1");
    s.prints(
        0,
        "git agent init 2>&1 | grep qwen\ngit agent doctor 2>&1 | grep qwen",
        str![[r#"
Found qwen. To use it with --agent qwen: git config agent.qwen.acp 'qwen --acp'
Found qwen. To use it with --agent qwen: git config agent.qwen.acp 'qwen --acp'
"#]],
    );
    s.sh("git config agent.qwen.acp 'qwen --acp'");
    lacks(&s.sh("git agent doctor 2>&1"), "qwen");
    s.prints(
        128,
        "git -c agent.qwen.command=qwen agent run one -m task --agent qwen",
        str![[r#"
--- stderr
fatal: agent 'qwen' has 'acp', which doesn't go with 'command' or 'client'
"#]],
    );
}
