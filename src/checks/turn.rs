//! Running checks side by side, or one with no other, across all of git-agent's processes.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use crate::cancel::TICK;
use crate::error::Result;
use crate::files::{self, Lock};
use crate::job::{Project, SharedLock};

/// For at least this long, a check that waits to run alone keeps others from starting.
const LEAST_PRECEDENCE: Duration = Duration::from_secs(60);

pub(super) struct Turn {
    /// Held by a check that runs alone.
    start: Option<Lock>,
    _running: Lock,
    was_first: bool,
    /// Every turn writes its own token to one file, so a later turn shows there.
    token: String,
}

fn running_lock(project: &Project) -> PathBuf {
    project.store.path("locks/checks-running")
}

fn token_file(project: &Project) -> PathBuf {
    project.store.path("locks/latest-check")
}

impl Turn {
    pub fn beside_others(project: &Project) -> Result<Self> {
        let _start = project.lock(SharedLock::CheckStart)?;
        Self::begin(project, None)
    }

    /// `usual_time` is what the checks take. One that takes far longer may hang until its time limit,
    /// and the others must not all wait for that.
    pub fn alone(project: &Project, usual_time: Duration) -> Result<Self> {
        let precedence = LEAST_PRECEDENCE.max(usual_time * 10);
        loop {
            let mut start = Some(project.lock(SharedLock::CheckStart)?);
            let began = Instant::now();
            while Lock::is_shared(&running_lock(project))? {
                start.take_if(|_| began.elapsed() > precedence);
                project.cancel().check()?;
                std::thread::sleep(TICK / 4);
            }
            if start.is_some() {
                return Self::begin(project, start);
            }
        }
    }

    /// The caller holds [`SharedLock::CheckStart`].
    fn begin(project: &Project, start: Option<Lock>) -> Result<Self> {
        let was_first = start.is_some() || !Lock::is_shared(&running_lock(project))?;
        let token = format!("{} {}", std::process::id(), jiff::Timestamp::now());
        files::write(&token_file(project), &token)?;
        Ok(Self {
            start,
            _running: Lock::share(&running_lock(project))?,
            was_first,
            token,
        })
    }

    /// Whether no other check has run since this turn began.
    pub fn has_been_alone(&self, project: &Project) -> Result<bool> {
        let latest = files::read_line(&token_file(project))?;
        Ok(self.start.is_some() || (self.was_first && latest.as_ref() == Some(&self.token)))
    }
}
