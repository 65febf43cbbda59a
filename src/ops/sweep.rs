//! The background sweeper, which does the slow part of removing worktrees.

use crate::checks::{self, Expiry};
use crate::error::Result;
use crate::saved;
use crate::store::{OptionalOperation, Project};

/// Runs the sweeper, a low-priority background process that expires idle check worktrees and
/// old saved work, and deletes garbage.
pub fn sweep(project: &Project) -> Result<()> {
    crate::process::detach_from_terminal();
    let _ = rustix::process::nice(19);
    // Errors are ignored. Invalid settings are reported by the commands that need those settings.
    let _ = checks::expire_pool(project, Expiry::Idle);
    saved::sweep(project)
}

/// Starts the sweeper, which does the slow part of removing worktrees in the background.
pub(super) fn start_sweeper(project: &Project) -> Option<duct::Handle> {
    project.warn_on_error(
        OptionalOperation::StartSweeper,
        saved::start_sweeper(project),
    )
}
