use super::{Exit, shared};
use crate::error::Result;
use crate::job::Project;
use crate::ui;

/// Print the path of a job's worktree
#[derive(clap::Args)]
#[command(after_help = "Examples:
  cd \"$(git agent path fix-login)\"")]
pub struct Args {
    /// The job. In a job's worktree, it is that job by default
    #[arg(value_name = "id")]
    id: Option<String>,
}

impl Args {
    pub fn run(&self) -> Result<Exit> {
        let find = |project: Project| {
            project.require_worktree(&shared::job_or_here(&project, self.id.as_deref())?)
        };
        // Shell prompts call this, so it starts no git unless there may be something to settle.
        let worktree = find(Project::open(ui::listen)?).or_else(|_| find(shared::open()?))?;
        ui::print_path(worktree.root()).map(|()| Exit::Done)
    }
}
