//! Creates private folders in shared places such as `/var/tmp`, where another user could create
//! the same path first.

use std::fs::DirBuilder;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use crate::error::{AtPath, Result, refuse};

/// Returns the path of this user's git-agent folder in a temporary folder that all users share.
pub fn users_folder_in(shared: &Path) -> PathBuf {
    shared.join(format!("git-agent-{}", rustix::process::geteuid().as_raw()))
}

/// Creates `folder` if it is missing, checks that the user owns it and nobody else has access, and
/// returns its canonical path. If the check fails, the hint suggests changing `setting`.
pub fn make_private_folder(folder: &Path, setting: &str) -> Result<PathBuf> {
    let mut builder = DirBuilder::new();
    builder
        .recursive(true)
        .mode(0o700)
        .create(folder)
        .at(folder)?;
    let found = folder.symlink_metadata().at(folder)?;
    let is_users = found.uid() == rustix::process::geteuid().as_raw();
    if !found.is_dir() || !is_users || found.mode() & 0o077 != 0 {
        refuse!(
            "'{}' holds your jobs' files, so it must be a folder that only you can access", folder.display();
            "remove it, or set {setting} to another folder"
        );
    }
    folder.canonicalize().at(folder)
}
