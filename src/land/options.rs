//! The options of a merge or a push.

use std::collections::BTreeMap;

use crate::git::{Hooks, Oid};
use crate::job::JobId;

/// The options of a merge or a push.
#[derive(Clone, Default)]
pub struct LandOptions {
    /// Predicts the verdicts without running hooks or checks, and without changing anything.
    pub dry_run: bool,
    pub squash: bool,
    /// The branch to land in, instead of each job's base.
    pub into: Option<String>,
    pub skip_checks: bool,
    pub hooks: Hooks,
    /// Lands a job even if it is blocked, or someone is working in it.
    pub force: bool,
    /// Lets a push publish the commits that the job is only built on.
    pub with_base: bool,
    /// An agent requested the landing, so no job counts as having been done by hand.
    pub for_an_agent: bool,
    /// Archives each job's OpenSpec change.
    pub archive: bool,
    /// Archives an OpenSpec change even if it has unticked tasks.
    pub allow_incomplete: bool,
    /// The message for the merge or squash commit, when a single job lands.
    pub message: Option<String>,
    /// The commits that a person has decided on. A job that is no longer at its own is refused.
    pub shown: BTreeMap<JobId, Oid>,
}
