//! The events by which the bridge tells the runner of a turn.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// What the bridge prints, one JSON object a line.
#[derive(Serialize, Deserialize)]
#[serde(tag = "acp", rename_all = "snake_case")]
pub(super) enum BridgeEvent {
    Session {
        id: String,
    },
    /// A whole message of the model's.
    Message {
        text: String,
    },
    /// The model is at work, and has nothing to show yet.
    Progress,
    ToolStarted {
        title: String,
    },
    ToolEnded {
        output: String,
    },
    /// The agent asked for a permission, and offered no way to grant it for this call alone.
    ToolRefused {
        title: String,
    },
    /// The session's cost so far.
    Cost {
        usd: f64,
    },
    /// The agent's answer to the prompt.
    TurnEnded {
        result: Value,
    },
    /// The agent answered a request with an error.
    Error {
        error: Value,
    },
    /// The agent broke the protocol, or went away.
    Broken {
        why: String,
    },
}
