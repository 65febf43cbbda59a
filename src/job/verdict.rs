//! The results of trying to land or push one job.

use super::{Finding, Flag, JobId};
use crate::error::Report;
use crate::git::Oid;

/// The result of trying to land one job.
pub enum LandingVerdict {
    Landed {
        commit: Oid,
    },
    /// The job landed without being checked: there are no checks, or they were skipped.
    LandedUnchecked {
        commit: Oid,
    },
    AlreadyLanded,
    /// The job has a follow-up that no agent has finished with.
    FollowUpOpen,
    /// In a dry run: the job merges cleanly, and would land if the checks pass.
    WouldLand,
    Conflict(Vec<String>),
    /// The merged result fails the checks.
    Failed(Vec<Finding>),
    /// The base fails the checks by itself, with no job merged.
    BaseBroken(Vec<Finding>),
    /// These flags await approval. They belong to the named job, which is either the landing job or
    /// another job whose commits it contains.
    Held(JobId, Vec<Flag>),
    /// The named dependency has not landed.
    WaitsForDependency(JobId),
    /// A hook, the commit signer or `openspec` rejected the landing.
    Rejected(Report),
    /// Landing would touch the user's own work, there is nothing to land, or git failed.
    Refused(Report),
    Interrupted,
}

impl LandingVerdict {
    pub fn has_landed(&self) -> bool {
        matches!(
            self,
            Self::Landed { .. } | Self::LandedUnchecked { .. } | Self::AlreadyLanded
        )
    }
}

/// The result of trying to push one job.
pub enum PushOutcome {
    Pushed {
        remote: String,
        pull_request: Option<String>,
    },
    Failed(Vec<Finding>),
    /// The job was not pushed, for a reason that would also prevent it from landing.
    Refused(LandingVerdict),
}
