//! `git agent approve`: accepts a job's flags, or creates the jobs of a plan.

use super::{Exit, shared};
use crate::error::Result;
use crate::{ops, ui};

/// Accept the flags of a job, or create the jobs of a plan
///
/// A flag marks a change that a person should look at, such as a deleted test. 'git agent show'
/// gives the evidence. A flagged job is not merged, archived or pushed until you approve it; the
/// setting 'hold' says which flags need approval. The approval covers the job's current flags and
/// its current changes to the flagged files. It stays valid when the base is merged into the job,
/// but not when the job edits those files again.
///
/// For a job that is 'blocked: plan', this command creates the plan's jobs, either all or none, and
/// archives the plan.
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
