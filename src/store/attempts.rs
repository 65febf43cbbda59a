//! Finds the records of a job's attempts.

use super::Store;
use crate::error::Result;
use crate::job::Job;

impl Job {
    /// Returns the job's live attempts, to which commands on the job also apply. Returns none once
    /// the job has taken over a winner.
    pub fn open_attempts(&self, store: &Store) -> Result<Vec<Job>> {
        let mut open = Vec::new();
        if self.is_undecided() {
            for attempt in &self.attempts {
                open.extend(
                    store
                        .find_by_key(&attempt.job)?
                        .filter(|job| !job.is_finished()),
                );
            }
        }
        Ok(open)
    }
}
