//! `list`: the status of every job.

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
