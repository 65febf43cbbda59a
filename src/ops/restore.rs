//! `restore`: brings back a finished job as it was when it was removed.

use std::path::PathBuf;

use crate::error::Result;
use crate::job::{Job, JobId};
use crate::provision;
use crate::saved::{self, recover};
use crate::stage::require_unnested;
use crate::store::{IfRunning, OptionalOperation, Project};

pub struct Restored {
    pub job: Job,
    pub path: PathBuf,
}

/// Restores the job. If it has yet to choose between its attempts, restores the attempts too.
pub fn restore(project: &Project, id: &JobId) -> Result<Restored> {
    require_unnested(project)?;
    project.store.require_any(id)?;
    let claim = recover::claim(project, id, IfRunning::Refuse)?;
    let mut job = saved::restore(project, &claim)?;
    // The work is restored, so a provisioning error doesn't fail the command. The next run retries.
    project.warn_on_error(
        OptionalOperation::Provision(id),
        provision::provision_job(project, &claim, &mut job),
    );
    if job.is_undecided() {
        for attempt in &job.attempts {
            if let Some(dropped) = project.store.find_by_key(&attempt.job)?
                && dropped.is_finished()
            {
                project.warn_on_error(
                    OptionalOperation::Restore(&dropped.id),
                    restore(project, &dropped.id),
                );
            }
        }
    }
    let path = project.require_worktree(&job)?.root().to_owned();
    Ok(Restored { job, path })
}
