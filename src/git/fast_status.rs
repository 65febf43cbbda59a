//! A fast check of whether a worktree is dirty, with no git process. It answers only when it is
//! certain, and otherwise the caller runs git.
//!
//! Git compares times in whole seconds, so it distrusts any file written in the same second as the
//! index. In a fresh worktree that is every file, and each `git status` hashes them all again.
//! The index also stores nanoseconds. By comparing those, this check hashes only the last few files
//! that were written.

use std::ffi::OsStr;
use std::ops::ControlFlow::{self, Break, Continue};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::mpsc::{self, Sender};

use gix::bstr::ByteSlice;
use gix::index::entry::{Flags, Mode};
use gix::index::{Entry, State};
use gix::worktree::stack::state::ignore::Source;
use rayon::prelude::*;
use rustix::fs::{AtFlags, CWD, Dir, FileType, OFlags, Stat, openat, statat};

use super::{Oid, Repo, StatusEntry, Worktree, repo};
use crate::error::Result;
use crate::git::fast_status;

/// The answer of the fast check.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ScanResult {
    /// Nothing has changed, not even in the files that the index marks as assume-unchanged.
    Clean,
    Dirty,
    /// Only git can tell. For example, a file was touched or has a filter, the worktree has
    /// submodules, or a read failed.
    Unsure,
}

pub fn scan(repo: &Repo, worktree: &Worktree) -> ScanResult {
    try_scan(repo, worktree).unwrap_or(ScanResult::Unsure)
}

/// Returns `None` if something could not be read. The caller then runs git, which reports the
/// error.
fn try_scan(repo: &Repo, worktree: &Worktree) -> Option<ScanResult> {
    let hash = repo.gix()?.object_hash();
    let options = gix::index::decode::Options {
        thread_limit: Some(1),
        ..Default::default()
    };
    let index = gix::index::File::at(worktree.git_dir().join("index"), hash, true, options).ok()?;
    let staged = index.tree()?;
    let is_outdated = staged.num_entries.is_none();
    if is_outdated || index.is_sparse() {
        return Some(ScanResult::Unsure);
    }
    let head = repo.head(worktree.git_dir()).ok()??;
    if Oid::from(staged.id) != repo.tree_of(&head).ok()? {
        return Some(ScanResult::Dirty);
    }
    let (untracked, found) = mpsc::channel();
    let scan = Scan {
        index: &index,
        root: worktree.root(),
        untracked,
    };
    if let Break(answer) = scan.folder(CWD, worktree.root().as_os_str(), b"", index.entries()) {
        return Some(answer);
    }
    check_untracked(worktree, &index, found.try_iter().collect())
}

/// Decides whether the untracked paths make the worktree dirty. It is clean if all are ignored.
fn check_untracked(
    worktree: &Worktree,
    index: &State,
    untracked: Vec<(Vec<u8>, FileType)>,
) -> Option<ScanResult> {
    if untracked.is_empty() {
        return Some(ScanResult::Clean);
    }
    let gix = repo::open_gix(worktree.git_dir())?.to_thread_local();
    let mut excludes = gix
        .excludes(index, None, Source::WorktreeThenIdMappingIfNotSkipped)
        .ok()?;
    for (path, kind) in untracked {
        let mode = if kind == FileType::Directory {
            Mode::DIR
        } else {
            Mode::FILE
        };
        let path = Path::new(OsStr::from_bytes(&path));
        if excludes.at_path(path, Some(mode)).ok()?.is_excluded() {
            continue;
        }
        // Leave two cases to git: a folder may contain only ignored files, and gix doesn't read the
        // worktree's own excludes file.
        if kind != FileType::RegularFile || worktree.own_excludes().exists() {
            return Some(ScanResult::Unsure);
        }
        return Some(ScanResult::Dirty);
    }
    Some(ScanResult::Clean)
}

struct Scan<'a> {
    index: &'a State,
    root: &'a Path,
    untracked: Sender<(Vec<u8>, FileType)>,
}

impl Scan<'_> {
    /// Compares one folder recursively with `entries`, the index entries that start with `prefix`.
    /// Returns `Break` as soon as a tracked file is not certainly clean, or a read fails.
    fn folder(
        &self,
        parent: BorrowedFd,
        name: &OsStr,
        prefix: &[u8],
        mut entries: &[Entry],
    ) -> ControlFlow<ScanResult> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let Ok(dir) = openat(parent, name, flags, rustix::fs::Mode::empty()) else {
            return Break(ScanResult::Unsure);
        };
        let mut tracked: Vec<&[u8]> = vec![b".", b"..", b".git"];
        let mut folders = Vec::new();
        while let Some(entry) = entries.first() {
            let path = entry.path(self.index).as_bytes();
            let rest = &path[prefix.len()..];
            let Some(slash) = rest.find_byte(b'/') else {
                match self.file(dir.as_fd(), rest, entry) {
                    ScanResult::Clean => tracked.push(rest),
                    answer => return Break(answer),
                }
                entries = &entries[1..];
                continue;
            };
            let name = &rest[..slash];
            let prefix = &path[..=prefix.len() + slash];
            let count = entries.partition_point(|entry| entry.path(self.index).starts_with(prefix));
            let (inside, after) = entries.split_at(count);
            tracked.push(name);
            folders.push((OsStr::from_bytes(name), prefix, inside));
            entries = after;
        }
        folders
            .into_par_iter()
            .try_for_each(|(name, prefix, inside)| {
                self.folder(dir.as_fd(), name, prefix, inside)
            })?;
        tracked.sort_unstable();
        let Ok(listing) = Dir::new(dir) else {
            return Break(ScanResult::Unsure);
        };
        for found in listing {
            let Ok(found) = found else {
                return Break(ScanResult::Unsure);
            };
            let name = found.file_name().to_bytes();
            if tracked.binary_search(&name).is_err() {
                let _ = self
                    .untracked
                    .send(([prefix, name].concat(), found.file_type()));
            }
        }
        Continue(())
    }

    fn file(&self, dir: BorrowedFd, name: &[u8], entry: &Entry) -> ScanResult {
        if entry.mode.is_submodule() {
            return ScanResult::Unsure;
        }
        let Ok(found) = statat(dir, name, AtFlags::SYMLINK_NOFOLLOW) else {
            return ScanResult::Unsure;
        };
        if found.st_size as u32 != entry.stat.size {
            let is_hidden = entry
                .flags
                .intersects(Flags::ASSUME_VALID | Flags::SKIP_WORKTREE);
            // Git sets the size to zero in an entry whose timestamps it doesn't trust.
            if is_hidden || entry.stat.size == 0 {
                return ScanResult::Unsure;
            }
            return ScanResult::Dirty;
        }
        if stat_matches(&found, entry)
            && (self.is_older_than_index(entry) || self.content_matches(entry))
        {
            ScanResult::Clean
        } else {
            ScanResult::Unsure
        }
    }

    /// Whether the file was written before the index. If not, it may have been written again within
    /// the same clock tick, which its timestamps wouldn't show.
    fn is_older_than_index(&self, entry: &Entry) -> bool {
        let index_time = self.index.timestamp();
        let file_time = entry.stat.mtime;
        (i64::from(file_time.secs), file_time.nsecs)
            < (index_time.unix_seconds(), index_time.nanoseconds())
    }

    fn content_matches(&self, entry: &Entry) -> bool {
        let file = self.root.join(OsStr::from_bytes(entry.path(self.index)));
        entry.mode != Mode::SYMLINK && matches!(Oid::from(entry.id).is_content_of(&file), Ok(true))
    }
}

/// Whether a file's times, inode and executable bit match its index entry. The index keeps the low
/// 32 bits of each field. Any write or `chmod` updates the ctime.
fn stat_matches(found: &Stat, entry: &Entry) -> bool {
    let gix::index::entry::Stat { mtime, ctime, .. } = entry.stat;
    let executable = found.st_mode & 0o100 != 0;
    (found.st_mtime as u32, found.st_mtime_nsec as u32) == (mtime.secs, mtime.nsecs)
        && (found.st_ctime as u32, found.st_ctime_nsec as u32) == (ctime.secs, ctime.nsecs)
        && found.st_ino as u32 == entry.stat.ino
        && (entry.mode == Mode::SYMLINK || executable == (entry.mode == Mode::FILE_EXECUTABLE))
}

impl Worktree {
    /// Returns the same as [`Self::changes`], but runs no git if the fast check finds it clean.
    pub fn changes_with_fast_path(&self, repo: &Repo) -> Result<Vec<StatusEntry>> {
        match fast_status::scan(repo, self) {
            ScanResult::Clean => Ok(Vec::new()),
            ScanResult::Dirty | ScanResult::Unsure => self.changes(),
        }
    }

    /// Whether there is anything to commit.
    pub fn is_dirty(&self, repo: &Repo) -> Result<bool> {
        if self.is_merging() {
            return Ok(true);
        }
        match fast_status::scan(repo, self) {
            ScanResult::Clean => Ok(false),
            ScanResult::Dirty => Ok(true),
            ScanResult::Unsure => Ok(!self.changes()?.is_empty()),
        }
    }
}
