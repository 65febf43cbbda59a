//! Checks that a job can be a dependency, and finds the dependencies that have been dropped.

use super::comparison::HistoryReader;
use super::landed::active_revert;
use crate::error::{Result, refuse};
use crate::job::{Job, JobId, JobKey, Removal};
use crate::store::Project;

/// Returns the key by which another job can depend on the job `id`. Refuses a job that will never
/// land: a plan, an attempt or a dropped job.
pub fn dependency_on(project: &Project, id: &JobId) -> Result<JobKey> {
    let job = project.store.require_any(id)?;
    if job.is_plan() {
        refuse!(
            "job '{id}' is a plan, so nothing can come after it";
            "name one of the plan's jobs"
        );
    }
    if let Some(parent) = &job.attempt_of {
        refuse!(
            "job '{id}' is an attempt, so nothing can come after it";
            "name its job, '{}'", parent.id
        );
    }
    if job.is_finished() && !HistoryReader::new(project).job_has_landed(&job)? {
        refuse!(
            "job '{id}' was dropped, so nothing can come after it";
            "'git agent restore {id}' brings it back"
        );
    }
    Ok(job.key())
}

/// Returns the job's dependencies whose work was dropped without landing, or has been reverted.
pub fn lost_dependencies(reader: &HistoryReader, job: &Job) -> Result<Vec<Job>> {
    let mut lost = Vec::new();
    for dependency in &job.after {
        let Some(other) = reader.project.store.find_by_key(dependency)? else {
            continue;
        };
        let is_dropped = other
            .end
            .as_ref()
            .is_some_and(|end| end.how == Removal::Dropped);
        if active_revert(&reader.project.repo, &other)?.is_some()
            || (is_dropped && !reader.job_has_landed(&other)?)
        {
            lost.push(other);
        }
    }
    Ok(lost)
}
