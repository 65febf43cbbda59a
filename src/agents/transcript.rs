//! The state built up from a client's event stream: log lines, the outcome, tokens and cost.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::codex_rollout::Rollout;
use super::{AgentOutcome, BreakCause, Usage, UsageWindow};
use crate::text::{self, KIB, check_name};

/// How many refused tool calls are kept.
pub const REFUSALS_LIMIT: usize = 10;

/// What a client has reported so far in one turn.
#[derive(Default)]
pub struct Transcript {
    /// Readable lines for the log. The code that reads the stream drains them.
    pub lines: String,
    pub usage: Usage,
    /// The usage of subagents, where `usage` leaves it out.
    pub(super) subagent_usage: Usage,
    /// The ids of the subagents that the turn has started.
    pub(super) subagents: BTreeSet<String>,
    /// What has been read of Codex's own record of each conversation, by the conversation's id.
    pub(super) rollouts: BTreeMap<String, Rollout>,
    pub windows: Vec<UsageWindow>,
    /// The outcome that the client last reported, regardless of its eventual exit code.
    pub outcome: Option<AgentOutcome>,
    /// The error that the client is retrying. It becomes the outcome if the client never recovers.
    pub retried_error: Option<AgentOutcome>,
    /// Whether further retries would fail the same way, so that waiting for the client is
    /// pointless.
    pub should_give_up: bool,
    /// The id by which the conversation can be resumed.
    pub session: Option<String>,
    pub model: Option<String>,
    /// Whether the model has answered, which shows that the service is up.
    pub was_answered: bool,
    /// The model's last message.
    pub last_message: String,
    /// The tool calls that the client refused, as in `Write .npmrc`.
    pub refused_tools: Vec<String>,
    /// Whether the client's exit code tells of an error that it went on to get over.
    pub has_stale_exit_code: bool,
    /// How many tool calls are in progress. The client may be silent while any is.
    pub(super) running_tool_calls: usize,
    pub(super) background_tasks: usize,
    pub(super) retries: u32,
    /// Why the client has said that it is about to end the turn early.
    pub(super) announced_break: Option<BreakCause>,
}

impl Transcript {
    /// Returns whether the client is waiting for a tool call or a background task.
    pub fn is_busy(&self) -> bool {
        self.running_tool_calls > 0 || self.background_tasks > 0
    }

    /// Records the session id and the model from an event's fields, where they are present.
    pub(super) fn record_session(&mut self, session: &Value, model: &Value) {
        // Validate the id, because it is passed on a command line to resume the session.
        if let Some(id) = session.as_str()
            && check_name(id, "session").is_ok()
        {
            self.session = Some(id.to_owned());
        }
        if let Some(model) = model.as_str() {
            self.model = Some(text::title(model, 100));
        }
    }

    /// Logs a message from the model, and records it as the last message unless it is blank.
    pub(super) fn record_message(&mut self, words: &str) {
        self.record_response();
        self.log(words);
        if !words.trim().is_empty() {
            self.last_message = text::head(words, 16 * KIB);
        }
    }

    pub(super) fn tool_call_ended(&mut self) {
        self.running_tool_calls = self.running_tool_calls.saturating_sub(1);
    }

    pub(super) fn log(&mut self, words: &str) {
        if !words.trim().is_empty() {
            self.lines.push_str(words.trim_end());
            self.lines.push('\n');
        }
    }

    /// Records that the model has responded, and clears any earlier outcome and error.
    pub(super) fn record_response(&mut self) {
        self.was_answered = true;
        self.outcome = None;
        self.retried_error = None;
        self.announced_break = None;
        self.retries = 0;
    }

    pub(super) fn record_tool_call(&mut self, name: &str, input: &Value) {
        self.record_response();
        self.log(&format!("> {name} {}", text::head(subject_of(input), KIB)));
    }

    pub(super) fn record_refusal(&mut self, name: &str, input: &Value) {
        let call = text::title(&format!("{name} {}", subject_of(input)), 300);
        self.log(&format!("refused: {call}"));
        if self.refused_tools.len() < REFUSALS_LIMIT && !self.refused_tools.contains(&call) {
            self.refused_tools.push(call);
        }
    }

    pub(super) fn log_tool_output(&mut self, output: &str) {
        for line in text::tail(output.trim_end(), KIB).lines() {
            self.log(&format!("    {line}"));
        }
    }

    pub(super) fn record_subagent(&mut self, id: &Value) {
        if let Some(id) = id.as_str()
            && check_name(id, "session").is_ok()
        {
            self.subagents.insert(id.to_owned());
        }
    }

    pub(super) fn fail(&mut self, outcome: AgentOutcome) {
        self.running_tool_calls = 0;
        if let Some(message) = outcome.message() {
            self.log(&format!("error: {message}"));
        }
        self.outcome = Some(outcome);
    }
}

/// Returns what a tool call is about, such as its command or its file.
fn subject_of(input: &Value) -> &str {
    let keys = [
        "command",
        "file_path",
        "filePath",
        "path",
        "pattern",
        "url",
        "query",
        "description",
    ];
    keys.iter()
        .find_map(|key| input[key].as_str())
        .unwrap_or_default()
}

/// Returns the value as a string, or an empty string if it is missing or of another type.
pub(super) fn str_or_empty(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Returns the items of an array, or an empty slice if the value is missing or of another type.
pub(super) fn array_or_empty(value: &Value) -> &[Value] {
    value.as_array().map(Vec::as_slice).unwrap_or_default()
}
