//! The tokens and dollars that an agent has used.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::config::Price;

/// The tokens and money that agents have spent.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    pub input_tokens: u64,
    /// How many of the input tokens were read from the provider's cache.
    #[serde(default)]
    pub cached_tokens: u64,
    pub output_tokens: u64,
    pub cost_usd: Option<f64>,
}

/// Which figure a resumed session reports as a running total that includes its earlier turns.
#[derive(Clone, Copy)]
pub enum CumulativeUsage {
    Nothing,
    Cost,
    Tokens,
}

impl Usage {
    /// Returns the usage of one turn, given what its client reported. Some clients report totals
    /// for the whole session, so the part that was already `counted` is subtracted. A total below
    /// that is from a client that was killed, and has started again from zero.
    pub(super) fn since(mut self, counted: Self, cumulative: CumulativeUsage) -> Self {
        match cumulative {
            CumulativeUsage::Cost if self.cost_usd >= counted.cost_usd => {
                self.cost_usd = self
                    .cost_usd
                    .map(|total| total - counted.cost_usd.unwrap_or(0.0));
            }
            CumulativeUsage::Tokens if self.input_tokens >= counted.input_tokens => {
                self.input_tokens -= counted.input_tokens;
                self.cached_tokens = self.cached_tokens.saturating_sub(counted.cached_tokens);
                self.output_tokens = self.output_tokens.saturating_sub(counted.output_tokens);
            }
            _ => {}
        }
        self
    }

    /// Works out the cost from the tokens, unless the client has reported one. A client reports
    /// zero for a model whose price it doesn't know.
    pub(super) fn priced(mut self, price: Option<Price>) -> Self {
        if let Some(price) = price
            && self.cost_usd.is_none_or(|cost| cost == 0.0)
        {
            let uncached = self.input_tokens.saturating_sub(self.cached_tokens);
            self.cost_usd = Some(
                price.input.cost_of(uncached)
                    + price
                        .cached
                        .unwrap_or(price.input)
                        .cost_of(self.cached_tokens)
                    + price.output.cost_of(self.output_tokens),
            );
        }
        self
    }
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.cached_tokens = self.cached_tokens.saturating_add(other.cached_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
        if let Some(cost) = other.cost_usd {
            self.cost_usd = Some(self.cost_usd.unwrap_or(0.0) + cost);
        }
    }
}

/// Adds up the token counts with these names in `counts`. A missing one counts as zero.
pub(super) fn sum(counts: &Value, names: &[&str]) -> u64 {
    names
        .iter()
        .filter_map(|name| counts[name].as_u64())
        .fold(0, u64::saturating_add)
}
