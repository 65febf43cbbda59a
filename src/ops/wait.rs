//! `wait`: blocks until jobs are neither queued nor running.

use std::time::{Duration, Instant};

use super::Selection;
use crate::cancel::TICK;
use crate::error::Result;
use crate::stage::require_unnested;
use crate::status::{self, Status};
use crate::store::{Claim, Presence, Project};

/// Waits for the jobs, and returns their statuses. `Selection::All` means the jobs that are queued
/// or running now, and those whose background run has ended since the last wait. After a timeout,
/// some of the returned jobs may still be queued or running.
pub fn wait(project: &Project, jobs: &Selection, timeout: Option<Duration>) -> Result<Vec<Status>> {
    // A stage that waited for its own runner would deadlock.
    require_unnested(project)?;
    let store = &project.store;
    let mut ids = match jobs {
        Selection::All => store.live_ids()?,
        Selection::These(ids) => ids.clone(),
    };
    if let Selection::All = jobs {
        for id in std::mem::take(&mut ids) {
            if Presence::Queued.is_present(store, &id)? || store.is_unreported(&id) {
                ids.push(id);
            }
        }
    }
    for id in &ids {
        store.require_any(id)?;
    }

    let began = Instant::now();
    let is_late = || timeout.is_some_and(|timeout| began.elapsed() >= timeout);
    for id in &ids {
        while Presence::Queued.is_present(store, id)? && !is_late() {
            project.cancel().check()?;
            std::thread::sleep(TICK);
        }
    }

    let mut waited = Vec::new();
    for id in &ids {
        // Wait for the claim too, since a runner keeps it until a landed job is cleaned up.
        while !Presence::Queued.is_present(store, id)?
            && Claim::try_take(store, id)?.is_none()
            && !is_late()
        {
            project.cancel().check()?;
            std::thread::sleep(TICK);
        }
        if !Presence::Queued.is_present(store, id)? {
            store.mark_reported(id)?;
        }
        waited.push(store.require_any(id)?);
    }
    if let Selection::All = jobs {
        // Leave out attempts, since their parent job's status gives their outcome.
        waited.retain(|job| job.attempt_of.is_none());
    }
    Ok(status::read_all(&project.reloaded(), waited))
}
