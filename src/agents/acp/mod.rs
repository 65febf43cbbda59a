//! The adapter for any agent that speaks version 1 of the Agent Client Protocol.
//!
//! A stage gives its command a prompt and reads its output, but the protocol is a dialogue. So the
//! stage's command is git-agent itself, as a bridge: it starts the agent inside the guard, holds the
//! dialogue, and prints [`BridgeEvent`]s. This file reads those as it would a client's events.

mod bridge;
mod connection;
mod event;
mod known;

use self::event::BridgeEvent;
use serde::Deserialize;
use serde_json::Value;

pub(super) use self::bridge::bridge_argv;
pub use self::bridge::{BRIDGE_COMMAND, run_bridge};
pub(super) use self::known::{KNOWN_AGENTS, without_acp_option};
pub use self::known::{KnownAgent, installed_acp_agents};
use super::client::{Client, CostReport, EndSignal, Grants};
use super::client_files::ClientPaths;
use super::transcript::str_or_empty;
use super::usage::sum;
use super::{AgentOutcome, BreakCause, CumulativeUsage, Transcript};
use crate::text;

pub(super) const CLIENT: Client = Client {
    name: "acp",
    first_args: &[],
    last_args: &[],
    interactive: &[],
    resume: "",
    budget_option: None,
    apply: None,
    end: EndSignal::LastEvent,
    cumulative: CumulativeUsage::Cost,
    cost: CostReport::Optional,
    reports_windows: false,
    read_own_files: |_| (),
    subagent_query: |_, _| None,
    paths: ClientPaths::default,
    extra_settings: |_, _| Vec::new(),
    clouds: &[],
    grants: |_| Ok(Grants::default()),
    escape: |prompt| prompt,
    parse_event,
    parse_plain_line: |_, _| (),
    status_of_exit: |_| None,
};

/// The protocol's error code for an agent that is not logged in.
const AUTH_REQUIRED: i64 = -32000;

fn parse_event(event: &Value, transcript: &mut Transcript) {
    let Ok(event) = BridgeEvent::deserialize(event) else {
        return;
    };
    match event {
        BridgeEvent::Session { id } => transcript.record_session(&id.into(), &Value::Null),
        BridgeEvent::Message { text } => transcript.record_message(&text),
        BridgeEvent::Progress => transcript.record_response(),
        BridgeEvent::ToolStarted { title } => {
            transcript.record_tool_call(&title, &Value::Null);
            transcript.running_tool_calls += 1;
        }
        BridgeEvent::ToolEnded { output } => {
            transcript.tool_call_ended();
            transcript.log_tool_output(&output);
        }
        BridgeEvent::ToolRefused { title } => transcript.record_refusal(&title, &Value::Null),
        BridgeEvent::Cost { usd } => transcript.usage.cost_usd = Some(usd),
        BridgeEvent::TurnEnded { result } => read_result(&result, transcript),
        BridgeEvent::Error { error } => transcript.fail(outcome_of_error(&error)),
        BridgeEvent::Broken { why } => transcript.fail(AgentOutcome::Failed(text::printable(&why))),
    }
}

fn read_result(result: &Value, transcript: &mut Transcript) {
    let usage = &result["usage"];
    transcript.usage.input_tokens = sum(
        usage,
        &["inputTokens", "cachedReadTokens", "cachedWriteTokens"],
    );
    transcript.usage.cached_tokens = sum(usage, &["cachedReadTokens"]);
    transcript.usage.output_tokens = sum(usage, &["outputTokens", "thoughtTokens"]);
    transcript.running_tool_calls = 0;
    transcript.outcome = match str_or_empty(&result["stopReason"]) {
        // Some agents end a turn in this way although the model never answered.
        "end_turn" if !transcript.was_answered => {
            Some(AgentOutcome::BrokenOff(BreakCause::BadAnswer))
        }
        "end_turn" => Some(AgentOutcome::Done),
        "max_tokens" => Some(AgentOutcome::BrokenOff(BreakCause::OutputLimit)),
        "max_turn_requests" => Some(AgentOutcome::BrokenOff(BreakCause::StepLimit)),
        "refusal" => Some(AgentOutcome::Failed(
            "the model refused the task".to_owned(),
        )),
        // The runner knows why it ended the turn.
        "cancelled" => None,
        other => Some(AgentOutcome::Failed(format!(
            "it stopped for an unknown reason: '{}'",
            text::title(other, 100)
        ))),
    };
}

/// Classifies a JSON-RPC error. Some agents use the model service's HTTP status as its code.
fn outcome_of_error(error: &Value) -> AgentOutcome {
    let status = match error["code"].as_i64() {
        Some(AUTH_REQUIRED) => Some(401),
        Some(code @ 400..600) => Some(code.unsigned_abs()),
        _ => None,
    };
    let details = error["data"]["details"].as_str().or(error["data"].as_str());
    let message = [error["message"].as_str(), details].into_iter().flatten();
    AgentOutcome::of_error(status, &message.collect::<Vec<_>>().join(": "))
}
