//! Claims, which are exclusive locks on jobs, and requests that a runner stop a job and release it.

use std::path::PathBuf;
use std::time::Duration;

use super::presence::Presence;
use super::{Event, Project, Store};
use crate::error::{Result, refuse};
use crate::files::{self, Lock};
use crate::job::{Job, JobId};
use crate::process;

/// After this many tries, about a second, the user is told what the command is waiting for.
const SILENT_TRIES: u64 = 50;
/// A claimed job has its claim and its `queued` lock open.
const FILES_PER_CLAIM: usize = 2;
/// The most files that running one job, or one landing, has open: locks, logs and pipes.
const FILES_PER_WORKER: usize = 28;
/// The files that the process has open whatever it does.
const FILES_FOR_PROCESS: usize = 20;

/// The exclusive lock needed to change the job with a given id. Readers never take this lock.
pub struct Claim {
    pub id: JobId,
    lock: Lock,
    file: PathBuf,
    store: Store,
}

/// What to do when claiming a job that a runner has already claimed.
#[derive(Clone, Copy)]
pub enum IfRunning {
    /// Return an error.
    Refuse,
    /// Ask the runner to stop the job, and wait for the claim.
    Stop,
}

impl Claim {
    fn file(store: &Store, id: &JobId) -> PathBuf {
        store.path("claims").join(id.case_folded())
    }

    pub fn try_take(store: &Store, id: &JobId) -> Result<Option<Self>> {
        store.prepare()?;
        let file = Self::file(store, id);
        let Some(lock) = Lock::try_take(&file)? else {
            return Ok(None);
        };
        // Any remaining stop request was meant for an earlier holder of the claim.
        files::remove(&stop_request(store, id))?;
        Ok(Some(Self {
            id: id.clone(),
            lock,
            file,
            store: store.clone(),
        }))
    }

    /// Claims the job, waiting for any other command to release it. `if_running` says what to do if
    /// that command is a runner.
    pub fn take(project: &Project, id: &JobId, if_running: IfRunning) -> Result<Self> {
        let mut tries = 0;
        loop {
            if let Some(claim) = Self::try_take(&project.store, id)? {
                return Ok(claim);
            }
            if Presence::Queued.is_present(&project.store, id)? {
                match if_running {
                    IfRunning::Stop => request_stop(&project.store, id)?,
                    IfRunning::Refuse => refuse!(
                        "job '{id}' is running";
                        "wait for it, or end the run with 'git agent stop {id}'"
                    ),
                }
            }
            tries += 1;
            if tries == SILENT_TRIES {
                project.emit(Event::WaitingForJob(id));
            }
            project.cancel().check()?;
            std::thread::sleep(Duration::from_millis(tries.min(100)));
        }
    }

    /// Returns how many jobs this process can claim and still have the open files to work on one of
    /// them. It first tries to raise the limit, to make room for `wanted` jobs.
    pub fn capacity(wanted: usize) -> usize {
        let limit = raise_limit(wanted, 1);
        (limit.saturating_sub(FILES_FOR_PROCESS + FILES_PER_WORKER) / FILES_PER_CLAIM).max(1)
    }

    /// Returns how many of `claimed` jobs can be worked on at once, as far as open files go.
    pub fn workers(claimed: usize) -> usize {
        let limit = raise_limit(claimed, claimed);
        (limit.saturating_sub(FILES_FOR_PROCESS + claimed * FILES_PER_CLAIM) / FILES_PER_WORKER)
            .max(1)
    }

    /// Claims several jobs, and returns the claims in the order of `ids`.
    pub fn take_all(project: &Project, ids: &[JobId]) -> Result<Vec<Self>> {
        let capacity = Self::capacity(ids.len());
        if ids.len() > capacity {
            refuse!(
                "the limit on open files allows only {capacity} jobs at once";
                "name fewer, or raise it with 'ulimit -n'"
            );
        }
        // Every command takes claims in the same order, which prevents deadlock.
        let mut sorted: Vec<_> = ids.iter().enumerate().collect();
        sorted.sort_by_key(|(_, id)| id.case_folded());
        for [(_, one), (_, other)] in sorted.array_windows() {
            if one.case_folded() == other.case_folded() {
                refuse!("'{one}' and '{other}' are the same job id: ids are case-insensitive");
            }
        }
        let mut claims = Vec::new();
        for (position, id) in sorted {
            claims.push((position, Self::take(project, id, IfRunning::Refuse)?));
        }
        claims.sort_by_key(|(position, _)| *position);
        Ok(claims.into_iter().map(|(_, claim)| claim).collect())
    }

    /// Writes the job's record, which can't be done without a claim.
    pub fn save(&self, job: &Job) -> Result<()> {
        assert_eq!(job.id, self.id, "a claim writes only its own job's record");
        self.store.save(job)
    }

    /// Writes the record of a job that has just finished or been restored, and moves its logs to
    /// the folder for that state.
    pub fn move_and_save(&self, job: &Job) -> Result<()> {
        assert_eq!(job.id, self.id, "a claim writes only its own job's record");
        self.store.move_and_save(job)
    }

    pub fn lock(&self) -> &Lock {
        &self.lock
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if !self.store.live_dir(&self.id).exists() {
            // Ignore a failure: a leftover lock file is harmless.
            let _ = std::fs::remove_file(&self.file);
        }
    }
}

fn stop_request(store: &Store, id: &JobId) -> PathBuf {
    store.path("stop").join(id.as_str())
}

/// Asks the job's runner to stop the job. The request is a file rather than a signal, because a
/// runner may have many jobs and its pid isn't stored.
pub fn request_stop(store: &Store, id: &JobId) -> Result<()> {
    files::write(&stop_request(store, id), "")
}

/// Returns the ids of the jobs that have a pending stop request.
pub fn stop_requests(store: &Store) -> Result<Vec<JobId>> {
    store.ids_in("stop")
}

fn raise_limit(claims: usize, workers: usize) -> usize {
    // Stages inherit the limit, so it is raised no further than needed. The last term is a margin.
    let wanted = claims * FILES_PER_CLAIM + workers.min(64) * FILES_PER_WORKER + 512;
    usize::try_from(process::raise_open_file_limit(wanted as u64)).unwrap_or(usize::MAX)
}
