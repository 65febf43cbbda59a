//! `git agent drop`: discards jobs after saving their work.

use super::{Exit, shared};
use crate::error::Result;
use crate::{ops, ui};

/// Discard jobs, after saving their work
///
/// A running job is stopped first. The job's commits, index and files are saved, including ignored
/// files other than caches. Then its worktree and branch are removed. There is no confirmation,
/// because 'git agent restore' brings the job back.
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
        let project = shared::open()?;
        let dropped = ops::drop(&project, &shared::ids(&self.ids)?)?;
        for job in &dropped.done {
            ui::outcomes::dropped(job).print();
        }
        ui::outcomes::warn_if_folder_is_gone(&project);
        Ok(shared::report_failures(
            &dropped.failures,
            dropped.done.len(),
        ))
    }
}
