//! Turns that a client breaks off or recovers from, with scripts that play back its events.
//! `tests/real/ends.sh` shows that the real clients send those.

use snapbox::str;

use crate::harness::{Sandbox, has, lacks};

const GEMINI_START: &str = r#"{"type":"init","session_id":"s1"}"#;
const GEMINI_DONE: &str = r#"{"type":"message","role":"assistant","content":"Done."}
    {"type":"result","status":"success"}"#;
const OPENCODE_START: &str = r#"{"type":"step_start","sessionID":"s1"}"#;
const OPENCODE_DONE: &str = r#"{"type":"step_finish","part":{"reason":"stop"}}"#;
const CLAUDE_START: &str = r#"{"type":"system","subtype":"init","session_id":"s1"}"#;
const CLAUDE_DONE: &str = r#"{"type":"result","subtype":"success","terminal_reason":"completed"}"#;
const CODEX_START: &str = r#"{"type":"thread.started","thread_id":"s1"}"#;
const CODEX_DONE: &str = r#"{"type":"turn.completed"}"#;

/// The client's first call writes `half` and sends `first`. Later calls write `rest` and send `later`.
fn with_client(client: &str, first: &str, later: &str) -> Sandbox {
    let s = Sandbox::new();
    let send = |events: &str| format!("sed 's/^ *//' <<'EVENTS'\n{events}\nEVENTS");
    s.script(
        format!("bin/{client}"),
        &format!(
            "cat > $T/prompt; echo \"$@\" > $T/args
             if test -f half; then touch rest\n{}\nelse touch half\n{}\nfi",
            send(later),
            send(first)
        ),
    );
    s.sh("git config agent.review none\ngit config agent.rounds 1");
    s
}

#[test]
fn a_broken_off_turn_goes_on_and_a_full_context_starts_a_new_conversation() {
    let claude_error = |words| {
        format!(r#"{{"type":"result","subtype":"success","is_error":true,"result":"{words}"}}"#)
    };
    let codex_error =
        |words| format!(r#"{{"type":"turn.failed","error":{{"message":"{words}"}}}}"#);
    let gemini_error = |severity, words| {
        format!(
            "{{\"type\":\"error\",\"severity\":\"{severity}\",\"message\":\"{words}\"}}\n{{\"type\":\"result\",\"status\":\"success\"}}"
        )
    };
    for (client, end, cause) in [
        (
            "claude",
            claude_error("Claude's response exceeded the 32000 output token maximum."),
            "limit on output",
        ),
        (
            "claude",
            claude_error("Prompt is too long"),
            "context was full",
        ),
        (
            "codex",
            codex_error("Incomplete response returned, reason: max_output_tokens"),
            "limit on output",
        ),
        (
            "codex",
            codex_error("Codex ran out of room in the model's context window."),
            "context was full",
        ),
        (
            "gemini",
            gemini_error("warning", "Loop detected, stopping execution"),
            "repeating one step",
        ),
        (
            "gemini",
            gemini_error("error", "Maximum session turns exceeded"),
            "limit on steps",
        ),
        (
            "gemini",
            gemini_error("error", "Invalid stream"),
            "empty or incomplete",
        ),
        (
            "gemini",
            r#"{"type":"result","status":"success"}"#.to_owned(),
            "context was full",
        ),
        (
            "opencode",
            OPENCODE_DONE.replace("stop", "length"),
            "limit on output",
        ),
        (
            "opencode",
            OPENCODE_DONE.replace("stop", "unknown"),
            "empty or incomplete",
        ),
    ] {
        let (start, done) = match client {
            "claude" => (CLAUDE_START, CLAUDE_DONE),
            "codex" => (CODEX_START, CODEX_DONE),
            "gemini" => (GEMINI_START, GEMINI_DONE),
            _ => (OPENCODE_START, OPENCODE_DONE),
        };
        let s = with_client(
            client,
            &format!("{start}\n{end}"),
            &format!("{start}\n{done}"),
        );
        s.sh("git agent run one -m task\ngit cat-file -e agent/one:rest");
        has(&s.read("../prompt"), cause);
        assert_eq!(
            s.read("../args").contains(" s1"),
            cause != "context was full",
            "{end}"
        );
    }
}

#[test]
fn an_agent_that_always_breaks_off_is_blocked() {
    let events = format!(
        "{OPENCODE_START}\n{}",
        OPENCODE_DONE.replace("stop", "length")
    );
    let s = with_client("opencode", &events, &events);
    s.prints(1, "git agent run one -m task --merge", str![[r#"
JOB  STATE           ROUNDS  NOTES
one  blocked: agent  1       the code agent 'opencode' broke off its work 4 times, the last because an answer ran into the model's limit on output
--- stderr
warning: the guard is off: agents can do whatever you can
warning: there are no checks, so work will land untested
hint: 'git agent init' sets some up
one: code, round 1: opencode
one: its agent stopped early because an answer ran into the model's limit on output, and will continue
one: code, round 1: opencode
one: its agent stopped early because an answer ran into the model's limit on output, and will continue
one: code, round 1: opencode
one: its agent stopped early because an answer ran into the model's limit on output, and will continue
one: code, round 1: opencode
one: blocked: agent
hint: 'git agent show one' says more; to go on: git agent run one
"#]]);
    s.prints(0, "git agent show one | grep -A1 ^Blocked", str![[r#"
Blocked
    the code agent 'opencode' broke off its work 4 times, the last because an answer ran into the model's limit on output
"#]]);
}

#[test]
fn a_turn_that_a_hook_or_a_filter_stopped_is_a_failure() {
    for (client, events) in [
        ("claude", CLAUDE_DONE.replace("completed", "hook_stopped")),
        ("opencode", OPENCODE_DONE.replace("stop", "content-filter")),
    ] {
        let s = with_client(client, &events, &events);
        s.expect(1, "git agent run one -m task");
        assert_eq!(s.state("one"), "blocked: agent");
    }
}

#[test]
fn an_error_that_opencode_got_over_is_no_failure_and_a_bare_exit_code_is() {
    let error = r#"{"type":"error","error":{"name":"ContextOverflowError"}}"#;
    for (before, code) in [(error, 0), ("", 1)] {
        let s = with_client(
            "opencode",
            &format!("{before}\n{OPENCODE_START}\n{OPENCODE_DONE}"),
            "",
        );
        s.sh("echo 'exit 1' >> $T/bin/opencode");
        s.expect(code, "git agent run one -m task");
    }
}

#[test]
fn a_refused_tool_is_in_the_brief() {
    let denial = r#"{"type":"result","subtype":"success","permission_denials":[{"tool_name":"Write","tool_input":{"file_path":".npmrc"}}]}"#;
    let s = with_client("claude", denial, "");
    s.sh("git agent run one -m task");
    s.prints(
        0,
        "git agent show one | grep -A1 ^Refused\ngit agent next",
        str![[r#"
Refused tool calls, whose work may be missing
    Write .npmrc
Ready to land, in this order
  one (no checks ran): task
    1 file, +0 -0; its agent was refused a tool
  git agent merge one
"#]],
    );
}

#[test]
fn the_users_settings_for_claude_keep_the_hook_for_mcp_and_stay_off_the_command_line() {
    let s = with_client("claude", CLAUDE_DONE, "");
    s.sh(r#"echo '{"env": {"KEY": "hush"}, "hooks": {"PreToolUse": [{"matcher": "Mine"}]}}' > $T/night.json
            git config agent.claude.args "--settings $T/night.json"
            git agent run one -m task"#);
    lacks(&s.read("../args"), "hush");
    let settings = s.sh(r"cat $(sed 's/.*--settings \([^ ]*\).*/\1/' $T/args)");
    for part in ["hush", "Mine", "mcp__.*"] {
        has(&settings, part);
    }
}

#[test]
fn opencodes_locked_database_is_an_outage() {
    let s = with_client(
        "opencode",
        "Error: Unexpected error\ndatabase is locked",
        "",
    );
    s.expect(1, "git -c agent.onLimit=stop agent run one -m task");
    assert_eq!(s.state("one"), "blocked: limit");
}
