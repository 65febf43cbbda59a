//! File locks that the kernel releases when their holder dies, so a lock is never stale.

use std::fs::{File, TryLockError};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};

use crate::cancel::{Cancel, TICK};
use crate::error::{AtPath, Result};

/// An advisory lock on a file or a folder, which is released on drop.
#[derive(Debug)]
pub struct Lock(File);

impl Lock {
    /// Waits for an exclusive lock on the file at `path`, and creates the file if it is missing.
    pub fn wait(path: &Path, cancel: &Cancel) -> Result<Self> {
        loop {
            let lock = Self::wait_on(open(path)?, path, cancel)?;
            if !is_deleted(&lock.0).at(path)? {
                return Ok(lock);
            }
        }
    }

    /// Waits for an exclusive lock on a folder. Returns `None` if the folder doesn't exist, or the
    /// previous holder moved or deleted it.
    pub fn wait_for_folder(path: &Path, cancel: &Cancel) -> Result<Option<Self>> {
        while let Some(folder) = super::optional(File::open(path)).at(path)? {
            let lock = Self::wait_on(folder, path, cancel)?;
            if is_still_at(&lock.0, path).at(path)? {
                return Ok(Some(lock));
            }
        }
        Ok(None)
    }

    fn wait_on(file: File, path: &Path, cancel: &Cancel) -> Result<Self> {
        if file.try_lock().is_ok() {
            return Ok(Self(file));
        }
        // A blocking lock call can't be cancelled, so another thread makes it. If this thread is
        // cancelled first, the other thread's send fails, which drops the lock.
        let (sender, receiver) = mpsc::channel();
        std::thread::spawn(move || sender.send(file.lock().map(|()| Self(file))));
        loop {
            match receiver.recv_timeout(TICK) {
                Err(RecvTimeoutError::Timeout) => cancel.check()?,
                taken => return taken?.at(path),
            }
        }
    }

    /// Takes an exclusive lock on `path` without waiting. Returns `None` if the file is already
    /// locked, or has just been deleted.
    pub fn try_take(path: &Path) -> Result<Option<Self>> {
        let file = open(path)?;
        match file.try_lock() {
            Ok(()) if is_deleted(&file).at(path)? => Ok(None),
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).at(path),
        }
    }

    /// Takes a shared lock on `path`, which any number of holders can have at once.
    pub fn share(path: &Path) -> Result<Self> {
        let file = open(path)?;
        file.lock_shared().at(path)?;
        Ok(Self(file))
    }

    /// Whether anyone holds an exclusive lock on `path`. It writes nothing, and concurrent callers
    /// don't mistake each other for a holder.
    pub fn is_held(path: &Path) -> Result<bool> {
        probe(path, File::try_lock_shared)
    }

    /// Whether anyone holds a lock on `path`, including a shared one from [`Self::share`].
    pub fn is_shared(path: &Path) -> Result<bool> {
        probe(path, File::try_lock)
    }

    /// Duplicates the lock's descriptor, for use as a child's empty standard input. If this process
    /// is killed, the child still holds the lock, so nobody cleans up while the child is running.
    pub fn as_stdin(&self) -> io::Result<File> {
        self.0.try_clone()
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing the file wouldn't release the lock while a child has a copy of the descriptor.
        let _ = self.0.unlock();
    }
}

/// Whether `attempt` would have to wait for a lock on `path`.
fn probe(path: &Path, attempt: fn(&File) -> Result<(), TryLockError>) -> Result<bool> {
    let Some(file) = super::optional(File::open(path)).at(path)? else {
        return Ok(false);
    };
    match attempt(&file) {
        Ok(()) => {
            file.unlock().at(path)?;
            Ok(false)
        }
        Err(TryLockError::WouldBlock) => Ok(true),
        Err(TryLockError::Error(error)) => Err(error).at(path),
    }
}

/// Whether the file has been unlinked, as its previous holder may have done. A lock on a deleted
/// file excludes nobody.
fn is_deleted(file: &File) -> io::Result<bool> {
    Ok(file.metadata()?.nlink() == 0)
}

/// Whether the open `folder` is still the one at `path`. A lock follows a folder that is moved, and
/// doesn't cover a new folder at the old path.
fn is_still_at(folder: &File, path: &Path) -> io::Result<bool> {
    let held = folder.metadata()?;
    let there = super::optional(path.metadata())?;
    Ok(there.is_some_and(|there| (there.dev(), there.ino()) == (held.dev(), held.ino())))
}

fn open(path: &Path) -> Result<File> {
    super::make_parent(path)?;
    File::options()
        .read(true)
        .write(true)
        .create(true)
        .truncate(false)
        .open(path)
        .at(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_that_is_not_there_is_not_made() {
        let top = tempfile::tempdir().unwrap();
        let folder = top.path().join("folder");
        let lock = Lock::wait_for_folder(&folder, &Cancel::default()).unwrap();
        assert!(lock.is_none());
        assert!(!folder.exists());
    }

    #[test]
    fn a_folder_that_was_moved_is_told_from_the_next_one_in_its_place() {
        let top = tempfile::tempdir().unwrap();
        let folder = top.path().join("folder");
        std::fs::create_dir(&folder).unwrap();
        let held = File::open(&folder).unwrap();
        assert!(is_still_at(&held, &folder).unwrap());
        std::fs::rename(&folder, top.path().join("moved")).unwrap();
        assert!(!is_still_at(&held, &folder).unwrap());
        std::fs::create_dir(&folder).unwrap();
        assert!(!is_still_at(&held, &folder).unwrap());
    }
}
