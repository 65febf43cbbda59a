//! The set of checks that a commit has to pass, with their time limits and retry policy.

use std::time::Duration;

use super::Pass;
use crate::config::{Check, Period, Settings};
use crate::error::Result;
use crate::job::Job;

/// A cross-check's time limit is this many times the check's duration on the job's own commit.
const CROSS_CHECK_FACTOR: f64 = 10.0;
const MIN_CROSS_CHECK_TIMEOUT: Duration = Duration::from_secs(15);
/// The shortest time limit of a cross-check under `wrap`, where it includes waiting for a machine.
const MIN_WRAPPED_TIMEOUT: Duration = Duration::from_secs(60 * 60);

/// The checks to run on a commit: the base's checks, followed by any that jobs add with `--check`.
#[derive(Clone)]
pub struct CheckSuite<'a> {
    pub(super) settings: &'a Settings,
    /// The commands of the jobs' own checks.
    job_checks: Vec<String>,
    pub(super) retry_policy: RetryPolicy,
    /// For a cross-check, the pass whose durations set the time limits.
    timed_by: Option<&'a Pass>,
}

/// How many failures it takes for a check to be treated as failed.
#[derive(Clone, Copy)]
pub(super) enum RetryPolicy {
    /// Stop at the first failure, even if other checks were running and may have caused it.
    StopAtFirstFailure,
    /// A check may fail this many times while running alone, and still pass.
    Retries(u32),
}

impl<'a> CheckSuite<'a> {
    pub fn of_base(settings: &'a Settings) -> Self {
        Self::of_jobs(settings, [])
    }

    /// Returns the suite for a commit that contains the work of `jobs`.
    pub fn of_jobs<'j>(settings: &'a Settings, jobs: impl IntoIterator<Item = &'j Job>) -> Self {
        let mut job_checks = Vec::new();
        for command in jobs.into_iter().flat_map(|job| &job.brief.checks) {
            if !job_checks.contains(command) {
                job_checks.push(command.clone());
            }
        }
        Self {
            settings,
            job_checks,
            retry_policy: RetryPolicy::Retries(settings.retries),
            timed_by: None,
        }
    }

    /// Returns the suite for a cross-check, which has no retries and short time limits because
    /// failures and hangs are expected on a mixed tree. `pass` is from the job's own commit.
    pub fn for_cross_check(settings: &'a Settings, pass: &'a Pass) -> Self {
        Self {
            retry_policy: RetryPolicy::Retries(0),
            timed_by: Some(pass),
            ..Self::of_base(settings)
        }
    }

    /// Makes the suite stop at the first failure. Use this where a failure is not yet blamed on a
    /// job, as in a step of a bisection.
    pub fn until_first_failure(self) -> Self {
        let retry_policy = RetryPolicy::StopAtFirstFailure;
        Self {
            retry_policy,
            ..self
        }
    }

    pub(super) fn has_job_checks(&self) -> bool {
        !self.job_checks.is_empty()
    }

    /// Returns the checks in order, with their time limits set and duplicate commands removed.
    pub fn checks(&self) -> Result<Vec<Check>> {
        let own = self
            .job_checks
            .iter()
            .map(|command| Check::of_command(command));
        let mut checks: Vec<Check> = Vec::new();
        for mut check in self.settings.checks.get()?.iter().cloned().chain(own) {
            if !checks.iter().any(|other| other.run == check.run) {
                check.timeout = Some(self.time_limit(&check)?);
                checks.push(check);
            }
        }
        Ok(checks)
    }

    fn time_limit(&self, check: &Check) -> Result<Period> {
        let usual = check.timeout.unwrap_or(self.settings.timeout);
        let mut records = self.timed_by.iter().flat_map(|pass| &pass.records);
        let Some(record) = records.find(|record| record.id == check.id()) else {
            return Ok(usual);
        };
        let least = if self.settings.wrap.get()?.is_empty() {
            MIN_CROSS_CHECK_TIMEOUT
        } else {
            MIN_WRAPPED_TIMEOUT
        };
        let in_proportion = Duration::from_secs((record.seconds * CROSS_CHECK_FACTOR) as u64);
        Ok(usual.min(Period(in_proportion.max(least))))
    }

    pub fn is_empty(&self) -> Result<bool> {
        Ok(self.checks()?.is_empty())
    }

    pub fn digest(&self) -> String {
        self.settings.checks_digest(&self.job_checks)
    }
}
