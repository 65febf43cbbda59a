//! What landings have done to a job, kept apart from the job's record.
//!
//! A landing can't always write the record. After a kill, it is finished by a command that doesn't
//! have the job's claim, and a revert concerns a job that a runner may have. So a landing appends to
//! this log under the landing lock, and the log is applied whenever the record is read.

use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::files::{self, Lock};
use crate::job::{Job, LandingEvent};

pub struct LandingLog {
    file: PathBuf,
}

impl LandingLog {
    /// The file's name has the job's time of creation, so a later job with the same id has another.
    pub(super) fn of(folder: &Path, job: &Job) -> Self {
        let name = format!("{}.{}.json", job.id, job.created.as_nanosecond());
        Self {
            file: folder.join(name),
        }
    }

    /// A log that a power cut has damaged counts as empty. Git still shows that the job has landed.
    pub(super) fn read(&self) -> Result<Vec<LandingEvent>> {
        Ok(files::read_json_if_intact(&self.file)?.unwrap_or_default())
    }

    /// Does nothing if the log has the event already, so that recovery can repeat a landing's steps.
    pub fn append(&self, _landing_lock: &Lock, event: LandingEvent) -> Result<()> {
        let mut events = self.read()?;
        if !events.contains(&event) {
            events.push(event);
            files::write_json(&self.file, &events)?;
        }
        Ok(())
    }

    pub fn delete(&self) -> Result<()> {
        files::remove(&self.file)
    }
}
