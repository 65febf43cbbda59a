//! `git agent approve`: accepts a job's flags, or creates the jobs of a plan.

use super::{Exit, shared};
use crate::error::Result;
use crate::{ops, ui};

/// Accept the flags of a job, or create the jobs of a plan
///
/// A job with a flag that 'hold' names is not merged, archived or pushed until you have approved
/// it. 'git agent show' gives the evidence. The approval is of the flags and of the job's changes
/// to their files, as they are now: it survives a catch-up with the base, and covers nothing new.
///
/// For a job that is 'blocked: plan', it creates all the plan's jobs or none, and archives the
/// plan.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  git agent show fix-login
  git agent approve fix-login")]
pub struct Args {
    /// The jobs to approve
    #[arg(required = true, value_name = "id")]
    ids: Vec<String>,
}

impl Args {
    pub fn run(&self) -> Result<Exit> {
        let approved = ops::approve(&shared::open()?, &shared::ids(&self.ids)?)?;
        for job in &approved.done {
            ui::flags::approved(job).print();
        }
        Ok(shared::report_failures(
            &approved.failures,
            approved.done.len(),
        ))
    }
}
