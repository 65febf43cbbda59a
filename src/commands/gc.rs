//! `git agent gc`: cleans up landed jobs, and deletes old saved work.

use super::{Exit, shared};
use crate::error::Result;
use crate::ops::{self, GcRequest};
use crate::ui;

/// Clean up landed jobs, and let go of old saved work
///
/// Jobs that have landed by any means, and hold nothing more, lose their worktrees and branches,
/// which are saved first. Saved work that is older than 'keep' is deleted, as it also is by itself
/// in time, and so are worktrees for checks that have been idle for two weeks. Unfinished work is
/// never removed.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  git agent gc --dry-run
  git agent gc --now")]
pub struct Args {
    /// Delete the saved work of all finished jobs, whatever its age, and the worktrees for checks. The jobs cannot be restored then
    #[arg(long)]
    now: bool,
    /// Print what would go and its size, and change nothing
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
