//! What a job's record keeps about its runs, their stages and its checks.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{BlockReason, Phase, Stage};
use crate::agents::{AgentChoice, Usage};
use crate::config::CheckId;

/// The record of one run of a job.
#[derive(Clone, Serialize, Deserialize)]
pub struct RunRecord {
    pub started: Timestamp,
    pub ended: Option<Timestamp>,
    pub agent: Option<String>,
    pub rounds: u32,
    /// `None` until the run has ended.
    pub outcome: Option<RunEnding>,
    #[serde(flatten)]
    pub usage: Usage,
    /// The agent and model chosen on the command line. A run that resumes this run keeps them.
    #[serde(default)]
    pub chosen: AgentChoice,
    #[serde(default)]
    pub stages: Vec<StageRecord>,
}

/// One turn of an agent.
#[derive(Clone, Serialize, Deserialize)]
pub struct StageRecord {
    pub stage: Stage,
    pub round: u32,
    pub agent: String,
    /// The model that the client reported, or else the model that was requested.
    pub model: Option<String>,
    /// Whether the turn continued an earlier session.
    pub resumed: bool,
    #[serde(default)]
    pub cost_usd: Option<f64>,
}

/// The latest result of one check on a job.
#[derive(Clone, Serialize, Deserialize)]
pub struct CheckRecord {
    /// Missing from records written before checks had ids, in format 1 or 2.
    #[serde(default)]
    pub id: CheckId,
    pub name: String,
    pub passed: bool,
    /// Whether the check failed and then passed on the same commit.
    pub flaky: bool,
    pub seconds: f64,
}

/// How a run ended. It is written as `ready`, `interrupted`, or the reason for blocking.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RunEnding {
    Ready,
    Interrupted,
    #[serde(untagged)]
    Blocked(BlockReason),
}

crate::text::display_as_serialized!(RunEnding);

impl RunEnding {
    pub fn in_phase(phase: &Phase) -> Self {
        match phase {
            Phase::Ready { .. } => Self::Ready,
            Phase::Blocked(block) => Self::Blocked(block.reason),
            Phase::Open | Phase::Underway(_) => Self::Interrupted,
        }
    }
}
