//! `git agent doctor`: finds and repairs problems with jobs and the set-up.

use super::{Exit, shared};
use crate::error::Result;
use crate::ops::{self, DoctorRequest};
use crate::ui;

/// Find what is wrong with jobs and with the set-up
///
/// Problems are jobs that were damaged from outside: a worktree or branch deleted, the repository
/// moved or copied, a record that can't be read. Warnings are things that will get in the way. It
/// says which guard is in use, and exits with 1 if a problem remains.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  git agent doctor --fix
  git agent doctor --checks")]
pub struct Args {
    /// Mend the problems. No file in a worktree is overwritten
    #[arg(long)]
    fix: bool,
    /// Set the base up in a clean worktree and run its checks twice. One that fails, is flaky or
    /// edits files is a problem. What fails in the guard is run again without it, to name the
    /// setting that would allow it
    #[arg(long)]
    checks: bool,
}

impl Args {
    pub fn run(&self) -> Result<Exit> {
        let project = shared::open()?;
        let mut diagnosis = ops::doctor(&project, &DoctorRequest { fix: self.fix })?;
        if self.checks {
            let (readiness, verdict) = ops::try_checks(&project)?;
            ui::doctor_checks::print(&readiness, verdict.as_ref())?;
            diagnosis.is_healthy &= readiness.is_ready();
        }
        ui::doctor::print_diagnosis(&diagnosis)?;
        Ok(Exit::done_if(diagnosis.is_healthy))
    }
}
