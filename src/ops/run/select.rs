//! Selects the jobs for `run --all`.

use std::collections::HashMap;

use crate::error::Result;
use crate::git::Base;
use crate::job::{BlockReason, JobId};
use crate::status::{self, State, Status};
use crate::store::{Event, OptionalOperation, Presence, Project, SkipReason};
use crate::{checks, publish, schedule, worktree};

/// Returns the jobs to run. Emits an event for each job that is due to run but has to be skipped.
pub(super) fn all(project: &Project, options: schedule::SchedulerOptions) -> Result<Vec<JobId>> {
    let jobs = project.readable_jobs(project.store.all_live()?);
    let mut ids = Vec::new();
    let mut base_passes = HashMap::new();
    for status in status::read_all(project, jobs) {
        let is_wanted = can_go_on(&status, options)
            || (options.pull_requests && needs_publishing(project, &status));
        if !is_wanted {
            continue;
        }
        let reason = skip_reason(project, &status, &mut base_passes);
        project.cancel().check()?;
        match project.warn_on_error(OptionalOperation::Take(&status.id), reason) {
            Some(Some(reason)) => project.emit(Event::Skipped(&status.id, reason)),
            Some(None) => ids.push(status.id),
            None => {}
        }
    }
    Ok(ids)
}

fn needs_publishing(project: &Project, status: &Status) -> bool {
    status.can_land()
        && project.warn_on_error(
            OptionalOperation::Take(&status.id),
            publish::needs_publishing(project, status),
        ) == Some(true)
}

/// Fetches the base, and returns whether it passes its checks.
fn passes_now(project: &Project, base: &Base) -> Result<bool> {
    let project = project.unattended(project.cancel(), project.settings(base)?.timeout);
    project.warn_on_error(
        OptionalOperation::Fetch(&base.to_string()),
        base.fetch(&project.repo),
    );
    checks::base_passes(&project, base)
}

/// Returns whether a run could advance the job without a decision from a person.
fn can_go_on(status: &Status, options: schedule::SchedulerOptions) -> bool {
    let has_task = status.job.brief.has_task();
    match status.state {
        // A revert that no run has worked on is complete, and lands only when it is named.
        State::Open if status.job.reverts.is_some() && status.job.runs.is_empty() => {
            status.has_unread_follow_up
        }
        State::Open | State::Interrupted => has_task,
        State::Blocked => {
            let needs_no_decision = matches!(
                status.reason,
                Some(BlockReason::Limit | BlockReason::Login | BlockReason::Dependency)
            );
            (has_task && needs_no_decision) || status.job.progress.waits_for_base()
        }
        State::Ready => options.merge && status.can_land(),
        _ => false,
    }
}

/// `base_passes` remembers the answer for each base, so that its checks run only once.
fn skip_reason(
    project: &Project,
    status: &Status,
    base_passes: &mut HashMap<Base, bool>,
) -> Result<Option<SkipReason>> {
    if let Some(reason) = worktree_skip_reason(project, status)? {
        return Ok(Some(reason));
    }
    if status.state != State::Blocked || !status.job.progress.waits_for_base() {
        return Ok(None);
    }
    let base = &status.job.base;
    if !base_passes.contains_key(base) {
        base_passes.insert(base.clone(), passes_now(project, base)?);
    }
    Ok((!base_passes[base]).then_some(SkipReason::BaseFails))
}

/// Returns the reason, if any, why the job's worktree can't be used for an unattended run.
fn worktree_skip_reason(project: &Project, status: &Status) -> Result<Option<SkipReason>> {
    let Some(worktree) = project.worktree_of(&status.job)? else {
        return Ok(Some(SkipReason::NoWorktree));
    };
    if Presence::Visited.is_present(&project.store, &status.id)? {
        return Ok(Some(SkipReason::InUse));
    }
    let reason = if status.on_branch == Some(false) {
        SkipReason::OffBranch
    } else if status.dirty == Some(true) {
        SkipReason::Edited
    } else {
        return Ok(None);
    };
    // An agent that was cut off may have left edits, or a rebase half done.
    let was_cut_off = status.job.progress.passed().is_none()
        && worktree::is_as_a_run_left_it(&project.repo, &status.job, &worktree)?;
    Ok((!was_cut_off).then_some(reason))
}
