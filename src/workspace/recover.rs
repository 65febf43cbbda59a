//! Finishing or undoing the operations that a killed command left in the journal. The functions
//! here that take a lock also run recovery, so their callers never see a half-done operation.

use std::path::PathBuf;

use super::{advance, batch, create, remove, restore};
use crate::error::Result;
use crate::files::{self, Lock};
use crate::git::{self, Location};
use crate::job::{
    Claim, Event, IfRunning, JobId, JournalEntry, JournalKey, OptionalOperation, Project, Recovery,
    SharedLock, UnfinishedOperation,
};
use crate::stage::PrivateGit;

/// Claims a job, and recovers any interrupted operation on it.
pub fn claim(project: &Project, id: &JobId, if_running: IfRunning) -> Result<Claim> {
    let claim = Claim::take(project, id, if_running)?;
    recover_job(project, &claim)?;
    Ok(claim)
}

/// Claims several jobs, and recovers any interrupted operations on them.
pub fn claim_all(project: &Project, ids: &[JobId]) -> Result<Vec<Claim>> {
    let claims = Claim::take_all(project, ids)?;
    for claim in &claims {
        recover_job(project, claim)?;
    }
    Ok(claims)
}

/// Takes the landing lock, waiting if necessary, and recovers any interrupted landing.
pub fn lock_landing(project: &Project) -> Result<Lock> {
    let lock = match project.try_lock(SharedLock::Landing)? {
        Some(lock) => lock,
        None => {
            project.emit(Event::WaitingToLand);
            project.lock(SharedLock::Landing)?
        }
    };
    recover_entry(project, &JournalKey::Landing, &lock)?;
    Ok(lock)
}

/// Takes the lock for creating a plan's jobs, and recovers any interrupted batch.
pub fn lock_batch(project: &Project) -> Result<Lock> {
    let lock = project.lock(SharedLock::Batch)?;
    recover_entry(project, &JournalKey::Batch, &lock)?;
    Ok(lock)
}

/// Recovers every journal entry and every stage's private git directory, except those that a
/// running command has locked.
pub fn recover_all(project: &Project) -> Result<()> {
    for subject in project.store.journal().keys()? {
        let chore = match &subject {
            JournalKey::Job(id) => OptionalOperation::RecoverJob(id),
            JournalKey::Landing => OptionalOperation::RecoverLanding,
            JournalKey::Batch => OptionalOperation::RecoverBatch,
        };
        project.warn_on_error(chore, recover_if_abandoned(project, &subject));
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

fn recover_job(project: &Project, claim: &Claim) -> Result<()> {
    recover_entry(project, &JournalKey::Job(claim.id.clone()), claim.lock())?;
    // An unreadable record is skipped, since `doctor` has to repair it first.
    match project.store.live(&claim.id) {
        Ok(Some(job)) => PrivateGit::of_job(project, &job).recover(),
        Ok(None) | Err(_) => Ok(()),
    }
}

/// Recovers `subject` if its lock is free. Even after a kill the lock may be held for a moment, by
/// a git process that the killed command started.
fn recover_if_abandoned(project: &Project, subject: &JournalKey) -> Result<()> {
    match subject {
        JournalKey::Job(id) => {
            if let Some(claim) = Claim::try_take(&project.store, id)? {
                recover_job(project, &claim)?;
            }
        }
        JournalKey::Landing | JournalKey::Batch => {
            if let Some(lock) = project.try_lock(shared_lock_of(subject))? {
                recover_entry(project, subject, &lock)?;
            }
        }
    }
    Ok(())
}

/// Returns the lock that protects a landing's or a batch's journal entry. Don't call this for a
/// job's entry, which is protected by the job's claim.
pub fn shared_lock_of(subject: &JournalKey) -> SharedLock {
    if *subject == JournalKey::Batch {
        SharedLock::Batch
    } else {
        SharedLock::Landing
    }
}

/// Finishes or undoes the operation in the journal entry for `subject`, if there is an entry.
/// `lock` must be the lock that protects that entry.
fn recover_entry(project: &Project, subject: &JournalKey, lock: &Lock) -> Result<()> {
    let journal = project.store.journal();
    let Some(entry) = journal.read(subject)? else {
        return Ok(());
    };
    let registry = project.lock(SharedLock::Registry)?;
    git::clear_stale_locks(&files_that_git_locks(project, &entry)?)?;
    drop(registry);

    let (what, recovery) = match &entry {
        JournalEntry::Creating(job) => (
            UnfinishedOperation::Adding(&job.id),
            create::keep_or_roll_back(project, job)?,
        ),
        JournalEntry::Removing(job) => {
            remove::finish(project, job)?;
            (UnfinishedOperation::Removing(&job.id), Recovery::Finished)
        }
        JournalEntry::Restoring(job) => {
            restore::finish(project, lock, job.clone())?;
            (UnfinishedOperation::Restoring(&job.id), Recovery::Finished)
        }
        JournalEntry::Batch(batch) => (
            UnfinishedOperation::AddingPlan,
            batch::finish_or_roll_back(project, batch, &claim_all(project, &batch.ids())?)?,
        ),
        JournalEntry::Landing(advance) => (
            UnfinishedOperation::LandingIn(&advance.branch),
            advance::finish_or_roll_back(project, advance)?,
        ),
    };
    journal.clear(subject)?;
    project.emit(Event::Recovered(what, recovery));
    Ok(())
}

/// Returns the files on which a git process killed during this operation may have left a `.lock`.
fn files_that_git_locks(project: &Project, entry: &JournalEntry) -> Result<Vec<PathBuf>> {
    let common = project.repo.common();
    match entry {
        JournalEntry::Creating(job)
        | JournalEntry::Removing(job)
        | JournalEntry::Restoring(job) => Ok(vec![
            common.join(git::branch_ref(&job.id.branch())),
            common.join("packed-refs"),
            common.join("config"),
        ]),
        JournalEntry::Batch(_) => Ok(Vec::new()),
        JournalEntry::Landing(advance) => {
            let mut files = vec![common.join(git::branch_ref(&advance.branch))];
            if let Some(checkout) = project.repo.worktree_on(&advance.branch)? {
                files.extend(checkout.lockable_files());
            }
            Ok(files)
        }
    }
}
