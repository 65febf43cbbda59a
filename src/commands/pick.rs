//! `git agent pick`: chooses one of a job's attempts.

use super::{Exit, shared};
use crate::error::Result;
use crate::{ops, ui};

/// Give a job the work of another of its attempts
///
/// It overrules the choice that 'run' made, or makes one where no attempt passed. The job gets that
/// attempt's commits, flags and state. Its earlier work is saved, and the attempts are dropped.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  git agent diff fix-race.2
  git agent pick fix-race.2")]
pub struct Args {
    /// The attempt, as 'git agent show <id>' lists it
    #[arg(value_name = "id>.<n")]
    attempt: String,
}

impl Args {
    pub fn run(&self) -> Result<Exit> {
        let attempt = self.attempt.parse()?;
        let job = ops::pick(&shared::open()?, &attempt)?;
        ui::outcomes::picked(&attempt, &job).print();
        Ok(Exit::Done)
    }
}
