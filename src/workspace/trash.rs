//! The trash, which keeps removed worktrees until they expire, and the garbage, which the sweeper
//! deletes. A worktree is moved to the trash whole, by one rename, with a copy of its git
//! directory. So removal is quick, and can't miss a kind of work that nobody thought of.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::error::{AtPath, Result};
use crate::files::{self, Copier, Lock};
use crate::git::Oid;
use crate::job::{Job, Project};

const LARGE_TRASH_BYTES: u64 = 1 << 30;
const GARBAGE_PREFIX: &str = ".git-agent-garbage-";

/// One removed job's folder in the trash.
pub(super) struct Trash {
    pub dir: PathBuf,
}

/// A file that the sweeper deleted, because a saved blob has exactly its bytes.
#[derive(Serialize, Deserialize)]
pub(super) struct PrunedFile {
    pub path: String,
    pub blob: Oid,
    pub mode: u32,
}

impl Trash {
    pub fn of(project: &Project, job: &Job) -> Self {
        Self {
            dir: project
                .store
                .path(format!("trash/{}.{}", job.id, job.serial)),
        }
    }

    pub fn files(&self) -> PathBuf {
        self.dir.join("files")
    }

    pub fn git_dir(&self) -> PathBuf {
        self.dir.join("git-dir")
    }

    /// Returns the path of the list of [`Pruned`] files, which is written before any is deleted.
    pub fn manifest(&self) -> PathBuf {
        self.dir.join("pruned.json")
    }

    /// Returns the path of the file in which the sweeper records this folder's final size in bytes.
    pub fn size_file(&self) -> PathBuf {
        self.dir.join("size")
    }

    /// Locks the folder, so that the sweeper, `restore` and expiry don't work on it at once.
    /// Returns `None` if the folder doesn't exist.
    pub fn lock(&self, project: &Project) -> Result<Option<Lock>> {
        Lock::wait_for_folder(&self.dir, project.cancel())
    }

    /// Returns the finished job that this folder belongs to.
    pub fn job(&self, project: &Project) -> Result<Option<Job>> {
        let Some((id, serial)) = files::name(&self.dir).rsplit_once('.') else {
            return Ok(None);
        };
        project.store.finished(&id.parse()?, serial.parse()?)
    }
}

/// Moves a directory tree. Across filesystems the tree is copied first, and `to` never holds a
/// partial copy. If `to` exists, the move is taken to have been killed after the copy, and only
/// `from` is discarded.
pub(super) fn relocate(project: &Project, from: &Path, to: &Path) -> Result<()> {
    files::make_parent(to)?;
    if !files::exists_no_follow(to) {
        match fs::rename(from, to) {
            Err(error) if error.kind() == ErrorKind::CrossesDevices => {
                copy_atomically(from, to, &|_, _| false)?
            }
            other => return other.at(from),
        }
    }
    move_to_garbage(project, from)
}

/// Copies a directory tree under a temporary name and renames it, so `to` is never a partial copy.
pub(super) fn copy_atomically(
    from: &Path,
    to: &Path,
    skip: &(dyn Fn(&Path, bool) -> bool + Sync),
) -> Result<()> {
    let partial = to.with_file_name(format!(".{}.partial", files::name(to)));
    files::remove(&partial)?;
    let copied = Copier::new()
        .skipping(skip)
        .tree(from, &partial)
        .and_then(|()| files::rename(&partial, to));
    if copied.is_err() {
        let _ = files::remove(&partial);
    }
    copied
}

/// Moves a file or tree to the garbage with one rename, for the sweeper to delete later.
pub fn move_to_garbage(project: &Project, path: &Path) -> Result<()> {
    if !files::exists_no_follow(path) {
        return Ok(());
    }
    let name = format!(
        "{}-{}",
        std::process::id(),
        jiff::Timestamp::now().as_nanosecond()
    );
    let garbage = project.store.path("garbage").join(&name);
    if files::rename(path, &garbage).is_ok() {
        return Ok(());
    }
    // A path on another filesystem is renamed in place, and the garbage gets a symlink to it.
    let beside = path.with_file_name(format!("{GARBAGE_PREFIX}{name}"));
    std::os::unix::fs::symlink(&beside, &garbage).at(&garbage)?;
    files::rename(path, &beside)
}

pub(super) fn delete_garbage(project: &Project) -> Result<()> {
    let garbage = files::children(&project.store.path("garbage"))?;
    // A symlink may point to the original of a tree that was copied to the trash from another
    // filesystem. The copy must be on disk before the original is deleted.
    if garbage.iter().any(|entry| entry.is_symlink()) {
        files::sync_filesystem(project.repo.common())?;
    }
    for entry in garbage {
        // What can't be deleted now is tried again at the next sweep.
        let _ = delete(&entry);
    }
    Ok(())
}

fn delete(garbage: &Path) -> Result<()> {
    if let Ok(elsewhere) = fs::read_link(garbage)
        && files::name(&elsewhere).starts_with(GARBAGE_PREFIX)
    {
        files::remove(&elsewhere)?;
    }
    files::remove(garbage)
}

/// Returns the size of the trash in bytes, if it is large enough to tell the user about.
pub fn size_if_large(project: &Project) -> Result<Option<u64>> {
    let mut total = 0;
    for dir in files::children(&project.store.path("trash"))? {
        let trash = Trash { dir };
        let noted = files::read_line(&trash.size_file())?.and_then(|size| size.parse().ok());
        total += noted.unwrap_or_else(|| files::size(&trash.dir));
    }
    Ok((total >= LARGE_TRASH_BYTES).then_some(total))
}
