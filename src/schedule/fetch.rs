//! Bringing a job's remote branches up to date as it gets its slot.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use crate::error::Result;
use crate::git::Base;
use crate::job::{Chore, Event, Job, Project, SharedLock};
use crate::process::lock;

/// How long a fetch is good for. Jobs that start together share one.
const AFTER_SUCCESS: Duration = Duration::from_secs(5);
/// How long a remote that failed is left alone, so that it doesn't hold up every job in turn.
const AFTER_FAILURE: Duration = Duration::from_secs(10 * 60);

#[derive(Default)]
pub(super) struct Fetcher {
    /// When each branch is next due.
    due: Mutex<HashMap<Base, Instant>>,
}

impl Fetcher {
    /// A fetch that fails is reported, and the job goes on with what was fetched before.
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
        let mut pause = AFTER_SUCCESS;
        if let Err(error) = branch.fetch(&project.repo) {
            project.cancel().check()?;
            project.emit(Event::Failed(Chore::Fetch(&branch.to_string()), &error));
            pause = AFTER_FAILURE;
        }
        self.due().insert(branch.clone(), Instant::now() + pause);
        Ok(())
    }

    fn due(&self) -> MutexGuard<'_, HashMap<Base, Instant>> {
        lock(&self.due)
    }
}
