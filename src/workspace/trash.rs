//! Where removed worktrees wait. A worktree goes in whole, by one rename, with a copy of its git
//! directory: so removal is quick, and can't miss a kind of work that nobody thought of.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::error::{AtPath, Result};
use crate::files::{self, Copier, Lock};
use crate::git::Oid;
use crate::job::{Job, Project};

const LARGE: u64 = 1 << 30;
const GARBAGE_PREFIX: &str = ".git-agent-garbage-";

pub(super) struct Trash {
    pub dir: PathBuf,
}

/// A file that the sweeper deleted, because a saved blob has exactly its bytes.
#[derive(Serialize, Deserialize)]
pub(super) struct Pruned {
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

    /// Lists the [`Pruned`] files. It is written before the first of them goes.
    pub fn manifest(&self) -> PathBuf {
        self.dir.join("pruned.json")
    }

    /// Holds its size in bytes, from when the sweeper is done with it.
    pub fn size_note(&self) -> PathBuf {
        self.dir.join("size")
    }

    /// Keeps the sweeper, `restore` and expiry from working on it at once. None if it is gone.
    pub fn lock(&self, project: &Project) -> Result<Option<Lock>> {
        Lock::wait_for_folder(&self.dir, project.cancel())
    }

    /// The finished job whose folder this is.
    pub fn job(&self, project: &Project) -> Result<Option<Job>> {
        let Some((id, serial)) = files::name(&self.dir).rsplit_once('.') else {
            return Ok(None);
        };
        project.store.finished(&id.parse()?, serial.parse()?)
    }
}

/// Moves a tree. Across filesystems it is copied first, and only a whole copy is ever at `to`.
/// Run again after a kill, it carries on.
pub(super) fn relocate(project: &Project, from: &Path, to: &Path) -> Result<()> {
    files::make_parent(to)?;
    if !files::occupied(to) {
        match fs::rename(from, to) {
            Err(error) if error.kind() == ErrorKind::CrossesDevices => {
                copy_whole(from, to, &|_, _| false)?
            }
            other => return other.at(from),
        }
    }
    throw_away(project, from)
}

pub(super) fn copy_whole(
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

/// Takes a tree out of the way at once, for the sweeper to delete at its leisure.
pub fn throw_away(project: &Project, path: &Path) -> Result<()> {
    if !files::occupied(path) {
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
    // On another filesystem it gets a new name where it is, and the sweeper gets a link to that.
    let beside = path.with_file_name(format!("{GARBAGE_PREFIX}{name}"));
    std::os::unix::fs::symlink(&beside, &garbage).at(&garbage)?;
    files::rename(path, &beside)
}

pub(super) fn delete_garbage(project: &Project) -> Result<()> {
    let garbage = files::children(&project.store.path("garbage"))?;
    // Some of it was copied to the trash from another filesystem, and the copy must be on disk
    // first.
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

/// The disk space that the trash takes, if that is enough to tell the user of.
pub fn size_if_large(project: &Project) -> Result<Option<u64>> {
    let mut total = 0;
    for dir in files::children(&project.store.path("trash"))? {
        let trash = Trash { dir };
        let noted = files::read_line(&trash.size_note())?.and_then(|size| size.parse().ok());
        total += noted.unwrap_or_else(|| files::size(&trash.dir));
    }
    Ok((total >= LARGE).then_some(total))
}
