//! Removing a job's worktree and branch, once its work is saved.

use jiff::Timestamp;

use super::save::{Saved, save};
use super::trash::{self, Trash};
use crate::error::{Result, WrapErr, refuse};
use crate::git::{Oid, Worktree};
use crate::job::{End, Job, Removal};
use crate::provision::teardown;
use crate::stage::StageContext;
use crate::store::{
    self, Claim, Inbox, JournalEntry, JournalKey, OptionalOperation, Project, RetentionClock,
};
use crate::worktree::{self, registry};
use crate::{files, text};

/// A job that has just been removed.
pub struct RemovedJob {
    pub job: Job,
    pub had_uncommitted_changes: bool,
}

/// Removes a landed job. Fails if the job has a pending follow-up, or has changed since it landed.
pub fn clean_up(project: &Project, claim: &Claim) -> Result<RemovedJob> {
    let job = project.store.require_live(&claim.id)?;
    let _inbox = Inbox::lock(project, &job.id)?;
    if Inbox::of(&project.store, &job).has_open_follow_up()? {
        refuse!("it has a follow-up that its agent has yet to finish"; "git agent run {}", job.id);
    }
    let landed_tip = job.landing.last().map(|landed| landed.tip.clone());
    let is_dirty = match project.worktree_of(&job)? {
        Some(worktree) => worktree.is_dirty(&project.repo)?,
        None => false,
    };
    if is_dirty || landed_tip != job.last_commit(&project.repo)? {
        refuse!("it has changes that were made after it landed");
    }
    remove(project, claim, Removal::CleanedUp)
}

/// Runs the job's teardown, saves its work, moves its worktree to the trash and deletes its branch.
/// The caller should start the sweeper once it has finished removing jobs.
pub fn remove(project: &Project, claim: &Claim, how: Removal) -> Result<RemovedJob> {
    let mut job = project.store.require_live(&claim.id)?;
    // Even a deleted worktree may have left staged changes and commits in its git directory.
    let worktree = match project.worktree_of(&job)? {
        Some(worktree) => worktree,
        None => worktree::repair(project, claim, &mut job)?,
    };
    require_unlocked(&job, &worktree)?;
    // Unreadable settings skip the teardown, but must not prevent the removal.
    let context = StageContext::of_job(project, claim, &job);
    if let Some(context) =
        project.warn_on_error(OptionalOperation::Teardown(job.id.as_str()), context)
    {
        teardown(&context, Some(&job));
    }

    let failure = || {
        format!(
            "cannot save the work of job '{}', so nothing was removed",
            claim.id
        )
    };
    let saved = save(project, &job, &worktree).wrap_err_with(failure)?;
    mark_removed(project, &mut job, how, saved.branch_tip().cloned())?;
    move_to_trash(project, &mut job, &worktree, &saved).wrap_err_with(failure)?;
    finish(project, claim, &job)?;
    project
        .store
        .journal()
        .clear(&JournalKey::Job(job.id.clone()))?;
    Ok(RemovedJob {
        job,
        had_uncommitted_changes: saved.has_uncommitted_changes(),
    })
}

pub(super) fn mark_removed(
    project: &Project,
    job: &mut Job,
    how: Removal,
    tip: Option<Oid>,
) -> Result<()> {
    let retention_clock = RetentionClock::read(&project.store)?;
    retention_clock.save(&project.store)?;
    let at = Timestamp::now();
    job.end = Some(End {
        at,
        origin: Some(at.checked_sub(retention_clock.elapsed())?),
        how,
        tip,
    });
    Ok(())
}

fn require_unlocked(job: &Job, worktree: &Worktree) -> Result<()> {
    let Some(mut reason) = files::read_line(&worktree.git_dir().join("locked"))? else {
        return Ok(());
    };
    if !reason.is_empty() {
        reason.insert_str(0, ": ");
    }
    refuse!(
        "the worktree of job '{}' is locked{reason}", job.id;
        "git worktree unlock {}", text::shell_quoted_path(worktree.root())
    )
}

/// Journals the removal and moves the worktree to the trash. This is the last step that can be
/// abandoned: if it fails with the worktree still in place, the removal is cancelled.
fn move_to_trash(project: &Project, job: &mut Job, worktree: &Worktree, _: &Saved) -> Result<()> {
    let was_moved = project
        .repo
        .linked_worktree(&project.folder_of(job))
        .is_none();
    if was_moved {
        job.folder = worktree.root().to_owned();
    }
    job.git_dir_name = files::name(worktree.git_dir()).to_owned();
    let trash = Trash::of(project, job);
    store::move_to_garbage(project, &trash.dir)?;

    let entry = JournalEntry::Removing(job.clone());
    project.store.journal().write(&entry)?;
    let moved = move_files(project, job, &trash);
    if moved.is_err() && files::exists_no_follow(worktree.root()) {
        files::remove(&trash.dir)?;
        project.store.journal().clear(&entry.key())?;
    }
    moved
}

fn move_files(project: &Project, job: &Job, trash: &Trash) -> Result<()> {
    let folder = project.folder_of(job);
    let git_dir = project.git_dir_of(job);
    if !trash.git_dir().exists() {
        let modules = git_dir.join("modules");
        trash::copy_atomically(&git_dir, &trash.git_dir(), &|path, _| path == modules)?;
    }
    // After a kill, someone may have created a new folder at this path. Move only the job's own.
    if let Some(worktree) = project.repo.linked_worktree(&folder)
        && worktree.git_dir() == git_dir
    {
        trash::relocate(project, &folder, &trash.files())?;
    }
    Ok(())
}

/// Completes a removal. It is safe to call again after a kill at any step.
pub(super) fn finish(project: &Project, claim: &Claim, job: &Job) -> Result<()> {
    let trash = Trash::of(project, job);
    move_files(project, job, &trash)?;
    let modules = project.git_dir_of(job).join("modules");
    if modules.exists() {
        trash::relocate(project, &modules, &trash.git_dir().join("modules"))?;
    }
    registry::unregister_worktree(project, &project.folder_of(job))?;
    // Keep the branch if it has moved since the job was saved.
    let branch = job.id.branch();
    if project.repo.branch_tip(&branch)? == job.last_commit(&project.repo)? {
        registry::delete_branch(project, &branch)?;
    }
    claim.move_and_save(job)
}
