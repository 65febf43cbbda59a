//! What a client's event stream comes to: readable lines, the true outcome, tokens and cost.

use serde_json::Value;

use super::{Client, Outcome};
use crate::job::{Usage, check_name};
use crate::text::{self, KIB};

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
    /// The id by which its conversation can be resumed.
    pub session: Option<String>,
    pub model: Option<String>,
    /// Its model has answered, so the service is up.
    pub was_answered: bool,
    /// The last thing that its model said.
    pub last_words: String,
    /// How many commands it is waiting for, during which it may say nothing.
    pub(super) commands: usize,
    pub(super) background_tasks: usize,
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

    pub fn is_busy(&self) -> bool {
        self.commands > 0 || self.background_tasks > 0
    }

    /// Takes the session's id and its model from an event that may have them.
    pub(super) fn introduce(&mut self, session: &Value, model: &Value) {
        // The id goes back on a command line.
        if let Some(id) = session.as_str()
            && check_name(id, "session").is_ok()
        {
            self.session = Some(id.to_owned());
        }
        if let Some(model) = model.as_str() {
            self.model = Some(text::title(model, 100));
        }
    }

    pub(super) fn answer(&mut self, words: &str) {
        self.went_on();
        self.say(words);
        if !words.trim().is_empty() {
            self.last_words = text::head(words, 16 * KIB);
        }
    }

    pub(super) fn command_ended(&mut self) {
        self.commands = self.commands.saturating_sub(1);
    }

    pub(super) fn say(&mut self, words: &str) {
        if !words.trim().is_empty() {
            self.lines.push_str(words.trim_end());
            self.lines.push('\n');
        }
    }

    /// The client got an answer from its model, so whatever went wrong before is over.
    pub(super) fn went_on(&mut self) {
        self.was_answered = true;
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
        self.commands = 0;
        if let Some(message) = outcome.message() {
            self.say(&format!("error: {message}"));
        }
        self.outcome = Some(outcome);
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
