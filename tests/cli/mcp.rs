//! `git agent mcp`, spoken to by hand. Real clients do that in `tests/real/mcp.sh`.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::harness::{Sandbox, has};

struct Client {
    server: Child,
    replies: BufReader<ChildStdout>,
}

impl Client {
    fn of(s: &Sandbox, command: &str) -> Self {
        let mut server = s
            .command(command)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let replies = BufReader::new(server.stdout.take().unwrap());
        Self { server, replies }
    }

    fn send(&mut self, line: impl ToString) {
        writeln!(self.server.stdin.as_ref().unwrap(), "{}", line.to_string()).unwrap();
    }

    fn ask(&mut self, line: impl ToString) -> Value {
        self.send(line);
        self.receive()
    }

    fn receive(&mut self) -> Value {
        let mut reply = String::new();
        self.replies.read_line(&mut reply).unwrap();
        serde_json::from_str(&reply).unwrap()
    }

    #[track_caller]
    fn text(&mut self, tool: &str, arguments: Value) -> String {
        let reply = self.ask(call(1, tool, arguments));
        assert_eq!(reply["result"]["isError"], false, "{reply}");
        reply["result"]["content"][0]["text"]
            .as_str()
            .unwrap()
            .to_owned()
    }

    fn tools(&mut self) -> String {
        let reply = self.ask(r#"{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}"#);
        let tools = reply["result"]["tools"].as_array().unwrap();
        tools
            .iter()
            .map(|tool| tool["name"].as_str().unwrap())
            .collect::<Vec<_>>()
            .join(" ")
    }
}

impl Drop for Client {
    /// Waiting closes its input, which must end it.
    fn drop(&mut self) {
        self.server.wait().unwrap();
    }
}

fn call(id: u32, tool: &str, arguments: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": {"name": tool, "arguments": arguments}})
}

#[test]
fn a_client_hands_out_a_job_and_lands_it_only_if_it_may() {
    let s = Sandbox::new();
    s.simple_agent();
    let mut client = Client::of(&s, "git agent mcp");
    assert_eq!(
        client.tools(),
        "list show next diff logs add run tell wait stop"
    );
    has(
        &client.text("add", json!({"task": "Tidy up"})),
        "Added tidy-up",
    );
    client.text("tell", json!({"id": "tidy-up", "task": "Gently"}));
    client.text("run", json!({"id": "tidy-up"}));
    has(
        &client.text("wait", json!({"id": "tidy-up", "timeout": "5m"})),
        r#""state":"ready""#,
    );
    has(&client.text("show", json!({"id": "tidy-up"})), "Gently");
    has(&client.text("diff", json!({"id": "tidy-up"})), "+tidy-up");
    assert_eq!(
        client.ask(call(1, "merge", json!({"id": "tidy-up"})))["error"]["code"],
        -32602
    );

    s.sh("git config agent.hold true");
    s.coded(1, "held", "touch AGENTS.md");
    let mut client = Client::of(&s, "git agent mcp --allow-landing");
    let refused = client.ask(call(1, "merge", json!({"id": "held"})));
    assert_eq!(refused["result"]["isError"], true);
    has(&refused.to_string(), "waits for your approval");
    has(
        &client.text("merge", json!({"id": "tidy-up"})),
        "Merged tidy-up",
    );
    client.text("drop", json!({"id": "held"}));
    s.assert_no_jobs();
}

#[test]
fn bad_messages_get_protocol_errors_and_the_server_goes_on() {
    let s = Sandbox::new();
    let mut client = Client::of(&s, "git agent mcp");
    client.send("{");
    for (message, code) in [
        ("[]".to_owned(), -32600),
        (
            format!(
                r#"{{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {{"name": "{}"}}}}"#,
                "x".repeat(3 << 20)
            ),
            -32600,
        ),
        (r#"{"id": 1, "method": "ping"}"#.to_owned(), -32600),
        (
            r#"{"jsonrpc": "2.0", "id": 1, "method": "nothing"}"#.to_owned(),
            -32601,
        ),
        (
            r#"{"jsonrpc": "2.0", "id": 1, "method": "tools/call"}"#.to_owned(),
            -32602,
        ),
        (call(1, "approve", json!({"id": "x"})).to_string(), -32602),
        (
            call(1, "add", json!({"id": "x", "check": "true"})).to_string(),
            -32602,
        ),
        (call(1, "add", json!({"id": "--force"})).to_string(), -32602),
        (call(1, "add", json!([1])).to_string(), -32602),
        (call(1, "stop", json!({})).to_string(), -32602),
    ] {
        assert_eq!(client.ask(&message)["error"]["code"], code, "{message:.80}");
    }
    client.send(r#"{"jsonrpc": "2.0", "method": "notifications/initialized"}"#);
    assert_eq!(
        client.ask(call(1, "show", json!({"id": "x"})))["result"]["isError"],
        true
    );
    s.assert_no_jobs();
}

#[test]
fn a_wait_holds_up_no_other_call_and_can_be_called_off() {
    let s = Sandbox::new();
    s.agent("code", "sleep 1000");
    let mut client = Client::of(&s, "git agent mcp");
    client.text("run", json!({"id": "slow", "task": "Sleep"}));
    client.send(call(7, "wait", json!({"timeout": 1000})));
    has(&client.text("list", json!({})), "slow");
    client.send(
        r#"{"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 7}}"#,
    );
    has(&client.text("wait", json!({"timeout": "0s"})), "slow");
}

#[test]
fn results_are_bounded_and_json_stays_json() {
    let s = Sandbox::new();
    s.coded(0, "big", "seq 200000 | tee numbers");
    let mut client = Client::of(&s, "git agent mcp");
    client.text("tell", json!({"id": "big", "task": "é".repeat(100_000)}));
    let id = json!({"id": "big"});
    let [diff, logs, shown] = ["diff", "logs", "show"].map(|tool| client.text(tool, id.clone()));
    assert!(
        [&diff, &logs, &shown]
            .iter()
            .all(|text| text.len() < 50_000)
    );
    has(&diff, "The rest is cut");
    assert!(logs.starts_with("[The start is cut.]") && logs.ends_with("200000\n"));
    assert_eq!(
        serde_json::from_str::<Value>(&shown).unwrap()["truncated"],
        true
    );
}

#[test]
fn inside_a_stage_it_only_reads_even_with_no_environment() {
    let s = Sandbox::new();
    s.agent("code", "touch work; sleep 1000");
    s.sh("git agent run one -m task --detach");
    s.until("test -f .worktrees/one/work");
    for command in [
        "git agent run one -- git agent mcp --allow-landing",
        "cd .worktrees/one; git agent mcp",
    ] {
        let mut client = Client::of(&s, command);
        assert_eq!(client.tools(), "list show next diff logs");
        assert_eq!(
            client.ask(call(1, "add", json!({"id": "x"})))["error"]["code"],
            -32602
        );
    }
}

#[test]
fn what_a_client_edits_in_a_job_does_not_count_as_work_by_hand() {
    let s = Sandbox::new();
    s.sh("git config agent.hold true");
    s.worked("one", "touch AGENTS.md");
    let mut client = Client::of(&s, "git agent mcp --allow-landing");
    has(
        &client
            .ask(call(1, "merge", json!({"id": "one"})))
            .to_string(),
        "waits for your approval",
    );
}

#[test]
fn the_current_version_needs_no_handshake() {
    let s = Sandbox::new();
    let meta = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}});
    let reply = Client::of(&s, "git agent mcp").ask(
        json!({"jsonrpc": "2.0", "id": 1, "method": "server/discover", "params": {"_meta": meta}}),
    );
    has(
        &reply["result"]["supportedVersions"].to_string(),
        "2026-07-28",
    );
}

#[test]
fn calls_that_are_sent_together_keep_their_order_for_one_job() {
    let s = Sandbox::new();
    s.simple_agent();
    s.sh("git config agent.setup 'sleep 0.5'");
    let mut client = Client::of(&s, "git agent mcp");
    client.send(call(1, "add", json!({"id": "one", "task": "Tidy up"})));
    client.send(call(2, "run", json!({"id": "one"})));
    client.send(call(3, "wait", json!({"id": "one", "timeout": "5m"})));
    let replies = [(); 3].map(|()| client.receive());
    assert_eq!(replies.each_ref().map(|reply| &reply["id"]), [1, 2, 3]);
    assert_eq!(s.state("one"), "ready");
}

#[test]
fn a_merge_reports_progress_holds_up_no_call_and_ends_with_its_request_or_the_server() {
    for is_cancelled in [true, false] {
        let s = Sandbox::new();
        s.worked("one", "echo 1 > a.txt");
        s.check("echo $$ > $T/checking; sleep 600");
        let mut client = Client::of(&s, "exec git-agent mcp --allow-landing");
        let mut merge = call(7, "merge", json!({"id": "one"}));
        merge["params"]["_meta"] = json!({"progressToken": "p"});
        assert_eq!(client.ask(merge)["method"], "notifications/progress");
        s.until("test -s $T/checking");
        client.send(call(8, "show", json!({"id": "one"})));
        while client.receive()["id"] != 8 {}
        if is_cancelled {
            client.send(r#"{"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 7}}"#);
        } else {
            s.sh(&format!("kill {}", client.server.id()));
        }
        s.until("! kill -0 $(cat $T/checking)");
        assert_eq!(s.state("one"), "open");
    }
}
