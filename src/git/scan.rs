//! Whether a worktree is dirty, without a git process, for the cases that are beyond doubt.
//!
//! Git compares times in whole seconds, so it trusts no file written in the same second as the
//! index. In a fresh worktree that is every file, and each `git status` hashes them all again.
//! The index holds nanoseconds too, and with them only the last few files need hashing.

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

use super::{Oid, Repo, Worktree, repo};

/// None where only git can tell: after a touch, under a filter, with submodules, and so on.
/// A clean answer also covers files that the index says to assume unchanged.
pub fn is_dirty(repo: &Repo, worktree: &Worktree) -> Option<bool> {
    let hash = repo.gix()?.object_hash();
    let options = gix::index::decode::Options {
        thread_limit: Some(1),
        ..Default::default()
    };
    let index = gix::index::File::at(worktree.git_dir().join("index"), hash, true, options).ok()?;
    let staged = index
        .tree()
        .filter(|tree| tree.num_entries.is_some() && !index.is_sparse())?;
    if Oid::from(staged.id) != repo.tree_of(&repo.head(worktree.git_dir())?).ok()? {
        return Some(true);
    }
    let (untracked, found) = mpsc::channel();
    let scan = Scan {
        index: &index,
        root: worktree.root(),
        untracked,
    };
    if let Break(answer) = scan.folder(CWD, worktree.root().as_os_str(), b"", index.entries()) {
        return answer;
    }
    let untracked: Vec<_> = found.try_iter().collect();
    if untracked.is_empty() {
        return Some(false);
    }
    let gix = repo::open_gix(worktree.git_dir())?.to_thread_local();
    let mut excludes = gix
        .excludes(&index, None, Source::WorktreeThenIdMappingIfNotSkipped)
        .ok()?;
    for (path, kind) in untracked {
        let mode = if kind == FileType::Directory {
            Mode::DIR
        } else {
            Mode::FILE
        };
        if !excludes
            .at_path(Path::new(OsStr::from_bytes(&path)), Some(mode))
            .ok()?
            .is_excluded()
        {
            // A folder may hold nothing but ignored files, and gix doesn't read the worktree's own patterns.
            return (kind == FileType::RegularFile && !worktree.own_excludes().exists())
                .then_some(true);
        }
    }
    Some(false)
}

struct Scan<'a> {
    index: &'a State,
    root: &'a Path,
    untracked: Sender<(Vec<u8>, FileType)>,
}

impl Scan<'_> {
    /// Compares one folder with `entries`, the part of the index that starts with `prefix`. It breaks
    /// off with the answer as soon as there is one.
    fn folder(
        &self,
        parent: BorrowedFd,
        name: &OsStr,
        prefix: &[u8],
        mut entries: &[Entry],
    ) -> ControlFlow<Option<bool>> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let Ok(dir) = openat(parent, name, flags, rustix::fs::Mode::empty()) else {
            return Break(None);
        };
        let mut tracked: Vec<&[u8]> = vec![b".", b"..", b".git"];
        let mut folders = Vec::new();
        while let Some(entry) = entries.first() {
            let path = entry.path(self.index).as_bytes();
            let rest = &path[prefix.len()..];
            let Some(slash) = rest.find_byte(b'/') else {
                match self.file(dir.as_fd(), rest, entry) {
                    Some(false) => tracked.push(rest),
                    answer => return Break(answer),
                }
                entries = &entries[1..];
                continue;
            };
            let (name, prefix) = (&rest[..slash], &path[..=prefix.len() + slash]);
            let (inside, after) = entries
                .split_at(entries.partition_point(|it| it.path(self.index).starts_with(prefix)));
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
            return Break(None);
        };
        for found in listing {
            let Ok(found) = found else { return Break(None) };
            let name = found.file_name().to_bytes();
            if tracked.binary_search(&name).is_err() {
                let _ = self
                    .untracked
                    .send(([prefix, name].concat(), found.file_type()));
            }
        }
        Continue(())
    }

    fn file(&self, dir: BorrowedFd, name: &[u8], entry: &Entry) -> Option<bool> {
        let plain = !entry
            .flags
            .intersects(Flags::ASSUME_VALID | Flags::SKIP_WORKTREE);
        let found = statat(dir, name, AtFlags::SYMLINK_NOFOLLOW)
            .ok()
            .filter(|_| !entry.mode.is_submodule())?;
        if found.st_size as u32 != entry.stat.size {
            // A size of zero is git's mark on an entry that it doesn't trust.
            return (plain && entry.stat.size != 0).then_some(true);
        }
        if !same_stamps(&found, entry) {
            return None;
        }
        let written = self.index.timestamp();
        let settled = (i64::from(entry.stat.mtime.secs), entry.stat.mtime.nsecs)
            < (written.unix_seconds(), written.nanoseconds());
        let file = || self.root.join(OsStr::from_bytes(entry.path(self.index)));
        (settled || (entry.mode != Mode::SYMLINK && Oid::from(entry.id).is_content_of(&file())))
            .then_some(false)
    }
}

/// The index keeps the low 32 bits of each field. Any write or `chmod` moves the change time.
fn same_stamps(found: &Stat, entry: &Entry) -> bool {
    let (mtime, ctime) = (entry.stat.mtime, entry.stat.ctime);
    let executable = found.st_mode & 0o100 != 0;
    (found.st_mtime as u32, found.st_mtime_nsec as u32) == (mtime.secs, mtime.nsecs)
        && (found.st_ctime as u32, found.st_ctime_nsec as u32) == (ctime.secs, ctime.nsecs)
        && found.st_ino as u32 == entry.stat.ino
        && (entry.mode == Mode::SYMLINK || executable == (entry.mode == Mode::FILE_EXECUTABLE))
}
