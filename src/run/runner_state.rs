//! State that all the jobs of one `run` command share: the budget, the deadline, refused logins,
//! and which checks fail on the base.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use jiff::Timestamp;

use super::budget::Budget;
use super::holdoff::HoldoffFile;
use crate::checks::BaseHealth;
use crate::config::Reserve;
use crate::error::Result;
use crate::job::JobKey;
use crate::process::lock;
use crate::store::{HoldoffWait, RunLimit, Store};

/// The limits and the state that are shared by all the jobs of one runner.
pub struct RunnerState {
    pub(super) began: Timestamp,
    pub budget: Budget,
    /// The budget of each job, which its attempts share.
    job_budgets: Mutex<HashMap<JobKey, Arc<Budget>>>,
    until: Option<Timestamp>,
    /// The reserve from the command line, which overrides the setting.
    pub(super) reserve: Option<Reserve>,
    /// The agents that the user has been told report no windows.
    without_windows: Mutex<HashSet<String>>,
    /// The error message of each agent whose login was refused, by the agent's name.
    logged_out: Mutex<HashMap<String, String>>,
    pub(super) base_health: BaseHealth,
}

impl RunnerState {
    pub fn new(
        budget_usd: Option<f64>,
        until: Option<Timestamp>,
        reserve: Option<Reserve>,
    ) -> Self {
        Self {
            began: Timestamp::now(),
            budget: Budget::new(budget_usd),
            job_budgets: Mutex::default(),
            until,
            reserve,
            without_windows: Mutex::default(),
            logged_out: Mutex::default(),
            base_health: BaseHealth::default(),
        }
    }

    /// Returns the limit that has been reached, if any. After that, no agent's stage may start.
    pub fn limit_reached(&self) -> Option<RunLimit> {
        match (self.budget.spent_limit(), self.until) {
            (Some(budget), _) => Some(RunLimit::Budget(budget)),
            (_, Some(until)) if Timestamp::now() >= until => Some(RunLimit::Until(until)),
            _ => None,
        }
    }

    pub(super) fn budget_of(&self, family: JobKey, limit_usd: Option<f64>) -> Arc<Budget> {
        lock(&self.job_budgets)
            .entry(family)
            .or_insert_with(|| Arc::new(Budget::new(limit_usd)))
            .clone()
    }

    /// Records that an agent answered without reporting windows. Returns whether that is news.
    pub(super) fn note_no_windows(&self, agent: &str) -> bool {
        lock(&self.without_windows).insert(agent.to_owned())
    }

    /// Records that an agent's login was refused, so that no other job of this runner tries it.
    pub(super) fn note_login_refused(&self, agent: &str, message: String) {
        lock(&self.logged_out).insert(agent.to_owned(), message);
    }

    /// Returns the error message, if the agent's login has been refused.
    pub(super) fn login_error(&self, agent: &str) -> Option<String> {
        lock(&self.logged_out).get(agent).cloned()
    }

    pub(super) fn holdoff_file(&self, store: &Store, label: &str) -> HoldoffFile {
        HoldoffFile::of(store, label, self.reserve, self.began)
    }

    /// Returns whether a job should stop waiting for its agents, because one of them can be tried
    /// again or `max_wait` has run out.
    pub fn wait_is_over(&self, store: &Store, holdoff_wait: &HoldoffWait) -> Result<bool> {
        for label in &holdoff_wait.agents {
            if self.holdoff_file(store, label).would_admit()? {
                return Ok(true);
            }
        }
        Ok(holdoff_wait
            .deadline
            .is_some_and(|deadline| deadline <= Timestamp::now()))
    }
}
