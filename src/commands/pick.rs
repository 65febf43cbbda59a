//! `git agent pick`: chooses one of a job's attempts.

use super::{Exit, shared};
use crate::error::Result;
use crate::{ops, ui};

/// Choose which of a job's attempts to keep
///
/// Overrides the attempt that 'git agent run' chose, or chooses one when no attempt passed. The job
/// gets the attempt's commits, flags and state. The job's earlier work is saved, and all of its
/// attempts are dropped.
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
