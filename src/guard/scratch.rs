//! The temporary files of one worktree's stages, which are deleted with the worktree.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use crate::error::{AtPath, Result};
use crate::files;
use crate::store::Project;

/// The name of a symlink to the temporary folder, in the worktree's git directory. It lets a later
/// command find the folder even if that command has a different `TMPDIR`.
const LINK: &str = "git-agent-scratch";

/// The folder that holds the temporary files and the policy file of one worktree's stages.
pub struct Scratch(PathBuf);

impl Scratch {
    /// Creates or reuses a worktree's temporary folder. `name` must be unique on this machine.
    /// Under `wrap`, other machines have to reach the folder, so it is kept with the repository.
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
            // A new job must not find files left by an earlier job of the same name.
            files::remove(&folder)?;
            if let Some(earlier) = Self::existing(git_dir, name) {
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

    /// Returns the worktree's existing temporary folder, if it has one. In a copy of the repository
    /// the symlink leads to the original's folder, which has a different name and is ignored.
    pub fn existing(git_dir: &Path, name: &str) -> Option<Self> {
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

    /// Returns the folder that the stage sees as `/tmp`, if the back end can mount it there.
    pub fn private_tmp(&self) -> PathBuf {
        self.0.join("slash-tmp")
    }
}

/// Returns the user's private parent folder for all temporary folders. It is in `/var/tmp` unless
/// `TMPDIR` names somewhere other than `/tmp`, since `/tmp` may be in memory.
fn users_folder() -> Result<PathBuf> {
    let tmp = std::env::var_os("TMPDIR").map(PathBuf::from);
    let tmp = tmp.filter(|tmp| tmp.is_absolute() && tmp != Path::new("/tmp"));
    let folder = files::users_folder_in(&tmp.unwrap_or("/var/tmp".into()));
    files::make_private_folder(&folder, "TMPDIR")
}
