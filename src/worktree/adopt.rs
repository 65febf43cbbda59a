//! Adopting worktrees that were made with plain git. A worktree becomes a job if it is on a job's
//! branch (`agent/<id>`) and in the folder that a job of that id would have.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::registry;
use crate::error::Result;
use crate::files;
use crate::git::{Base, Worktree};
use crate::job::{Job, JobId};
use crate::provision::ports;
use crate::store::{Claim, Event, OptionalOperation, Project, RECORD_FILE, SharedLock};

/// Creates a job record for every worktree that qualifies and has none. A failure to adopt one
/// worktree doesn't stop the others.
pub fn adopt_all(project: &Project) -> Result<()> {
    let known: HashSet<_> = project
        .store
        .live_ids()?
        .iter()
        .map(JobId::to_string)
        .collect();
    for git_dir in project.repo.linked_git_dirs()? {
        if !known.contains(files::name(&git_dir)) {
            project.warn_on_error(OptionalOperation::Adopt(&git_dir), adopt(project, &git_dir));
        }
    }
    Ok(())
}

fn adopt(project: &Project, git_dir: &Path) -> Result<()> {
    let branch = project.repo.head_branch(git_dir)?;
    let Some(id) = branch.as_deref().and_then(JobId::of_branch) else {
        return Ok(());
    };
    if is_known(project, &id) {
        return Ok(());
    }
    let usual = project.repo.home().join(default_folder(project, &id)?);
    let worktree = match project.repo.linked_worktree(&usual) {
        Some(worktree) if worktree.git_dir() == git_dir => worktree,
        _ => return Ok(()),
    };
    let Some(claim) = Claim::try_take(&project.store, &id)? else {
        return Ok(());
    };
    // Another command may have adopted or removed the worktree before we took the claim.
    if !is_known(project, &id) && git_dir.exists() {
        let base = project.base_seen_from(project.repo.common())?;
        claim.save(&record_from_git(project, &claim.id, base, Some(&worktree))?)?;
        project.emit(Event::Adopted(&id));
    }
    Ok(())
}

fn is_known(project: &Project, id: &JobId) -> bool {
    project.store.journal().has_job(id) || project.store.live_dir(id).join(RECORD_FILE).exists()
}

/// Returns the default worktree folder for a job with this id, in the form that a job record
/// stores. A relative path is relative to the repository's home folder.
pub fn default_folder(project: &Project, id: &JobId) -> Result<PathBuf> {
    let base = project.base_seen_from(project.repo.common())?;
    Ok(project
        .settings(&base)?
        .worktree_dir
        .get()?
        .join(id.as_str()))
}

/// Builds a job record from git's state alone, without saving it. Also assigns the job a block of
/// ports, and excludes its folder from `git status`.
pub fn record_from_git(
    project: &Project,
    id: &JobId,
    base: Base,
    worktree: Option<&Worktree>,
) -> Result<Job> {
    let repo = &project.repo;
    let base_tip = base.require_tip(repo)?;
    let fork = match repo.branch_tip(&id.branch())? {
        Some(tip) => repo.merge_base(&tip, &base_tip)?,
        None => None,
    };
    let serial = project.store.next_serial(id)?;
    let folder = default_folder(project, id)?;
    let mut job = Job::new(id.clone(), serial, base, folder, fork.unwrap_or(base_tip));
    if let Some(worktree) = worktree {
        job.git_dir_name = files::name(worktree.git_dir()).to_owned();
    }
    registry::exclude_from_status(
        project,
        &project.lock(SharedLock::Registry)?,
        &project.folder_of(&job),
    )?;
    job.port = ports::assign(project, id.as_str(), None)?;
    Ok(job)
}
