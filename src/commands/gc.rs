//! `git agent gc`: cleans up landed jobs, and deletes old saved work.

use super::{Exit, shared};
use crate::error::Result;
use crate::ops::{self, GcRequest};
use crate::ui;

/// Clean up landed jobs, and delete old saved work
///
/// Saves and removes the worktree and branch of each job that has landed, by any means, and has no
/// newer work. Deletes saved work that is older than the setting 'keep', and worktrees for checks
/// that have been idle for two weeks. Both also expire automatically. Unfinished work is never
/// removed.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  git agent gc --dry-run
  git agent gc --now")]
pub struct Args {
    /// Delete the saved work of all finished jobs, whatever its age, and the worktrees for checks.
    /// Those jobs can then no longer be restored
    #[arg(long)]
    now: bool,
    /// Print what would be removed and its size, and change nothing
    #[arg(short = 'n', long)]
    dry_run: bool,
}

impl Args {
    pub fn run(&self) -> Result<Exit> {
        let request = GcRequest {
            now: self.now,
            dry_run: self.dry_run,
        };
        let collected = ops::gc(&shared::open()?, &request)?;
        ui::outcomes::print_gc_result(&collected, &request);
        Ok(Exit::done_if(collected.failed.is_empty()))
    }
}
