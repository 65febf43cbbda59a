//! Claims jobs, and first finishes or undoes whatever a killed command left half done in them. So
//! the holder of such a claim never sees a half-created, half-removed or half-restored job.

use super::{remove, restore};
use crate::error::Result;
use crate::job::JobId;
use crate::stage::PrivateGit;
use crate::store::{
    Claim, Event, IfRunning, JournalEntry, JournalKey, OptionalOperation, Project, Recovery,
    UnfinishedOperation,
};
use crate::{git, worktree};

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

/// Recovers the job's journal entry, and the git work of a stage that was killed.
pub fn recover_job(project: &Project, claim: &Claim) -> Result<()> {
    recover_journal_entry(project, claim)?;
    // An unreadable record is skipped, since `doctor` has to repair it first.
    match project.store.live(&claim.id) {
        Ok(Some(mut job)) => {
            PrivateGit::of_job(project, &job).recover()?;
            // If the files can't be read, the worktree stays the run's, and the claim is still good.
            project.warn_on_error(
                OptionalOperation::RecoverJob(&claim.id),
                worktree::end_killed_run(project, claim, &mut job),
            );
            Ok(())
        }
        Ok(None) | Err(_) => Ok(()),
    }
}

/// Finishes or undoes the creation, removal or restore that the journal has for the job, if any.
fn recover_journal_entry(project: &Project, claim: &Claim) -> Result<()> {
    let key = JournalKey::Job(claim.id.clone());
    let Some(entry) = project.store.journal().read(&key)? else {
        return Ok(());
    };
    let common = project.repo.common();
    project.clear_stale_git_locks(&[
        common.join(git::branch_ref(&claim.id.branch())),
        common.join("packed-refs"),
        common.join("config"),
    ])?;

    let (operation, recovery) = match &entry {
        JournalEntry::Creating(job) => (
            UnfinishedOperation::Adding(&job.id),
            worktree::keep_or_roll_back(project, claim, job)?,
        ),
        JournalEntry::Removing(job) => {
            remove::finish(project, claim, job)?;
            (UnfinishedOperation::Removing(&job.id), Recovery::Finished)
        }
        JournalEntry::Restoring(job) => {
            restore::finish(project, claim, job.clone())?;
            (UnfinishedOperation::Restoring(&job.id), Recovery::Finished)
        }
        JournalEntry::Landing(_) | JournalEntry::Batch(_) => return Ok(()),
    };
    project.store.journal().clear(&key)?;
    project.emit(Event::Recovered(operation, recovery));
    Ok(())
}
