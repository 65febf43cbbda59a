//! Making a job whole again after plain git, `rm`, `mv` or `cp` has been at it.

use std::fs;

use super::{registry, restore};
use crate::error::{AtPath, Result, refusal};
use crate::files;
use crate::git::{self, Oid, Worktree, git};
use crate::job::{Claim, Job, Project};

#[derive(Clone, Copy, PartialEq)]
pub enum Damage {
    FolderGone,
    /// The folder and its git directory no longer point at each other.
    Unlinked,
    BranchGone,
}

pub fn damage(project: &Project, job: &Job) -> Option<Damage> {
    match project.worktree_of(job) {
        None if project.folder_of(job).exists() => Some(Damage::Unlinked),
        None => Some(Damage::FolderGone),
        Some(_) => project
            .repo
            .branch_tip(&job.id.branch())
            .ok()
            .flatten()
            .is_none()
            .then_some(Damage::BranchGone),
    }
}

/// Mends any [`Damage`], and writes to no file that the worktree still has.
pub fn mend(project: &Project, claim: &Claim, job: &mut Job) -> Result<Worktree> {
    let worktree = rebuild(project, claim, job)?;
    project.store.save(job)?;
    Ok(worktree)
}

pub(super) fn rebuild(project: &Project, claim: &Claim, job: &mut Job) -> Result<Worktree> {
    let (repo, branch) = (&project.repo, job.id.branch());
    if repo.branch_tip(&branch).ok().flatten().is_none() {
        let (tip, registry) = (last_tip(project, job), project.lock_registry()?);
        git!(repo, "branch", "--no-track", &branch, tip)
            .holding(&registry)
            .run()?;
    }
    if let Some(worktree) = project.worktree_of(job) {
        return Ok(worktree);
    }
    // A copy of the repository may name a folder that still belongs to the original.
    let usual = job.folder.clone();
    for count in 2.. {
        let folder = project.folder_of(job);
        if !git::is_checkout(&folder) || repo.linked_worktree(&folder).is_some() {
            break;
        }
        job.folder = usual.with_file_name(format!("{}-{count}", job.id));
    }
    let (folder, git_dir) = (project.folder_of(job), project.git_dir_of(job));
    let had_files = files::children(&folder)
        .unwrap_or_default()
        .iter()
        .any(|path| !path.ends_with(".git"));
    let elsewhere = repo
        .worktree_of(&git_dir)
        .is_some_and(|it| folder.canonicalize().ok().as_deref() != Some(it.root()));
    if elsewhere || !git_dir.join("HEAD").exists() {
        job.admin = new_git_dir(project, job)?;
    }
    let git_dir = project.git_dir_of(job);
    fs::create_dir_all(&folder).at(&folder)?;
    project
        .lock_registry()
        .and_then(|_registry| registry::hide(project, &folder))?;
    Worktree::link(&folder, &git_dir)?;
    restore::relink_submodules(&folder, &git_dir)?;
    let worktree = repo
        .linked_worktree(&folder)
        .ok_or_else(|| refusal!("cannot link '{}'", folder.display()))?;
    if !git_dir.join("index").exists() {
        git!(worktree, "read-tree", "HEAD")
            .holding(claim.lock())
            .run()?;
    }
    if !had_files {
        git!(worktree, "checkout-index", "--all", "--index")
            .holding(claim.lock())
            .run()?;
        files::remove(&git_dir.join(super::provision::MARK))?;
    }
    Ok(worktree)
}

/// Has git make a git directory on the job's branch, for a folder that may already hold files.
fn new_git_dir(project: &Project, job: &Job) -> Result<String> {
    let scratch = project.store.path("scratch").join(job.id.as_str());
    registry::discard_worktree(project, &scratch, None)?;
    let worktree = registry::add_worktree(
        project,
        &scratch,
        None,
        &job.base
            .tip(&project.repo)
            .ok()
            .flatten()
            .unwrap_or(job.start.clone()),
    )?;
    git!(
        worktree,
        "symbolic-ref",
        "HEAD",
        git::heads(&job.id.branch())
    )
    .run()?;
    files::remove(&scratch)?;
    Ok(files::name(worktree.git_dir()).to_owned())
}

/// Where a deleted branch was: as the worktree's own reflog has it, else as the record does.
fn last_tip(project: &Project, job: &Job) -> Oid {
    let (repo, git_dir) = (&project.repo, project.git_dir_of(job));
    let reflog = fs::read(git_dir.join("logs/HEAD"))
        .ok()
        .filter(|_| repo.head_branch(&git_dir).ok().flatten() == Some(job.id.branch()));
    let lines = reflog
        .iter()
        .flat_map(|reflog| reflog.rsplit(|&byte| byte == b'\n'));
    let logged = lines.filter_map(|line| Oid::parse(line.split(|&byte| byte == b' ').nth(1)?));
    let mut candidates = logged
        .chain(job.tip.clone())
        .chain([job.start.clone()])
        .chain(job.base.tip(repo).ok().flatten());
    candidates
        .find(|commit| repo.tree_of(commit).is_ok())
        .unwrap_or(job.start.clone())
}
