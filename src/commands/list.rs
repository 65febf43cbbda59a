//! `git agent list`: lists the jobs.

use super::{Exit, shared};
use crate::error::Result;
use crate::ops::{self, ListRequest};
use crate::ui;

/// List jobs, with their states and conflicts
///
/// COMMITS is how far a job is ahead of its base, and behind it. CONFLICTS comes from real merges
/// of its commits with the base and with the other jobs.
#[derive(Default, clap::Args)]
#[command(after_help = "Examples:
  git agent list
  git agent list --all --json")]
pub struct Args {
    /// Add the finished jobs
    #[arg(short, long)]
    all: bool,
    /// Read records and refs only: no look at files, and no forecast
    #[arg(long)]
    quick: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(&self) -> Result<Exit> {
        let project = shared::open()?;
        let jobs = ops::list(
            &project,
            &ListRequest {
                finished_too: self.all,
                quick: self.quick,
            },
        )?;
        if self.json {
            ui::print_raw(ui::json::listing(&jobs)?.as_bytes())?;
        } else {
            ui::jobs::list(&project, &jobs)?;
        }
        Ok(Exit::Done)
    }
}
