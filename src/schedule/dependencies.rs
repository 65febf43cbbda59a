//! `--after`: resolving a job's dependencies, and deciding whether they let the job start.

use std::collections::HashMap;

use crate::error::{Result, refuse};
use crate::history::{self, HistoryReader};
use crate::job::{BlockReason, Job, JobId, JobKey};
use crate::status::{self, State};
use crate::store::{Presence, Project};

/// Resolves the ids in `after` to job keys, as dependencies for the jobs `ids`. Returns an error if
/// that would make a cycle.
pub fn resolve_dependencies(
    project: &Project,
    ids: &[JobId],
    after: &[JobId],
) -> Result<Vec<JobKey>> {
    let mut dependencies = Vec::new();
    for id in after {
        if let Some(way) = dependency_path(project, id, ids)? {
            let mut cycle: Vec<_> = way.iter().map(JobId::as_str).collect();
            cycle.insert(0, cycle[cycle.len() - 1]);
            refuse!("that would make a cycle: {}", cycle.join(" after "));
        }
        dependencies.push(history::dependency_on(project, id)?);
    }
    Ok(dependencies)
}

/// Returns a path of live jobs from `start` to one of `goals`, in which each job depends on the
/// next, or `None` if there is no such path.
fn dependency_path(
    project: &Project,
    start: &JobId,
    goals: &[JobId],
) -> Result<Option<Vec<JobId>>> {
    if goals.contains(start) {
        return Ok(Some(vec![start.clone()]));
    }
    // No job can depend on a job that doesn't exist yet, so `add` can skip the search.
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
        for dependency in awaited_jobs(&job) {
            // Skip a finished job, even if a live job has reused its id.
            if let Some(next) = project.store.find_by_key(dependency)?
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

/// Whether a job's dependencies let it start.
pub(super) enum DependencyStatus {
    Met,
    /// A dependency or an attempt is still queued or running.
    Pending,
    /// A dependency can't become ready in this run. The string says why.
    Unsatisfiable(String),
}

/// Returns the jobs whose runs must end before this job can start: its dependencies and, until a
/// winner is chosen, its attempts.
pub(super) fn awaited_jobs(job: &Job) -> impl Iterator<Item = &JobKey> {
    let attempts = if job.is_undecided() {
        job.attempts.as_slice()
    } else {
        &[]
    };
    job.after
        .iter()
        .chain(attempts.iter().map(|attempt| &attempt.job))
}

pub(super) fn dependency_status(project: &Project, job: &Job) -> Result<DependencyStatus> {
    for other in awaited_jobs(job) {
        if is_with_a_runner(project, other)? {
            return Ok(DependencyStatus::Pending);
        }
    }
    for dependency in &job.after {
        let id = &dependency.id;
        let Some(other) = project.store.find_by_key(dependency)? else {
            let why = format!("it comes after '{id}', of which there is no record");
            return Ok(DependencyStatus::Unsatisfiable(why));
        };
        match state_as_dependency(project, other)? {
            State::Ready | State::Merged | State::Archived => {}
            State::Queued | State::Running => return Ok(DependencyStatus::Pending),
            state => {
                return Ok(DependencyStatus::Unsatisfiable(format!(
                    "it comes after '{id}', which is {state}"
                )));
            }
        }
    }
    Ok(DependencyStatus::Met)
}

/// Returns whether a runner has this exact job queued or running. A later job with the same id
/// doesn't count.
pub(super) fn is_with_a_runner(project: &Project, dependency: &JobKey) -> Result<bool> {
    if !Presence::Queued.is_present(&project.store, &dependency.id)? {
        return Ok(false);
    }
    Ok(project.store.next_serial(&dependency.id)? == dependency.serial)
}

fn state_as_dependency(project: &Project, job: Job) -> Result<State> {
    if is_with_a_runner(project, &job.key())? {
        return Ok(State::Queued);
    }
    if HistoryReader::new(project).job_has_landed(&job)? {
        return Ok(State::Merged);
    }
    // A finished job whose work isn't in the base was dropped, or its landing has been undone.
    if job.is_finished() {
        return Ok(State::Dropped);
    }
    let status = status::of(project, job)?;
    // A held job's work has passed, so the jobs that depend on it needn't wait for its approval.
    if status.reason == Some(BlockReason::Approval) {
        return Ok(State::Ready);
    }
    Ok(status.state)
}
