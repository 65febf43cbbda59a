use super::{Exit, shared};
use crate::error::Result;
use crate::job::{Claim, JobId};
use crate::{process, ui, workspace};

/// Discard jobs, after saving their work
///
/// A running job is stopped first. Its commits, index and files are saved, ignored ones too, and then
/// its worktree and branch are removed. It never asks, because 'restore' undoes it.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  git agent drop fix-login")]
pub struct Args {
    /// The jobs to discard
    #[arg(required = true, value_name = "id")]
    ids: Vec<String>,
}

impl Args {
    pub fn run(&self) -> Result<Exit> {
        let project = &shared::open_to_change()?;
        let ids = shared::live_ids(project, &self.ids)?;
        let discard = |id: &JobId| {
            let parting = workspace::remove(project, &Claim::take_from_runner(project, id)?, true)?;
            ui::jobs::dropped(project, &parting);
            Ok(())
        };
        let results = process::in_parallel(ids.iter().collect(), discard);
        shared::after_removal(project);
        shared::conclude(
            results.into_iter().filter_map(Result::err).collect(),
            ids.len(),
        )
    }
}
