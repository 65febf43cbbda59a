//! `git agent show`: prints one job in full.

use super::{Exit, shared};
use crate::error::Result;
use crate::{ops, ui};

/// Show one job: its task, runs, checks, flags and review
#[derive(clap::Args)]
#[command(after_help = "Examples:
  git agent show fix-login")]
pub struct Args {
    /// The job. By default, the job whose worktree you are in
    #[arg(value_name = "id")]
    id: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(&self) -> Result<Exit> {
        let project = shared::open()?;
        let status = ops::show(
            &project,
            shared::named_or_current_job(&project, self.id.as_deref())?,
        )?;
        if self.json {
            ui::json::print_job_details(&project, &status)?;
        } else {
            ui::details::page(&project, &status)?.show(&project.repo)?;
        }
        Ok(Exit::Done)
    }
}
