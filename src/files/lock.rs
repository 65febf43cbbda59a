//! Locks that the kernel releases when their holder dies, so that none is ever stale.

use std::fs::{File, TryLockError};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};

use crate::cancel::{Cancel, TICK};
use crate::error::{AtPath, Result};

#[derive(Debug)]
pub struct Lock(File);

impl Lock {
    /// Waits for sole use of the file at `path`, which is made if need be.
    pub fn wait(path: &Path, cancel: &Cancel) -> Result<Self> {
        loop {
            let lock = Self::wait_on(open(path)?, path, cancel)?;
            if !is_deleted(&lock.0).at(path)? {
                return Ok(lock);
            }
        }
    }

    /// Waits for sole use of a folder. None if it isn't there, or its last holder took it away.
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
        // The kernel's wait can't be called off, so another thread does it. If this one gives up
        // meanwhile, that thread has nobody to hand the lock to, and drops it.
        let (sender, receiver) = mpsc::channel();
        std::thread::spawn(move || sender.send(file.lock().map(|()| Self(file))));
        loop {
            match receiver.recv_timeout(TICK) {
                Err(RecvTimeoutError::Timeout) => cancel.check()?,
                taken => return taken?.at(path),
            }
        }
    }

    /// Takes sole use of `path` if nobody has it.
    pub fn try_take(path: &Path) -> Result<Option<Self>> {
        let file = open(path)?;
        match file.try_lock() {
            Ok(()) if is_deleted(&file).at(path)? => Ok(None),
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).at(path),
        }
    }

    /// Marks `path` as in use, along with any number of others.
    pub fn share(path: &Path) -> Result<Self> {
        let file = open(path)?;
        file.lock_shared().at(path)?;
        Ok(Self(file))
    }

    /// Whether someone has sole use of `path`. It writes nothing, and askers don't see each other.
    pub fn is_held(path: &Path) -> Result<bool> {
        probe(path, File::try_lock_shared)
    }

    /// Whether anyone has marked `path` with [`Self::share`].
    pub fn is_shared(path: &Path) -> Result<bool> {
        probe(path, File::try_lock)
    }

    /// The lock as an empty standard input. If this process is killed, the child that was given it
    /// goes on holding the lock, so nobody tidies up under a child that is still at work.
    pub fn as_stdin(&self) -> io::Result<File> {
        self.0.try_clone()
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing isn't enough while a child has a copy of the descriptor.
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

/// The last holder may have deleted the file, and a lock on a deleted file keeps nobody out.
fn is_deleted(file: &File) -> io::Result<bool> {
    Ok(file.metadata()?.nlink() == 0)
}

/// A lock goes along with a folder that is moved, and says nothing of the next one at `path`.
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
