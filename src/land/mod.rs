//! Landing jobs in their base: the merge queue, moving the branch, and archiving.

mod advance;
mod candidate;
mod carried;
mod checkout;
mod flagged_jobs;
mod merge_job;
mod note;
mod options;
mod prepare;
mod queue;
mod screen;

pub use self::advance::recover_landing;
pub use self::candidate::{Clearance, LandingCandidate};
pub use self::flagged_jobs::FlaggedJobs;
pub use self::options::LandOptions;
use crate::cancel::Interrupted;
use crate::checks::flake_log;
use crate::config::SensitiveSettings;
use crate::error::{self, Report, Result};
use crate::files::Lock;
use crate::git::Base;
use crate::history::HistoryReader;
use crate::job::{
    BlockReason, Circumstance, Finding, FindingSource, Job, LandingVerdict, Transition,
};
use crate::store::Activity;
use crate::store::{OptionalOperation, Project};
use crate::{status, text, worktree};

/// A job, and the result of trying to land it.
pub struct LandingResult {
    pub job: Job,
    pub verdict: LandingVerdict,
    /// The branch that the job was to land in.
    pub base: Base,
}

/// Lands as many of the candidates as possible. Returns a verdict for each, in the order in which
/// they were tried.
pub fn land(
    project: &Project,
    candidates: Vec<LandingCandidate>,
    options: &LandOptions,
) -> Vec<LandingResult> {
    let mut candidates = status::with_dependencies_first(candidates, |candidate| &candidate.job);
    // A dry run moves no branch, so it needn't wait for other landings.
    let lock = (!options.dry_run).then(|| advance::lock_landing(project));
    let lock = match lock.transpose() {
        Ok(lock) => lock,
        Err(error) => return fail_all(candidates, &error),
    };
    let mut landings = Vec::new();
    while !candidates.is_empty() {
        // The wait for the lock may have been long, and the last batch may have changed the
        // settings.
        let project = &project.reloaded();
        match next_batch(project, &mut candidates, options, &mut landings) {
            Ok(batch) => {
                let moving = batch.iter().filter(|_| !options.dry_run);
                let ids: Vec<_> = moving.map(|candidate| candidate.job.id.clone()).collect();
                for id in &ids {
                    project.store.begin_activity(id, Activity::Landing, "");
                }
                landings.extend(land_in_one_branch(project, lock.as_ref(), batch, options));
                for id in &ids {
                    project.store.end_activity(id);
                }
            }
            Err(error) => landings.extend(fail_all(std::mem::take(&mut candidates), &error)),
        }
    }
    landings
}

/// Removes the next batch from `candidates`: the jobs that land in the same branch as the first.
/// The batch ends after a job that changes the settings, since the rest must land under the new
/// ones. A job that fails its preparation gets its verdict at once, in `landings`.
fn next_batch<'a>(
    project: &Project,
    candidates: &mut Vec<LandingCandidate<'a>>,
    options: &LandOptions,
    landings: &mut Vec<LandingResult>,
) -> Result<Vec<LandingCandidate<'a>>> {
    let flagged_jobs = FlaggedJobs::held(project)?;
    let target = candidates[0].target.clone();
    let mut batch: Vec<LandingCandidate> = Vec::new();
    for mut candidate in candidates.extract_if(.., |candidate| candidate.target == target) {
        let ahead: Vec<_> = batch.iter().map(|other| &other.job.id).collect();
        if let Clearance::Stopped(verdict) =
            candidate.prepare(project, options, &flagged_jobs, &ahead)
        {
            landings.push(finish_landing(project, candidate, verdict, options));
            continue;
        }
        // In a dry run the first batch never lands, so a second would not build on it.
        let changes_settings = candidate.changes_settings && !options.dry_run;
        batch.push(candidate);
        if changes_settings {
            break;
        }
    }
    Ok(batch)
}

fn land_in_one_branch(
    project: &Project,
    lock: Option<&Lock>,
    batch: Vec<LandingCandidate>,
    options: &LandOptions,
) -> Vec<LandingResult> {
    match queue::land_batch(project, lock, &batch, options) {
        Ok(verdicts) => batch
            .into_iter()
            .zip(verdicts)
            .map(|(candidate, verdict)| finish_landing(project, candidate, verdict, options))
            .collect(),
        Err(error) => fail_all(batch, &error),
    }
}

/// Records the verdict, and updates the user's copy of a git-ignored OpenSpec change if the job
/// has landed.
fn finish_landing(
    project: &Project,
    mut candidate: LandingCandidate,
    verdict: LandingVerdict,
    options: &LandOptions,
) -> LandingResult {
    if options.dry_run {
        return result_of(candidate, verdict);
    }
    let recorded = record_verdict(project, &mut candidate, &verdict, options);
    project.warn_on_error(OptionalOperation::SaveRecord(&candidate.job.id), recorded);
    if verdict.has_landed() && candidate.job.openspec_change().is_ignored {
        project.warn_on_error(
            OptionalOperation::UpdateChange(&candidate.job.id),
            update_ignored_change(project, &candidate.job, options),
        );
    }
    result_of(candidate, verdict)
}

fn result_of(candidate: LandingCandidate, verdict: LandingVerdict) -> LandingResult {
    LandingResult {
        base: candidate.base(),
        job: candidate.job,
        verdict,
    }
}

fn fail_all(candidates: Vec<LandingCandidate>, error: &Report) -> Vec<LandingResult> {
    let mut landings = Vec::new();
    for candidate in candidates {
        let verdict = if error.is::<Interrupted>() {
            LandingVerdict::Interrupted
        } else if let Some(untrusted) = error.downcast_ref::<SensitiveSettings>() {
            LandingVerdict::Refused(untrusted.clone().into())
        } else {
            LandingVerdict::Refused(error::copy_of(error))
        };
        landings.push(result_of(candidate, verdict));
    }
    landings
}

/// Saves the verdict in the job's record. A job that conflicted or failed the checks is sent back
/// with the findings.
fn record_verdict(
    project: &Project,
    candidate: &mut LandingCandidate,
    verdict: &LandingVerdict,
    options: &LandOptions,
) -> Result<()> {
    let target = candidate.target.clone();
    match verdict {
        // Moving the base has logged the landing, so the record has it once it is read again.
        LandingVerdict::Landed { .. } | LandingVerdict::LandedUnchecked { .. } => {
            candidate.job = project.store.require_any(&candidate.job.id)?;
            candidate.claim.save(&candidate.job)
        }
        LandingVerdict::AlreadyLanded => {
            HistoryReader::new(project).note_landed(&mut candidate.job, &candidate.tip)?;
            if options.archive {
                candidate.job.landing.mark_archived();
            }
            candidate.claim.save(&candidate.job)
        }
        LandingVerdict::Conflict(paths) => {
            let message = format!("it conflicts with {target} in {}", text::listed(paths));
            candidate.send_back(
                BlockReason::Conflict,
                vec![Finding::new(FindingSource::Landing, message)],
            )
        }
        LandingVerdict::Failed(findings) => {
            if candidate.job.progress.is_ready()
                && flake_log::grant_recheck(project, &candidate.job, findings, candidate.rounds)?
            {
                candidate.job.progress.apply(Transition::Rechecked)?;
                return candidate.claim.save(&candidate.job);
            }
            let mut findings = findings.clone();
            for finding in &mut findings {
                finding.circumstance = Some(Circumstance::MergedWith(target.clone()));
            }
            candidate.send_back(BlockReason::Checks, findings)
        }
        LandingVerdict::WouldLand
        | LandingVerdict::FollowUpOpen
        | LandingVerdict::BaseBroken(_)
        | LandingVerdict::Held(..)
        | LandingVerdict::WaitsForDependency(_)
        | LandingVerdict::Rejected(_)
        | LandingVerdict::Refused(_)
        | LandingVerdict::Interrupted => Ok(()),
    }
}

/// Copies a job's ticked tasks to the user's copy of a git-ignored OpenSpec change, and archives
/// the change if asked. Git doesn't track those files, so landing doesn't update them.
fn update_ignored_change(project: &Project, job: &Job, options: &LandOptions) -> Result<()> {
    let Some(checkout) = worktree::copy_ticks_to_checkout(project, job)? else {
        return Ok(());
    };
    if options.archive {
        if let Some(worktree) = project.worktree_of(job)? {
            job.openspec_change()
                .require_current_in(worktree.root(), checkout.root())?;
        }
        job.openspec_change().archive(checkout.root(), |openspec| {
            openspec.run(&project.repo.stop_conditions)
        })?;
    }
    Ok(())
}
