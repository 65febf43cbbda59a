//! Hands the prepared jobs to the scheduler, and collects their statuses when it is done.

use super::draft::Draft;
use crate::cancel::Cancel;
use crate::error::Result;
use crate::job::Job;
use crate::ops::sweep::start_sweeper;
use crate::run::RunConfig;
use crate::schedule::{self, ScheduledJob};
use crate::status::{self, Status};
use crate::store::Project;

/// Turns the drafts into scheduler entries. From here on the jobs are `queued`, and a signal stops
/// them.
pub(super) fn enqueue(
    project: &Project,
    planned: Vec<(Draft, RunConfig)>,
    schedule: schedule::SchedulerOptions,
) -> Result<Vec<ScheduledJob>> {
    Cancel::on_signals()?;
    let mut entries = Vec::new();
    for (draft, run_config) in planned {
        entries.push(ScheduledJob::new(
            project,
            draft.claim,
            draft.job,
            run_config,
            schedule,
        )?);
    }
    Ok(entries)
}

/// Runs the queued jobs to the end, and returns their statuses, oldest job first.
pub(super) fn run_queue(
    project: &Project,
    entries: Vec<ScheduledJob>,
    schedule: schedule::SchedulerOptions,
) -> Result<Vec<Status>> {
    let done = schedule::run(project, entries, schedule)?;
    if schedule.merge || done.iter().any(|job| !job.attempts.is_empty()) {
        start_sweeper(project);
    }
    let mut jobs: Vec<Job> = Vec::new();
    for job in done {
        // Reload the record, which a cleanup, or a `drop` that stopped the job, may have changed.
        jobs.push(project.store.find_by_key(&job.key())?.unwrap_or(job));
    }
    // Leave out finished attempts, since their parent job's status gives their outcome.
    jobs.retain(|job| job.attempt_of.is_none() || !job.is_finished());
    jobs.sort_by_key(|job| job.created);
    Ok(status::read_all_quickly(project, jobs))
}
