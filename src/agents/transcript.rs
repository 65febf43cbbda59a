//! What a client's event stream comes to: readable lines, the true outcome, tokens and cost.

use jiff::Timestamp;
use serde_json::Value;

use super::Client;
use crate::job::Usage;
use crate::text::{self, KIB};

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Done,
    Failed(String),
    /// A usage limit, or a rate limit that the client gave up on.
    Limit {
        message: String,
        resets: Option<Timestamp>,
    },
    OverBudget,
    TimedOut(String),
    /// The run was asked to stop.
    Stopped,
}

#[derive(Default)]
pub struct Transcript {
    /// Lines for the log, which the reader of the stream takes away.
    pub lines: String,
    pub usage: Usage,
    /// Set by the client's last word, whatever its exit code turns out to be.
    pub outcome: Option<Outcome>,
    /// The failure that the client is retrying, which is the cause if it never gets further.
    pub trouble: Option<Outcome>,
    /// The client would only repeat itself, so there is no use in waiting for it.
    pub hopeless: bool,
    pub(super) retries: u32,
}

impl Transcript {
    pub fn read(&mut self, client: &Client, line: &[u8]) {
        if line.starts_with(b"{")
            && let Ok(event) = serde_json::from_slice::<Value>(line)
        {
            (client.read)(&event, self);
            return;
        }
        let line = String::from_utf8_lossy(line);
        self.say(&text::head(&line, 2 * KIB));
        (client.read_plain)(&line, self);
    }

    pub(super) fn say(&mut self, words: &str) {
        if !words.trim().is_empty() {
            self.lines.push_str(words.trim_end());
            self.lines.push('\n');
        }
    }

    /// The client got an answer from its model, so whatever went wrong before is over.
    pub(super) fn went_on(&mut self) {
        self.outcome = None;
        self.trouble = None;
        self.retries = 0;
    }

    pub(super) fn tool(&mut self, name: &str, input: &Value) {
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
        let subject = keys
            .iter()
            .find_map(|key| input[key].as_str())
            .unwrap_or_default();
        self.went_on();
        self.say(&format!("> {name} {}", text::head(subject, KIB)));
    }

    pub(super) fn tool_output(&mut self, output: &str) {
        for line in text::tail(output.trim_end(), KIB).lines() {
            self.say(&format!("    {line}"));
        }
    }

    pub(super) fn spend(&mut self, input: &[&Value], output: &[&Value], cost_usd: Option<f64>) {
        let sum = |counts: &[&Value]| {
            counts
                .iter()
                .filter_map(|count| count.as_u64())
                .fold(0, u64::saturating_add)
        };
        self.usage += Usage {
            input_tokens: sum(input),
            output_tokens: sum(output),
            cost_usd,
        };
    }

    pub(super) fn fail(&mut self, outcome: Outcome) {
        if let Outcome::Failed(message) | Outcome::Limit { message, .. } = &outcome {
            self.say(&format!("error: {message}"));
        }
        self.outcome = Some(outcome);
    }
}

impl Outcome {
    /// An error from the model's service. Most clients give only prose, so that is read too.
    pub(super) fn of_error(status: Option<u64>, message: &str) -> Self {
        let lower = message.to_lowercase();
        let mentions =
            |words: &[&str]| status.is_none() && words.iter().any(|word| lower.contains(word));
        let message = text::head(text::printable(message).trim(), KIB);
        let limits = [
            "usage limit",
            "rate limit",
            "too many requests",
            "resource_exhausted",
            "quota",
            "status 429",
        ];
        if status == Some(429) || mentions(&limits) {
            Self::Limit {
                message,
                resets: None,
            }
        } else if matches!(status, Some(401 | 403))
            || mentions(&["unauthorized", "api key", "api-key"])
        {
            Self::Failed(format!("its key or login was refused: {message}"))
        } else {
            Self::Failed(message)
        }
    }
}

/// A string field, or nothing if it is missing or something else.
pub(super) fn word(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The items of an array field, or none if it is missing or something else.
pub(super) fn items(value: &Value) -> &[Value] {
    value.as_array().map(Vec::as_slice).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::super::CLIENTS;
    use super::*;

    #[test]
    fn unknown_and_misshapen_events_are_no_error() {
        for client in CLIENTS {
            let mut transcript = Transcript::default();
            for line in [
                r#"{"type":"novel"}"#,
                r#"{"type":7}"#,
                r#"{"type":"assistant","message":[]}"#,
                "{",
                "\u{fffd}",
            ] {
                transcript.read(client, line.as_bytes());
            }
            assert_eq!(transcript.outcome, None, "{}", client.name);
        }
    }
}
