//! `git agent list`: lists the jobs.

use super::{Exit, shared};
use crate::error::Result;
use crate::ops::{self, ListRequest};
use crate::ui;

/// List jobs, with their states and conflicts
///
/// The COMMITS column shows how many commits a job is ahead of and behind its base. The CONFLICTS
/// column comes from trial merges of the job's commits with the base and with the other jobs.
#[derive(Default, clap::Args)]
#[command(after_help = "Examples:
  git agent list
  git agent list --all --json")]
pub struct Args {
    /// Include finished jobs
    #[arg(short, long)]
    all: bool,
    /// Read only records and refs, without looking for uncommitted changes or conflicts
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
