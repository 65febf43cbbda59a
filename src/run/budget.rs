//! What has been spent, and how turns share what is left of a budget: a run's `--budget`, or the
//! `budget_usd` of a job and its attempts.
//!
//! Each turn is given a share, and is ended when it has spent that. The shares and the spending
//! never add up to more than the budget, so a run passes it only by each turn's last model call. A
//! turn that has spent its share goes on with a new one for as long as anything is left.

use std::sync::Mutex;

use crate::cancel::{Cancel, TICK};
use crate::error::Result;

use crate::process::lock;

/// Less than this many dollars is a rounding error, and buys nothing.
const NEGLIGIBLE_USD: f64 = 1e-6;

pub struct Budget {
    limit_usd: Option<f64>,
    ledger: Mutex<Ledger>,
}

#[derive(Default)]
struct Ledger {
    spent_usd: f64,
    /// The sum of the shares that turns hold.
    promised_usd: f64,
    holders: usize,
    /// How many turns may be under way at once.
    parallel_turns: usize,
}

/// The part of the budget that one turn may spend. It is given back when dropped.
pub(super) struct Share<'a> {
    budget: &'a Budget,
    /// `None` if the budget has no limit.
    pub usd: Option<f64>,
}

impl Budget {
    pub(super) fn new(limit_usd: Option<f64>) -> Self {
        Self {
            limit_usd,
            ledger: Mutex::default(),
        }
    }

    pub fn expect_parallel_turns(&self, count: usize) {
        lock(&self.ledger).parallel_turns = count;
    }

    /// Returns the budget, if all of it is spent.
    pub(super) fn spent_limit(&self) -> Option<f64> {
        let spent = lock(&self.ledger).spent_usd;
        self.limit_usd
            .filter(|limit| limit - spent < NEGLIGIBLE_USD)
    }

    pub(super) fn spend(&self, usd: f64) {
        lock(&self.ledger).spent_usd += usd;
    }

    /// Takes a share, or returns `None` if the budget is spent. While other turns hold all that is
    /// left, it waits for one of them to end.
    pub(super) fn take_share(&self, cancel: &Cancel) -> Result<Option<Share<'_>>> {
        let Some(limit) = self.limit_usd else {
            return Ok(Some(Share {
                budget: self,
                usd: None,
            }));
        };
        while self.spent_limit().is_none() {
            if let Some(usd) = lock(&self.ledger).promise_share_of(limit) {
                return Ok(Some(Share {
                    budget: self,
                    usd: Some(usd),
                }));
            }
            cancel.sleep(TICK)?;
        }
        Ok(None)
    }
}

impl Ledger {
    fn promise_share_of(&mut self, limit: f64) -> Option<f64> {
        let free = limit - self.spent_usd - self.promised_usd;
        if free < NEGLIGIBLE_USD {
            return None;
        }
        let share = free / self.parallel_turns.saturating_sub(self.holders).max(1) as f64;
        self.promised_usd += share;
        self.holders += 1;
        Some(share)
    }
}

impl Drop for Share<'_> {
    fn drop(&mut self) {
        if let Some(usd) = self.usd {
            let mut ledger = lock(&self.budget.ledger);
            ledger.holders -= 1;
            ledger.promised_usd = if ledger.holders == 0 {
                0.0
            } else {
                ledger.promised_usd - usd
            };
        }
    }
}
