//! `drop`: saves jobs' work, and then discards the jobs.

use super::selection::with_attempts;
use super::sweep::start_sweeper;
use super::{PerJob, Selection};
use crate::error::Result;
use crate::job::{Job, JobId, Removal};
use crate::process;
use crate::saved::{self, recover};
use crate::stage::require_unnested;
use crate::store::{IfRunning, OptionalOperation, Project};

/// A dropped job, and what work was saved along with its worktree.
pub struct Dropped {
    pub id: JobId,
    /// How many commits the job was ahead of its base.
    pub commits: u32,
    pub had_uncommitted_changes: bool,
}

/// Drops the jobs and their open attempts, stopping any that are running.
pub fn drop(project: &Project, ids: &[JobId]) -> Result<PerJob<Dropped>> {
    require_unnested(project)?;
    let all = with_attempts(project, ids)?;
    // Stop the parent jobs first, or one would see its attempts stop and pick a winner among them.
    if all.len() > ids.len() {
        super::stop(project, &Selection::These(ids.to_vec()))?;
    }
    let results = process::in_parallel(all.iter().collect(), |id| drop_one(project, id));
    start_sweeper(project);
    PerJob::of(results)
}

/// Drops one job, for a caller that shows a single outcome. Fails unless the job and all of its
/// attempts are dropped.
pub fn drop_job(project: &Project, id: &JobId) -> Result<Dropped> {
    let PerJob { mut done, failures } = drop(project, std::slice::from_ref(id))?;
    match failures.into_iter().next() {
        Some(failure) => Err(failure),
        None => Ok(done.remove(0)),
    }
}

fn drop_one(project: &Project, id: &JobId) -> Result<Dropped> {
    let claim = recover::claim(project, id, IfRunning::Stop)?;
    let removed = saved::remove(project, &claim, Removal::Dropped)?;
    let commits = project.warn_on_error(
        OptionalOperation::ReadStatus(id),
        own_commits(project, &removed.job),
    );
    Ok(Dropped {
        id: id.clone(),
        commits: commits.unwrap_or(0),
        had_uncommitted_changes: removed.had_uncommitted_changes,
    })
}

fn own_commits(project: &Project, job: &Job) -> Result<u32> {
    let repo = &project.repo;
    match (job.last_commit(repo)?, job.base.tip(repo)?) {
        (Some(tip), Some(base)) if tip != job.start => repo.commits_ahead(&tip, &base),
        _ => Ok(0),
    }
}
