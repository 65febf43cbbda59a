//! `revert`: undoes jobs that have landed. Each undoing is a job of its own, which goes through the
//! merge queue like any other.

mod create;
mod unfinished;

pub(super) use self::unfinished::discard_abandoned_reverts;
use std::cmp::Reverse;

use super::Selection;
use super::merge::{self, MergeRequest, Merged};
use super::sweep::start_sweeper;
use crate::cancel::Cancel;
use crate::error::{Result, refuse};
use crate::git::{Base, Oid, Repo};
use crate::history::{HistoryReader, landed};
use crate::job::{Job, JobId, LandingVerdict};
use crate::land::LandOptions;
use crate::stage::require_unnested;
use crate::store::{Claim, Event, Project};

pub fn revert(project: &Project, ids: &[JobId]) -> Result<Merged> {
    require_unnested(project)?;
    project.repo.require_identity()?;
    let mut originals: Vec<Job> = Vec::new();
    for id in ids {
        if !originals.iter().any(|job| job.id == *id) {
            originals.push(landed_job(project, id)?);
        }
    }
    sort_latest_first(&project.repo, &mut originals)?;
    let mut undone_trees = Vec::new();
    for original in &originals {
        undone_trees.push(create::tree_without_job(project, original)?);
        let mut dependants = landed_dependants(project, original)?;
        dependants.retain(|dependant| !ids.contains(dependant));
        if !dependants.is_empty() {
            project.emit(Event::DependantsLanded(&original.id, &dependants));
        }
    }

    Cancel::on_signals()?;
    let mut claims = Vec::new();
    let merged = create_and_merge(project, originals.iter().zip(&undone_trees), &mut claims);
    for claim in &claims {
        let results = merged.iter().flat_map(|merged| &merged.landings);
        let mut own = results.filter(|result| result.job.id == claim.id);
        if own.any(|result| {
            !matches!(
                result.verdict,
                LandingVerdict::Interrupted | LandingVerdict::Refused(_)
            )
        }) {
            unfinished::keep(project, claim)?;
        } else {
            unfinished::discard(project, claim)?;
        }
    }
    start_sweeper(project);
    merged
}

/// Adds the claim of each new job to `claims`, so that the caller has them after an error too.
fn create_and_merge<'a>(
    project: &Project,
    reverts: impl Iterator<Item = (&'a Job, &'a Oid)>,
    claims: &mut Vec<Claim>,
) -> Result<Merged> {
    for (original, tree) in reverts {
        let claim = create::claim_id(project, original)?;
        let created = unfinished::mark(project, &claim)
            .and_then(|()| create::create(project, &claim, original, tree));
        claims.push(claim);
        created?;
    }
    let ids = claims.iter().map(|claim| claim.id.clone()).collect();
    let request = MergeRequest {
        jobs: Selection::These(ids),
        options: LandOptions::default(),
        cleanup: None,
    };
    merge::merge_claimed(project, claims, &request)
}

/// Returns the job to revert. Refuses a job that hasn't landed, or that already has a revert.
fn landed_job(project: &Project, id: &JobId) -> Result<Job> {
    let repo = &project.repo;
    let reader = HistoryReader::new(project);
    let mut job = project.store.require_any(id)?;
    if landed::active_revert(repo, &job)?.is_some() {
        refuse!(
            "job '{id}' is reverted already";
            "to land it again: git agent restore {id} && git agent merge {id}"
        );
    }
    for other in project.store.all_live()?.jobs {
        if other.reverts == Some(job.key()) && other.landing.last().is_none() {
            refuse!(
                "the job '{}' already exists to revert it", other.id;
                "land that with 'git agent merge {0}', or if it is blocked: git agent run {0} \
                 --merge", other.id
            );
        }
    }
    if let Some(tip) = job.last_commit(repo)?
        && reader.has_landed(&job, &tip)?
    {
        reader.note_landed(&mut job, &tip)?;
    }
    if let Some(landed) = job.landing.last()
        && let Some(now) = Base::parse(repo, &landed.branch)?.tip(repo)?
        && repo.contains(&now, &landed.commit)?
    {
        return Ok(job);
    }
    refuse!(
        "job '{id}' has not landed, or its landing has been rewritten";
        "'git agent drop {id}' discards a job that has yet to land"
    )
}

/// A later job may have changed an earlier one's lines, so it has to be undone first.
fn sort_latest_first(repo: &Repo, jobs: &mut Vec<Job>) -> Result<()> {
    let commits: Vec<_> = jobs
        .iter()
        .filter_map(|job| Some(job.landing.last()?.commit.clone()))
        .collect();
    let mut ranked = Vec::new();
    for (job, commit) in jobs.drain(..).zip(&commits) {
        let mut landed_since = 0;
        for other in &commits {
            landed_since += usize::from(repo.contains(other, commit)?);
        }
        ranked.push((landed_since, job));
    }
    ranked.sort_by_key(|(landed_since, job)| (*landed_since, Reverse(job.created)));
    jobs.extend(ranked.into_iter().map(|(_, job)| job));
    Ok(())
}

/// Returns the jobs that depend on `job`, have landed, and haven't been reverted.
fn landed_dependants(project: &Project, job: &Job) -> Result<Vec<JobId>> {
    let store = &project.store;
    let mut dependants = Vec::new();
    for other in [store.all_finished()?.jobs, store.all_live()?.jobs].concat() {
        if other.after.contains(&job.key())
            && other.landing.last().is_some()
            && landed::active_revert(&project.repo, &other)?.is_none()
        {
            dependants.push(other.id);
        }
    }
    Ok(dependants)
}
