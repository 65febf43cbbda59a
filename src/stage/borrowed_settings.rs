//! A file of a client's settings that the checkout has and git doesn't track. A symlink to it stands
//! in the worktree for one turn.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use super::StageContext;
use crate::error::{AtPath, Result};
use crate::files;

/// Dropping it removes the symlink.
pub(super) struct BorrowedSettings {
    link: PathBuf,
    root: PathBuf,
}

impl BorrowedSettings {
    /// None if the checkout has no such file, or the worktree has one of its own.
    pub fn link(context: &StageContext, path: &Path) -> Result<Option<Self>> {
        let original = context.project.repo.home().join(path);
        let root = context.root().canonicalize().at(context.root())?;
        let link = root.join(path);
        // A turn that was killed has left its symlink.
        let is_linked = link.read_link().is_ok_and(|target| target == original);
        if !is_linked {
            if !original.is_file() || files::occupied(&link) || !is_inside(&link, &root) {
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
        // A symlink that stays is ignored by git, and the next turn removes it.
        if self.link.is_symlink() && is_inside(&self.link, &self.root) {
            let _ = fs::remove_file(&self.link);
            let _ = self.link.parent().map(fs::remove_dir);
        }
    }
}

/// An agent may have made the file's folder a symlink that leads out of the worktree.
fn is_inside(file: &Path, root: &Path) -> bool {
    let mut folders = file.ancestors().skip(1);
    let nearest = folders.find(|folder| files::occupied(folder));
    nearest.is_some_and(|folder| {
        folder
            .canonicalize()
            .is_ok_and(|real| real.starts_with(root))
    })
}
