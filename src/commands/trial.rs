//! `git agent try`: runs a command or a shell on several jobs together.

use std::ffi::OsString;

use super::{Exit, shared};
use crate::error::Result;
use crate::{ops, ui};

/// Try out jobs together in a temporary worktree, before they land
///
/// The jobs are merged in a worktree that is set up like any job's, with its own ports. Your
/// command, or else your shell, runs there outside the guard (the sandbox for agents). A job that
/// conflicts is reported and left out. Afterwards your changes in the worktree are saved, and the
/// worktree is removed.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  git agent try
  git agent try fix-login new-header -- sh -c 'npm run dev -- --port $GIT_AGENT_PORT'")]
pub struct Args {
    /// The jobs. By default, all that are ready
    #[arg(value_name = "id")]
    ids: Vec<String>,
    /// The command to run. 'git agent try' exits with its status
    #[arg(last = true, value_name = "command")]
    command: Vec<OsString>,
}

impl Args {
    pub fn run(&self) -> Result<Exit> {
        let argv = if self.command.is_empty() {
            shared::users_shell()
        } else {
            self.command.clone()
        };
        let tried = ops::try_jobs(&shared::open()?, &shared::ids(&self.ids)?, &argv)?;
        if let Some(id) = &tried.saved {
            ui::outcomes::trial_saved(id).print();
        }
        Ok(Exit::ChildCode(tried.exit_code))
    }
}
