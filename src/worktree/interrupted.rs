//! Deals with what an interrupted run has left in a job's worktree. The job's record says who had
//! the worktree, and so whether an edit is the run's or a person's.

use crate::error::Result;
use crate::git::{Repo, Worktree};
use crate::job::{Job, Transition, WorktreeUser};
use crate::stage::StageContext;
use crate::store::{Claim, Project};

/// Returns whether the worktree's files are as a run left them, so that no edit is a person's.
pub fn is_as_a_run_left_it(repo: &Repo, job: &Job, worktree: &Worktree) -> Result<bool> {
    Ok(match job.progress.worktree_user() {
        WorktreeUser::Person => false,
        WorktreeUser::Run => true,
        WorktreeUser::RunLeft(files) => worktree.snapshot(repo)?.files == *files,
    })
}

/// Records the files that a killed run has left, so that edits from now on count as a person's.
/// Holding the claim shows that the runner is gone.
pub fn end_killed_run(project: &Project, claim: &Claim, job: &mut Job) -> Result<()> {
    if *job.progress.worktree_user() == WorktreeUser::Run
        && let Some(worktree) = project.worktree_of(job)?
    {
        let files = worktree.snapshot(&project.repo)?.files;
        job.progress.apply(Transition::WorktreeLeft { files })?;
        claim.save(job)?;
    }
    Ok(())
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
    if is_as_a_run_left_it(&context.project.repo, job, &context.worktree)? {
        context.undo_edits(interrupted.stage, &interrupted.commit)?;
    }
    job.progress.apply(Transition::ReadOnlyStageEnded)?;
    claim.save(job)
}
