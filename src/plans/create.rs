//! Creating the jobs of a plan atomically: either all of them are created, or none is.

use std::collections::HashMap;

use super::disk_space;
use crate::error::Result;
use crate::files::Lock;
use crate::job::{Job, Plan, Removal};
use crate::saved::{self, recover};
use crate::store::{
    Claim, Event, JournalEntry, JournalKey, PlanBatch, Project, Recovery, SharedLock,
    UnfinishedOperation,
};
use crate::worktree::{self, JobTemplate};
use crate::{history, process};

/// Returns the initial records of a plan's jobs, without creating anything. Fails if a job's id is
/// taken, or if a job comes after an unknown job.
pub fn draft_plan(project: &Project, plan: &Plan, template: &JobTemplate) -> Result<Vec<Job>> {
    let mut drafts = Vec::new();
    let mut drafted = HashMap::new();
    for planned in &plan.jobs {
        let mut job = template.draft(project, planned.id.get_ref())?;
        JobTemplate::require_available(project, &job)
            .map_err(|error| plan.error_at(&planned.id, error))?;
        job.brief.task = Some(planned.task.get_ref().trim().to_owned());
        job.brief
            .checks
            .extend(planned.check.iter().map(|check| check.get_ref().clone()));
        for id in &planned.after {
            let dependency = match drafted.get(id.get_ref()).cloned() {
                Some(dependency) => dependency,
                None => history::dependency_on(project, id.get_ref())
                    .map_err(|error| plan.error_at(id, error))?,
            };
            if !job.after.contains(&dependency) {
                job.after.push(dependency);
            }
        }
        drafted.insert(job.id.clone(), job.key());
        drafts.push(job);
    }
    Ok(drafts)
}

/// Creates all of the batch's jobs and archives the job that planned them. If any job can't be
/// created, the others are rolled back.
///
/// The caller must hold the batch lock, and `claims` must be for [`PlanBatch::ids`], in that order.
pub fn create_batch(project: &Project, batch: &PlanBatch, claims: &[Claim]) -> Result<()> {
    disk_space::require_room(project, &batch.jobs)?;
    let entry = JournalEntry::Batch(batch.clone());
    project.store.journal().write(&entry)?;
    let created = create_missing(project, batch, claims);
    match created {
        Ok(()) => archive_planner(project, batch, claims)?,
        Err(_) => roll_back(project, &created_jobs(project, batch)?)?,
    }
    project.store.journal().clear(&entry.key())?;
    created
}

/// Recovers a batch after a kill. The batch is rolled back if some of its jobs are missing and
/// nobody has worked in the others. Otherwise it is completed.
fn finish_or_roll_back(project: &Project, batch: &PlanBatch, claims: &[Claim]) -> Result<Recovery> {
    let made = created_jobs(project, batch)?;
    if made.len() < batch.jobs.len() && !is_any_in_use(project, &made)? {
        roll_back(project, &made)?;
        return Ok(Recovery::Undone);
    }
    create_missing(project, batch, claims)?;
    archive_planner(project, batch, claims)?;
    Ok(Recovery::Finished)
}

fn created_jobs(project: &Project, batch: &PlanBatch) -> Result<Vec<Job>> {
    let mut made = Vec::new();
    for draft in &batch.jobs {
        if let Some(job) = project.store.find_by_key(&draft.key())?
            && job.created == draft.created
        {
            made.push(job);
        }
    }
    Ok(made)
}

fn is_any_in_use(project: &Project, made: &[Job]) -> Result<bool> {
    for job in made {
        let is_untouched = match project.worktree_of(job)? {
            Some(worktree) => job.runs.is_empty() && !worktree::is_in_use(project, job, &worktree)?,
            None => false,
        };
        if !is_untouched {
            return Ok(true);
        }
    }
    Ok(false)
}

fn create_missing(project: &Project, batch: &PlanBatch, claims: &[Claim]) -> Result<()> {
    let created =
        process::in_parallel(batch.jobs.iter().zip(claims).collect(), |(draft, claim)| {
            if project.store.find_by_key(&draft.key())?.is_none() {
                // A rollback deletes the job's folder and branch, so neither may exist beforehand.
                JobTemplate::require_available(project, draft)?;
                worktree::create(project, claim, draft.clone())?;
            }
            Ok(())
        });
    created.into_iter().collect()
}

fn roll_back(project: &Project, made: &[Job]) -> Result<()> {
    for job in made.iter().rev() {
        worktree::delete_new_job(project, job)?;
    }
    Ok(())
}

fn archive_planner(project: &Project, batch: &PlanBatch, claims: &[Claim]) -> Result<()> {
    if let Some(id) = &batch.planner
        && let Some(claim) = claims.iter().find(|claim| claim.id == *id)
        && let Some(mut planner) = project.store.live(id)?
    {
        planner.landing.mark_archived();
        claim.save(&planner)?;
        saved::remove(project, claim, Removal::CleanedUp)?;
    }
    Ok(())
}

/// Takes the lock for creating a plan's jobs, and recovers any interrupted batch.
pub fn lock_batch(project: &Project) -> Result<Lock> {
    let lock = project.lock(SharedLock::Batch)?;
    recover_batch(project, &lock)?;
    Ok(lock)
}

/// If a command was killed while it created a plan's jobs, creates the rest or rolls them all back.
pub fn recover_batch(project: &Project, _batch_lock: &Lock) -> Result<()> {
    let journal = project.store.journal();
    let Some(JournalEntry::Batch(batch)) = journal.read(&JournalKey::Batch)? else {
        return Ok(());
    };
    let claims = recover::claim_all(project, &batch.ids())?;
    let recovery = finish_or_roll_back(project, &batch, &claims)?;
    journal.clear(&JournalKey::Batch)?;
    project.emit(Event::Recovered(UnfinishedOperation::AddingPlan, recovery));
    Ok(())
}
