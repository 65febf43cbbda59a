//! The garbage: files that nobody needs, moved out of the way by one rename for the sweeper to
//! delete. Unlike the trash, it is never restored.

use std::fs;
use std::path::Path;

use super::Project;
use crate::error::{AtPath, Result};
use crate::files;

const GARBAGE_PREFIX: &str = ".git-agent-garbage-";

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

pub fn delete_garbage(project: &Project) -> Result<()> {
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
