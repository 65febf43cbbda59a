use super::{Exit, add, shared};
use crate::error::Result;
use crate::job::Claim;
use crate::{ui, workspace};

/// Bring back a finished job as it was
///
/// It gets back its branch, HEAD, index and files, for as long as 'keep' says. Caches that were let go
/// are provisioned again. It also brings back the worktree of a job whose folder was deleted.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  git agent restore fix-login")]
pub struct Args {
    /// The job. Of several that have had this id, the latest
    #[arg(value_name = "id")]
    id: String,
}

impl Args {
    pub fn run(&self) -> Result<Exit> {
        let (project, id) = (&shared::open_to_change()?, self.id.parse()?);
        project.store.require_any(&id)?;
        let claim = Claim::take(project, &id)?;
        let mut job = workspace::restore(project, &claim)?;
        // The work is back, which is what was asked for. The next run provisions it if this can't.
        match workspace::provision_job(project, &claim, &mut job) {
            Ok(()) => drop(add::report_setup(&job)),
            Err(error) => ui::caution(&error),
        }
        ui::say(format!("Restored {id}."));
        ui::print_path(project.require_worktree(&job)?.root()).map(|()| Exit::Done)
    }
}
