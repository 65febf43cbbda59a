//! `git agent revert`: undoes a job that has landed.

use super::{Exit, merge, shared};
use crate::error::Result;
use crate::ops;

/// Undo jobs that have landed
///
/// Only each job's own change is undone, however it landed.
///
/// The undoing is a job of its own, revert-<id>, which goes through the merge queue: it is checked,
/// and after a conflict 'run' hands it to an agent. The original stays merged, and shows as
/// reverted. If you restore it and merge it, it lands whole again.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  git agent revert fix-login")]
pub struct Args {
    /// The jobs to undo
    #[arg(required = true, value_name = "id")]
    ids: Vec<String>,
}

impl Args {
    pub fn run(&self) -> Result<Exit> {
        let project = shared::open()?;
        merge::report_and_clean_up(&project, ops::revert(&project, &shared::ids(&self.ids)?)?)
    }
}
