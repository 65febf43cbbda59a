//! A Model Context Protocol server on standard input and output, for an agent that hands out jobs.
//! It calls the same `ops` functions as the commands. Each message is one line of JSON-RPC.

mod handlers;
mod tools;
mod truncate;

use std::collections::HashMap;
use std::io::{BufRead, Read};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};

use serde_json::{Value, json};

pub use self::tools::ToolAccess;
use self::tools::ToolCall;
use crate::cancel::{Cancel, TICK};
use crate::error::Result;
use crate::store::Project;
use crate::text::MIB;
use crate::ui;

/// The supported protocol versions, newest first.
const VERSIONS: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
const MESSAGE_LIMIT: usize = 2 * MIB;

const PARSE_ERROR: i32 = -32700;
const INVALID_REQUEST: i32 = -32600;
const METHOD_NOT_FOUND: i32 = -32601;
const INVALID_PARAMS: i32 = -32602;

const INSTRUCTIONS: &str = "Each job is one change, which an agent makes in a git worktree and branch of its own. \
    Start one with 'run', then 'wait' for it, and read it with 'show' and 'diff'. That agent knows nothing but \
    its task. Only a person can approve a job that is blocked for approval.";

/// A queued tool call, with its JSON-RPC request id and the token that cancels it.
struct QueuedCall {
    id: Value,
    call: ToolCall,
    cancel: Cancel,
}

/// The state of the thread that reads messages. It queues tool calls, and answers other requests
/// itself.
struct Server {
    access: ToolAccess,
    queue: Sender<QueuedCall>,
    /// The cancellation token of each tool call, keyed by request id.
    cancels: HashMap<String, Cancel>,
}

/// Runs the server. Returns when the input has ended and every call is answered, or on a signal.
pub fn serve(project: &Project, access: ToolAccess) -> Result<()> {
    Cancel::on_signals()?;
    let (queue, requests) = mpsc::channel();
    let server = Server {
        access,
        queue,
        cancels: HashMap::new(),
    };
    // Read on a separate thread, because a signal does not interrupt a blocked read.
    std::thread::spawn(move || server.listen());
    process_calls(project, &requests);
    Ok(())
}

/// Performs the queued calls in the order in which they arrived. Each `wait` call gets its own
/// thread, so that it does not block later calls.
fn process_calls(project: &Project, requests: &Receiver<QueuedCall>) {
    std::thread::scope(|scope| {
        while !project.cancel().is_requested() {
            match requests.recv_timeout(TICK) {
                Ok(request) if request.call.is_wait() => {
                    drop(scope.spawn(|| answer(project, request)))
                }
                Ok(request) => answer(project, request),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    });
}

/// Performs a tool call and sends its result. A cancelled request gets no response.
fn answer(project: &Project, QueuedCall { id, call, cancel }: QueuedCall) {
    if cancel.is_requested() {
        return;
    }
    let result = call.perform(project, &cancel);
    if !cancel.is_requested() {
        reply(&id, result);
    }
}

impl Server {
    fn listen(mut self) -> Result<()> {
        let mut input = std::io::stdin().lock();
        loop {
            let mut line = Vec::new();
            if input
                .by_ref()
                .take(MESSAGE_LIMIT as u64)
                .read_until(b'\n', &mut line)?
                == 0
            {
                return Ok(());
            }
            if line.len() == MESSAGE_LIMIT && !line.ends_with(b"\n") {
                input.skip_until(b'\n')?;
                reject(
                    &Value::Null,
                    INVALID_REQUEST,
                    "the message is larger than the limit of 2 MiB",
                );
            } else if !line.trim_ascii().is_empty() {
                match serde_json::from_slice(&line) {
                    Ok(message) => self.dispatch(&message),
                    Err(error) => reject(&Value::Null, PARSE_ERROR, &error.to_string()),
                }
            }
        }
    }

    /// Validates one JSON-RPC message and dispatches it. Responses from the client, and
    /// notifications other than cancellations, are ignored.
    fn dispatch(&mut self, message: &Value) {
        let id = message.get("id");
        let usable_id = id.filter(|id| id.is_string() || id.is_number());
        let params = &message["params"];
        match (message["method"].as_str(), id) {
            _ if message["jsonrpc"] != "2.0" || id != usable_id => reject(
                usable_id.unwrap_or(&Value::Null),
                INVALID_REQUEST,
                "that is not one JSON-RPC 2.0 message",
            ),
            (Some("notifications/cancelled"), None) => {
                if let Some(cancel) = self.cancels.remove(&params["requestId"].to_string()) {
                    cancel.request();
                }
            }
            (Some(_), None) => {}
            (Some(method), Some(id)) => self.serve_request(id, method, params),
            (None, _) if message.get("result").or(message.get("error")).is_some() => {}
            (None, _) => reject(
                id.unwrap_or(&Value::Null),
                INVALID_REQUEST,
                "it names no method",
            ),
        }
    }

    fn serve_request(&mut self, id: &Value, method: &str, params: &Value) {
        match method {
            "initialize" => {
                let version = VERSIONS
                    .into_iter()
                    .find(|known| params["protocolVersion"] == *known);
                let server = json!({"name": "git-agent", "version": env!("CARGO_PKG_VERSION")});
                reply(
                    id,
                    json!({
                        "protocolVersion": version.unwrap_or(VERSIONS[0]),
                        "capabilities": {"tools": {}},
                        "serverInfo": server,
                        "instructions": INSTRUCTIONS,
                    }),
                );
            }
            "ping" => reply(id, json!({})),
            "tools/list" => reply(id, json!({"tools": tools::list(self.access)})),
            "tools/call" => match ToolCall::parse(params, self.access) {
                Ok(call) => {
                    let cancel = Cancel::default();
                    self.cancels.insert(id.to_string(), cancel.clone());
                    // Sending fails only when the server is shutting down.
                    let _ = self.queue.send(QueuedCall {
                        id: id.clone(),
                        call,
                        cancel,
                    });
                }
                Err(error) => reject(id, INVALID_PARAMS, &error.to_string()),
            },
            _ => reject(
                id,
                METHOD_NOT_FOUND,
                &format!("there is no method '{method}'"),
            ),
        }
    }
}

fn reply(id: &Value, result: Value) {
    send(&json!({"jsonrpc": "2.0", "id": id, "result": result}));
}

fn reject(id: &Value, code: i32, message: &str) {
    send(
        &json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": truncate::truncate_text(message)}}),
    );
}

/// Writes one message to standard output. A failure is ignored: if the client has gone, standard
/// input ends too, and that stops the server.
fn send(message: &Value) {
    let _ = ui::print_raw(format!("{message}\n").as_bytes());
}
