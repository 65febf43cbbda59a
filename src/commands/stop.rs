//! `git agent stop`: stops running and queued jobs.

use super::{Exit, shared};
use crate::error::Result;
use crate::{ops, ui};

/// End runs, and keep their work
///
/// Returns when every process that the jobs started has ended. The jobs are then 'interrupted', and
/// 'git agent run' resumes each at the stage that it was in. A job that 'run --merge' was about to
/// land stays ready, and the other jobs land without it.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  git agent stop fix-login
  git agent stop --all")]
pub struct Args {
    /// The jobs to stop
    #[arg(value_name = "id", required_unless_present = "all")]
    ids: Vec<String>,
    /// Stop every job that is running or queued
    #[arg(short, long, conflicts_with = "ids")]
    all: bool,
}

impl Args {
    pub fn run(&self) -> Result<Exit> {
        let stopped = ops::stop(&shared::open()?, &shared::selection(self.all, &self.ids)?)?;
        for message in ui::outcomes::stopped(&stopped) {
            message.print();
        }
        Ok(Exit::Done)
    }
}
