//! `--after`: resolving a job's dependencies, and deciding whether they let the job start.

use crate::error::{Result, refuse};
use crate::history::{self, HistoryReader, landed};
use crate::job::{BlockReason, DependencyOrder, Job, JobId, JobKey};
use crate::status::{self, State};
use crate::store::{Presence, Project};

/// Resolves the ids in `after` to job keys, as dependencies for the jobs `ids`. Returns an error if
/// that would make a cycle.
pub fn resolve_dependencies(
    project: &Project,
    ids: &[JobId],
    after: &[JobId],
) -> Result<Vec<JobKey>> {
    require_no_cycle(project, ids, after)?;
    after
        .iter()
        .map(|id| history::dependency_on(project, id))
        .collect()
}

fn require_no_cycle(project: &Project, ids: &[JobId], after: &[JobId]) -> Result<()> {
    let store = &project.store;
    // No other job can wait for a job that doesn't exist yet, so `add` can skip the search.
    let may_be_awaited = |id: &JobId| after.contains(id) || store.live_dir(id).exists();
    if after.is_empty() || !ids.iter().any(may_be_awaited) {
        return Ok(());
    }
    let order = DependencyOrder::of(ids.to_vec(), |id| -> Result<_> {
        let mut awaited = if ids.contains(id) {
            after.to_vec()
        } else {
            Vec::new()
        };
        for key in store.live(id)?.iter().flat_map(awaited_jobs) {
            // Skip a finished job, even if a live job has reused its id.
            if store
                .find_by_key(key)?
                .is_some_and(|job| !job.is_finished())
            {
                awaited.push(key.id.clone());
            }
        }
        Ok(awaited)
    })?;
    if let Some(cycle) = order.cycle {
        let ids: Vec<_> = cycle.iter().map(JobId::as_str).collect();
        refuse!(
            "that would make a cycle: {} after {}",
            ids.join(" after "),
            ids[0]
        );
    }
    Ok(())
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
        if landed::active_revert(&project.repo, &other)?.is_some() {
            return Ok(DependencyStatus::Unsatisfiable(format!(
                "it comes after '{id}', which is reverted"
            )));
        }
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
