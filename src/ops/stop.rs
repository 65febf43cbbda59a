//! `stop`: ends jobs' runs, and keeps their work.

use super::Selection;
use super::selection::with_attempts;
use crate::error::Result;
use crate::job::JobId;
use crate::stage::require_unnested;
use crate::store::{Claim, IfRunning, Presence, Project, request_stop};

pub struct Stopped {
    pub stopped: Vec<JobId>,
    /// The jobs that were named, but were neither queued nor running.
    pub idle: Vec<JobId>,
}

/// Stops the jobs, and waits until every process that their stages started has ended.
pub fn stop(project: &Project, jobs: &Selection) -> Result<Stopped> {
    require_unnested(project)?;
    let store = &project.store;
    let ids = match jobs {
        Selection::All => store.live_ids()?,
        Selection::These(ids) => with_attempts(project, ids)?,
    };
    let mut running = Vec::new();
    let mut queued = Vec::new();
    let mut idle = Vec::new();
    for id in ids {
        if Presence::Running.is_present(store, &id)? {
            running.push(id);
        } else if Presence::Queued.is_present(store, &id)? {
            queued.push(id);
        } else if let Selection::These(named) = jobs
            && named.contains(&id)
        {
            idle.push(id);
        }
    }
    // Stop the queued jobs first, so that none starts in the slot that a stopped job frees.
    let stopped = [queued, running].concat();
    for id in &stopped {
        request_stop(store, id)?;
    }
    for id in &stopped {
        Claim::take(project, id, IfRunning::Stop)?;
    }
    Ok(Stopped { stopped, idle })
}
