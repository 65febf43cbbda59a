//! Makes sure that a revert which is called off or killed leaves no job behind, for a later
//! `run --all --merge` to land. A marker file names each revert's job until it has a verdict.

use std::path::PathBuf;

use crate::error::Result;
use crate::job::Removal;
use crate::saved::{self, recover};
use crate::store::{Claim, JournalKey, Project};
use crate::{files, worktree};

const MARKERS: &str = "reverting";

fn marker(project: &Project, claim: &Claim) -> PathBuf {
    project.store.path(MARKERS).join(claim.id.as_str())
}

pub(super) fn mark(project: &Project, claim: &Claim) -> Result<()> {
    files::write(&marker(project, claim), "")
}

/// Makes the revert's job an ordinary one, which stays until it is cleaned up or dropped.
pub(super) fn keep(project: &Project, claim: &Claim) -> Result<()> {
    files::remove(&marker(project, claim))
}

/// Removes the revert's job, unless it has landed. If its worktree holds anything but the revert's
/// own commit, the job is dropped in the usual way, which saves it.
pub(super) fn discard(project: &Project, claim: &Claim) -> Result<()> {
    if let Some(job) = project.store.live(&claim.id)?
        && job.reverts.is_some()
        && job.landing.last().is_none()
    {
        let is_clean = !project.require_worktree(&job)?.is_dirty(&project.repo)?;
        let tip = job.last_commit(&project.repo)?;
        if is_clean && (tip == job.tip || tip.as_ref() == Some(&job.start)) {
            worktree::delete_new_job(project, &job)?;
        } else {
            saved::remove(project, claim, Removal::Dropped)?;
        }
    }
    files::remove(&marker(project, claim))
}

/// Discards the jobs of reverts that were killed.
pub fn discard_abandoned_reverts(project: &Project) -> Result<()> {
    for id in project.store.ids_in(MARKERS)? {
        // Until a killed landing is recovered, it isn't known whether the job has landed.
        if project
            .store
            .journal()
            .read(&JournalKey::Landing)?
            .is_none()
            && let Some(claim) = Claim::try_take(&project.store, &id)?
        {
            recover::recover_job(project, &claim)?;
            discard(project, &claim)?;
        }
    }
    Ok(())
}
