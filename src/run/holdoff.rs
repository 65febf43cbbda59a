//! Holding off an agent that has hit a usage limit or an outage. The holdoff is stored in a file,
//! so every runner sees it. A lock beside the file lets only one job at a time retry the agent.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::agents::Unavailable;
use crate::cancel::Cancel;
use crate::config::Reserve;
use crate::error::Result;
use crate::files::{self, Lock};
use crate::store::Store;
use crate::text;

/// The stored record of why an agent is held off, and when to retry it.
#[derive(Serialize, Deserialize)]
pub(super) struct Holdoff {
    pub why: Unavailable,
    /// When the current series of failures with no stated end time began.
    pub since: Timestamp,
    last_try: Timestamp,
    pub next_try: Timestamp,
}

/// Reads and writes the holdoff of one agent, for a runner that started at `run_began`.
pub(super) struct HoldoffFile {
    file: PathBuf,
    run_began: Timestamp,
}

/// Whether a job may start an agent.
pub(super) enum Admission {
    /// The agent is not held off.
    Free,
    /// The agent is held off but due for a retry, which this job makes while it holds the lock.
    Retry(Lock),
    /// The agent is held off, and either no retry is due or another job is making it.
    HeldOff(Holdoff),
}

impl HoldoffFile {
    /// A run with a reserve of its own keeps its holdoffs apart, or it would hold off the very runs
    /// that the reserve is for.
    pub fn of(store: &Store, label: &str, reserve: Option<Reserve>, run_began: Timestamp) -> Self {
        let key = reserve.map_or(label.to_owned(), |reserve| format!("{label}\0{reserve}"));
        Self {
            file: store.path("holdoffs").join(&text::digest(key)[..16]),
            run_began,
        }
    }

    /// Reads the holdoff. A damaged file, as after a power cut, counts as no holdoff, and the
    /// agent's next failure rewrites it.
    fn read(&self) -> Result<Option<Holdoff>> {
        files::read_json_if_intact(&self.file)
    }

    fn retry_lock(&self) -> PathBuf {
        self.file.with_extension("trial")
    }

    /// Returns whether it is time to retry the agent. A new run retries at once, since the user may
    /// have fixed the problem.
    fn is_due(&self, holdoff: &Holdoff) -> bool {
        holdoff.next_try <= Timestamp::now() || self.is_unconfirmed(holdoff)
    }

    /// Returns whether a job could start the agent now, without taking the retry lock.
    pub fn would_admit(&self) -> Result<bool> {
        match self.read()? {
            Some(holdoff) => Ok(self.is_due(&holdoff) && !Lock::is_held(&self.retry_lock())?),
            None => Ok(true),
        }
    }

    /// Returns whether the holdoff is left from an earlier run, and has yet to be confirmed in this one.
    pub fn is_unconfirmed(&self, holdoff: &Holdoff) -> bool {
        holdoff.last_try < self.run_began
    }

    /// Decides whether a job may start the agent, and takes the retry lock if the job needs it.
    pub fn admit(&self) -> Result<Admission> {
        if self.read()?.is_none() {
            return Ok(Admission::Free);
        }
        let lock = Lock::try_take(&self.retry_lock())?;
        // Read the file again, since another job's retry may have just finished.
        Ok(match (self.read()?, lock) {
            (None, _) => Admission::Free,
            (Some(holdoff), Some(lock)) if self.is_due(&holdoff) => Admission::Retry(lock),
            (Some(holdoff), _) => Admission::HeldOff(holdoff),
        })
    }

    /// Records that the agent is unavailable, and schedules the next retry. Returns `true` if no
    /// job had recorded a failure of this agent since this run began.
    pub fn hold_off(&self, mut why: Unavailable) -> Result<bool> {
        let _writing = Lock::wait(&self.file.with_extension("lock"), &Cancel::default())?;
        let now = Timestamp::now();
        why.until = why.until.filter(|until| *until > now);
        let earlier = self
            .read()?
            .filter(|earlier| earlier.last_try >= self.run_began);
        // Jobs that run at the same time fail together. That counts as one try, not several.
        if earlier
            .as_ref()
            .is_some_and(|earlier| earlier.next_try > now.max(why.until.unwrap_or(now)))
        {
            return Ok(false);
        }
        let since = match &earlier {
            Some(earlier) if earlier.why.until.is_none() => earlier.since,
            _ => now,
        };
        let waited = now.duration_since(since).unsigned_abs();
        let next_try = why.until.unwrap_or(now + why.cause.wait_after(waited));
        files::write_json(
            &self.file,
            &Holdoff {
                why,
                since,
                last_try: now,
                next_try,
            },
        )?;
        Ok(earlier.is_none())
    }

    /// Ends the holdoff.
    pub fn lift(&self) -> Result<()> {
        files::remove(&self.file)
    }
}
