//! Locks that the kernel releases when their holder dies, so that none is ever stale.

use std::fs::{File, TryLockError};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::error::{AtPath, Result};

#[derive(Debug)]
pub struct Lock(File);

impl Lock {
    /// Waits for sole use of `path`: a folder, or a file that is made if need be.
    pub fn wait(path: &Path) -> Result<Self> {
        loop {
            let file = open(path)?;
            file.lock().at(path)?;
            if let Some(lock) = Self::unless_deleted(file) {
                return Ok(lock);
            }
        }
    }

    /// Takes sole use of `path` if nobody has it.
    pub fn try_take(path: &Path) -> Result<Option<Self>> {
        let file = open(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Self::unless_deleted(file)),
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
    pub fn is_held(path: &Path) -> bool {
        File::open(path)
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// The lock as an empty standard input. If this process is killed, the child that was given it
    /// goes on holding the lock, so nobody tidies up under a child that is still at work.
    pub fn as_stdin(&self) -> io::Result<File> {
        self.0.try_clone()
    }

    /// The last holder may have deleted the file, and a lock on that keeps nobody out.
    fn unless_deleted(file: File) -> Option<Self> {
        file.metadata()
            .is_ok_and(|metadata| metadata.nlink() > 0)
            .then_some(Self(file))
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing isn't enough while a child has a copy of the descriptor.
        let _ = self.0.unlock();
    }
}

fn open(path: &Path) -> Result<File> {
    if path.is_dir() {
        return File::open(path).at(path);
    }
    super::make_parent(path)?;
    File::options()
        .read(true)
        .write(true)
        .create(true)
        .truncate(false)
        .open(path)
        .at(path)
}
