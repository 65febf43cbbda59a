//! Holding off an agent that has met a limit or an outage. That is a file, so every runner sees it,
//! and beside it is a lock, so one job at a time tries the agent again.

use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::agents::{Cause, Unavailable};
use crate::cancel::Cancel;
use crate::error::Result;
use crate::files::{self, Lock};
use crate::job::Store;
use crate::text;

/// With no end stated, each wait is as long as all before it, within these bounds.
const AFTER_LIMIT: [Duration; 2] = [Duration::from_secs(60), Duration::from_secs(30 * 60)];
const AFTER_OUTAGE: [Duration; 2] = [Duration::from_secs(5), Duration::from_secs(5 * 60)];

#[derive(Serialize, Deserialize)]
pub(super) struct Holdoff {
    pub why: Unavailable,
    /// When it began to go without a stated end.
    pub since: Timestamp,
    last_try: Timestamp,
    pub next_try: Timestamp,
}

/// The holdoff of one agent, by its label, as a runner that began at `run_began` sees it.
pub(super) struct Gatekeeper {
    file: PathBuf,
    run_began: Timestamp,
}

pub(super) enum Admission {
    Free,
    /// It is held off, and this job is the one to try it, for as long as it has the lock.
    Trial(Lock),
    Refused(Holdoff),
}

impl Gatekeeper {
    pub fn of(store: &Store, label: &str, run_began: Timestamp) -> Self {
        Self {
            file: store.path("holdoffs").join(&text::digest(label)[..16]),
            run_began,
        }
    }

    /// One that a power cut has damaged is none, and is made again by the next failure.
    fn holdoff(&self) -> Result<Option<Holdoff>> {
        files::read_json_if_intact(&self.file)
    }

    fn trial_lock(&self) -> PathBuf {
        self.file.with_extension("trial")
    }

    /// A new run tries at once, since the user may have mended something.
    fn is_due(&self, holdoff: &Holdoff) -> bool {
        holdoff.next_try <= Timestamp::now() || holdoff.last_try < self.run_began
    }

    pub fn would_admit(&self) -> Result<bool> {
        match self.holdoff()? {
            Some(holdoff) => Ok(self.is_due(&holdoff) && !Lock::is_held(&self.trial_lock())?),
            None => Ok(true),
        }
    }

    pub fn admit(&self) -> Result<Admission> {
        if self.holdoff()?.is_none() {
            return Ok(Admission::Free);
        }
        let lock = Lock::try_take(&self.trial_lock())?;
        // Again, since the last trial may have ended just now.
        Ok(match (self.holdoff()?, lock) {
            (None, _) => Admission::Free,
            (Some(holdoff), Some(lock)) if self.is_due(&holdoff) => Admission::Trial(lock),
            (Some(holdoff), _) => Admission::Refused(holdoff),
        })
    }

    /// Returns whether this is the first that anyone has heard of it in this run.
    pub fn hold_off(&self, mut why: Unavailable) -> Result<bool> {
        let _writing = Lock::wait(&self.file.with_extension("lock"), &Cancel::default())?;
        let now = Timestamp::now();
        why.until = why.until.filter(|until| *until > now);
        let earlier = self
            .holdoff()?
            .filter(|earlier| earlier.last_try >= self.run_began);
        // Jobs that were at work together fail together, which is one try and not several.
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
        let [shortest, longest] = match why.cause {
            Cause::Limit => AFTER_LIMIT,
            Cause::Outage => AFTER_OUTAGE,
        };
        let next_try = why.until.unwrap_or(
            now + now
                .duration_since(since)
                .unsigned_abs()
                .clamp(shortest, longest),
        );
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

    pub fn lift(&self) -> Result<()> {
        files::remove(&self.file)
    }
}
