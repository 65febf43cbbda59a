//! A job's state. Only [`JobState::after`] changes it.
//!
//! ```text
//!            run                                                                   run
//!   Open ──────────▶ Code ─▶ Commit ─▶ Checks ─▶ Review ─▶ Verify ─▶ Ready ─────▶ CatchUp
//!    ▲                ▲        │         │ ▲       │         │        │  ▲          │ │
//!    │ told           └────────┴─────────┴─│───────┴─────────┴────────┘  └──────────┘ │
//!    │                 sent back, or heard │                               no news    │
//!   any ──▶ Blocked ── run ──▶ its step    └──────────────────────────────────────────┘
//!
//!   Ready ── held ──▶ Blocked: approval ── released ──▶ Ready
//!
//!   A plan:           Open ── run ──▶ Plan ──▶ Blocked: plan
//!   With attempts:    Open ── run ──▶ Choose ── took over ──▶ the state of that attempt
//! ```
//!
//! Whether a runner is at work, and whether the worktree still holds what passed, are not stored:
//! `status` derives those from locks and from git.

mod after;
mod queries;
mod transition;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use self::transition::Transition;
use super::{Approval, Assessment, BlockReason, Finding, Flag, Stage, StepName};
use crate::git::Oid;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct JobState {
    purpose: Purpose,
    phase: Phase,
    /// How many code stages the latest run has begun.
    rounds: u32,
    /// What the next code stage has to fix.
    findings: Vec<Finding>,
    /// The tree on which at least one check last ran and all passed.
    checked: Option<Oid>,
    /// The digest of those checks. Format 1 had none.
    checked_by: Option<String>,
    /// The tree on which checks last failed that fail on the base too.
    failed_with_base: Option<Oid>,
    assessment: Option<Assessment>,
    /// The flags that its agent was asked to mend or explain.
    queried: Vec<Flag>,
    approvals: Vec<Approval>,
    /// The tree that the last review passed.
    reviewed: Option<Oid>,
    inspection: Option<Inspection>,
    /// The files as an unfinished run left them, to tell a person's later edits from the agent's.
    left: Option<Oid>,
    landed: Option<Landed>,
    /// Its landings before that one, oldest first.
    landed_before: Vec<Landed>,
    /// The landing of the job that has undone them.
    reverted_by: Option<Landed>,
    archived: bool,
    end: Option<End>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    #[default]
    Open,
    /// Without a runner to hold the job, this is `interrupted`.
    Underway(Step),
    Blocked(Block),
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
    /// An agent divides its task into other jobs.
    Plan,
    /// Its attempts code, and it takes over the work of the best.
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
    /// The commit step of a job that was ready. If it ends on the same tree, the job still is.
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
    /// Where the next run picks up.
    pub resume: Step,
}

/// A stage that may only look at `commit` has begun, and its edits have yet to be undone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Inspection {
    pub stage: Stage,
    pub commit: Oid,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Landed {
    /// The job's last commit at the time.
    pub tip: Oid,
    /// The merge base just before, which landing makes impossible to find again.
    pub fork: Oid,
    pub branch: String,
    /// The commit that the landing was made on, if git-agent made it.
    #[serde(default)]
    pub onto: Option<Oid>,
    /// What that branch moved to.
    pub commit: Oid,
}

/// The removal of a job's worktree.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct End {
    pub at: Timestamp,
    /// When the [`super::Odometer`] read zero, by the same clock as `at`. Format 1 had none.
    #[serde(default)]
    pub origin: Option<Timestamp>,
    pub how: Removal,
    /// The last commit of the job's branch, unless the branch was gone.
    pub tip: Option<Oid>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Removal {
    Dropped,
    /// After landing.
    CleanedUp,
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

    /// Whether it is the code agent's.
    pub fn takes_a_round(&self) -> bool {
        matches!(self, Self::Code | Self::Plan)
    }

    /// The commit that this step judges, if it judges one.
    pub fn judged(&self) -> Option<&Oid> {
        match self {
            Self::Checks { commit } | Self::Review { commit } | Self::Verify { commit } => {
                Some(commit)
            }
            Self::Code | Self::Plan | Self::Choose | Self::Commit | Self::CatchUp { .. } => None,
        }
    }
}

#[cfg(test)]
mod tests;
