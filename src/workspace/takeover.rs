//! Replacing a job's work with that of its chosen attempt.

use super::authorship::undo_interrupted_read_only_stage;
use super::remove::remove;
use super::replay::move_branch;
use super::trash::{self, Trash};
use crate::error::{Result, refuse};
use crate::files::Copier;
use crate::git::git;
use crate::job::{Claim, Event, Job, Removal};
use crate::stage::StageContext;

/// Drops the attempts that `claims` are for, and gives the job the saved work of the chosen
/// attempt. The job's worktree must be clean. It is safe to call again after a kill.
pub fn take_over(context: &StageContext, job: &mut Job, claims: &[Claim]) -> Result<()> {
    let project = context.project;
    let repo = &project.repo;
    for claim in claims {
        let mut attempt = project.store.require_live(&claim.id)?;
        if project.worktree_of(&attempt)?.is_some() {
            undo_interrupted_read_only_stage(
                &StageContext::of_job(project, claim, &attempt)?,
                &mut attempt,
            )?;
        }
        remove(project, claim, Removal::Dropped)?;
    }
    let Some(chosen) = job.attempts.iter().find(|attempt| attempt.chosen) else {
        refuse!("no attempt of job '{}' is chosen", job.id);
    };
    let Some(attempt) = project.store.find_by_key(&chosen.job)? else {
        refuse!("the saved work of '{}' has expired", chosen.job.id);
    };
    let tip = attempt.require_last_commit(repo)?;
    let old = job.require_last_commit(repo)?;
    if !repo.contains(&tip, &old)? {
        let saved = job.save_replaced_tip(repo, &old)?;
        project.emit(Event::Replaced {
            job: &job.id,
            saved: &saved,
        });
    }
    move_branch(context, job, &tip)?;
    // Bring over uncommitted changes too, which an attempt that didn't pass may have had.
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

    let change = job.openspec_change();
    let saved = Trash::of(project, &attempt).files();
    if change.is_ignored && change.exists(&saved) {
        let aside = format!("aside/{}-openspec", jiff::Timestamp::now().as_millisecond());
        if change.exists(context.root()) {
            trash::relocate(
                project,
                &context.root().join(change.folder()),
                &context.records_dir.join(aside),
            )?;
        }
        Copier::new().tree(
            &saved.join(change.folder()),
            &context.root().join(change.folder()),
        )?;
    }
    job.take_over(project, &attempt)
}
