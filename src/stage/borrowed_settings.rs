//! Lending a worktree a client's settings file that exists in the user's checkout but is not
//! tracked by git. The worktree has a symlink to the file for the length of one turn.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use super::StageContext;
use crate::error::{AtPath, Result};
use crate::files;

/// A symlink in the worktree to the checkout's settings file. Dropping this removes the symlink.
pub(super) struct BorrowedSettings {
    link: PathBuf,
    root: PathBuf,
}

impl BorrowedSettings {
    /// Links `path` in the worktree to the same path in the checkout. Returns `None` if the
    /// checkout has no such file, the worktree has its own, or the link would be outside the
    /// worktree.
    pub fn link(context: &StageContext, path: &Path) -> Result<Option<Self>> {
        let original = context.project.repo.home().join(path);
        let root = context.root().canonicalize().at(context.root())?;
        let link = root.join(path);
        // The symlink is already there if an earlier turn was killed.
        let is_linked = link.read_link().is_ok_and(|target| target == original);
        if !is_linked {
            if !original.is_file() || files::exists_no_follow(&link) || !is_inside(&link, &root) {
                return Ok(None);
            }
            context.worktree.exclude(&[path.to_owned()])?;
            files::make_parent(&link)?;
            symlink(&original, &link).at(&link)?;
        }
        Ok(Some(Self { link, root }))
    }
}

impl Drop for BorrowedSettings {
    fn drop(&mut self) {
        // Errors are ignored: git ignores a leftover symlink, and the next turn removes it.
        if self.link.is_symlink() && is_inside(&self.link, &self.root) {
            let _ = fs::remove_file(&self.link);
            let _ = self.link.parent().map(fs::remove_dir);
        }
    }
}

/// Whether `file` would be inside `root` once symlinks are resolved. An agent may have replaced the
/// file's folder with a symlink that leads out of the worktree.
fn is_inside(file: &Path, root: &Path) -> bool {
    let mut folders = file.ancestors().skip(1);
    let nearest = folders.find(|folder| files::exists_no_follow(folder));
    nearest.is_some_and(|folder| {
        folder
            .canonicalize()
            .is_ok_and(|real| real.starts_with(root))
    })
}
