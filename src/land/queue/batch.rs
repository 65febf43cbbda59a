//! Lands one batch of jobs, and starts again if its target branch or its checks change meanwhile.

use std::collections::HashMap;

use super::MergeQueue;
use crate::checks::CheckWorktree;
use crate::config::Settings;
use crate::error::Result;
use crate::files::Lock;
use crate::git::Base;
use crate::job::LandingVerdict;
use crate::land::advance::AdvanceOutcome;
use crate::land::screen::TargetBranch;
use crate::land::{LandOptions, LandingCandidate};
use crate::store::{Event, Inbox, Project};

/// The result of one try at landing a batch.
enum BatchOutcome {
    Settled(Vec<LandingVerdict>),
    /// The target branch or its checks changed during the try, or one of the jobs was given a
    /// follow-up, so the try has to be repeated.
    Outdated,
}

/// Lands a batch of jobs that share a target branch, and starts again whenever someone else moves
/// that branch or changes its checks. Returns the verdicts in the order of the batch. `lock` is the
/// landing lock, which a dry run lacks.
pub fn land_batch(
    project: &Project,
    lock: Option<&Lock>,
    batch: &[LandingCandidate],
    options: &LandOptions,
) -> Result<Vec<LandingVerdict>> {
    let Some(first) = batch.first() else {
        return Ok(Vec::new());
    };
    let mut project = project.clone();
    loop {
        if let BatchOutcome::Settled(verdicts) = try_to_land(&project, lock, first, batch, options)?
        {
            return Ok(verdicts);
        }
        project = project.reloaded();
    }
}

fn try_to_land(
    project: &Project,
    lock: Option<&Lock>,
    first: &LandingCandidate,
    batch: &[LandingCandidate],
    options: &LandOptions,
) -> Result<BatchOutcome> {
    let settings = project.settings(&first.base())?;
    let worktree = (!options.dry_run)
        .then(|| CheckWorktree::for_landing(project, first.base()))
        .transpose()?;
    let mut queue = MergeQueue {
        project,
        options,
        first,
        settings: &settings,
        target: TargetBranch::of(project, first)?,
        worktree,
        good: Vec::new(),
        verdicts: HashMap::new(),
    };
    let screened_jobs = queue.screen(batch)?;
    queue.merge_and_check(screened_jobs)?;
    // If any job was stopped, abandon the whole try. The stopped job may be among the good ones,
    // or another job may have conflicted with it.
    project.cancel().check()?;
    let Some(lock) = lock else {
        queue.mark_would_land();
        return Ok(BatchOutcome::Settled(queue.into_verdicts(batch)));
    };
    if !options.skip_checks && checks_have_changed(project, &first.base(), &settings)? {
        project.emit(Event::ChecksChanged(&first.target));
        return Ok(BatchOutcome::Outdated);
    }
    // With these locks, a follow-up either calls the landing off or comes after it.
    let _inboxes = Inbox::lock_all(project, batch.iter().map(|candidate| &candidate.job.id))?;
    if queue.is_any_called_off()? {
        return Ok(BatchOutcome::Outdated);
    }
    if queue.advance_target(lock)? == AdvanceOutcome::BySomeoneElse {
        project.emit(Event::BaseMoved(&first.target));
        return Ok(BatchOutcome::Outdated);
    }
    Ok(BatchOutcome::Settled(queue.into_verdicts(batch)))
}

fn checks_have_changed(project: &Project, base: &Base, before: &Settings) -> Result<bool> {
    let now = project.reloaded().settings(base)?;
    Ok(now.checks_digest(&[]) != before.checks_digest(&[]))
}
