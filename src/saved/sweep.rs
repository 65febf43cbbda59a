//! The sweeper: a background process that does the slow part of removal after the command has
//! returned, and expires old saved work. Until a worktree in the trash expires, the sweeper deletes
//! only what can be recreated:
//! caches, and files that are identical to a saved blob or to the main checkout's.

use std::fs::File;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use walkdir::WalkDir;

use super::expire;
use super::trash::{PrunedFile, Trash};
use crate::error::Result;
use crate::files::{self, Lock, Patterns};
use crate::git::{self, Git, Oid, TreeEntry};
use crate::job::Job;
use crate::provision::{Includes, Regenerable, provisioned_marker};
use crate::store::{self, Project, RetentionClock};
use crate::{guard, process};

/// The hidden subcommand that runs the sweeper.
pub const SWEEP_COMMAND: &str = "__sweep";

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
/// How long a check's result for a tree stays in the cache.
const CHECK_RESULT_LIFETIME: Duration = DAY.saturating_mul(30);

/// Starts the sweeper as a background process.
pub fn start_sweeper(project: &Project) -> Result<duct::Handle> {
    let sweeper = git::environment().apply(&process::self_command([SWEEP_COMMAND])?);
    Ok(sweeper
        .dir(project.repo.home())
        .stdin_null()
        .stdout_null()
        .stderr_null()
        .start()?)
}

/// Starts the sweeper if the last expiry was more than a day ago, or more than `keep` if that is
/// shorter. This makes saved work expire even if nobody removes another job.
pub fn sweep_if_due(project: &Project) -> Result<()> {
    let Some(since_last) = files::age(&project.store.path("swept")) else {
        return Ok(());
    };
    // Invalid settings are reported by the commands that need them. Nothing expires meanwhile.
    let Ok(settings) = project.default_settings() else {
        return Ok(());
    };
    if since_last > settings.keep.0.min(DAY) {
        start_sweeper(project)?;
    }
    Ok(())
}

/// Runs the sweeper: prunes the worktrees in the trash, expires old work and deletes the garbage.
pub fn sweep(project: &Project) -> Result<()> {
    // At most one sweeper runs and one waits. The waiting sweeper will see everything removed so
    // far, so a third can exit.
    let Some(waiting) = Lock::try_take(&project.store.path("locks/next-sweep"))? else {
        return Ok(());
    };
    let _working = Lock::wait(&project.store.path("locks/sweep"), project.cancel())?;
    drop(waiting);

    for dir in files::children(&project.store.path("trash"))? {
        // Errors are ignored: an unpruned worktree loses nothing, and the sweeper has no terminal.
        let _ = prune_trash(project, &Trash { dir });
        store::delete_garbage(project)?;
    }
    let expired = expire_if_due(project);
    store::delete_garbage(project)?;
    expired
}

fn expire_if_due(project: &Project) -> Result<()> {
    let keep = project.default_settings()?.keep.0;
    let swept = project.store.path("swept");
    if files::age(&swept).is_some_and(|age| age < keep.min(DAY)) {
        return Ok(());
    }
    files::write(&swept, "")?;
    RetentionClock::read(&project.store)?.save(&project.store)?;
    expire::expire(project, &expire::expired(project, keep)?)?;
    expire::expire_check_edits(project, keep)?;
    guard::delete_orphaned_caches()?;
    for mark in files::children(&project.store.path("cache/verdicts"))? {
        if files::age(&mark).is_some_and(|age| age > CHECK_RESULT_LIFETIME) {
            files::remove(&mark)?;
        }
    }
    Ok(())
}

/// Deletes from one worktree in the trash its caches, its unchanged included files, and the files
/// that the saved commit holds.
fn prune_trash(project: &Project, trash: &Trash) -> Result<()> {
    let is_pruned = trash.manifest().exists();
    if is_pruned {
        return Ok(());
    }
    let Some(_lock) = trash.lock(project)? else {
        return Ok(());
    };
    let Some(job) = trash.job(project)? else {
        return Ok(());
    };
    let Some(saved) = project.repo.find_ref(&job.saved_ref())? else {
        return Ok(());
    };
    if project.store.journal().has_job(&job.id) || !trash.files().exists() {
        return Ok(());
    }
    for cache in caches(project, &job, trash)? {
        files::remove(&provisioned_marker(&trash.git_dir()))?;
        store::move_to_garbage(project, &cache)?;
    }
    // If the includes can't be read, the copies simply stay.
    let _ = prune_included_copies(project, &job, &saved, trash);
    prune_saved_files(project, &saved, trash)?;
    files::write(&trash.size_file(), files::size(&trash.dir).to_string())
}

/// Deletes the copies of included files that are identical to the main checkout's. `restore` then
/// provisions the worktree again, which copies them anew.
fn prune_included_copies(project: &Project, job: &Job, saved: &Oid, trash: &Trash) -> Result<()> {
    let Some(includes) = Includes::of(project, &*project.settings(&job.base)?)? else {
        return Ok(());
    };
    for original in includes.source_files()? {
        let path = original.strip_prefix(project.repo.home())?;
        let copy = trash.files().join(path);
        // A file that the job has committed is not an included copy.
        if is_unchanged_copy(&copy, &original).unwrap_or(false)
            && !project.repo.has_path(saved, path)?
        {
            files::remove(&provisioned_marker(&trash.git_dir()))?;
            files::remove(&copy)?;
        }
    }
    Ok(())
}

fn is_unchanged_copy(copy: &Path, original: &Path) -> Result<bool> {
    let (ours, theirs) = (copy.symlink_metadata()?, original.symlink_metadata()?);
    // If a parent folder is a symlink, the file may be outside the trash and must not be deleted.
    Ok(ours.is_file()
        && theirs.is_file()
        && copy.canonicalize()? == copy
        && (ours.len(), ours.permissions()) == (theirs.len(), theirs.permissions())
        && files::same_content(File::open(copy)?, File::open(original)?)?)
}

fn prune_saved_files(project: &Project, saved: &Oid, trash: &Trash) -> Result<()> {
    let root = trash.files();
    let entries = project.repo.entries(saved, None)?;
    let pruned: Vec<_> = entries
        .into_iter()
        .filter_map(|entry| as_pruned(&root, entry))
        .collect();
    files::write(&trash.manifest(), serde_json::to_vec(&pruned)?)?;
    // Flush the objects, their refs and the manifest first. Otherwise a power cut could lose them
    // while the deletions survive.
    files::sync_filesystem(project.repo.common())?;
    for file in &pruned {
        // Errors are ignored: a file in a read-only folder simply stays.
        let _ = std::fs::remove_file(root.join(&file.path));
    }
    Ok(())
}

/// Returns the manifest entry for a file, or `None` unless the file is identical to its saved blob.
fn as_pruned(root: &Path, entry: TreeEntry) -> Option<PrunedFile> {
    let file = root.join(&entry.path);
    let metadata = file.symlink_metadata().ok()?;
    // If a parent folder is a symlink, the file may be outside the trash and must not be deleted.
    let is_ours = file.canonicalize().ok()? == file;
    if !is_ours
        || !entry.is_file()
        || !metadata.is_file()
        || !entry.oid.is_content_of(&file).ok()?
    {
        return None;
    }
    Some(PrunedFile {
        path: entry.path.to_str()?.to_owned(),
        blob: entry.oid,
        mode: metadata.permissions().mode(),
    })
}

/// Returns the ignored paths that are caches or match `disposable`, except any that contain a git
/// repository.
fn caches(project: &Project, job: &Job, trash: &Trash) -> Result<Vec<PathBuf>> {
    let root = trash.files();
    // If the settings can't be read, only the built-in kinds of cache are deleted.
    let named = project
        .settings(&job.base)
        .map(|settings| settings.disposable.clone());
    let disposable = Patterns::new("disposable", named.unwrap_or_default())?;
    let mut found = Vec::new();
    for top in ignored_paths(project, job, trash)? {
        let mut walk = WalkDir::new(root.join(top.components()))
            .follow_root_links(false)
            .into_iter();
        while let Some(Ok(entry)) = walk.next() {
            let path = entry.path();
            let is_dir = entry.file_type().is_dir();
            let is_cache = Regenerable::of(path, is_dir).is_some()
                || disposable.has(path.strip_prefix(&root)?, is_dir);
            if is_cache && !contains_repository(path) {
                found.push(path.to_owned());
            }
            // Don't look inside a cache, or inside an ignored repository, which is kept whole.
            if is_dir && (is_cache || files::exists_no_follow(&path.join(".git"))) {
                walk.skip_current_dir();
            }
        }
    }
    Ok(found)
}

/// Returns whether there is a git repository under `path`. An unreadable folder counts as one.
fn contains_repository(path: &Path) -> bool {
    let mut entries = WalkDir::new(path).follow_root_links(false).into_iter();
    entries.any(|entry| entry.is_err() || entry.is_ok_and(|entry| entry.file_name() == ".git"))
}

/// Returns the topmost ignored paths of a worktree in the trash.
fn ignored_paths(project: &Project, job: &Job, trash: &Trash) -> Result<Vec<PathBuf>> {
    let scratch = tempfile::tempdir()?;
    let index = scratch.path().join("index");
    git_in_trash(project, trash, &index)
        .arg("read-tree")
        .arg(job.saved_ref())
        .run()?;
    git_in_trash(project, trash, &index)
        .args(git::LIST_IGNORED)
        .path_list()
}

/// Builds a git command that uses the files in the trash as its work tree, and `index` as its
/// index.
fn git_in_trash(project: &Project, trash: &Trash, index: &Path) -> Git {
    let git = project
        .repo
        .git_without_hooks(project.repo.common())
        .index(index)
        .current_dir(&trash.files())
        .env("GIT_WORK_TREE", trash.files())
        .config("core.sparseCheckout", "false");
    let own_excludes = trash.git_dir().join(git::OWN_EXCLUDES);
    if own_excludes.exists() {
        git.config("core.excludesFile", own_excludes)
    } else {
        git
    }
}
