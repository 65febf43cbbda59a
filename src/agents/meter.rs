//! Measures what a turn has used, and says when it has reached a limit of the run.

use super::{Agent, AgentOutcome, CumulativeUsage, Transcript, Usage, window};
use crate::config::{Price, Reserve};

/// The limits of one turn, with what is needed to turn its client's figures into its own usage.
#[derive(Clone, Copy)]
pub struct Meter {
    /// The totals that the client reported for earlier turns of the session.
    counted: Usage,
    cumulative: CumulativeUsage,
    price: Option<Price>,
    budget_usd: Option<f64>,
    reserve: Reserve,
}

impl Meter {
    pub fn new(agent: &Agent, counted: Usage, budget_usd: Option<f64>, reserve: Reserve) -> Self {
        Self {
            counted,
            cumulative: agent
                .client
                .map_or(CumulativeUsage::Nothing, |client| client.cumulative),
            price: agent.price,
            budget_usd,
            reserve,
        }
    }

    /// Returns what the turn may spend.
    pub(super) fn budget_usd(&self) -> Option<f64> {
        self.budget_usd
    }

    /// Returns the session's cost, as its client counts it, at which the turn's budget is spent.
    pub(super) fn session_budget_usd(&self) -> Option<f64> {
        Some(self.budget_usd? + self.counted.cost_usd.unwrap_or(0.0))
    }

    /// Returns what the turn has used so far, with its subagents.
    pub fn usage(&self, transcript: &Transcript) -> Usage {
        let mut usage = transcript.usage.since(self.counted, self.cumulative);
        usage += transcript.subagent_usage;
        usage.priced(self.price)
    }

    pub fn is_budget_spent(&self, transcript: &Transcript) -> bool {
        let cost = self.usage(transcript).cost_usd;
        // The margin is for a client that rounds its cost.
        cost.zip(self.budget_usd)
            .is_some_and(|(cost, budget)| cost >= budget * 0.999)
    }

    /// Returns the outcome to cut the turn off with, if it has reached a limit and would go on.
    pub fn limit_reached(&self, transcript: &Transcript) -> Option<AgentOutcome> {
        if transcript.outcome.is_some() {
            return None;
        }
        if self.is_budget_spent(transcript) {
            return Some(AgentOutcome::OverBudget);
        }
        // A window is reported with an answer that may be the last. A tool call shows that it isn't.
        let unavailable = window::past_reserve(&transcript.windows, self.reserve)?;
        transcript
            .is_busy()
            .then_some(AgentOutcome::Unavailable(unavailable))
    }
}
