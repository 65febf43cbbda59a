//! The worker that lands a batch of ready jobs, for `run --merge`.

use super::ScheduledJob;
use crate::cancel::Cancel;
use crate::config::Cleanup;
use crate::error::{Report, Result, catch_panic};
use crate::job::{Job, LandingVerdict};
use crate::land::{self, LandOptions, LandingCandidate, LandingResult};
use crate::store::{Event, OptionalOperation, Project};
use crate::{run, saved};

/// A job after an attempt to land it.
pub(super) enum AfterLanding {
    /// The job's run is over, whether or not it landed.
    Finished(Job),
    /// The job needs another round, to fix findings or to take a follow-up, or another run of its checks.
    SentBack(ScheduledJob),
    /// The landing was cancelled because a job of the batch was stopped. The others are retried.
    Cancelled(ScheduledJob),
}

/// Lands a batch of ready jobs. A job with new follow-ups is sent back to its agent instead.
pub(super) fn land(
    project: &Project,
    batch: Vec<ScheduledJob>,
    cancel: &Cancel,
) -> Vec<AfterLanding> {
    let (told, batch): (Vec<_>, Vec<_>) = batch
        .into_iter()
        .partition(|entry| entry.has_new_follow_ups(project));
    let mut returned: Vec<_> = told.into_iter().map(AfterLanding::SentBack).collect();
    if !batch.is_empty() {
        returned.extend(land_batch(project, batch, cancel));
    }
    returned
}

fn land_batch(project: &Project, batch: Vec<ScheduledJob>, cancel: &Cancel) -> Vec<AfterLanding> {
    // The base's settings may have changed since the run began.
    let project = &project
        .reloaded()
        .unattended(cancel, batch[0].config.settings.timeout);
    let mut landings = match catch_panic(|| Ok(try_to_land(project, &batch))) {
        Ok(landings) => landings,
        Err(panic) => {
            return batch
                .into_iter()
                .map(|entry| block_after_panic(project, entry, &panic))
                .collect();
        }
    };
    let mut returned = Vec::new();
    for mut entry in batch {
        let position = landings
            .iter()
            .position(|landing| landing.job.id == entry.job.id);
        let LandingResult { job, verdict, .. } =
            landings.swap_remove(position.expect("each job gets a verdict"));
        entry.job = job;
        returned.push(apply_verdict(project, entry, &verdict));
    }
    returned
}

fn try_to_land(project: &Project, batch: &[ScheduledJob]) -> Vec<LandingResult> {
    let options = LandOptions::default();
    let mut candidates = Vec::new();
    let mut landings = Vec::new();
    for entry in batch {
        let into = LandOptions {
            into: entry.job.bound_for.clone(),
            ..options.clone()
        };
        match LandingCandidate::new(project, &entry.claim, &into) {
            Ok(mut candidate) => {
                candidate.rounds = entry.config.rounds;
                candidates.push(candidate);
            }
            Err(error) => landings.push(LandingResult {
                job: entry.job.clone(),
                base: entry.job.base.clone(),
                verdict: LandingVerdict::Refused(error),
            }),
        }
    }
    landings.extend(land::land(project, candidates, &options));
    landings
}

/// Decides from a job's verdict whether its run continues, and cleans up a job that has landed.
fn apply_verdict(
    project: &Project,
    mut entry: ScheduledJob,
    verdict: &LandingVerdict,
) -> AfterLanding {
    if matches!(verdict, LandingVerdict::Interrupted) {
        return AfterLanding::Cancelled(entry);
    }
    if entry.needs_coding() {
        entry.note_failure_once_merged();
        project.emit(Event::SentBack(
            &entry.job.id,
            entry.job.progress.findings(),
        ));
        return AfterLanding::SentBack(entry);
    }
    // Its checks are to be repeated.
    if matches!(verdict, LandingVerdict::Failed(_)) && entry.job.progress.step().is_some() {
        return AfterLanding::SentBack(entry);
    }
    if entry.has_new_follow_ups(project) {
        if verdict.has_landed() {
            project.emit(Event::Landing(&entry.job, verdict));
        }
        return AfterLanding::SentBack(entry);
    }
    entry.end_run(project);
    project.emit(Event::Landing(&entry.job, verdict));
    if verdict.has_landed() {
        project.warn_on_error(
            OptionalOperation::SaveRecord(&entry.job.id),
            project.store.add_unseen_landing(&entry.job),
        );
        project.warn_on_error(
            OptionalOperation::Cleanup(&entry.job.id),
            catch_panic(|| clean_up(project, &entry)),
        );
    }
    AfterLanding::Finished(entry.job)
}

/// Removes a landed job's worktree, unless `cleanup` is `never`. The run is unattended, so `ask`
/// counts as yes.
fn clean_up(project: &Project, entry: &ScheduledJob) -> Result<()> {
    if project.settings(&entry.job.base)?.cleanup != Cleanup::Never {
        saved::clean_up(project, &entry.claim)?;
    }
    Ok(())
}

/// Blocks a job whose landing panicked.
fn block_after_panic(project: &Project, mut entry: ScheduledJob, panic: &Report) -> AfterLanding {
    // Reload the record, since the job may have landed before the panic.
    if let Some(job) = project.warn_on_error(
        OptionalOperation::ReadRecord,
        project.store.require_live(&entry.job.id),
    ) {
        entry.job = job;
    }
    run::block_on_error(&mut entry.job, panic);
    entry.end_run(project);
    project.emit(Event::RunEnded(&entry.job));
    AfterLanding::Finished(entry.job)
}
