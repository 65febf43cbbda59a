//! After a runner was killed: whether what is in a worktree is its last stage's doing, or a person's.

use crate::error::Result;
use crate::files;
use crate::git::Worktree;
use crate::job::{Claim, Job, Project, Stage, Step};
use crate::stage::Site;

/// Whether a file or HEAD has changed since the job's last stage ended.
pub fn edited_since_last_stage(project: &Project, job: &Job, worktree: &Worktree) -> Result<bool> {
    let ended = files::changed_at(&Claim::file(&project.store, &job.id));
    let files = worktree
        .changes()?
        .into_iter()
        .map(|change| worktree.root().join(change.path));
    Ok(files
        .chain([worktree.git_dir().join("logs/HEAD")])
        .any(|path| files::changed_at(&path) > ended))
}

/// Undoes the edits of a check or a review that was cut off, unless a person has worked there since.
pub fn undo_cut_off_stage(site: &Site, job: &Job) -> Result<()> {
    let Some(progress) = job.progress().filter(|progress| progress.judging) else {
        return Ok(());
    };
    let stage = if progress.step == Step::Checks {
        Stage::Check
    } else {
        Stage::Review
    };
    match &progress.judged {
        Some(judged) if !edited_since_last_stage(site.project, job, &site.worktree)? => {
            site.undo_edits(stage, judged)
        }
        _ => Ok(()),
    }
}
