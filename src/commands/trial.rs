//! `git agent try`: runs a command or a shell on several jobs together.

use std::ffi::OsString;

use super::{Exit, shared};
use crate::error::Result;
use crate::{ops, ui};

/// Try jobs together, before any of them lands
///
/// The jobs are merged in a worktree that is set up like any job's, with ports of its own. The
/// command, or else your shell, runs there, outside the guard. A job that conflicts is named and
/// left out. Afterwards the worktree is removed, and whatever you changed in it is saved.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  git agent try
  git agent try fix-login new-header -- sh -c 'npm run dev -- --port $GIT_AGENT_PORT'")]
pub struct Args {
    /// The jobs. By default, all that are ready
    #[arg(value_name = "id")]
    ids: Vec<String>,
    /// The command to run. Its exit status becomes this command's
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
