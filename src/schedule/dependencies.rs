//! `--after`: which jobs a job waits for, and whether they have got far enough.

use std::collections::HashSet;

use super::{Entry, Scheduler};
use crate::error::{Result, refuse};
use crate::job::{Dependency, Flag, JobId, Project, Wait};
use crate::status::{self, State, Surveyor};

/// Resolves the jobs that `ids` are to come after, and refuses a cycle.
pub fn link(project: &Project, ids: &[JobId], after: &[JobId]) -> Result<Vec<Dependency>> {
    let mut dependencies = Vec::new();
    for id in after {
        let mut trail = vec![id.clone()];
        if leads_to(project, ids, &mut trail, &mut HashSet::new()) {
            let cycle: Vec<_> = trail
                .last()
                .into_iter()
                .chain(&trail)
                .map(JobId::as_str)
                .collect();
            refuse!("that would make a cycle: {}", cycle.join(" after "));
        }
        let job = project.store.require_any(id)?;
        if job.end.is_some() && !Surveyor::new(project).job_has_landed(&job) {
            refuse!("job '{id}' was dropped, so nothing can come after it"; "'git agent restore {id}' brings it back");
        }
        dependencies.push(Dependency {
            id: job.id,
            serial: job.serial,
        });
    }
    Ok(dependencies)
}

/// Follows dependencies from the end of `trail`, and leaves in it the way to one of `goals`.
fn leads_to(
    project: &Project,
    goals: &[JobId],
    trail: &mut Vec<JobId>,
    seen: &mut HashSet<JobId>,
) -> bool {
    let Some(id) = trail.last().cloned().filter(|id| seen.insert(id.clone())) else {
        return false;
    };
    let job = project.store.live(&id).ok().flatten();
    goals.contains(&id)
        || job.iter().flat_map(|job| &job.after).any(|next| {
            // One that is finished is history, whichever job has its id now.
            if project
                .store
                .dependency(next)
                .is_none_or(|it| it.end.is_some())
            {
                return false;
            }
            trail.push(next.id.clone());
            leads_to(project, goals, trail, seen) || trail.pop().is_none()
        })
}

pub(super) enum Outlook {
    Met,
    /// These are still on their way.
    Pending(Vec<JobId>),
    /// Why one of them will never get there.
    Hopeless(String),
}

impl Scheduler<'_> {
    pub(super) fn dependencies_of(&self, entry: &Entry) -> Result<Outlook> {
        let about_to_land = |id: &JobId| self.to_land.iter().any(|entry| entry.job.id == *id);
        // This is asked at every tick, so while nothing has changed it must start no git.
        if let Some(Wait::Dependencies(known)) = &entry.wait
            && known
                .iter()
                .all(|id| Flag::Held.is_up(&self.project.store, id) && !about_to_land(id))
        {
            return Ok(Outlook::Pending(known.clone()));
        }
        let mut pending = Vec::new();
        for dependency in &entry.job.after {
            let id = &dependency.id;
            let Some(job) = self.project.store.dependency(dependency) else {
                return Ok(Outlook::Hopeless(format!(
                    "it comes after '{id}', of which there is no record"
                )));
            };
            let quick = status::quick(self.project, job);
            let state = match quick.state {
                State::Queued if about_to_land(id) => State::Ready,
                State::Queued | State::Running => quick.state,
                _ if Surveyor::new(self.project).job_has_landed(&quick.job) => State::Merged,
                // It was cleaned up as merged, and that merge has been undone.
                _ if quick.job.end.is_some() => State::Dropped,
                _ => status::of(self.project, quick.job)?.state,
            };
            match state {
                State::Queued | State::Running => pending.push(id.clone()),
                State::Ready | State::Merged | State::Archived => {}
                _ => {
                    return Ok(Outlook::Hopeless(format!(
                        "it comes after '{id}', which is {state}"
                    )));
                }
            }
        }
        Ok(if pending.is_empty() {
            Outlook::Met
        } else {
            Outlook::Pending(pending)
        })
    }
}
