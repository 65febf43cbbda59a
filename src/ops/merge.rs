//! `merge` and `archive`: land jobs. Cleanup is a separate operation, so that a person can see how
//! the landing went before being asked whether to clean up.

use super::add::warn_of_shared_requirements;
use super::sweep::start_sweeper;
use super::{Selection, selection};
use crate::cancel::Cancel;
use crate::checks::CheckSuite;
use crate::config::{Cleanup, SensitiveSettings};
use crate::error::Result;
use crate::job::{JobId, LandingVerdict};
use crate::land::{self, LandOptions, LandingCandidate, LandingResult};
use crate::saved::{self, recover};
use crate::stage::require_unnested;
use crate::store::{Claim, IfRunning, OptionalOperation, Project};
use crate::{process, status};

pub struct MergeRequest {
    /// `Selection::All` means every job that is ready.
    pub jobs: Selection,
    pub options: LandOptions,
    /// Overrides the `cleanup` setting.
    pub cleanup: Option<Cleanup>,
}

pub struct Merged {
    /// Empty if no job was ready.
    pub landings: Vec<LandingResult>,
    pub cleanups: Cleanups,
}

impl Merged {
    /// Cleans up the landed jobs, treating the setting `ask` as yes, and returns the landings. This
    /// is for a caller that can't prompt the user.
    pub fn clean_up_without_asking(self, project: &Project) -> Vec<LandingResult> {
        clean_up(
            project,
            &[self.cleanups.automatic, self.cleanups.to_ask_about].concat(),
        );
        self.landings
    }
}

/// The landed jobs whose worktrees may be removed.
#[derive(Default)]
pub struct Cleanups {
    /// The jobs whose cleanup policy is `always`.
    pub automatic: Vec<JobId>,
    /// The jobs whose cleanup policy is `ask`.
    pub to_ask_about: Vec<JobId>,
}

/// What `merge --dry-run` predicts.
pub struct Preview {
    pub jobs: Vec<LandingResult>,
    /// The names of the checks that would run. `None` if checks are skipped, or if no job would
    /// reach them.
    pub checks: Option<Vec<String>>,
}

/// Lands the jobs, and returns which of them may be cleaned up. Nothing is cleaned up here.
pub fn merge(project: &Project, request: &MergeRequest) -> Result<Merged> {
    merge_claimed(project, &claim(project, &request.jobs)?, request)
}

pub(super) fn merge_claimed(
    project: &Project,
    claims: &[Claim],
    request: &MergeRequest,
) -> Result<Merged> {
    let landings = land_claimed(project, claims, &request.jobs, &request.options)?;

    let mut cleanups = Cleanups::default();
    for LandingResult { job, verdict, .. } in &landings {
        if !verdict.has_landed() || job.is_finished() {
            continue;
        }
        let policy = match request.cleanup {
            Some(chosen) => Ok(chosen),
            None => project.settings(&job.base).map(|settings| settings.cleanup),
        };
        match project.warn_on_error(OptionalOperation::Cleanup(&job.id), policy) {
            Some(Cleanup::Always) => cleanups.automatic.push(job.id.clone()),
            Some(Cleanup::Ask) => cleanups.to_ask_about.push(job.id.clone()),
            Some(Cleanup::Never) | None => {}
        }
    }
    Ok(Merged { landings, cleanups })
}

pub fn preview_merge(project: &Project, request: &MergeRequest) -> Result<Preview> {
    let claims = claim(project, &request.jobs)?;

    let options = LandOptions {
        dry_run: true,
        ..request.options.clone()
    };
    let jobs = land_claimed(project, &claims, &request.jobs, &options)?;
    let accepted: Vec<_> = jobs
        .iter()
        .filter(|result| matches!(result.verdict, LandingVerdict::WouldLand))
        .collect();
    let mut checks = None;
    if let Some(first) = accepted.first()
        && !options.skip_checks
    {
        let settings = project.settings(&first.base)?;
        let suite = CheckSuite::of_jobs(&settings, accepted.iter().map(|result| &result.job));
        checks = Some(suite.checks()?.iter().map(|check| check.name()).collect());
    }
    Ok(Preview { jobs, checks })
}

/// Removes the worktrees and branches of jobs that have just landed. Each failure is emitted as an
/// event.
pub fn clean_up(project: &Project, ids: &[JobId]) {
    process::in_parallel(ids.iter().collect(), |id| {
        project.warn_on_error(OptionalOperation::Cleanup(id), clean_up_one(project, id));
    });
    start_sweeper(project);
}

fn clean_up_one(project: &Project, id: &JobId) -> Result<()> {
    let claim = recover::claim(project, id, IfRunning::Refuse)?;
    // Another command may have removed the job already.
    if project.store.live(id)?.is_some() {
        saved::clean_up(project, &claim)?;
    }
    Ok(())
}

fn claim(project: &Project, jobs: &Selection) -> Result<Vec<Claim>> {
    require_unnested(project)?;
    let Selection::These(ids) = jobs else {
        return selection::claim_available(project, &ready_jobs(project)?);
    };
    for id in ids {
        project.store.require_any(id)?;
    }
    recover::claim_all(project, ids)
}

/// Returns the ready jobs in landing order. Jobs that are forecast to conflict are still included,
/// at the end.
fn ready_jobs(project: &Project) -> Result<Vec<JobId>> {
    let statuses = status::read_all(project, project.readable_jobs(project.store.all_live()?));
    let order = status::landing_order(&statuses);
    Ok(order
        .now
        .iter()
        .chain(&order.later)
        .map(|status| status.id.clone())
        .collect())
}

/// Validates the claimed jobs, and lands them. A job that can't be landed fails the whole command if
/// it was named. Under `--all` it only gets a refusal as its verdict.
fn land_claimed(
    project: &Project,
    claims: &[Claim],
    jobs: &Selection,
    options: &LandOptions,
) -> Result<Vec<LandingResult>> {
    let mut candidates = Vec::new();
    let mut results = Vec::new();
    for claim in claims {
        match LandingCandidate::new(project, claim, options) {
            Ok(candidate) => candidates.push(candidate),
            // The command asks about untrusted settings, and then starts again.
            Err(error) if matches!(jobs, Selection::All) && !error.is::<SensitiveSettings>() => {
                let job = project.store.require_any(&claim.id)?;
                results.push(LandingResult {
                    base: job.base.clone(),
                    job,
                    verdict: LandingVerdict::Refused(error),
                });
            }
            Err(error) => return Err(error),
        }
    }
    if candidates.is_empty() {
        return Ok(results);
    }
    project.repo.require_identity()?;
    if options.archive {
        warn_of_shared_requirements(project, candidates.iter().map(|candidate| &candidate.job))?;
    }
    Cancel::on_signals()?;
    results.extend(land::land(project, candidates, options));
    Ok(results)
}
