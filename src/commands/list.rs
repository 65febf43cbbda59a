use super::{Exit, shared};
use crate::error::Result;
use crate::{process, status, ui};

/// List jobs, with their states and conflicts
///
/// COMMITS is how far a job is ahead of its base, and behind it. CONFLICTS comes from real merges of
/// its commits with the base and with the other jobs.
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

#[derive(serde::Serialize)]
struct Listing {
    version: u32,
    jobs: Vec<status::Status>,
}

impl Args {
    pub fn run(&self) -> Result<Exit> {
        let project = &shared::open()?;
        let mut jobs = shared::live_jobs(project);
        jobs.extend(if self.all {
            project.store.all_finished()
        } else {
            Vec::new()
        });
        jobs.sort_by(|one, other| (&one.id, one.serial).cmp(&(&other.id, other.serial)));
        let jobs = match self.quick {
            true => process::in_parallel(jobs, |job| status::quick(project, job)),
            false => status::survey(project, jobs)?,
        };
        if self.json {
            ui::print_json(&Listing { version: 1, jobs })?;
        } else if jobs.is_empty() {
            ui::say("No jobs. Start one with: git agent run <id> -m '<task>'");
        } else {
            ui::jobs::list(&jobs).show(&project.repo)?;
        }
        Ok(Exit::Done)
    }
}
