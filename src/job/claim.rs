//! Who is doing what with a job, told by locks alone.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use super::{Event, JobId, Project, Store};
use crate::error::{Result, refuse};
use crate::files::{self, Lock};
use crate::process;

/// The sole right to change the job of one id. Readers never touch this lock.
pub struct Claim {
    pub id: JobId,
    lock: Lock,
    file: PathBuf,
    live_dir: PathBuf,
}

/// A lock in a job's folder that tells readers something.
#[derive(Clone, Copy)]
pub enum Flag {
    /// A runner has the job in its queue.
    Held,
    /// That runner is working on it now.
    Running,
    /// A person has a command or an agent open in its worktree.
    Visited,
}

impl Claim {
    /// Its time is when the job's last stage ended, which the supervisor sets.
    pub fn file(store: &Store, id: &JobId) -> PathBuf {
        store.path("claims").join(id.folded())
    }

    pub fn try_take(store: &Store, id: &JobId) -> Result<Option<Self>> {
        store.prepare()?;
        let file = Self::file(store, id);
        let Some(lock) = Lock::try_take(&file)? else {
            return Ok(None);
        };
        // A request that is still there was meant for an earlier holder.
        files::remove(&stop_request(store, id))?;
        Ok(Some(Self {
            id: id.clone(),
            lock,
            file,
            live_dir: store.live_dir(id),
        }))
    }

    /// Waits for another command to be done with the job, but not for a run.
    pub fn take(project: &Project, id: &JobId) -> Result<Self> {
        Self::wait(
            project,
            id,
            || refuse!("job '{id}' is running"; "wait for it, or end the run with 'git agent stop {id}'"),
        )
    }

    /// Asks the job's runner, if it has one, to let go, and waits until it has.
    pub fn take_from_runner(project: &Project, id: &JobId) -> Result<Self> {
        Self::wait(project, id, || request_stop(&project.store, id))
    }

    fn wait(project: &Project, id: &JobId, if_held: impl Fn() -> Result<()>) -> Result<Self> {
        let mut attempts = 0;
        loop {
            if let Some(claim) = Self::try_take(&project.store, id)? {
                return Ok(claim);
            }
            if Flag::Held.is_up(&project.store, id) {
                if_held()?;
            }
            attempts += 1;
            if attempts == 50 {
                project.emit(Event::WaitingForJob(id));
            }
            std::thread::sleep(Duration::from_millis(attempts.min(100)));
        }
    }

    /// Claims several jobs in one order, so that two commands can't each wait for the other.
    pub fn take_all(project: &Project, ids: &[JobId]) -> Result<Vec<Self>> {
        process::allow_open_files(3 * ids.len() as u64 + 512);
        let mut sorted: Vec<_> = ids.iter().enumerate().collect();
        sorted.sort_by_key(|(_, id)| id.folded());
        if let Some(pair) = sorted
            .windows(2)
            .find(|pair| pair[0].1.folded() == pair[1].1.folded())
        {
            refuse!(
                "'{}' and '{}' are the same job id: case doesn't count",
                pair[0].1,
                pair[1].1
            );
        }
        let claims = sorted
            .into_iter()
            .map(|(at, id)| Ok((at, Self::take(project, id)?)));
        let mut claims = claims.collect::<Result<Vec<_>>>()?;
        claims.sort_by_key(|(at, _)| *at);
        Ok(claims.into_iter().map(|(_, claim)| claim).collect())
    }

    pub fn lock(&self) -> &Lock {
        &self.lock
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if !self.live_dir.exists() {
            let _ = fs::remove_file(&self.file);
        }
    }
}

impl Flag {
    fn file(self, store: &Store, id: &JobId) -> PathBuf {
        store.live_dir(id).join(match self {
            Self::Held => "held",
            Self::Running => "running",
            Self::Visited => "visited",
        })
    }

    /// The flag stays up until the lock is dropped or its process dies.
    pub fn raise(self, store: &Store, id: &JobId) -> Result<Lock> {
        let file = self.file(store, id);
        if matches!(self, Self::Visited) {
            Lock::share(&file)
        } else {
            Lock::wait(&file, &crate::cancel::Cancel::default())
        }
    }

    pub fn is_up(self, store: &Store, id: &JobId) -> bool {
        let file = self.file(store, id);
        match self {
            Self::Visited => file.exists() && matches!(Lock::try_take(&file), Ok(None)),
            _ => Lock::is_held(&file).unwrap_or(false),
        }
    }
}

fn stop_request(store: &Store, id: &JobId) -> PathBuf {
    store.path("stop").join(id.as_str())
}

/// A runner may hold many jobs and no pid is stored, so a stop is asked for with a file.
pub fn request_stop(store: &Store, id: &JobId) -> Result<()> {
    files::write(&stop_request(store, id), "")
}

pub fn stop_requests(store: &Store) -> Vec<JobId> {
    store.ids_in("stop")
}
