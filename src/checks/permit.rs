//! Locking that lets checks run concurrently, or lets one run alone, across all of git-agent's
//! processes in a repository.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use crate::cancel::TICK;
use crate::error::Result;
use crate::files::{self, Lock};
use crate::store::{Project, SharedLock};

/// A check that is waiting to run alone stops other checks from starting for at least this long.
const MIN_PRIORITY_TIME: Duration = Duration::from_secs(60);

/// Permission for one run of the checks, either beside other runs or alone. Released on drop.
pub(super) struct CheckPermit {
    /// The lock that every run needs in order to start. It is kept only by a run that is alone.
    start: Option<Lock>,
    _running: Lock,
    /// Whether no other checks were running when this run began.
    started_alone: bool,
    /// Every run writes a unique token to the same file when it starts. A different token in the
    /// file means that another run has started since.
    token: String,
}

fn running_lock(project: &Project) -> PathBuf {
    project.store.path("locks/checks-running")
}

fn token_file(project: &Project) -> PathBuf {
    project.store.path("locks/latest-check")
}

impl CheckPermit {
    pub fn beside_others(project: &Project) -> Result<Self> {
        let _start = project.lock(SharedLock::CheckStart)?;
        Self::begin(project, None)
    }

    /// Waits until no other checks are running, and stops others from starting until dropped.
    ///
    /// `usual_time` is how long the checks normally take. A running check that takes far longer may
    /// hang until its timeout, so after a while other checks are allowed to start during the wait.
    pub fn alone(project: &Project, usual_time: Duration) -> Result<Self> {
        let priority_time = MIN_PRIORITY_TIME.max(usual_time * 10);
        loop {
            let mut start = Some(project.lock(SharedLock::CheckStart)?);
            let began = Instant::now();
            while Lock::is_shared(&running_lock(project))? {
                start.take_if(|_| began.elapsed() > priority_time);
                project.cancel().check()?;
                std::thread::sleep(TICK / 4);
            }
            if start.is_some() {
                return Self::begin(project, start);
            }
        }
    }

    /// Registers the run as started. The caller must hold [`SharedLock::CheckStart`].
    fn begin(project: &Project, start: Option<Lock>) -> Result<Self> {
        let started_alone = start.is_some() || !Lock::is_shared(&running_lock(project))?;
        let token = format!("{} {}", std::process::id(), jiff::Timestamp::now());
        files::write(&token_file(project), &token)?;
        Ok(Self {
            start,
            _running: Lock::share(&running_lock(project))?,
            started_alone,
            token,
        })
    }

    /// Whether no other check has been running at any time since this run began.
    pub fn has_been_alone(&self, project: &Project) -> Result<bool> {
        let latest = files::read_line(&token_file(project))?;
        Ok(self.start.is_some() || (self.started_alone && latest.as_ref() == Some(&self.token)))
    }
}
