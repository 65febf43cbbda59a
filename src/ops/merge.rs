//! `merge` and `archive`. Cleaning up is a verb of its own, so that a person can be told how the
//! landing went before being asked about it.

use super::add::warn_of_shared_requirements;
use super::{Selection, after_removal, require_unnested};
use crate::cancel::Cancel;
use crate::checks::CheckSuite;
use crate::config::Cleanup;
use crate::error::Result;
use crate::job::{Chore, Claim, IfRunning, JobId, Project};
use crate::land::{self, Candidate, Landing, Passage, Rehearsed};
use crate::{process, status, workspace};

pub struct MergeRequest {
    /// All are the jobs that are ready.
    pub jobs: Selection,
    pub options: land::Options,
    /// Stands in for the setting `cleanup`.
    pub cleanup: Option<Cleanup>,
}

pub struct Merged {
    /// Empty if no job was ready.
    pub landings: Vec<Landing>,
    pub cleanups: Cleanups,
}

impl Merged {
    /// For a caller with nobody to ask, to whom `ask` means yes.
    pub fn clean_up_unasked(self, project: &Project) -> Vec<Landing> {
        clean_up(
            project,
            &[self.cleanups.agreed, self.cleanups.to_ask_about].concat(),
        );
        self.landings
    }
}

/// The landed jobs whose worktrees may go.
#[derive(Default)]
pub struct Cleanups {
    pub agreed: Vec<JobId>,
    pub to_ask_about: Vec<JobId>,
}

/// What `--dry-run` foresees.
pub struct Preview {
    pub jobs: Vec<Rehearsed>,
    /// The names of the checks that would run, unless none would get that far.
    pub checks: Option<Vec<String>>,
}

pub fn merge(project: &Project, request: &MergeRequest) -> Result<Merged> {
    let claims = claim(project, &request.jobs)?;
    let candidates = candidates(project, &claims, &request.options)?;
    if candidates.is_empty() {
        return Ok(Merged {
            landings: Vec::new(),
            cleanups: Cleanups::default(),
        });
    }
    Cancel::on_signals()?;
    let landings = land::land(project, candidates, &request.options);

    let mut cleanups = Cleanups::default();
    for Landing { job, verdict } in &landings {
        if !verdict.has_landed() || job.is_finished() {
            continue;
        }
        let policy = match request.cleanup {
            Some(chosen) => Ok(chosen),
            None => project.settings(&job.base).map(|settings| settings.cleanup),
        };
        match project.tolerate(Chore::Cleanup(&job.id), policy) {
            Some(Cleanup::Always) => cleanups.agreed.push(job.id.clone()),
            Some(Cleanup::Ask) => cleanups.to_ask_about.push(job.id.clone()),
            Some(Cleanup::Never) | None => {}
        }
    }
    Ok(Merged { landings, cleanups })
}

pub fn preview_merge(project: &Project, request: &MergeRequest) -> Result<Preview> {
    let claims = claim(project, &request.jobs)?;
    let candidates = candidates(project, &claims, &request.options)?;
    let jobs = land::rehearse(project, candidates, &request.options)?;
    let unbarred: Vec<_> = jobs
        .iter()
        .filter(|job| matches!(job.passage, Passage::Open))
        .collect();
    let mut checks = None;
    if let Some(first) = unbarred.first()
        && !request.options.skip_checks
    {
        let settings = project.settings(&first.base)?;
        let mut going = Vec::new();
        for job in &unbarred {
            going.push(project.store.require_any(&job.id)?);
        }
        checks = Some(
            CheckSuite::of_jobs(&settings, &going)
                .checks()?
                .iter()
                .map(|check| check.name())
                .collect(),
        );
    }
    Ok(Preview { jobs, checks })
}

/// Removes the worktrees and branches of jobs that have just landed. An event tells of each that
/// stays.
pub fn clean_up(project: &Project, ids: &[JobId]) {
    process::in_parallel(ids.iter().collect(), |id| {
        project.tolerate(Chore::Cleanup(id), clean_up_one(project, id));
    });
    after_removal(project);
}

fn clean_up_one(project: &Project, id: &JobId) -> Result<()> {
    let claim = workspace::claim(project, id, IfRunning::Refuse)?;
    // Another command may have got there first.
    if project.store.live(id)?.is_some() {
        workspace::clean_up(project, &claim)?;
    }
    Ok(())
}

fn claim(project: &Project, jobs: &Selection) -> Result<Vec<Claim>> {
    require_unnested(project)?;
    let ids = match jobs {
        Selection::All => ready_jobs(project)?,
        Selection::These(ids) => ids.clone(),
    };
    for id in &ids {
        project.store.require_any(id)?;
    }
    workspace::claim_all(project, &ids)
}

/// The jobs that the forecast says will conflict come last, and are tried all the same.
fn ready_jobs(project: &Project) -> Result<Vec<JobId>> {
    let statuses = status::survey(project, project.readable(project.store.all_live()?));
    let order = status::landing_order(&statuses);
    Ok(order
        .now
        .iter()
        .chain(&order.later)
        .map(|status| status.id.clone())
        .collect())
}

fn candidates<'a>(
    project: &Project,
    claims: &'a [Claim],
    options: &land::Options,
) -> Result<Vec<Candidate<'a>>> {
    let mut candidates = Vec::new();
    for claim in claims {
        candidates.push(Candidate::new(project, claim, options)?);
    }
    if !candidates.is_empty() {
        project.repo.require_identity()?;
    }
    if options.archive {
        warn_of_shared_requirements(project, candidates.iter().map(|candidate| &candidate.job))?;
    }
    Ok(candidates)
}
