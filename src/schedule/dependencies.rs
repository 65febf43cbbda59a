//! `--after`: which jobs a job waits for, and whether they have got far enough.

use std::collections::HashMap;

use crate::error::{Result, refuse};
use crate::job::{Dependency, Job, JobId, Presence, Project, Reason};
use crate::status::{self, State, Surveyor};

/// Resolves the jobs that `ids` are to come after, and refuses a cycle.
pub fn link(project: &Project, ids: &[JobId], after: &[JobId]) -> Result<Vec<Dependency>> {
    let mut dependencies = Vec::new();
    for id in after {
        if let Some(way) = way_from(project, id, ids)? {
            let mut cycle: Vec<_> = way.iter().map(JobId::as_str).collect();
            cycle.insert(0, cycle[cycle.len() - 1]);
            refuse!("that would make a cycle: {}", cycle.join(" after "));
        }
        dependencies.push(status::dependency_on(project, id)?);
    }
    Ok(dependencies)
}

/// The live jobs that lead from `start` to one of `goals`, each after the next.
fn way_from(project: &Project, start: &JobId, goals: &[JobId]) -> Result<Option<Vec<JobId>>> {
    if goals.contains(start) {
        return Ok(Some(vec![start.clone()]));
    }
    // Nothing comes after a job that is yet to be made, which spares `add` a walk down the chain.
    if !goals
        .iter()
        .any(|goal| project.store.live_dir(goal).exists())
    {
        return Ok(None);
    }
    let mut reached_from: HashMap<JobId, JobId> = HashMap::new();
    let mut unvisited = Vec::from_iter(project.store.live(start)?);
    while let Some(job) = unvisited.pop() {
        if goals.contains(&job.id) {
            let way = std::iter::successors(Some(&job.id), |id| reached_from.get(*id));
            let mut way: Vec<_> = way.cloned().collect();
            way.reverse();
            return Ok(Some(way));
        }
        for dependency in awaited(&job) {
            // A finished job is history, whichever job has its id now.
            if let Some(next) = project.store.dependency(dependency)?
                && !next.is_finished()
                && !reached_from.contains_key(&next.id)
            {
                reached_from.insert(next.id.clone(), job.id.clone());
                unvisited.push(next);
            }
        }
    }
    Ok(None)
}

pub(super) enum Outlook {
    Met,
    /// A runner holds one of them.
    Pending,
    /// Why one of them will never get there.
    Hopeless(String),
}

/// The jobs that must have ended their runs before this one can start.
pub(super) fn awaited(job: &Job) -> impl Iterator<Item = &Dependency> {
    let attempts = if job.is_undecided() {
        job.attempts.as_slice()
    } else {
        &[]
    };
    job.after
        .iter()
        .chain(attempts.iter().map(|attempt| &attempt.job))
}

pub(super) fn outlook(project: &Project, job: &Job) -> Result<Outlook> {
    for other in awaited(job) {
        if is_held(project, other)? {
            return Ok(Outlook::Pending);
        }
    }
    for dependency in &job.after {
        let id = &dependency.id;
        let Some(other) = project.store.dependency(dependency)? else {
            let why = format!("it comes after '{id}', of which there is no record");
            return Ok(Outlook::Hopeless(why));
        };
        match state_as_dependency(project, other)? {
            State::Ready | State::Merged | State::Archived => {}
            State::Queued | State::Running => return Ok(Outlook::Pending),
            state => {
                return Ok(Outlook::Hopeless(format!(
                    "it comes after '{id}', which is {state}"
                )));
            }
        }
    }
    Ok(Outlook::Met)
}

/// Whether a runner holds this very job, and not a later one of the same id.
pub(super) fn is_held(project: &Project, dependency: &Dependency) -> Result<bool> {
    if !Presence::Held.is_there(&project.store, &dependency.id)? {
        return Ok(false);
    }
    Ok(project.store.next_serial(&dependency.id)? == dependency.serial)
}

fn state_as_dependency(project: &Project, job: Job) -> Result<State> {
    if is_held(project, &job.as_dependency())? {
        return Ok(State::Queued);
    }
    if Surveyor::new(project).job_has_landed(&job)? {
        return Ok(State::Merged);
    }
    // If it was cleaned up as merged, that merge has been undone.
    if job.is_finished() {
        return Ok(State::Dropped);
    }
    let status = status::of(project, job)?;
    // Its work has passed, and a person's word on it needn't hold up the night.
    if status.reason == Some(Reason::Approval) {
        return Ok(State::Ready);
    }
    Ok(status.state)
}
