//! Telling, after a runner was killed, whether the changes in a worktree were made by the job's
//! last stage or by a person afterwards.

use crate::error::Result;
use crate::files;
use crate::git::Worktree;
use crate::job::{Job, Transition};
use crate::stage::StageContext;
use crate::store::{Claim, Project};

/// Returns whether a file or HEAD has changed since the job's last stage ended. The supervisor
/// touches the job's claim file when a stage ends, so that file's timestamp gives the time.
pub fn edited_since_last_stage(project: &Project, job: &Job, worktree: &Worktree) -> Result<bool> {
    let ended = files::changed_at(&Claim::file(&project.store, &job.id));
    if files::modified_at(&worktree.git_dir().join("logs/HEAD")) > ended {
        return Ok(true);
    }
    let changes = worktree.changes()?;
    let mut paths = changes
        .iter()
        .map(|change| worktree.root().join(&change.path));
    Ok(paths.any(|path| files::changed_at(&path) > ended))
}

/// Undoes the edits of an interrupted check or read-only stage, unless a person has worked in the
/// worktree since.
pub fn undo_interrupted_read_only_stage(
    context: &StageContext,
    claim: &Claim,
    job: &mut Job,
) -> Result<()> {
    let Some(interrupted) = job.progress.read_only_stage() else {
        return Ok(());
    };
    if !edited_since_last_stage(context.project, job, &context.worktree)? {
        context.undo_edits(interrupted.stage, &interrupted.commit)?;
    }
    job.progress.apply(Transition::ReadOnlyStageEnded)?;
    claim.save(job)
}
