//! Who is at a job now. Each is a lock in the job's folder, and so goes when its process dies.

use std::path::PathBuf;

use super::{JobId, Project, Store};
use crate::error::Result;
use crate::files::Lock;

#[derive(Clone, Copy)]
pub enum Presence {
    /// A runner has the job in its queue.
    Held,
    /// That runner is working on it now.
    Running,
    /// A person has a command or an agent open in its worktree.
    Visited,
}

impl Presence {
    fn file(self, store: &Store, id: &JobId) -> PathBuf {
        let name = match self {
            Self::Held => "held",
            Self::Running => "running",
            Self::Visited => "visited",
        };
        store.live_dir(id).join(name)
    }

    /// Others see the presence until the lock is dropped.
    pub fn show(self, project: &Project, id: &JobId) -> Result<Lock> {
        let file = self.file(&project.store, id);
        match self {
            Self::Held | Self::Running => Lock::wait(&file, project.cancel()),
            Self::Visited => Lock::share(&file),
        }
    }

    pub fn is_there(self, store: &Store, id: &JobId) -> Result<bool> {
        let file = self.file(store, id);
        match self {
            Self::Held | Self::Running => Lock::is_held(&file),
            Self::Visited => Lock::is_shared(&file),
        }
    }
}
