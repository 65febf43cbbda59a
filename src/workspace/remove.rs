//! Removing a job's worktree and branch, once its work is saved.

use jiff::Timestamp;

use super::intent::{self, Intent};
use super::save::{Saved, save};
use super::trash::{self, Trash};
use super::{mend, provision, registry};
use crate::error::{Result, WrapErr, refuse};
use crate::git::Worktree;
use crate::job::{Claim, End, Job, Project};
use crate::stage::Site;
use crate::{files, text};

/// A job that has just been removed.
pub struct Parting {
    pub job: Job,
    pub uncommitted: bool,
}

/// `dropped` is false for cleanup after landing. The caller starts the sweeper when it is done.
pub fn remove(project: &Project, claim: &Claim, dropped: bool) -> Result<Parting> {
    intent::resume(project, claim)?;
    let mut job = project.store.require_live(&claim.id)?;
    // Even a deleted worktree may have left staged changes and commits in its git directory.
    let worktree = match project.worktree_of(&job) {
        Some(worktree) => worktree,
        None => mend::mend(project, claim, &mut job)?,
    };
    if let Ok(reason) = std::fs::read_to_string(worktree.git_dir().join("locked")) {
        let reason = Some(reason.trim())
            .filter(|it| !it.is_empty())
            .map(|it| format!(": {it}"))
            .unwrap_or_default();
        let path = text::quoted(&worktree.root().to_string_lossy());
        refuse!("the worktree of job '{}' is locked{reason}", job.id; "git worktree unlock {path}");
    }
    // Settings that can't be read are no reason to be stuck with a job.
    if let Ok(site) = Site::of_job(project, claim, &job, worktree.clone()) {
        provision::teardown(&site);
    }
    let failure = || {
        format!(
            "cannot save the work of job '{}', so nothing was removed",
            claim.id
        )
    };
    let saved = save(project, &job, &worktree).wrap_err_with(failure)?;
    job.end = Some(End {
        at: Timestamp::now(),
        dropped,
        tip: project.repo.branch_tip(&job.id.branch()).ok().flatten(),
    });
    take_away(project, &mut job, &worktree, &saved).wrap_err_with(failure)?;
    carry_out(project, &job)?;
    Ok(Parting {
        job,
        uncommitted: saved.uncommitted,
    })
}

/// The part of removal that can still be called off.
fn take_away(project: &Project, job: &mut Job, worktree: &Worktree, _: &Saved) -> Result<()> {
    if project
        .repo
        .linked_worktree(&project.folder_of(job))
        .is_none()
    {
        job.folder = worktree.root().to_owned();
    }
    job.admin = files::name(worktree.git_dir()).to_owned();
    let trash = Trash::of(project, job);
    trash::throw_away(project, &trash.dir)?;
    Intent::Removing(job.clone()).declare(project)?;
    let moved = move_files(project, job, &trash);
    if moved.is_err() && files::occupied(worktree.root()) {
        files::remove(&trash.dir)?;
        Intent::clear(project, &job.id)?;
    }
    moved
}

fn move_files(project: &Project, job: &Job, trash: &Trash) -> Result<()> {
    let (folder, git_dir) = (project.folder_of(job), project.git_dir_of(job));
    if !trash.git_dir().exists() {
        let modules = git_dir.join("modules");
        trash::copy_whole(&git_dir, &trash.git_dir(), &|path, _| path == modules)?;
    }
    // After a kill, a folder there may be somebody's new one.
    if project
        .repo
        .linked_worktree(&folder)
        .is_some_and(|worktree| worktree.git_dir() == git_dir)
    {
        trash::relocate(project, &folder, &trash.files())?;
    }
    Ok(())
}

/// Takes a removal to its end, from wherever it has got to.
pub(super) fn carry_out(project: &Project, job: &Job) -> Result<()> {
    let trash = Trash::of(project, job);
    move_files(project, job, &trash)?;
    let modules = project.git_dir_of(job).join("modules");
    if modules.exists() {
        trash::relocate(project, &modules, &trash.git_dir().join("modules"))?;
    }
    // A commit made on the branch since it was saved keeps the branch.
    let saved_tip = job.end.as_ref().and_then(|end| end.tip.clone());
    let branch = Some(&job.id)
        .filter(|id| project.repo.branch_tip(&id.branch()).ok().flatten() == saved_tip);
    registry::unregister(project, &project.folder_of(job), branch)?;
    project.store.refile(job)?;
    Intent::clear(project, &job.id)
}
