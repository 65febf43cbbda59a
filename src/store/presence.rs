//! Which processes are using a job at the moment. Each kind of presence is a file lock in the job's
//! folder, so the kernel clears it when the process dies.

use std::path::PathBuf;

use super::{Project, Store};
use crate::error::Result;
use crate::files::Lock;
use crate::job::JobId;

/// A way in which a process can be using a job.
#[derive(Clone, Copy)]
pub enum Presence {
    /// A runner has the job in its queue.
    Queued,
    /// The runner is working on the job now.
    Running,
    /// A person has a command or an agent open in the job's worktree.
    Visited,
}

impl Presence {
    fn file(self, store: &Store, id: &JobId) -> PathBuf {
        let name = match self {
            Self::Queued => "held",
            Self::Running => "running",
            Self::Visited => "visited",
        };
        store.live_dir(id).join(name)
    }

    /// Takes the lock that marks this presence. Other processes see it until the lock is dropped.
    pub fn acquire(self, project: &Project, id: &JobId) -> Result<Lock> {
        let file = self.file(&project.store, id);
        match self {
            Self::Queued | Self::Running => Lock::wait(&file, project.cancel()),
            Self::Visited => Lock::share(&file),
        }
    }

    /// Returns whether any process holds the lock that marks this presence.
    pub fn is_present(self, store: &Store, id: &JobId) -> Result<bool> {
        let file = self.file(store, id);
        match self {
            Self::Queued | Self::Running => Lock::is_held(&file),
            Self::Visited => Lock::is_shared(&file),
        }
    }
}
