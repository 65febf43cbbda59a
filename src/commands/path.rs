//! `git agent path`: prints the path of a job's worktree.

use super::{Exit, shared};
use crate::error::Result;
use crate::git::Worktree;
use crate::store::Project;
use crate::ui;

/// Print the path of a job's worktree
#[derive(clap::Args)]
#[command(after_help = "Examples:
  cd \"$(git agent path fix-login)\"")]
pub struct Args {
    /// The job. By default, the job whose worktree you are in
    #[arg(value_name = "id")]
    id: Option<String>,
}

impl Args {
    pub fn run(&self) -> Result<Exit> {
        // Shell prompts call this command, so first try without starting git. Only if that fails,
        // open the project fully, which recovers interrupted commands and adopts worktrees.
        let worktree = match self.worktree(&Project::open(ui::listener())?) {
            Ok(worktree) => worktree,
            Err(_) => self.worktree(&shared::open()?)?,
        };
        ui::print_path(worktree.root())?;
        Ok(Exit::Done)
    }

    fn worktree(&self, project: &Project) -> Result<Worktree> {
        project.require_worktree(&shared::named_or_current_job(project, self.id.as_deref())?)
    }
}
