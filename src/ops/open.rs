//! Opens the project for a command, and first recovers whatever a killed command left half done.

use super::revert;
use crate::error::Result;
use crate::git::Location;
use crate::job::JobId;
use crate::saved::{self, recover};
use crate::stage::Caller;
use crate::store::{Claim, EventListener, JournalKey, OptionalOperation, Project, SharedLock};
use crate::{files, land, plans, worktree};

/// Recovers every journal entry and every stage's private git directory, except those that a
/// running command has locked.
pub fn recover_all(project: &Project) -> Result<()> {
    for subject in project.store.journal().keys()? {
        let operation = match &subject {
            JournalKey::Job(id) => OptionalOperation::RecoverJob(id),
            JournalKey::Landing => OptionalOperation::RecoverLanding,
            JournalKey::Batch => OptionalOperation::RecoverBatch,
        };
        project.warn_on_error(operation, recover_if_abandoned(project, &subject));
    }
    for id in jobs_with_private_git(project)? {
        let recovered = recover_if_abandoned(project, &JournalKey::Job(id.clone()));
        project.warn_on_error(OptionalOperation::RecoverJob(&id), recovered);
    }
    Ok(())
}

/// Returns the jobs that are running a stage, or were when their runner was killed.
fn jobs_with_private_git(project: &Project) -> Result<Vec<JobId>> {
    let mut ids = Vec::new();
    for folder in files::children(&project.repo.common().join(Location::STAGES))? {
        // The folder is named after the worktree's git directory. A check worktree's name doesn't
        // parse as a job id. Check worktrees are skipped here, and recovered when next used.
        let Ok(id) = files::name(&folder).parse::<JobId>() else {
            continue;
        };
        if project.store.live_dir(&id).exists() {
            ids.push(id);
        } else {
            let mut jobs = project.store.all_live()?.jobs.into_iter();
            let owner = jobs.find(|job| job.git_dir_name == id.as_str());
            ids.extend(owner.map(|job| job.id));
        }
    }
    Ok(ids)
}

/// Recovers `subject` if its lock is free. Even after a kill the lock may be held for a moment, by
/// a git process that the killed command started.
fn recover_if_abandoned(project: &Project, subject: &JournalKey) -> Result<()> {
    match subject {
        JournalKey::Job(id) => {
            if let Some(claim) = Claim::try_take(&project.store, id)? {
                recover::recover_job(project, &claim)?;
            }
        }
        JournalKey::Landing => {
            if let Some(lock) = project.try_lock(SharedLock::Landing)? {
                land::recover_landing(project, &lock)?;
            }
        }
        JournalKey::Batch => {
            if let Some(lock) = project.try_lock(SharedLock::Batch)? {
                plans::recover_batch(project, &lock)?;
            }
        }
    }
    Ok(())
}

/// Opens the project that contains the current folder, and recovers from any killed command.
pub fn open(listener: EventListener) -> Result<Project> {
    let project = Project::open(listener)?;
    let (version, config) = rayon::join(
        || project.repo.require_modern_git(),
        || project.repo.config(),
    );
    version?;
    config?;
    recover_and_adopt(&project)?;
    Ok(project)
}

/// Reloads the project, so that a long-running caller sees it as a new command would.
pub fn reopen(project: &Project) -> Result<Project> {
    let project = project.reloaded();
    recover_and_adopt(&project)?;
    Ok(project)
}

/// Finishes what a killed command left half done, adopts worktrees that were made by hand, and
/// starts the sweeper if it is due. Does nothing in a process nested inside another git-agent.
fn recover_and_adopt(project: &Project) -> Result<()> {
    if Caller::of(&project.repo.location).is_nested() {
        return Ok(());
    }
    recover_all(project)?;
    project.warn_on_error(
        OptionalOperation::RecoverLanding,
        revert::discard_abandoned_reverts(project),
    );
    worktree::adopt_all(project)?;
    project.warn_on_error(
        OptionalOperation::StartSweeper,
        saved::sweep_if_due(project),
    );
    Ok(())
}
