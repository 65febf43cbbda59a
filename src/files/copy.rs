//! Copies directory trees in parallel, by reflink where the filesystem supports it, and preserves
//! modes, symlinks and times. Nothing that already exists at the destination is overwritten.

use std::fs::{self, File, FileTimes};
use std::io::{self, ErrorKind};

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use rayon::prelude::*;

use crate::error::{Result, WrapErr};

/// Copies files and folders, with an optional filter and progress callback.
pub struct Copier<'a> {
    skip: &'a (dyn Fn(&Path, bool) -> bool + Sync),
    progress: &'a (dyn Fn(u64) + Sync),
    copied: AtomicU64,
}

impl<'a> Copier<'a> {
    pub fn new() -> Self {
        Self {
            skip: &|_, _| false,
            progress: &|_| (),
            copied: AtomicU64::new(0),
        }
    }

    /// Skips each source path for which `skip(path, is_folder)` returns `true`.
    pub fn skipping(self, skip: &'a (dyn Fn(&Path, bool) -> bool + Sync)) -> Self {
        Self { skip, ..self }
    }

    /// Calls `progress` with the running count of files after every thousand.
    pub fn reporting(self, progress: &'a (dyn Fn(u64) + Sync)) -> Self {
        Self { progress, ..self }
    }

    /// Copies a file, a symlink or a whole folder. Does nothing if `from` doesn't exist.
    pub fn tree(&self, from: &Path, to: &Path) -> Result<()> {
        super::make_parent(to)?;
        match super::optional(from.symlink_metadata())? {
            Some(metadata) => self.entry(from, to, metadata.file_type()),
            None => Ok(()),
        }
    }

    fn entry(&self, from: &Path, to: &Path, kind: fs::FileType) -> Result<()> {
        if (self.skip)(from, kind.is_dir()) {
            return Ok(());
        }
        if kind.is_dir() {
            return self.folder(from, to);
        }
        let copied = self.copied.fetch_add(1, Ordering::Relaxed) + 1;
        if copied.is_multiple_of(1000) {
            (self.progress)(copied);
        }
        let result = if kind.is_file() {
            copy_file(from, to)
        } else if kind.is_symlink() {
            copy_symlink(from, to)
        } else {
            // Sockets, pipes and devices hold no content.
            Ok(())
        };
        check_copied(result, from)
    }

    fn folder(&self, from: &Path, to: &Path) -> Result<()> {
        let made = fs::create_dir(to);
        let fresh = made.is_ok();
        check_copied(made, from)?;
        // If the destination exists and isn't a real folder, skip it. Following a symlink there
        // would write outside the destination.
        if !fresh
            && !to
                .symlink_metadata()
                .is_ok_and(|metadata| metadata.is_dir())
        {
            return Ok(());
        }
        let entries = match fs::read_dir(from).and_then(Iterator::collect::<io::Result<Vec<_>>>) {
            Ok(entries) => entries,
            Err(error) => return check_copied(Err(error), from),
        };
        // The files of one folder are copied on one thread, as the kernel would serialise them.
        let (folders, others): (Vec<_>, Vec<_>) = entries
            .iter()
            .partition(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        let copy = |entry: &fs::DirEntry| {
            self.entry(
                &entry.path(),
                &to.join(entry.file_name()),
                entry.file_type()?,
            )
        };
        let (folders, others) = rayon::join(
            || folders.into_par_iter().try_for_each(copy),
            || others.into_iter().try_for_each(copy),
        );
        folders?;
        others?;
        if fresh {
            check_copied(copy_metadata(from, to), from)?;
        }
        Ok(())
    }
}

/// Adds the path to a copy error. Two errors are ignored: the destination already exists, or the
/// source was deleted during the copy.
fn check_copied(result: io::Result<()>, from: &Path) -> Result<()> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::AlreadyExists | ErrorKind::NotFound) => {
            Ok(())
        }
        other => other.wrap_err_with(|| format!("cannot copy '{}'", from.display())),
    }
}

fn copy_symlink(from: &Path, to: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(fs::read_link(from)?, to)
}

fn copy_file(from: &Path, to: &Path) -> io::Result<()> {
    reflink_copy::reflink_or_copy(from, to)?;
    copy_metadata(from, to)
}

fn copy_metadata(from: &Path, to: &Path) -> io::Result<()> {
    let (source, target) = (from.metadata()?, File::open(to)?);
    target.set_times(
        FileTimes::new()
            .set_accessed(source.accessed()?)
            .set_modified(source.modified()?),
    )?;
    target.set_permissions(source.permissions())
}
