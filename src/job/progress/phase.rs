//! The phases of a job, and the steps of a run.

use serde::{Deserialize, Serialize};

use crate::git::Oid;
use crate::job::{BlockReason, StepName};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// No run has begun since the job was created or was last given a follow-up.
    #[default]
    Open,
    /// A run is at this step. If no runner has the job, users see it as `interrupted`.
    Underway(Step),
    Blocked(Block),
    /// This tree has passed every step.
    Ready {
        tree: Oid,
    },
}

/// What a job's runs are for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    #[default]
    Code,
    /// An agent divides the job's task into other jobs.
    Plan,
    /// The job's attempts write the code, and the job takes over the work of the best one.
    Choose,
}

/// What a run does next.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Code,
    Plan,
    Choose,
    Commit,
    /// The commit step of a job that was ready with the tree `passed`. If the step ends on the
    /// same tree, the job is ready again without being checked.
    CatchUp {
        passed: Oid,
    },
    Checks {
        commit: Oid,
    },
    Review {
        commit: Oid,
    },
    Verify {
        commit: Oid,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Block {
    pub reason: BlockReason,
    pub detail: String,
    /// The step at which the next run starts.
    pub resume: Step,
}

impl Purpose {
    /// Returns the step in which the job's task is done.
    pub(super) fn main_step(self) -> Step {
        match self {
            Self::Code => Step::Code,
            Self::Plan => Step::Plan,
            Self::Choose => Step::Choose,
        }
    }
}

impl Step {
    pub fn name(&self) -> StepName {
        match self {
            Self::Code => StepName::Code,
            Self::Plan => StepName::Plan,
            Self::Choose => StepName::Judge,
            Self::Commit | Self::CatchUp { .. } => StepName::Commit,
            Self::Checks { .. } => StepName::Checks,
            Self::Review { .. } => StepName::Review,
            Self::Verify { .. } => StepName::Verify,
        }
    }

    /// Returns whether the step runs the code agent, and so counts against `rounds`.
    pub fn takes_a_round(&self) -> bool {
        matches!(self, Self::Code | Self::Plan)
    }

    /// Returns the commit that the step judges, if it is checks, review or verify.
    pub fn judged(&self) -> Option<&Oid> {
        match self {
            Self::Checks { commit } | Self::Review { commit } | Self::Verify { commit } => {
                Some(commit)
            }
            Self::Code | Self::Plan | Self::Choose | Self::Commit | Self::CatchUp { .. } => None,
        }
    }
}
