//! `git agent plan`: has an agent divide a goal into jobs.

use super::add::NewJobArgs;
use super::shared::{self, TextArgs};
use super::{Exit, run};
use crate::error::Result;
use crate::job::TASK_LIMIT;
use crate::ops::{RunMode, RunRequest, Targets};
use crate::schedule;

/// Have an agent divide a goal into jobs
///
/// The agent reads the project and writes a plan, and the job is then 'blocked: plan'. 'show' draws
/// the plan, 'review' opens it for editing, 'run <id> -m' has it revised, and 'approve' creates its
/// jobs. No job of the plan runs before you approve it.
#[derive(clap::Args)]
#[command(
    group = clap::ArgGroup::new("goal").args(["message", "file"]).required(true),
    after_help = "Examples:
  git agent plan timeouts -m 'Let every command take a timeout'
  git agent approve timeouts && git agent run --all --merge"
)]
pub struct Args {
    /// A name for the plan. By default, a name is made from the goal's first words
    #[arg(value_name = "id")]
    id: Option<String>,
    #[command(flatten)]
    text: TextArgs,
    /// The agent that plans. By default, the one that codes
    #[arg(long, value_name = "name")]
    agent: Option<String>,
    #[command(flatten)]
    origin: NewJobArgs,
    /// Run in the background, and continue after the terminal closes
    #[arg(short, long)]
    detach: bool,
}

impl Args {
    pub fn run(&self) -> Result<Exit> {
        let project = shared::open()?;
        let request = RunRequest {
            jobs: Targets::Named(shared::names(self.id.as_slice())?),
            mode: RunMode::Plan,
            text: self.text.read(TASK_LIMIT)?,
            job_options: self.origin.parse(self.agent.as_ref(), false)?,
            rounds: None,
            from: None,
            schedule: schedule::SchedulerOptions::default(),
            detach: self.detach,
        };
        run::run_and_report(&project, request)
    }
}
