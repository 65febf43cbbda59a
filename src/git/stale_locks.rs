//! Removes git's stale lock files. A killed git leaves them behind, and they block later commands.
//!
//! A lock file doesn't record its owner, and `git commit` even closes its `index.lock` while the
//! editor is open. So a lock counts as stale only if no process has it open, and no running git
//! command could need it.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::discover;
use crate::error::Result;
use crate::files;

/// The longest that a program takes to update a ref or an index, if it isn't waiting for anything.
const LONGEST_LOCK_TIME: Duration = Duration::from_secs(1);

/// The lock files that belong to one worktree, and not to the whole repository.
const PER_WORKTREE: [&str; 3] = ["index.lock", "HEAD.lock", "ORIG_HEAD.lock"];

/// Git subcommands that may run for hours, and that keep the lock file open if they hold a lock.
const LONG_RUNNING_READERS: [&str; 8] = [
    "agent",
    "blame",
    "cat-file",
    "diff",
    "fsmonitor--daemon",
    "grep",
    "log",
    "show",
];

/// Deletes `<file>.lock` for each of `locked_files`, unless a process may still hold that lock.
pub fn clear_stale_locks(locked_files: &[PathBuf]) -> Result<()> {
    let mut found = Vec::new();
    for file in locked_files {
        let lock = file.with_added_extension("lock");
        if let Some(written) = files::changed_at(&lock) {
            found.push((lock, written));
        }
    }
    if found.is_empty() {
        return Ok(());
    }
    std::thread::sleep(LONGEST_LOCK_TIME);
    for (lock, written) in found {
        if !may_be_held(&lock)? && files::changed_at(&lock) == Some(written) {
            files::remove(&lock)?;
        }
    }
    Ok(())
}

fn may_be_held(lock: &Path) -> Result<bool> {
    if !Path::new("/proc/self").exists() {
        // Nothing here tells who holds a lock, and git's own error names one that is left over.
        return Ok(true);
    }
    let processes = files::children(Path::new("/proc"))?;
    Ok(processes
        .iter()
        .any(|process| has_open(process, lock) || is_git_that_needs(process, lock)))
}

/// Whether `process`, a folder in `/proc`, has `lock` open. Read errors count as "no", since the
/// process may have just exited or may belong to another user.
fn has_open(process: &Path, lock: &Path) -> bool {
    let descriptors = files::children(&process.join("fd")).unwrap_or_default();
    descriptors
        .iter()
        .any(|descriptor| fs::read_link(descriptor).is_ok_and(|file| file == lock))
}

fn is_git_that_needs(process: &Path, lock: &Path) -> bool {
    let Some(subcommand) = git_subcommand(process) else {
        return false;
    };
    if LONG_RUNNING_READERS.contains(&subcommand.as_str()) {
        return false;
    }
    let Ok(cwd) = fs::read_link(process.join("cwd")) else {
        return false;
    };
    let Some(git_dir) = discover::git_dir_above(&cwd) else {
        return false;
    };
    if PER_WORKTREE.contains(&files::name(lock)) {
        lock.parent() == Some(&git_dir)
    } else {
        lock.starts_with(discover::common_dir_of(&git_dir))
    }
}

/// Returns the git subcommand that `process` is running, or `None` if the process isn't git.
fn git_subcommand(process: &Path) -> Option<String> {
    let command_line = fs::read(process.join("cmdline")).ok()?;
    let command_line = String::from_utf8_lossy(&command_line);
    let mut words = command_line.split('\0');
    let program = files::name(Path::new(words.next()?));
    if program != "git" {
        return program.strip_prefix("git-").map(String::from);
    }
    while let Some(word) = words.next() {
        if word == "-c" || word == "-C" {
            words.next();
        } else if !word.starts_with('-') {
            return Some(word.to_owned());
        }
    }
    None
}
