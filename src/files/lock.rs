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
    /// Waits for sole use of `path`: a folder, or a file that is made if need be.
    pub fn wait(path: &Path, cancel: &Cancel) -> Result<Self> {
        if let Some(lock) = Self::try_take(path)? {
            return Ok(lock);
        }
        // The kernel's wait can't be called off, so another thread does it. If this one gives up
        // meanwhile, that thread has nobody to hand the lock to, and drops it.
        let (sender, receiver) = mpsc::channel();
        let path = path.to_owned();
        std::thread::spawn(move || sender.send(Self::wait_for_ever(&path)));
        loop {
            match receiver.recv_timeout(TICK) {
                Err(RecvTimeoutError::Timeout) => cancel.check()?,
                taken => return taken?,
            }
        }
    }

    fn wait_for_ever(path: &Path) -> Result<Self> {
        loop {
            let file = open(path)?;
            file.lock().at(path)?;
            if !is_deleted(&file).at(path)? {
                return Ok(Self(file));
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
