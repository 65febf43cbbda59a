//! Fetching a job's remote base and its own remote branch, when the job gets its slot.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use crate::error::Result;
use crate::git::Base;
use crate::job::Job;
use crate::process::lock;
use crate::store::{Event, OptionalOperation, Project, SharedLock};

/// How long a successful fetch stays fresh, so that jobs that start together share one fetch.
const REFETCH_AFTER_SUCCESS: Duration = Duration::from_secs(5);
/// How long to wait before retrying a failed fetch, so that it doesn't delay every job in turn.
const REFETCH_AFTER_FAILURE: Duration = Duration::from_secs(10 * 60);

/// Fetches remote branches for a runner's jobs, and limits how often each branch is fetched.
#[derive(Default)]
pub(super) struct Fetcher {
    /// The earliest time at which each branch may be fetched again.
    due: Mutex<HashMap<Base, Instant>>,
}

impl Fetcher {
    /// Fetches the job's remote branches. If a fetch fails, the failure is reported and the job
    /// continues with what was fetched before.
    pub fn fetch_for(&self, project: &Project, job: &Job) -> Result<()> {
        if matches!(job.base, Base::Remote { .. }) {
            self.fetch(project, &job.base)?;
        }
        if let Some(own_branch) = project.remote_branch_of(job)? {
            self.fetch(project, &own_branch)?;
        }
        Ok(())
    }

    fn fetch(&self, project: &Project, branch: &Base) -> Result<()> {
        let _turn = project.lock(SharedLock::Fetch)?;
        if self
            .due()
            .get(branch)
            .is_some_and(|due| *due > Instant::now())
        {
            return Ok(());
        }
        let mut pause = REFETCH_AFTER_SUCCESS;
        if let Err(error) = branch.fetch(&project.repo) {
            project.cancel().check()?;
            project.emit(Event::Failed(
                OptionalOperation::Fetch(&branch.to_string()),
                &error,
            ));
            pause = REFETCH_AFTER_FAILURE;
        }
        self.due().insert(branch.clone(), Instant::now() + pause);
        Ok(())
    }

    fn due(&self) -> MutexGuard<'_, HashMap<Base, Instant>> {
        lock(&self.due)
    }
}
