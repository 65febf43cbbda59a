//! `git agent wait`: waits until jobs are no longer queued or running.

use super::{Exit, shared};
use crate::config::Period;
use crate::error::Result;
use crate::status::Status;
use crate::{ops, ui};

/// Wait until jobs are neither queued nor running
///
/// Exits with 0 if all the jobs are ready or have landed. Exits with 1 otherwise, or if the timeout
/// is reached.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  git agent run --all --detach && git agent wait && git agent merge --all
  git agent wait fix-login --timeout 10m")]
pub struct Args {
    /// The jobs to wait for. By default, all that are queued or running, and those whose background run has
    /// ended since the last wait
    #[arg(value_name = "id")]
    ids: Vec<String>,
    /// Stop waiting after this long, such as 90s or 2h. The jobs keep running
    #[arg(long, value_name = "time")]
    timeout: Option<Period>,
}

impl Args {
    pub fn run(&self) -> Result<Exit> {
        let jobs = shared::selection(self.ids.is_empty(), &self.ids)?;
        let waited = ops::wait(
            &shared::open()?,
            &jobs,
            self.timeout.map(|timeout| timeout.0),
        )?;
        ui::jobs::print_wait_result(&waited)?;

        Ok(Exit::done_if(waited.iter().all(Status::has_succeeded)))
    }
}
