//! What the jobs of one invocation share: its budget and its end, and what it has learned.

use std::collections::HashMap;
use std::sync::Mutex;

use jiff::Timestamp;

use super::holdoff::Gatekeeper;
use crate::checks::BaseHealth;
use crate::error::Result;
use crate::job::{Curfew, Dependency, Holdup, Store};
use crate::process::lock;

pub struct Night {
    pub(super) began: Timestamp,
    budget_usd: Option<f64>,
    until: Option<Timestamp>,
    /// By each job, with its attempts.
    spent_usd: Mutex<HashMap<Dependency, f64>>,
    /// For the name of each agent whose login was refused, its words.
    logged_out: Mutex<HashMap<String, String>>,
    pub(super) base_health: BaseHealth,
}

impl Night {
    pub fn new(budget_usd: Option<f64>, until: Option<Timestamp>) -> Self {
        Self {
            began: Timestamp::now(),
            budget_usd,
            until,
            spent_usd: Mutex::default(),
            logged_out: Mutex::default(),
            base_health: BaseHealth::default(),
        }
    }

    /// Why no agent's stage may start any more, if none may.
    pub fn curfew(&self) -> Option<Curfew> {
        match (self.budget_usd, self.until) {
            (Some(budget), _) if lock(&self.spent_usd).values().sum::<f64>() >= budget => {
                Some(Curfew::Budget(budget))
            }
            (_, Some(until)) if Timestamp::now() >= until => Some(Curfew::Until(until)),
            _ => None,
        }
    }

    pub(super) fn spend(&self, family: Dependency, usd: f64) {
        *lock(&self.spent_usd).entry(family).or_default() += usd;
    }

    pub(super) fn spent_on(&self, family: &Dependency) -> f64 {
        lock(&self.spent_usd).get(family).copied().unwrap_or(0.0)
    }

    pub(super) fn log_out(&self, agent: &str, message: String) {
        lock(&self.logged_out).insert(agent.to_owned(), message);
    }

    pub(super) fn refusal_of(&self, agent: &str) -> Option<String> {
        lock(&self.logged_out).get(agent).cloned()
    }

    /// Whether a job that waits has reason to look at its agents again.
    pub fn is_over(&self, store: &Store, holdup: &Holdup) -> Result<bool> {
        for label in &holdup.agents {
            if Gatekeeper::of(store, label, self.began).would_admit()? {
                return Ok(true);
            }
        }
        Ok(holdup
            .deadline
            .is_some_and(|deadline| deadline <= Timestamp::now()))
    }
}
