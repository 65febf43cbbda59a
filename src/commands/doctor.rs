use super::{Exit, shared};
use crate::error::Result;
use crate::ops::{self, DoctorRequest};
use crate::ui;

/// Find what is wrong with jobs and with the set-up
///
/// Problems are jobs that were damaged from outside: a worktree or branch deleted, the repository moved
/// or copied, a record that can't be read. Warnings are things that will get in the way. It exits with
/// 1 if a problem remains.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  git agent doctor --fix")]
pub struct Args {
    /// Mend the problems. No file in a worktree is overwritten
    #[arg(long)]
    fix: bool,
}

impl Args {
    pub fn run(&self) -> Result<Exit> {
        let diagnosis = ops::doctor(&shared::open()?, &DoctorRequest { fix: self.fix })?;
        ui::health::diagnosis(&diagnosis)?;
        Ok(Exit::done_if(diagnosis.is_healthy))
    }
}
