//! The worker that lands a batch of ready jobs, for `run --merge`.

use super::Entry;
use crate::cancel::Cancel;
use crate::config::Cleanup;
use crate::error::{Report, Result, catch_panic};
use crate::job::{Chore, Event, Job, Project, Verdict};
use crate::land::{self, Candidate, Landing};
use crate::{run, workspace};

/// A job after an attempt to land it.
pub(super) enum Returned {
    /// The job's run is over, whether or not it landed.
    Settled(Job),
    /// The job needs another round, to fix findings or to take a follow-up.
    SentBack(Entry),
    /// The landing was cancelled because a job of the batch was stopped. The others are retried.
    CalledOff(Entry),
}

/// Lands a batch of ready jobs. A job with new follow-ups is sent back to its agent instead.
pub(super) fn land(project: &Project, batch: Vec<Entry>, cancel: &Cancel) -> Vec<Returned> {
    let (told, batch): (Vec<_>, Vec<_>) =
        batch.into_iter().partition(|entry| entry.has_news(project));
    let mut returned: Vec<_> = told.into_iter().map(Returned::SentBack).collect();
    if !batch.is_empty() {
        returned.extend(land_batch(project, batch, cancel));
    }
    returned
}

fn land_batch(project: &Project, batch: Vec<Entry>, cancel: &Cancel) -> Vec<Returned> {
    // The base's settings may have changed since the run began.
    let project = &project
        .reloaded()
        .unattended(cancel, batch[0].terms.settings.timeout);
    let mut landings = match catch_panic(|| Ok(try_to_land(project, &batch))) {
        Ok(landings) => landings,
        Err(panic) => {
            return batch
                .into_iter()
                .map(|entry| block(project, entry, &panic))
                .collect();
        }
    };
    let mut returned = Vec::new();
    for mut entry in batch {
        let position = landings
            .iter()
            .position(|landing| landing.job.id == entry.job.id);
        let Landing { job, verdict } =
            landings.swap_remove(position.expect("each job gets a verdict"));
        entry.job = job;
        returned.push(settle(project, entry, &verdict));
    }
    returned
}

fn try_to_land(project: &Project, batch: &[Entry]) -> Vec<Landing> {
    let options = land::Options::default();
    let mut candidates = Vec::new();
    let mut landings = Vec::new();
    for entry in batch {
        let into = land::Options {
            into: entry.job.bound_for.clone(),
            ..options.clone()
        };
        match Candidate::new(project, &entry.claim, &into) {
            Ok(mut candidate) => {
                candidate.rounds = entry.terms.rounds;
                candidates.push(candidate);
            }
            Err(error) => landings.push(Landing {
                job: entry.job.clone(),
                verdict: Verdict::Refused(error),
            }),
        }
    }
    landings.extend(land::land(project, candidates, &options));
    landings
}

/// Decides from a job's verdict whether its run continues, and cleans up a job that has landed.
fn settle(project: &Project, mut entry: Entry, verdict: &Verdict) -> Returned {
    if matches!(verdict, Verdict::Interrupted) {
        return Returned::CalledOff(entry);
    }
    if entry.needs_coding() {
        project.emit(Event::SentBack(&entry.job.id, entry.job.state().findings()));
        return Returned::SentBack(entry);
    }
    if entry.has_news(project) {
        project.emit(Event::Landing(&entry.job, verdict));
        return Returned::SentBack(entry);
    }
    entry.conclude(project);
    project.emit(Event::Landing(&entry.job, verdict));
    if verdict.has_landed() {
        project.tolerate(
            Chore::Cleanup(&entry.job.id),
            catch_panic(|| clean_up(project, &entry)),
        );
    }
    Returned::Settled(entry.job)
}

/// Removes a landed job's worktree, unless `cleanup` is `never`. The run is unattended, so `ask`
/// counts as yes.
fn clean_up(project: &Project, entry: &Entry) -> Result<()> {
    if project.settings(&entry.job.base)?.cleanup != Cleanup::Never {
        workspace::clean_up(project, &entry.claim)?;
    }
    Ok(())
}

/// Blocks a job whose landing panicked.
fn block(project: &Project, mut entry: Entry, panic: &Report) -> Returned {
    // Reload the record, since the job may have landed before the panic.
    if let Some(job) =
        project.tolerate(Chore::ReadRecord, project.store.require_live(&entry.job.id))
    {
        entry.job = job;
    }
    run::fail(&mut entry.job, panic);
    entry.conclude(project);
    project.emit(Event::RunEnded(&entry.job));
    Returned::Settled(entry.job)
}
