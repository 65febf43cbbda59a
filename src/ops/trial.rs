//! `try`: runs a command on the result of merging several jobs, and lands nothing.
//!
//! The trial is a job of its own, without a task. So it is provisioned like any other, has its own
//! ports, and is saved when it is dropped at the end.

use std::ffi::OsString;

use super::Dropped;
use crate::error::{Result, refuse};
use crate::git::{Base, MergeResult, Oid};
use crate::history::HistoryReader;
use crate::job::{Brief, Job, JobId};
use crate::stage::{self, require_unnested};
use crate::store::{Event, Project};
use crate::worktree::{self, JobTemplate};
use crate::{provision, status};

pub struct Tried {
    pub exit_code: u8,
    /// The trial's job, if the user left edits or commits in it.
    pub saved: Option<JobId>,
}

/// With no `ids`, it tries every job that is ready.
pub fn try_jobs(project: &Project, ids: &[JobId], argv: &[OsString]) -> Result<Tried> {
    require_unnested(project)?;
    let jobs = chosen_jobs(project, ids)?;
    let base = jobs[0].base.clone();
    let (merged, included) = merge_all(project, &base, &jobs)?;

    let claim = worktree::claim_free_id(project, &"try".parse()?)?;
    // As its dependencies, the jobs are no part of its own change, and their `setup` gets no credentials.
    let after = included.iter().map(|job| job.key()).collect();
    let mut draft =
        JobTemplate::new(project, base, Brief::default(), after)?.draft(project, &claim.id)?;
    draft.start = merged.clone();
    JobTemplate::require_available(project, &draft)?;
    let mut trial = worktree::create(project, &claim, draft)?;
    let provisioned = provision::provision_job(project, &claim, &mut trial);
    drop(claim);

    let ran = provisioned.and_then(|()| {
        if let Some(block) = trial.progress.blocked() {
            refuse!("the jobs can't be tried together: {}", block.detail);
        }
        let jobs: Vec<_> = included.iter().map(|job| job.id.clone()).collect();
        project.emit(Event::TrialReady {
            jobs: &jobs,
            path: project.require_worktree(&trial)?.root(),
            port: trial.port,
        });
        stage::run_attended(project, &trial, argv, None)
    });
    if project.store.live(&trial.id)?.is_none() {
        // The user has dropped it meanwhile, which saved it.
        return Ok(Tried {
            exit_code: ran?,
            saved: None,
        });
    }
    let has_commits = trial.last_commit(&project.repo)? != Some(merged);
    let Dropped {
        id,
        had_uncommitted_changes,
        ..
    } = super::drop_job(project, &trial.id)?;
    Ok(Tried {
        exit_code: ran?,
        saved: (has_commits || had_uncommitted_changes).then_some(id),
    })
}

/// Returns at least one job, with dependencies first.
fn chosen_jobs(project: &Project, ids: &[JobId]) -> Result<Vec<Job>> {
    let mut jobs = ids
        .iter()
        .map(|id| project.store.require_live(id))
        .collect::<Result<Vec<_>>>()?;
    if ids.is_empty() {
        let statuses = status::read_all(project, project.readable_jobs(project.store.all_live()?));
        let order = status::landing_order(&statuses);
        jobs.extend(
            order
                .now
                .iter()
                .chain(&order.later)
                .map(|status| status.job.clone()),
        );
    }
    if jobs.is_empty() {
        refuse!("no job is ready"; "name the jobs to try: git agent try <id>...");
    }
    Ok(status::with_dependencies_first(jobs, |job| job))
}

/// Merges each job that fits into the base's last commit. Returns the result, and those jobs.
fn merge_all<'a>(project: &Project, base: &Base, jobs: &'a [Job]) -> Result<(Oid, Vec<&'a Job>)> {
    let repo = &project.repo;
    let mut merged = base.require_tip(repo)?;
    let mut included = Vec::new();
    for job in jobs {
        if job.base != *base {
            project.emit(Event::OtherBaseInTrial(job));
            continue;
        }
        let own = HistoryReader::new(project).own_change(job, &job.require_last_commit(repo)?)?;
        let mut tip = own.linked_tip(repo)?;
        // `merge` would commit and land the job's uncommitted work, so that is tried too.
        if let Some(worktree) = project.worktree_of(job)?
            && worktree.is_dirty(repo)?
            && !worktree.is_merging()
        {
            tip =
                repo.internal_commit(&worktree.snapshot(repo)?.files, &[&tip], "Uncommitted work")?;
        }
        match repo.merge(&merged, &tip)? {
            MergeResult::Clean { tree } => {
                merged =
                    repo.internal_commit(&tree, &[&merged, &tip], &format!("Try {}", job.id))?;
                included.push(job);
            }
            MergeResult::Conflict { paths, .. } => {
                project.emit(Event::ConflictInTrial(&job.id, &paths));
            }
        }
    }
    if included.is_empty() {
        refuse!(
            "no job is left to try";
            "'git agent run <id>' has a job's agent resolve its conflicts"
        );
    }
    Ok((merged, included))
}
