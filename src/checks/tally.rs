//! Counts the runs of one check on one tree, and says whether it has passed, failed or been flaky.

use super::suite::RetryPolicy;
use crate::config::{Check, Period};
use crate::job::{CheckRecord, Finding};

/// If a check with a time limit longer than this times out, the failure counts even if other checks
/// were running. The check was hanging, and a retry would block all other checks for as long again.
const MAX_RETRIED_TIMEOUT: Period = Period::minutes(30);

/// The result of one run of one check.
pub(super) struct CheckRunResult {
    pub failure: Option<Finding>,
    /// Whether no other check was running at the same time.
    pub was_alone: bool,
    pub seconds: f64,
    /// The tracked files that the check rewrote.
    pub edited: Vec<String>,
}

/// The accumulated results of the runs of one check on one tree.
#[derive(Clone, Default)]
pub(super) struct Tally {
    /// Whether the check has failed on this tree, including in an earlier round or run. If so, it
    /// has to pass twice in a row.
    pub has_ever_failed: bool,
    passes_in_a_row: u32,
    /// The number of failures that can't be blamed on another check running at the same time.
    counted_failures: u32,
    has_timed_out: bool,
    /// The one failure, of those in this tally, that is reported.
    pub failure: Option<Finding>,
    seconds: f64,
    /// The tracked files that the check rewrote in its latest run.
    pub edited: Vec<String>,
}

impl Tally {
    pub fn new(has_ever_failed: bool) -> Self {
        Self {
            has_ever_failed,
            ..Self::default()
        }
    }

    pub fn add(&mut self, check: &Check, run: CheckRunResult) {
        self.seconds = run.seconds;
        self.edited = run.edited;
        let Some(failure) = run.failure else {
            self.passes_in_a_row += 1;
            return;
        };
        self.has_ever_failed = true;
        self.passes_in_a_row = 0;
        let is_first_to_count = self.counted_failures == 0;
        if run.was_alone || (failure.timed_out && check.timeout > Some(MAX_RETRIED_TIMEOUT)) {
            self.counted_failures += 1;
            self.has_timed_out = failure.timed_out;
        }
        // One of two failures may be a flake that hides the real failure. A flake tends to print
        // less, so prefer the longer output.
        let says_more = |earlier: &Finding| failure.message.len() >= earlier.message.len();
        if is_first_to_count || failure.timed_out || self.failure.as_ref().is_none_or(says_more) {
            self.failure = Some(failure);
        }
    }

    pub fn has_passed(&self) -> bool {
        self.passes_in_a_row >= if self.has_ever_failed { 2 } else { 1 }
    }

    pub fn has_failed(&self, retry_policy: RetryPolicy) -> bool {
        match retry_policy {
            RetryPolicy::StopAtFirstFailure => self.failure.is_some(),
            RetryPolicy::Retries(retries) => self.has_timed_out || self.counted_failures > retries,
        }
    }

    /// Whether the check has passed, after a failure that no other running check could have caused.
    pub fn is_flaky(&self) -> bool {
        self.has_passed() && self.counted_failures > 0
    }

    /// Returns the duration of the check's latest run.
    pub fn seconds(&self) -> f64 {
        self.seconds
    }

    pub fn record(&self, check: &Check) -> CheckRecord {
        CheckRecord {
            id: check.id(),
            name: check.name(),
            passed: self.passes_in_a_row > 0,
            flaky: self.is_flaky(),
            seconds: self.seconds,
        }
    }
}
