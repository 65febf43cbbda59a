//! The bridge: holds one turn's dialogue with an agent, and prints what happens in it.

use std::collections::HashSet;
use std::ffi::OsString;
use std::io::Write;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::connection::Connection;
use super::event::BridgeEvent;
use crate::agents::transcript::{array_or_empty, str_or_empty};
use crate::cancel::{Cancel, Interrupted};
use crate::error::{Result, refuse};
use crate::process;
use crate::text::{self, KIB};

/// The internal subcommand. Its arguments are the session to resume and the model, either of which
/// may be empty, and then the agent's command.
pub const BRIDGE_COMMAND: &str = "__acp";

const PROTOCOL_VERSION: u64 = 1;
const METHOD_NOT_FOUND: i64 = -32601;
const MESSAGE_LIMIT: usize = 16 * KIB;

/// How long a cancelled agent has to end its turn. It is less than the supervisor allows the bridge.
const CANCEL_GRACE: Duration = Duration::from_secs(3);

/// Returns the words that go before the agent's command.
pub(in crate::agents) fn bridge_argv(
    resume: Option<&str>,
    model: Option<&str>,
) -> Result<Vec<OsString>> {
    let mut argv = vec![process::own_program()?.into()];
    argv.extend(
        [
            BRIDGE_COMMAND,
            resume.unwrap_or_default(),
            model.unwrap_or_default(),
        ]
        .map(OsString::from),
    );
    Ok(argv)
}

/// Takes one turn, with the prompt on standard input. Its outcome is in the events.
pub fn run_bridge(resume: &str, model: &str, program: &OsString, args: &[OsString]) -> Result<()> {
    Cancel::on_signals()?;
    let prompt = std::io::read_to_string(std::io::stdin())?;
    let mut bridge = Bridge {
        connection: Connection::start(program, args)?,
        requests: 0,
        prompted_session: None,
        message: String::new(),
        running_tools: HashSet::new(),
        cancelled_at: None,
    };
    let ended = bridge.take_turn(resume, model, &prompt);
    bridge.flush_message()?;
    match ended.map_err(|error| error.downcast::<ErrorReply>()) {
        Ok(result) => emit(&BridgeEvent::TurnEnded { result })?,
        Err(Ok(ErrorReply(error))) => emit(&BridgeEvent::Error { error })?,
        Err(Err(error)) if error.is::<Interrupted>() => {}
        Err(Err(error)) => emit(&BridgeEvent::Broken {
            why: error.to_string(),
        })?,
    }
    bridge.connection.close();
    Ok(())
}

/// The error object with which the agent answered a request.
#[derive(Debug)]
struct ErrorReply(Value);

impl std::fmt::Display for ErrorReply {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for ErrorReply {}

struct Bridge {
    connection: Connection,
    requests: u64,
    /// The session, once it has been given the prompt. Updates before that replay its history.
    prompted_session: Option<String>,
    /// The chunks of the model's current message.
    message: String,
    running_tools: HashSet<String>,
    cancelled_at: Option<Instant>,
}

impl Bridge {
    fn take_turn(&mut self, resume: &str, model: &str, prompt: &str) -> Result<Value> {
        let offer = self.request(
            "initialize",
            json!({
                "protocolVersion": PROTOCOL_VERSION,
                "clientCapabilities": {},
                "clientInfo": { "name": "git-agent", "version": env!("CARGO_PKG_VERSION") },
            }),
        )?;
        if offer["protocolVersion"] != PROTOCOL_VERSION {
            refuse!(
                "it speaks version {} of the Agent Client Protocol, and not version {PROTOCOL_VERSION}",
                offer["protocolVersion"]
            );
        }
        let (id, session) = self.open_session(&offer["agentCapabilities"], resume)?;
        if !model.is_empty() {
            self.choose_model(&id, &session, model)?;
        }
        emit(&BridgeEvent::Session { id: id.clone() })?;
        self.prompted_session = Some(id.clone());
        self.request(
            "session/prompt",
            json!({ "sessionId": id, "prompt": [{ "type": "text", "text": prompt }] }),
        )
    }

    /// Resumes the session `resume` in whichever way the agent offers, or starts one if that is empty.
    /// Returns its id, and the agent's description of it.
    fn open_session(&mut self, capabilities: &Value, resume: &str) -> Result<(String, Value)> {
        let mut params =
            json!({ "cwd": std::env::current_dir()?.to_string_lossy(), "mcpServers": [] });
        if !resume.is_empty() {
            let method = if capabilities["sessionCapabilities"]["resume"].is_object() {
                "session/resume"
            } else if capabilities["loadSession"] == true {
                "session/load"
            } else {
                refuse!("it offers no way to resume a session")
            };
            params["sessionId"] = json!(resume);
            let Ok(session) = self.request(method, params) else {
                refuse!("it could not resume its session");
            };
            return Ok((resume.to_owned(), session));
        }
        let session = self.request("session/new", params)?;
        match session["sessionId"].as_str() {
            Some(id) => Ok((id.to_owned(), session)),
            None => refuse!("it gave its session no id"),
        }
    }

    fn choose_model(&mut self, id: &str, session: &Value, model: &str) -> Result<Value> {
        let mut options = array_or_empty(&session["configOptions"]).iter();
        if let Some(option) = options.find(|option| option["category"] == "model") {
            self.request(
                "session/set_config_option",
                json!({ "sessionId": id, "configId": option["id"], "value": model }),
            )
        } else if session["models"].is_object() {
            self.request(
                "session/set_model",
                json!({ "sessionId": id, "modelId": model }),
            )
        } else {
            refuse!("it offers no choice of model, so name the model in its 'args' instead")
        }
    }

    /// Sends a request, and serves the agent until the response arrives.
    fn request(&mut self, method: &str, params: Value) -> Result<Value> {
        self.requests += 1;
        self.connection
            .send(json!({ "id": self.requests, "method": method, "params": params }));
        loop {
            self.pass_on_cancellation()?;
            let Some(mut message) = self.connection.receive()? else {
                continue;
            };
            match (message["method"].as_str(), message.get("id")) {
                (Some(method), Some(id)) => self.answer(id, method, &message["params"])?,
                (Some("session/update"), None) => self.read_update(&message["params"])?,
                (None, Some(id)) if *id == self.requests => {
                    return match message["error"].take() {
                        Value::Null => Ok(message["result"].take()),
                        error => Err(ErrorReply(error).into()),
                    };
                }
                _ => {}
            }
        }
    }

    /// On a signal, asks the agent to end its turn. Fails if there is none, or it takes too long.
    fn pass_on_cancellation(&mut self) -> Result<()> {
        match (&self.prompted_session, self.cancelled_at) {
            _ if !Cancel::default().is_requested() => {}
            (Some(id), None) => {
                self.connection
                    .send(json!({ "method": "session/cancel", "params": { "sessionId": id } }));
                self.cancelled_at = Some(Instant::now());
            }
            (Some(_), Some(at)) if at.elapsed() < CANCEL_GRACE => {}
            _ => return Err(Interrupted.into()),
        }
        Ok(())
    }

    /// Grants a permission, since the guard is what confines the agent. It is only ever granted
    /// for one call, because the agent would save a lasting one in the user's settings.
    fn answer(&mut self, id: &Value, method: &str, params: &Value) -> Result<()> {
        if method != "session/request_permission" {
            let error = json!({ "code": METHOD_NOT_FOUND, "message": "Method not found" });
            self.connection.send(json!({ "id": id, "error": error }));
            return Ok(());
        }
        let option = |kind| {
            array_or_empty(&params["options"])
                .iter()
                .find(|option| option["kind"] == kind)
        };
        let choice = if self.cancelled_at.is_some() {
            None
        } else if let Some(allow) = option("allow_once") {
            self.read_tool_call(&params["toolCall"])?;
            Some(allow)
        } else {
            emit(&BridgeEvent::ToolRefused {
                title: title_of(&params["toolCall"]),
            })?;
            option("reject_once")
        };
        let outcome = match choice {
            Some(option) => json!({ "outcome": "selected", "optionId": option["optionId"] }),
            None => json!({ "outcome": "cancelled" }),
        };
        self.connection
            .send(json!({ "id": id, "result": { "outcome": outcome } }));
        Ok(())
    }

    fn read_update(&mut self, params: &Value) -> Result<()> {
        if self
            .prompted_session
            .as_deref()
            .is_none_or(|id| params["sessionId"] != id)
        {
            return Ok(());
        }
        let update = &params["update"];
        match str_or_empty(&update["sessionUpdate"]) {
            "agent_message_chunk" => {
                if self.message.len() < MESSAGE_LIMIT {
                    self.message +=
                        &text::head(str_or_empty(&update["content"]["text"]), MESSAGE_LIMIT);
                }
                emit(&BridgeEvent::Progress)
            }
            "agent_thought_chunk" | "plan" => emit(&BridgeEvent::Progress),
            "tool_call" | "tool_call_update" => self.read_tool_call(update),
            "usage_update" if update["cost"]["currency"] == "USD" => {
                match update["cost"]["amount"].as_f64() {
                    Some(usd) if usd >= 0.0 => emit(&BridgeEvent::Cost { usd }),
                    _ => Ok(()),
                }
            }
            _ => Ok(()),
        }
    }

    fn read_tool_call(&mut self, call: &Value) -> Result<()> {
        let id = text::digest(str_or_empty(&call["toolCallId"]));
        let has_ended = matches!(str_or_empty(&call["status"]), "completed" | "failed");
        if self.running_tools.insert(id.clone()) {
            self.flush_message()?;
            emit(&BridgeEvent::ToolStarted {
                title: title_of(call),
            })?;
        }
        if has_ended {
            self.running_tools.remove(&id);
            let output = text::tail(str_or_empty(&call["content"][0]["content"]["text"]), KIB);
            emit(&BridgeEvent::ToolEnded { output })?;
        }
        Ok(())
    }

    fn flush_message(&mut self) -> Result<()> {
        match std::mem::take(&mut self.message) {
            text if text.is_empty() => Ok(()),
            text => emit(&BridgeEvent::Message { text }),
        }
    }
}

fn title_of(call: &Value) -> String {
    text::title(call["title"].as_str().unwrap_or("tool"), KIB)
}

fn emit(event: &BridgeEvent) -> Result<()> {
    Ok(writeln!(
        std::io::stdout(),
        "{}",
        serde_json::to_string(event)?
    )?)
}
