//! How an attempt to land one job went.

use super::{Finding, Flag, JobId};
use crate::error::Report;
use crate::git::Oid;

pub enum Verdict {
    Landed {
        commit: Oid,
    },
    /// There are no checks, or they were waived.
    LandedUnchecked {
        commit: Oid,
    },
    AlreadyLanded,
    Conflict(Vec<String>),
    /// The merged result fails the checks.
    Failed(Vec<Finding>),
    /// The base fails the checks without any job.
    BaseBroken(Vec<Finding>),
    /// These flags wait for approval. They are those of the job that is named, whose commits it
    /// has.
    Held(JobId, Vec<Flag>),
    /// A job that it depends on has not landed.
    Waits(JobId),
    /// A hook, a signer or `openspec` said no.
    Rejected(Report),
    /// Landing it would touch something of the user's, there is nothing to land, or git failed.
    Refused(Report),
    Interrupted,
}

impl Verdict {
    pub fn has_landed(&self) -> bool {
        matches!(
            self,
            Self::Landed { .. } | Self::LandedUnchecked { .. } | Self::AlreadyLanded
        )
    }
}

/// How an attempt to push one job went.
pub enum Delivery {
    Pushed {
        remote: String,
        pull_request: Option<String>,
    },
    Failed(Vec<Finding>),
    /// For what would also keep it from being merged.
    Withheld(Verdict),
}
