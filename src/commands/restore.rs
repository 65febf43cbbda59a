//! `git agent restore`: brings back a finished job or a deleted worktree.

use super::{Exit, shared};
use crate::error::Result;
use crate::{ops, ui};

/// Bring back a finished job as it was
///
/// It gets back its branch, HEAD, index and files, for as long as 'keep' says. Caches that were let
/// go are provisioned again. It also brings back the worktree of a job whose folder was deleted.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  git agent restore fix-login")]
pub struct Args {
    /// The job. Of several that have had this id, the latest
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
