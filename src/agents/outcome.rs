//! The outcome of an agent's turn, and the classification of a client's errors. Only the client's
//! own error events are classified, never a tool's output or the model's text.

use std::fmt;
use std::sync::LazyLock;
use std::time::Duration;

use jiff::Timestamp;
use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::config::Period;
use crate::text::{self, KIB};

/// Phrases that identify a usage limit. Most clients report errors only as prose, so this list and
/// the next two stand in for an HTTP status.
const LIMIT_PHRASES: [&str; 12] = [
    "usage limit",
    "rate limit",
    "hit your limit",
    "too many requests",
    "resource_exhausted",
    "exhausted your",
    "your current quota",
    "quota exceeded",
    "quota will reset",
    "out of credits",
    "spend cap",
    "credit balance",
];
const LOGIN_PHRASES: [&str; 9] = [
    "unauthorized",
    "api key",
    "api-key",
    "api_key",
    "not logged in",
    "/login",
    "log in again",
    "sign in again",
    "auth method",
];
const OUTAGE_PHRASES: [&str; 15] = [
    "service unavailable",
    "overloaded",
    "high demand",
    "internal server error",
    "bad gateway",
    "stream disconnected",
    "connection",
    "unable to connect",
    "cannot connect",
    "fetch failed",
    "error sending request",
    "request timed out",
    "econnre",
    "socket",
    "at capacity",
];

/// Phrases with which clients say that the conversation no longer fits the model's context.
const FULL_CONTEXT_PHRASES: [&str; 5] = [
    "prompt is too long",
    "context window",
    "context length",
    "context_length_exceeded",
    "input token count",
];

/// Phrases with which clients say that an answer ran into the model's limit on output.
const OUTPUT_LIMIT_PHRASES: [&str; 2] = ["output token maximum", "max_output_tokens"];

static STATUS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?:status|"code"|http):? ?([45]\d\d)\b"#).expect("the pattern is valid")
});

/// How an agent's turn ended.
#[derive(Clone, Debug, PartialEq)]
pub enum AgentOutcome {
    Done,
    /// The client stopped before the work was finished, and another turn can go on with it.
    BrokenOff(BreakCause),
    /// The turn failed for a reason specific to this job.
    Failed(String),
    /// A usage limit or an outage means that no job can use the agent for now.
    Unavailable(Unavailable),
    /// The agent's API key or login was refused.
    LoggedOut(String),
    /// The turn has spent what git-agent allowed it.
    OverBudget,
    /// The client stopped at a limit on cost from the user's own arguments.
    OverOwnBudget,
    TimedOut(String),
    /// The agent was stopped for using too many processes or too much disk space.
    ResourcesExhausted(String),
    /// These settings of the agent's client changed during the turn.
    ChangedSettings(Vec<String>),
    /// The run was asked to stop.
    Stopped,
}

/// Why a client broke a turn off.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BreakCause {
    Loop,
    OutputLimit,
    /// The conversation can't be resumed, so the work goes on in a new one.
    FullContext,
    /// The client's own limit on the steps of one turn.
    StepLimit,
    /// The model's answer was empty, malformed or incomplete.
    BadAnswer,
}

impl fmt::Display for BreakCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Loop => "the model kept repeating one step",
            Self::OutputLimit => "an answer ran into the model's limit on output",
            Self::FullContext => "the model's context was full",
            Self::StepLimit => "the turn ran into the client's limit on steps",
            Self::BadAnswer => "the model's answer was empty or incomplete",
        })
    }
}

/// A usage limit or an outage that an agent has reported.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Unavailable {
    pub cause: UnavailableCause,
    pub message: String,
    /// When the agent will be available again, if the client said.
    pub until: Option<Timestamp>,
}

/// Why an agent is unavailable.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum UnavailableCause {
    /// A usage limit, spent credit, or a rate limit that the client gave up on.
    Limit,
    Outage,
}

impl UnavailableCause {
    /// Returns how long to wait before a retry, when nobody has said when the problem ends. Within
    /// bounds, each wait is as long as all the earlier waits together.
    pub fn wait_after(self, waited: Duration) -> Duration {
        match self {
            Self::Limit => waited.clamp(Duration::from_mins(1), Duration::from_mins(30)),
            Self::Outage => waited.clamp(Duration::from_secs(5), Duration::from_mins(5)),
        }
    }
}

impl AgentOutcome {
    /// Classifies an error from the model's service. `status` is the HTTP status, if the client
    /// reports it separately from the message.
    pub fn of_error(status: Option<u64>, message: &str) -> Self {
        let lower = message.to_lowercase();
        let mentions = |words: &[&str]| words.iter().any(|word| lower.contains(word));
        let status = status.or_else(|| STATUS.captures(&lower)?[1].parse().ok());
        let message = text::head(text::printable(message).trim(), KIB);
        let cause = match status {
            Some(402 | 429) => UnavailableCause::Limit,
            Some(408 | 500..) => UnavailableCause::Outage,
            _ if mentions(&FULL_CONTEXT_PHRASES) => {
                return Self::BrokenOff(BreakCause::FullContext);
            }
            _ if mentions(&OUTPUT_LIMIT_PHRASES) => {
                return Self::BrokenOff(BreakCause::OutputLimit);
            }
            _ if mentions(&LIMIT_PHRASES) && !lower.contains("disk quota") => {
                UnavailableCause::Limit
            }
            Some(401 | 403) => return Self::LoggedOut(message),
            _ if mentions(&LOGIN_PHRASES) => return Self::LoggedOut(message),
            None if mentions(&OUTAGE_PHRASES) => UnavailableCause::Outage,
            _ => return Self::Failed(message),
        };
        Self::Unavailable(Unavailable {
            cause,
            message,
            until: None,
        })
    }

    /// Sets the time at which a limit or an outage ends. Other outcomes are returned unchanged.
    pub(super) fn with_end_time(self, until: Option<Timestamp>) -> Self {
        match self {
            Self::Unavailable(unavailable) => Self::Unavailable(Unavailable {
                until,
                ..unavailable
            }),
            other => other,
        }
    }

    /// Returns whether the work is unfinished, and the next turn should resume the conversation.
    pub fn can_resume(&self) -> bool {
        match self {
            Self::BrokenOff(cause) => *cause != BreakCause::FullContext,
            Self::Stopped | Self::Unavailable(_) | Self::LoggedOut(_) | Self::OverBudget => true,
            _ => false,
        }
    }

    pub fn message(&self) -> Option<&str> {
        match self {
            Self::Failed(message)
            | Self::LoggedOut(message)
            | Self::Unavailable(Unavailable { message, .. }) => Some(message),
            _ => None,
        }
    }

    /// Parses the `unavailable.txt` that a custom agent wrote. A duration on the first line means a
    /// usage limit that lasts that long. Anything else means an outage.
    pub fn of_unavailable_file(content: &str) -> Self {
        let length = content
            .lines()
            .next()
            .and_then(|line| line.parse::<Period>().ok());
        Self::Unavailable(Unavailable {
            cause: if length.is_some() {
                UnavailableCause::Limit
            } else {
                UnavailableCause::Outage
            },
            message: text::head(content, KIB),
            until: length.and_then(|length| Timestamp::now().checked_add(length.0).ok()),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_are_classed_by_status_and_then_by_words() {
        for (status, message, class) in [
            (Some(429), "slow down", "Limit"),
            (Some(400), "Credit balance is too low", "Limit"),
            (None, "Quota exceeded. Check your plan", "Limit"),
            (None, "EDQUOT: Disk quota exceeded, write", "Failed"),
            (Some(529), "Overloaded", "Outage"),
            (None, "unexpected status 503 Service Unavailable", "Outage"),
            (None, "stream disconnected before completion", "Outage"),
            (Some(401), "OAuth token has expired", "LoggedOut"),
            (None, "unexpected status 401", "LoggedOut"),
            (Some(400), "The connection field is malformed", "Failed"),
            (None, "prompt is too long", "BrokenOff(FullContext)"),
        ] {
            let outcome = format!("{:?}", AgentOutcome::of_error(status, message));
            assert!(
                outcome.contains(&format!("cause: {class}")) || outcome.starts_with(class),
                "{outcome}"
            );
        }
    }
}
