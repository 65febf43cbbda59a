//! `git agent restore`: brings back a finished job or a deleted worktree.

use super::{Exit, shared};
use crate::error::Result;
use crate::{ops, ui};

/// Bring back a finished job as it was
///
/// Restores the job's branch, HEAD, index and files. Saved work lasts as long as the setting 'keep'
/// says, 30 days by default. Caches such as node_modules are not saved, so 'setup' runs again. This
/// command also recreates the worktree of a job whose folder was deleted.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  git agent restore fix-login")]
pub struct Args {
    /// The job. If several jobs have had this id, the latest is restored
    #[arg(value_name = "id")]
    id: String,
}

impl Args {
    pub fn run(&self) -> Result<Exit> {
        let restored = ops::restore(&shared::open()?, &self.id.parse()?)?;
        ui::outcomes::restored(&restored).print();
        ui::print_path(&restored.path)?;
        Ok(Exit::Done)
    }
}
