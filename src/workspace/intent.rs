//! Steps that take several operations are written down first. If the command is killed, the next
//! one finds the note and takes the step to one end or the other.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{create, remove, restore};
use crate::error::Result;
use crate::job::{Claim, Event, Job, JobId, Project};
use crate::{files, git};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Intent {
    /// Rolled back, as a rule: nobody has been given the path yet.
    Creating(Job),
    /// Finished: the work is saved by now. The job is as it will be filed.
    Removing(Job),
    /// Finished. The job is as it will be when it is live again.
    Restoring(Job),
}

impl Intent {
    fn job(&self) -> &Job {
        let (Self::Creating(job) | Self::Removing(job) | Self::Restoring(job)) = self;
        job
    }

    pub fn declare(&self, project: &Project) -> Result<()> {
        files::write_json(&project.pending_file(&self.job().id), self)
    }

    pub fn clear(project: &Project, id: &JobId) -> Result<()> {
        files::remove(&project.pending_file(id))
    }
}

pub(super) fn recover(project: &Project, id: &JobId) -> Result<()> {
    // A git that the killed command started may hold the claim for a moment longer.
    match Claim::try_take(&project.store, id)? {
        Some(claim) => resume(project, &claim),
        None => Ok(()),
    }
}

/// Sees to whatever the claim's last holder left undone.
pub fn resume(project: &Project, claim: &Claim) -> Result<()> {
    let Some(intent) = files::read_json::<Intent>(&project.pending_file(&claim.id))? else {
        return Ok(());
    };
    let job = intent.job();
    let locks = [
        git::heads(&job.id.branch()),
        job.saved_ref(),
        "packed-refs".into(),
        "config".into(),
    ];
    let locks: Vec<PathBuf> = locks
        .iter()
        .map(|name| project.repo.common().join(format!("{name}")))
        .collect();
    project
        .lock_registry()
        .and_then(|_registry| git::clear_stale_locks(&locks))?;
    let (what, finished) = match &intent {
        Intent::Creating(job) => ("adding", create::recover(project, job)?),
        Intent::Removing(job) => remove::carry_out(project, job).map(|()| ("removing", true))?,
        Intent::Restoring(job) => {
            restore::carry_out(project, claim, job).map(|()| ("restoring", true))?
        }
    };
    project.emit(Event::Recovered {
        what: &format!("{what} '{}'", job.id),
        finished,
    });
    Ok(())
}
