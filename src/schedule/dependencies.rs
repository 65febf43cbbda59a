//! `--after`: which jobs a job waits for, and whether they have got far enough.

use std::collections::HashSet;

use super::{Entry, Scheduler};
use crate::error::{Result, refuse};
use crate::job::{Dependency, JobId, Project};
use crate::status::{self, State};

/// Resolves the jobs that `ids` are to come after, and refuses a cycle.
pub fn link(project: &Project, ids: &[JobId], after: &[JobId]) -> Result<Vec<Dependency>> {
    let mut dependencies = Vec::new();
    for id in after {
        let mut trail = vec![id.clone()];
        if leads_to(project, ids, &mut trail, &mut HashSet::new()) {
            let cycle: Vec<_> = trail.last().into_iter().chain(&trail).map(JobId::as_str).collect();
            refuse!("that would make a cycle: {}", cycle.join(" after "));
        }
        let job = project.store.require_any(id)?;
        if job.end.is_some() && job.landed.is_none() {
            refuse!("job '{id}' was dropped, so nothing can come after it"; "'git agent restore {id}' brings it back");
        }
        dependencies.push(Dependency { id: job.id, serial: job.serial });
    }
    Ok(dependencies)
}

/// Follows dependencies from the end of `trail`, and leaves in it the way to one of `goals`.
fn leads_to(project: &Project, goals: &[JobId], trail: &mut Vec<JobId>, seen: &mut HashSet<JobId>) -> bool {
    let Some(id) = trail.last().cloned().filter(|id| seen.insert(id.clone())) else { return false };
    let job = project.store.live(&id).ok().flatten();
    goals.contains(&id)
        || job.iter().flat_map(|job| &job.after).any(|next| {
            // One that has landed is history, whichever job has its id now.
            if project
                .store
                .dependency(next)
                .is_ok_and(|it| it.is_some_and(|it| it.end.is_some() && it.landed.is_some()))
            {
                return false;
            }
            trail.push(next.id.clone());
            leads_to(project, goals, trail, seen) || trail.pop().is_none()
        })
}

impl Scheduler<'_> {
    /// The dependencies that are still on their way, or why one of them never will get there.
    pub(super) fn dependencies_of(&self, entry: &Entry) -> Result<std::result::Result<Vec<JobId>, String>> {
        let mut pending = Vec::new();
        for dependency in &entry.job.after {
            let id = &dependency.id;
            let among = |entries: &[Entry]| entries.iter().any(|entry| entry.job.id == *id);
            if self.running.contains_key(id) || among(&self.waiting) || among(&self.bounced) {
                pending.push(id.clone());
            } else if !among(&self.to_land) {
                let Ok(Some(job)) = self.project.store.dependency(dependency) else {
                    return Ok(Err(format!("it comes after '{id}', of which there is no record")));
                };
                let landed_once = job.end.is_some() && job.landed.is_some();
                let quick = status::quick(self.project, job);
                let state = match quick.state {
                    State::Queued | State::Running => quick.state,
                    _ => status::of(self.project, quick.job)?.state,
                };
                match state {
                    State::Queued | State::Running => pending.push(id.clone()),
                    _ if state == State::Ready || state.has_landed() || landed_once => {}
                    _ => return Ok(Err(format!("it comes after '{id}', which is {state}"))),
                }
            }
        }
        Ok(Ok(pending))
    }
}
