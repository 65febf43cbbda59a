use std::time::Duration;

use super::{Exit, merge, shared};
use crate::error::Result;
use crate::job::{Claim, Flag, Project};
use crate::status::{self, Status};
use crate::{files, land, ui, workspace};

/// How long the sweeper is given before it is left to finish in the background.
const PATIENCE: Duration = Duration::from_secs(2);

/// Clean up landed jobs, and let go of old saved work
///
/// Jobs that have landed by any means, and hold nothing more, lose their worktrees and branches, which
/// are saved first. Saved work that is older than 'keep' is deleted, as it also is by itself in time.
/// Unfinished work is never removed.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  git agent gc --dry-run
  git agent gc --now")]
pub struct Args {
    /// Delete the saved work of all finished jobs, whatever its age. They cannot be restored then
    #[arg(long)]
    now: bool,
    /// Print what would go and its size, and change nothing
    #[arg(short = 'n', long)]
    dry_run: bool,
}

impl Args {
    pub fn run(&self) -> Result<Exit> {
        let project = &if self.dry_run {
            shared::open()
        } else {
            shared::open_to_change()
        }?;
        let keep = if self.now {
            Duration::ZERO
        } else {
            project.own_settings()?.keep.0
        };
        // Before any cleanup: what this very command removes must still be restorable after it.
        let expired = workspace::expired(project, keep)?;
        let sizes: Vec<_> = expired
            .iter()
            .map(|job| workspace::footprint(project, job))
            .collect();
        if !self.dry_run {
            workspace::expire(project, &expired)?;
            workspace::expire_landing_edits(project, keep)?;
        }
        let verb = if self.dry_run {
            "Would expire"
        } else {
            "Expired"
        };
        expired.iter().zip(&sizes).for_each(|(job, size)| {
            ui::done(format!(
                "{verb} the saved work of {} ({})",
                job.id,
                ui::size(*size)
            ))
        });

        let statuses = status::survey(project, shared::live_jobs(project))?;
        let spent = |status: &&Status| {
            status.state.has_landed() && !Flag::Visited.is_up(&project.store, &status.id)
        };
        let cleaned = statuses
            .iter()
            .filter(spent)
            .map(|status| self.clean_up(project, status))
            .collect::<Result<Vec<_>>>()?;
        if expired.is_empty() && cleaned.is_empty() {
            ui::say("Nothing to clean up.");
        }
        if !self.dry_run {
            land::close_if_idle(project)?;
            workspace::start_sweeper(project)
                .map(|sweeper| sweeper.wait_timeout(PATIENCE).map(drop))
                .transpose()?;
        }
        Ok(Exit::done_if(cleaned.iter().all(|&done| done)))
    }

    fn clean_up(&self, project: &Project, status: &Status) -> Result<bool> {
        let (id, size) = (
            &status.id,
            ui::size(status.path.as_deref().map_or(0, files::size)),
        );
        if self.dry_run {
            ui::done(format!("Would clean up {id}, which has landed ({size})"));
            return Ok(true);
        }
        // It may have been taken up again since the survey.
        let Some(claim) = Claim::try_take(&project.store, id)? else {
            return Ok(true);
        };
        let Some(Status {
            mut job,
            tip: Some(tip),
            state,
            ..
        }) = project
            .store
            .live(id)?
            .map(|job| status::of(project, job))
            .transpose()?
        else {
            return Ok(true);
        };
        if !state.has_landed() {
            return Ok(true);
        }
        job.note_landed(&project.repo, &tip);
        project.store.save(&job)?;
        let removed = merge::clean_up(project, &claim);
        if removed {
            ui::done(format!("Cleaned up {id}, which has landed ({size})"));
        }
        Ok(removed)
    }
}
