//! A job takes over the work of one of its attempts.

use super::remove::remove;
use super::replay::move_branch;
use super::trash::Trash;
use crate::error::{Result, refuse};
use crate::files::{self, Copier};
use crate::git::git;
use crate::job::{Claim, Job, Removal};
use crate::stage::StageContext;

/// Drops the attempts that `claims` are for, and makes the saved work of the chosen one the job's. The
/// worktree is clean. After a kill, it can be done again.
pub fn take_over(context: &StageContext, job: &mut Job, claims: &[Claim]) -> Result<()> {
    let project = context.project;
    let repo = &project.repo;
    for claim in claims {
        remove(project, claim, Removal::Dropped)?;
    }
    let Some(chosen) = job.attempts.iter().find(|attempt| attempt.chosen) else {
        refuse!("no attempt of job '{}' is chosen", job.id);
    };
    let Some(attempt) = project.store.dependency(&chosen.job)? else {
        refuse!("the saved work of '{}' has expired", chosen.job.id);
    };
    let tip = attempt.require_last_commit(repo)?;
    let old = job.require_last_commit(repo)?;
    if !repo.contains(&tip, &old)? {
        git!(
            repo,
            "update-ref",
            format!("{}/replaced/{}", job.refs(), old.short()),
            &old
        )
        .run()?;
    }
    move_branch(context, job, &tip)?;
    // An attempt that didn't pass may have had more than it had committed.
    git!(
        context.worktree,
        "read-tree",
        "-m",
        "-u",
        &tip,
        attempt.saved_ref()
    )
    .holding(context.lock)
    .run()?;

    let change = job.change();
    let saved = Trash::of(project, &attempt).files();
    if change.is_ignored && change.exists(&saved) {
        files::remove(&context.root().join(change.folder()))?;
        Copier::new().tree(
            &saved.join(change.folder()),
            &context.root().join(change.folder()),
        )?;
    }
    job.take_over(&attempt);
    Ok(())
}
