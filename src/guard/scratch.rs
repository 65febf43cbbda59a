//! The temporary files of one worktree's stages, which are deleted with the worktree.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use crate::error::{AtPath, Result};
use crate::files;
use crate::job::Project;

/// A symlink in the worktree's git directory, since a later command may have another `TMPDIR`.
const LINK: &str = "git-agent-scratch";

pub struct Scratch(PathBuf);

impl Scratch {
    /// `name` is unique on this machine. Under `wrap`, other machines have to reach the folder, so
    /// it is kept with the repository.
    pub fn prepare(
        project: &Project,
        git_dir: &Path,
        name: &str,
        is_wrapped: bool,
    ) -> Result<Self> {
        let parent = if is_wrapped {
            project.store.path("tmp")
        } else {
            users_folder()?
        };
        let folder = parent.join(name);
        let link = git_dir.join(LINK);
        if link.read_link().ok().as_ref() != Some(&folder) {
            // A job that is new must not find what an earlier one of its name has left.
            files::remove(&folder)?;
            if let Some(earlier) = Self::of(git_dir, name) {
                files::remove(&earlier.0)?;
            }
            files::remove(&link)?;
            symlink(&folder, &link).at(&link)?;
        }
        Self::in_folder(folder)
    }

    pub fn in_folder(folder: PathBuf) -> Result<Self> {
        let scratch = Self(folder);
        for folder in [scratch.tmpdir(), scratch.private_tmp()] {
            std::fs::create_dir_all(&folder).at(&folder)?;
        }
        Ok(scratch)
    }

    /// The folder that a worktree has, if any. In a copy of the repository the link leads to the
    /// original's, which has another name.
    pub fn of(git_dir: &Path, name: &str) -> Option<Self> {
        let folder = git_dir.join(LINK).read_link().ok()?;
        folder.ends_with(name).then_some(Self(folder))
    }

    pub fn folder(&self) -> &Path {
        &self.0
    }

    pub fn clear(&self) -> Result<()> {
        files::remove(&self.tmpdir())?;
        files::remove(&self.private_tmp())
    }

    /// The value of `TMPDIR`.
    pub fn tmpdir(&self) -> PathBuf {
        self.0.join("tmp")
    }

    /// What the stage sees as `/tmp`, where the back end can arrange that.
    pub fn private_tmp(&self) -> PathBuf {
        self.0.join("slash-tmp")
    }
}

/// `/var/tmp` is on a disk, where `/tmp` may be in memory.
fn users_folder() -> Result<PathBuf> {
    let tmp = std::env::var_os("TMPDIR").map(PathBuf::from);
    let tmp = tmp.filter(|tmp| tmp.is_absolute() && tmp != Path::new("/tmp"));
    let folder = files::users_folder_in(&tmp.unwrap_or("/var/tmp".into()));
    files::make_private_folder(&folder, "TMPDIR")
}
