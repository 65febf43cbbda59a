//! Restoring a removed job's worktree, branch and index exactly as they were.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::trash::{self, PrunedFile, Trash};
use crate::error::{AtPath, Result, WrapErr, refuse};
use crate::files::{self, Lock};
use crate::git::{Worktree, git};
use crate::job::Job;
use crate::provision::{ports, submodules};
use crate::store::{self, Claim, JournalEntry, Project, SharedLock};
use crate::worktree::{self, registry};

/// Restores the most recent finished job with the claim's id. If the job is live but its worktree
/// or branch is damaged, repairs it instead.
pub fn restore(project: &Project, claim: &Claim) -> Result<Job> {
    let id = &claim.id;
    let mut job = project.store.require_any(id)?;
    if !job.is_finished() {
        if worktree::find_damage(project, &job)?.is_none() {
            refuse!("job '{id}' already has a worktree"; "'git agent path {id}' prints it");
        }
        worktree::repair(project, claim, &mut job)?;
        return Ok(job);
    }
    check_restorable(project, &job)?;
    let trash = Trash::of(project, &job);
    let _trash_lock = trash.lock(project)?;
    write_pruned_files(project, &job, &trash)
        .wrap_err_with(|| format!("cannot restore job '{id}'"))?;

    let last_commit = job.last_commit(&project.repo)?;
    if job.tip.is_none() && last_commit.as_ref() != Some(&job.start) {
        job.tip = last_commit;
    }
    job.end = None;
    let registry = project.lock(SharedLock::Registry)?;
    find_free_git_dir_name(project, &mut job);
    registry::exclude_from_status(project, &registry, &project.folder_of(&job))?;
    job.port = ports::assign(project, id.as_str(), Some(job.port))?;
    let entry = JournalEntry::Restoring(job.clone());
    project.store.journal().write(&entry)?;
    drop(registry);

    finish(project, claim, job)?;
    project.store.journal().clear(&entry.key())?;
    project.store.require_live(id)
}

fn check_restorable(project: &Project, job: &Job) -> Result<()> {
    let repo = &project.repo;
    if repo.find_ref(&job.saved_ref())?.is_none() {
        refuse!(
            "the saved work of job '{}' has expired", job.id;
            "the setting 'keep' says how long it lasts"
        );
    }
    registry::require_free_id_and_folder(project, job)?;
    let branch = job.id.branch();
    let tip = repo.branch_tip(&branch)?;
    if tip.is_some() && tip != job.last_commit(repo)? {
        refuse!(
            "another branch is named '{branch}' now";
            "rename it: git branch -m {branch} <new name>"
        );
    }
    Ok(())
}

fn find_free_git_dir_name(project: &Project, job: &mut Job) {
    let mut number = 0;
    while project.git_dir_of(job).exists() {
        number += 1;
        job.git_dir_name = format!("{}{number}", job.id);
    }
}

/// Recreates in the trash, from their saved blobs, the files that the sweeper pruned.
fn write_pruned_files(project: &Project, job: &Job, trash: &Trash) -> Result<()> {
    let Some(manifest) = files::read(&trash.manifest())? else {
        return Ok(());
    };
    let mut pruned: Vec<PrunedFile> = match serde_json::from_slice(&manifest) {
        Ok(pruned) => pruned,
        Err(_) => all_saved_files(project, job)?,
    };
    pruned.retain(|file| !files::exists_no_follow(&trash.files().join(&file.path)));
    let blobs: Vec<_> = pruned.iter().map(|file| &file.blob).collect();
    let partial = trash.dir.join("partial");
    project.repo.read_blobs(&blobs, |position, content| {
        let PrunedFile { path, mode, .. } = &pruned[position];
        let mut file = fs::File::create(&partial).at(&partial)?;
        std::io::copy(content, &mut file).at(&partial)?;
        file.set_permissions(fs::Permissions::from_mode(*mode))?;
        files::rename(&partial, &trash.files().join(path))
    })?;
    files::remove(&trash.manifest())
}

/// Lists every file of the saved commit, in place of a manifest that a power cut has damaged. Only
/// file modes that git doesn't record are lost.
fn all_saved_files(project: &Project, job: &Job) -> Result<Vec<PrunedFile>> {
    let mut all = Vec::new();
    if let Some(saved) = project.repo.find_ref(&job.saved_ref())? {
        for entry in project.repo.entries(&saved, None)? {
            if let Some(path) = entry.path.to_str()
                && entry.is_file()
            {
                all.push(PrunedFile {
                    path: path.to_owned(),
                    blob: entry.oid,
                    mode: entry.mode,
                });
            }
        }
    }
    Ok(all)
}

/// Completes a restore. It is safe to call again after a kill at any step.
pub(super) fn finish(project: &Project, claim: &Claim, mut job: Job) -> Result<()> {
    let repo = &project.repo;
    let trash = Trash::of(project, &job);
    let folder = project.folder_of(&job);
    let git_dir = project.git_dir_of(&job);
    if !repo.has_branch(&job.id.branch())?
        && let Some(tip) = repo.find_ref(&job.saved_branch_ref())?
    {
        registry::create_branch(project, &job.id.branch(), &tip)?;
    }

    let registry = project.lock(SharedLock::Registry)?;
    move_out_of_trash(project, &job, &trash)?;
    let is_whole = folder.exists() && git_dir.exists() && !trash.git_dir().exists();
    if is_whole {
        // Write the empty blob. An index entry from `git add -N` refers to it, but no saved tree
        // does, so it may have been garbage-collected.
        git!(repo, "hash-object", "-w", "--stdin").run()?;
        Worktree::link(&folder, &git_dir)?;
    }
    drop(registry);

    match repo.linked_worktree(&folder) {
        Some(worktree) if is_whole => submodules::relink(&worktree)?,
        _ => rebuild_from_saved_commit(project, claim.lock(), &mut job)?,
    }
    claim.move_and_save(&job)?;
    store::move_to_garbage(project, &trash.dir)
}

fn move_out_of_trash(project: &Project, job: &Job, trash: &Trash) -> Result<()> {
    let folder = project.folder_of(job);
    let git_dir = project.git_dir_of(job);
    if trash.files().exists() {
        if files::is_empty_folder(&folder)? {
            files::remove(&folder)?;
        }
        // A worktree already at this path is the complete copy that a killed restore made across
        // filesystems. Anything else there is not ours.
        if files::exists_no_follow(&folder) && !folder.join(".git").is_file() {
            refuse!("'{}' is in the way of job '{}'", folder.display(), job.id; "move it away");
        }
        trash::relocate(project, &trash.files(), &folder)?;
    }
    if trash.git_dir().exists() && !git_dir.exists() && folder.exists() {
        files::rename(&trash.git_dir(), &git_dir)?;
    }
    Ok(())
}

/// Rebuilds the worktree when its copy in the trash is missing. The saved commit has the index and
/// every file except the ignored ones.
fn rebuild_from_saved_commit(project: &Project, lock: &Lock, job: &mut Job) -> Result<()> {
    let had_files = project.folder_of(job).exists();
    let worktree = worktree::rebuild(project, lock, job)?;
    if !had_files {
        git!(worktree, "read-tree", "--reset", "-u", job.saved_ref()).run()?;
        git!(
            worktree,
            "read-tree",
            "--reset",
            format!("{}^2", job.saved_ref())
        )
        .run()?;
    }
    Ok(())
}
