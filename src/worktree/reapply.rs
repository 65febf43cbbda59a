//! Reapplying the work of a reverted job. Git treats commits as merged even after the merge is
//! reverted, and would never land their changes again. So a job that continues after `revert` first
//! undoes the revert on its own branch.

use super::move_branch;
use crate::error::{Result, refuse};
use crate::git::MergeResult;
use crate::history::{self, commit_tree, landed};
use crate::job::Job;
use crate::stage::StageContext;
use crate::store::Claim;
use crate::text;

/// Adds a commit to the job's branch that undoes the revert of its landing. Does nothing if the job
/// is not reverted.
pub fn reapply(context: &StageContext, claim: &Claim, job: &mut Job) -> Result<()> {
    let repo = &context.project.repo;
    let (Some(revert), Some(landed)) = (landed::active_revert(repo, job)?, job.landing.last())
    else {
        return Ok(());
    };
    let before = revert.onto.as_ref().unwrap_or(&revert.fork);
    let message = format!("Reapply \"{}\"", job.title());
    let reapplied = commit_tree(
        context,
        job,
        &repo.tree_of(before)?,
        &[&revert.commit],
        &message,
    )?;

    let old = job.require_last_commit(repo)?;
    let tree = match repo.merge(
        &old,
        &history::link_squashed_upstreams(
            repo,
            &reapplied,
            &old,
            std::slice::from_ref(&landed.tip),
        )?,
    )? {
        MergeResult::Clean { tree } => tree,
        MergeResult::Conflict { paths, .. } => {
            refuse!(
                "its newer work conflicts in {} with the state of {} before the revert",
                text::listed(paths), revert.branch;
                "merge {before} into its worktree, and try again"
            )
        }
    };
    let tip = if old == landed.tip {
        reapplied
    } else {
        commit_tree(
            context,
            job,
            &tree,
            &[&old, &reapplied],
            &format!("Merge {} into {}", revert.branch, job.id.branch()),
        )?
    };
    move_branch(context, job, &tip)?;
    job.start = revert.commit.clone();
    job.taken.push(job.start.clone());
    job.tip = Some(tip);
    job.landing.reset();
    claim.save(job)
}
