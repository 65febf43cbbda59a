//! What a job's record keeps about each of its attempts.

use serde::{Deserialize, Serialize};

use super::key::JobKey;
use super::runs::RunEnding;
use crate::agents::AgentChoice;

/// A parent job's summary of one of its attempts. The summary outlasts the attempt's own record.
#[derive(Clone, Serialize, Deserialize)]
pub struct AttemptSummary {
    #[serde(flatten)]
    pub job: JobKey,
    #[serde(flatten)]
    pub choice: AgentChoice,
    /// The outcome of the attempt's last run, as in `RunRecord`. `None` until a run has ended.
    pub outcome: Option<RunEnding>,
    /// Whether this attempt is the winner.
    pub chosen: bool,
    /// Why the attempt was or wasn't chosen.
    pub why: Option<String>,
}

impl AttemptSummary {
    pub fn new(job: JobKey, choice: AgentChoice) -> Self {
        Self {
            job,
            choice,
            outcome: None,
            chosen: false,
            why: None,
        }
    }
}
