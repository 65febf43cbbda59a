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
use crate::job::Job;
use crate::store::{Project, move_to_garbage};

const LARGE_TRASH_BYTES: u64 = 1 << 30;

/// One removed job's folder in the trash.
pub struct Trash {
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

    /// Returns the path of the list of [`PrunedFile`] files, which is written before any is deleted.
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
pub fn relocate(project: &Project, from: &Path, to: &Path) -> Result<()> {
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
