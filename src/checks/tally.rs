//! The rules of blame for one check on one tree.
//!
//! A failure counts only if no other check was running, since two checks may want one port. After any
//! failure it takes two passes in a row, so that a job's own intermittent bug needs more than luck.

use super::suite::Patience;
use crate::config::{Check, Period};
use crate::job::{CheckRecord, Finding};

/// A check that has used up a longer time limit than this was hanging, whatever ran beside it. A
/// second try would keep all other checks waiting as long.
const LONGEST_RERUN: Period = Period::minutes(30);

/// One run of one check.
pub(super) struct Trial {
    pub failure: Option<Finding>,
    pub was_alone: bool,
    pub seconds: f64,
    /// The tracked files that it rewrote.
    pub edited: Vec<String>,
}

#[derive(Clone, Default)]
pub(super) struct Tally {
    /// Whether it has failed on this tree, also in an earlier round or run.
    pub is_in_doubt: bool,
    passes_in_a_row: u32,
    counted_failures: u32,
    has_timed_out: bool,
    /// Of the failures in this tally, the one to show.
    pub failure: Option<Finding>,
    seconds: f64,
    pub edited: Vec<String>,
}

impl Tally {
    pub fn new(is_in_doubt: bool) -> Self {
        Self {
            is_in_doubt,
            ..Self::default()
        }
    }

    pub fn add(&mut self, check: &Check, trial: Trial) {
        self.seconds = trial.seconds;
        self.edited = trial.edited;
        let Some(failure) = trial.failure else {
            self.passes_in_a_row += 1;
            return;
        };
        self.is_in_doubt = true;
        self.passes_in_a_row = 0;
        let is_first_to_count = self.counted_failures == 0;
        if trial.was_alone || (failure.timed_out && check.timeout > Some(LONGEST_RERUN)) {
            self.counted_failures += 1;
            self.has_timed_out = failure.timed_out;
        }
        // Of two failures, one may be a flake that hides the real one. That tends to say less.
        let says_more = |earlier: &Finding| failure.message.len() >= earlier.message.len();
        if is_first_to_count || failure.timed_out || self.failure.as_ref().is_none_or(says_more) {
            self.failure = Some(failure);
        }
    }

    pub fn has_passed(&self) -> bool {
        self.passes_in_a_row >= if self.is_in_doubt { 2 } else { 1 }
    }

    pub fn has_failed(&self, patience: Patience) -> bool {
        match patience {
            Patience::None => self.failure.is_some(),
            Patience::Retries(retries) => self.has_timed_out || self.counted_failures > retries,
        }
    }

    /// Whether it has both failed and passed with nothing else to blame.
    pub fn is_flaky(&self) -> bool {
        self.has_passed() && self.counted_failures > 0
    }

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
