//! Letting the user's uncommitted work give way to the landing of a job that was started with it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::error::Result;
use crate::files;
use crate::git::{Oid, Repo, Worktree, git};
use crate::job::Job;
use crate::store::RedundantFiles;

/// Returns those of `paths` in which the checkout has uncommitted work that is still exactly what
/// the job was given. Nothing of it can be lost, since a ref keeps the carried commit.
pub(super) fn untouched_files(
    repo: &Repo,
    checkout: &Worktree,
    job: &Job,
    paths: &[PathBuf],
) -> Result<Option<RedundantFiles>> {
    let (Some(carried), Some(head)) = (&job.brief.carried, repo.head(checkout.git_dir())?) else {
        return Ok(None);
    };
    if !repo.has_object(carried)? {
        return Ok(None);
    }
    let carried_index = git!(repo, "rev-parse", format!("{carried}^2")).oid()?;
    let now = checkout.snapshot(repo)?;
    let changed = |from: &Oid, to: &Oid| -> Result<HashSet<PathBuf>> {
        Ok(repo
            .edits(from, to)?
            .into_iter()
            .map(|edit| edit.path)
            .collect())
    };
    let uncommitted = changed(&head, &now.files)?;
    let edited_since = changed(carried, &now.files)?;
    // What is staged must be a version that is kept: HEAD's, or one of the carried commit's two.
    let staged = [
        changed(&head, &now.index)?,
        changed(carried, &now.index)?,
        changed(&carried_index, &now.index)?,
    ];
    let is_untouched = |path: &&PathBuf| {
        uncommitted.contains(*path)
            && !edited_since.contains(*path)
            && !staged.iter().all(|differing| differing.contains(*path))
    };
    Ok(Some(RedundantFiles(
        carried.clone(),
        paths.iter().filter(is_untouched).cloned().collect(),
    )))
}

/// Unstages and deletes the files, so that the landing can write its own versions.
pub(super) fn give_way(
    checkout: &Worktree,
    RedundantFiles(_, paths): &RedundantFiles,
) -> Result<()> {
    if !paths.is_empty() {
        git!(checkout, "reset", "--quiet", "HEAD")
            .paths(paths)
            .run()?;
    }
    for path in paths {
        remove_file(checkout, path)?;
    }
    // Where the user has replaced a file with a folder, that folder is now empty, and in the way.
    for path in paths {
        let inside = WalkDir::new(checkout.root().join(path))
            .follow_root_links(false)
            .contents_first(true);
        for folder in inside
            .into_iter()
            .flatten()
            .filter(|entry| entry.file_type().is_dir())
        {
            if files::is_empty_folder(folder.path())? {
                files::remove(folder.path())?;
            }
        }
    }
    Ok(())
}

/// Puts the carried versions back after a landing that failed, except over a later edit or
/// commit. `committed` has the paths that the user has changed on the branch since the landing began.
pub(super) fn put_back(
    repo: &Repo,
    checkout: &Worktree,
    committed: &[PathBuf],
    RedundantFiles(carried, paths): &RedundantFiles,
) -> Result<()> {
    let uncommitted: HashSet<_> = checkout
        .changes()?
        .into_iter()
        .map(|change| change.path)
        .collect();
    let mut to_restore = Vec::new();
    for path in paths.iter().filter(|path| !committed.contains(path)) {
        if uncommitted.contains(path) && files::exists_no_follow(&checkout.root().join(path)) {
            continue;
        }
        if repo.has_path(carried, path)? {
            to_restore.push(path);
        } else {
            remove_file(checkout, path)?;
        }
    }
    if !to_restore.is_empty() {
        git!(
            checkout,
            "restore",
            "--quiet",
            "--worktree",
            "--overlay",
            "--source",
            carried
        )
        .paths(to_restore)
        .run()?;
    }
    Ok(())
}

/// Leaves alone a folder that has taken the file's place, and whatever a symlink on the way leads to.
fn remove_file(checkout: &Worktree, path: &Path) -> Result<()> {
    let root = checkout.root();
    let is_folder = |path: PathBuf| {
        path.symlink_metadata()
            .is_ok_and(|metadata| metadata.is_dir())
    };
    let mut parents = path
        .ancestors()
        .skip(1)
        .filter(|parent| !parent.as_os_str().is_empty());
    if is_folder(root.join(path)) || !parents.all(|parent| is_folder(root.join(parent))) {
        return Ok(());
    }
    files::remove(&root.join(path))
}
