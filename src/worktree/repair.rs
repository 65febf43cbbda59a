//! Repairing a job's worktree and branch after plain git, `rm`, `mv` or `cp` has damaged them.

use std::fs;

use super::registry;
use crate::error::{AtPath, Result, refusal};
use crate::files::{self, Lock};
use crate::git::{self, Oid, Worktree, git};
use crate::job::Job;
use crate::provision::{provisioned_marker, submodules};
use crate::store::{Claim, Project, SharedLock};

/// What is wrong with a job's worktree or branch.
#[derive(Clone, Copy, PartialEq)]
pub enum Damage {
    FolderGone,
    /// The folder and its git directory no longer point at each other.
    Unlinked,
    BranchGone,
}

/// Returns how the job is damaged, or `None` if its worktree and branch are intact.
pub fn find_damage(project: &Project, job: &Job) -> Result<Option<Damage>> {
    Ok(match project.worktree_of(job)? {
        None if project.folder_of(job).exists() => Some(Damage::Unlinked),
        None => Some(Damage::FolderGone),
        Some(_) if !project.repo.has_branch(&job.id.branch())? => Some(Damage::BranchGone),
        Some(_) => None,
    })
}

/// Repairs any [`Damage`] and saves the job's record. Never overwrites a file of the job's work.
pub fn repair(project: &Project, claim: &Claim, job: &mut Job) -> Result<Worktree> {
    let worktree = rebuild(project, claim.lock(), job)?;
    claim.save(job)?;
    Ok(worktree)
}

/// Recreates whichever of the job's branch, git directory and folder is missing, and links them.
/// Files are checked out only into an empty folder. The caller saves the record.
pub fn rebuild(project: &Project, lock: &Lock, job: &mut Job) -> Result<Worktree> {
    let repo = &project.repo;
    if !repo.has_branch(&job.id.branch())? {
        registry::create_branch(project, &job.id.branch(), &last_known_tip(project, job)?)?;
    }
    if let Some(worktree) = project.worktree_of(job)? {
        return Ok(worktree);
    }
    avoid_other_checkouts(project, job);
    if !has_usable_git_dir(project, job) {
        job.git_dir_name = new_git_dir(project, job)?;
    }
    let folder = project.folder_of(job);
    let git_dir = project.git_dir_of(job);
    let had_files = files::children(&folder)?
        .iter()
        .any(|path| !path.ends_with(".git"));
    fs::create_dir_all(&folder).at(&folder)?;
    registry::exclude_from_status(project, &project.lock(SharedLock::Registry)?, &folder)?;
    Worktree::link(&folder, &git_dir)?;
    let worktree = repo
        .linked_worktree(&folder)
        .ok_or_else(|| refusal!("cannot link '{}'", folder.display()))?;
    submodules::relink(&worktree)?;
    if !worktree.is_checked_out() {
        git!(worktree, "read-tree", "HEAD").holding(lock).run()?;
    }
    if !had_files {
        git!(worktree, "checkout-index", "--all", "--index")
            .holding(lock)
            .run()?;
        files::remove(&provisioned_marker(&git_dir))?;
    }
    Ok(worktree)
}

/// Gives the job a numbered folder name if its folder is another repository's checkout. In a copy
/// of a repository, a record may name a folder that still belongs to the original.
fn avoid_other_checkouts(project: &Project, job: &mut Job) {
    for number in 2.. {
        let folder = project.folder_of(job);
        if !git::is_checkout(&folder) || project.repo.linked_worktree(&folder).is_some() {
            return;
        }
        job.folder.set_file_name(format!("{}-{number}", job.id));
    }
}

/// Returns whether the job's git directory can be reused. The directory may have been deleted, or
/// another worktree may have taken its name since.
fn has_usable_git_dir(project: &Project, job: &Job) -> bool {
    let git_dir = project.git_dir_of(job);
    match project.repo.worktree_of(&git_dir) {
        Some(owner) => project
            .folder_of(job)
            .canonicalize()
            .is_ok_and(|folder| folder == owner.root()),
        None => git_dir.join("HEAD").exists(),
    }
}

/// Creates a git directory on the job's branch, and returns its name. The job's folder may already
/// hold files, so git is given a scratch folder, which is then deleted.
fn new_git_dir(project: &Project, job: &Job) -> Result<String> {
    let scratch = project.store.path("scratch").join(job.id.as_str());
    registry::discard_worktree(project, &scratch)?;
    let any_commit = job.base.tip(&project.repo)?.unwrap_or(job.start.clone());
    let worktree = registry::add_worktree(project, &scratch, None, &any_commit)?;
    git!(
        worktree,
        "symbolic-ref",
        "HEAD",
        git::branch_ref(&job.id.branch())
    )
    .run()?;
    files::remove(&scratch)?;
    Ok(files::name(worktree.git_dir()).to_owned())
}

/// Returns the commit at which to recreate a deleted branch. It is the first that still exists of:
/// the worktree's reflog entries, newest first, the record's tip and start, and the base's tip.
fn last_known_tip(project: &Project, job: &Job) -> Result<Oid> {
    let repo = &project.repo;
    let git_dir = project.git_dir_of(job);
    let mut candidates = Vec::new();
    if repo.is_on_branch(&git_dir, &job.id.branch())? {
        let reflog = files::read(&git_dir.join("logs/HEAD"))?.unwrap_or_default();
        for line in reflog.rsplit(|&byte| byte == b'\n') {
            let moved_to = line.split(|&byte| byte == b' ').nth(1);
            candidates.extend(moved_to.and_then(Oid::parse));
        }
    }
    candidates.extend(job.tip.clone());
    candidates.push(job.start.clone());
    for commit in candidates {
        if !commit.is_null() && repo.has_object(&commit)? {
            return Ok(commit);
        }
    }
    job.base.require_tip(repo)
}
