//! `list`: the status of every job.

use std::cmp::Reverse;
use std::collections::HashSet;

use crate::error::Result;
use crate::status::{self, Status};
use crate::store::Project;

pub struct ListRequest {
    pub finished_too: bool,
    /// Reads only records, locks and refs, and skips the worktrees and the conflict forecast.
    pub quick: bool,
}

/// Returns the jobs' statuses, sorted by id.
pub fn list(project: &Project, request: &ListRequest) -> Result<Vec<Status>> {
    let mut jobs = project.readable_jobs(project.store.all_live()?);
    if request.finished_too {
        jobs.extend(project.readable_jobs(project.store.all_finished()?));
    }
    jobs.sort_by(|one, other| (&one.id, one.serial).cmp(&(&other.id, other.serial)));
    if request.quick {
        return Ok(status::read_all_quickly(project, jobs));
    }
    Ok(status::read_all(project, jobs))
}

/// Returns the statuses of the live jobs, and then of the `count` jobs that finished last. If several
/// jobs have had the same id, only the latest is included.
pub fn list_with_recent(project: &Project, count: usize) -> Result<Vec<Status>> {
    let store = &project.store;
    let mut finished = store.all_finished()?.jobs;
    finished.sort_by_key(|job| Reverse(job.end.as_ref().map(|end| end.at)));
    let mut seen: HashSet<_> = store.live_ids()?.into_iter().collect();
    finished.retain(|job| seen.insert(job.id.clone()));

    let mut jobs = store.all_live()?.jobs;
    jobs.extend(finished.into_iter().take(count));
    Ok(status::read_all(project, jobs))
}
