//! `git agent revert`: undoes a job that has landed.

use super::{Exit, merge, shared};
use crate::error::Result;
use crate::ops;

/// Undo jobs that have landed
///
/// Only each job's own change is undone, however it landed.
///
/// The revert is a new job, revert-<id>, which is checked and landed like any other. If it
/// conflicts or fails the checks, 'git agent run' hands it to an agent. The original job stays
/// merged, and shows as reverted. To land the original again, restore it and merge it.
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
