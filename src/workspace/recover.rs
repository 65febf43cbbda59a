//! Carrying on with what a killed command left in the journal. Whoever takes a job's claim or the
//! landing lock through this module finds nothing half done.

use std::path::PathBuf;

use super::{advance, batch, create, remove, restore};
use crate::error::Result;
use crate::files::{self, Lock};
use crate::git::{self, Location};
use crate::job::{
    Chore, Claim, Entry, Event, IfRunning, JobId, Project, Recovery, SharedLock, Subject,
    Unfinished,
};
use crate::stage::PrivateGit;

pub fn claim(project: &Project, id: &JobId, if_running: IfRunning) -> Result<Claim> {
    let claim = Claim::take(project, id, if_running)?;
    recover_job(project, &claim)?;
    Ok(claim)
}

pub fn claim_all(project: &Project, ids: &[JobId]) -> Result<Vec<Claim>> {
    let claims = Claim::take_all(project, ids)?;
    for claim in &claims {
        recover_job(project, claim)?;
    }
    Ok(claims)
}

pub fn lock_landing(project: &Project) -> Result<Lock> {
    let lock = match project.try_lock(SharedLock::Landing)? {
        Some(lock) => lock,
        None => {
            project.emit(Event::WaitingToLand);
            project.lock(SharedLock::Landing)?
        }
    };
    carry_on(project, &Subject::Landing, &lock)?;
    Ok(lock)
}

pub fn lock_batch(project: &Project) -> Result<Lock> {
    let lock = project.lock(SharedLock::Batch)?;
    carry_on(project, &Subject::Batch, &lock)?;
    Ok(lock)
}

/// Sees to every entry that no live command is at work on.
pub fn recover_all(project: &Project) -> Result<()> {
    for subject in project.store.journal().subjects()? {
        let chore = match &subject {
            Subject::Job(id) => Chore::RecoverJob(id),
            Subject::Landing => Chore::RecoverLanding,
            Subject::Batch => Chore::RecoverBatch,
        };
        project.tolerate(chore, recover_if_abandoned(project, &subject));
    }
    for id in jobs_with_private_git(project)? {
        let recovered = recover_if_abandoned(project, &Subject::Job(id.clone()));
        project.tolerate(Chore::RecoverJob(&id), recovered);
    }
    Ok(())
}

/// The jobs that are in a stage now, or were when their runner was killed.
fn jobs_with_private_git(project: &Project) -> Result<Vec<JobId>> {
    let mut ids = Vec::new();
    for folder in files::children(&project.repo.common().join(Location::STAGES))? {
        // The folder has the name of the worktree's git directory. That is no id for a check
        // worktree, which is recovered when it is next used.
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
    carry_on(project, &Subject::Job(claim.id.clone()), claim.lock())?;
    // A record that can't be read is for `doctor` to mend first.
    match project.store.live(&claim.id) {
        Ok(Some(job)) => PrivateGit::of_job(project, &job).recover(),
        Ok(None) | Err(_) => Ok(()),
    }
}

/// A git that the killed command started may hold the lock for a moment longer.
fn recover_if_abandoned(project: &Project, subject: &Subject) -> Result<()> {
    match subject {
        Subject::Job(id) => {
            if let Some(claim) = Claim::try_take(&project.store, id)? {
                recover_job(project, &claim)?;
            }
        }
        Subject::Landing | Subject::Batch => {
            if let Some(lock) = project.try_lock(shared_lock_of(subject))? {
                carry_on(project, subject, &lock)?;
            }
        }
    }
    Ok(())
}

/// For a subject that is no one job.
pub fn shared_lock_of(subject: &Subject) -> SharedLock {
    if *subject == Subject::Batch {
        SharedLock::Batch
    } else {
        SharedLock::Landing
    }
}

/// `lock` is the subject's own.
fn carry_on(project: &Project, subject: &Subject, lock: &Lock) -> Result<()> {
    let journal = project.store.journal();
    let Some(entry) = journal.read(subject)? else {
        return Ok(());
    };
    let registry = project.lock(SharedLock::Registry)?;
    git::clear_stale_locks(&files_that_git_locks(project, &entry)?)?;
    drop(registry);

    let (what, recovery) = match &entry {
        Entry::Creating(job) => (
            Unfinished::Adding(&job.id),
            create::keep_or_roll_back(project, job)?,
        ),
        Entry::Removing(job) => {
            remove::finish(project, job)?;
            (Unfinished::Removing(&job.id), Recovery::Finished)
        }
        Entry::Restoring(job) => {
            restore::finish(project, lock, job.clone())?;
            (Unfinished::Restoring(&job.id), Recovery::Finished)
        }
        Entry::Batch(batch) => (
            Unfinished::AddingPlan,
            batch::settle(project, batch, &claim_all(project, &batch.ids())?)?,
        ),
        Entry::Landing(advance) => (
            Unfinished::LandingIn(&advance.branch),
            advance::settle(project, advance)?,
        ),
    };
    journal.clear(subject)?;
    project.emit(Event::Recovered(what, recovery));
    Ok(())
}

fn files_that_git_locks(project: &Project, entry: &Entry) -> Result<Vec<PathBuf>> {
    let common = project.repo.common();
    match entry {
        Entry::Creating(job) | Entry::Removing(job) | Entry::Restoring(job) => Ok(vec![
            common.join(git::heads(&job.id.branch())),
            common.join("packed-refs"),
            common.join("config"),
        ]),
        Entry::Batch(_) => Ok(Vec::new()),
        Entry::Landing(advance) => {
            let mut files = vec![common.join(git::heads(&advance.branch))];
            if let Some(checkout) = project.repo.worktree_on(&advance.branch)? {
                files.extend(checkout.lockable_files());
            }
            Ok(files)
        }
    }
}
