//! A client's conversation for one stage of a job. It is noted as soon as it has an id, so that a
//! stage that is cut off in any way can go on in it.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::agents::{Choice, Cumulative};
use crate::error::Result;
use crate::files;
use crate::git::Oid;
use crate::job::{Stage, Usage};

#[derive(Clone, Serialize, Deserialize)]
pub struct Session {
    pub id: String,
    /// Both are as they were for the turn, and not only what flags had said.
    pub agent: Choice,
    /// The commit that it was judging.
    pub(super) commit: Option<Oid>,
    /// The totals that the client last reported for it, which have been counted.
    pub(super) counted: Usage,
    pub(super) is_cut_off: bool,
}

fn file(records: &Path, stage: Stage) -> PathBuf {
    records.join(format!("session-{stage}.json"))
}

impl Session {
    /// `records` is the job's folder. A note that is damaged only costs a fresh start.
    pub fn last(records: &Path, stage: Stage) -> Result<Option<Self>> {
        files::read_json_if_intact(&file(records, stage))
    }

    pub(super) fn save(&self, records: &Path, stage: Stage) -> Result<()> {
        files::write_json(&file(records, stage), self)
    }

    /// Takes what a client has reported for a turn, and returns what is new in that.
    pub(super) fn count(&mut self, reported: Usage, cumulative: Cumulative) -> Usage {
        let mut new = reported;
        // A client that was killed may have lost its totals, and starts them afresh.
        match (cumulative, reported.cost_usd, self.counted.cost_usd) {
            (Cumulative::Cost, Some(total), counted) => {
                new.cost_usd = Some(if Some(total) >= counted {
                    total - counted.unwrap_or(0.0)
                } else {
                    total
                });
                self.counted = reported;
            }
            (Cumulative::Tokens, ..) if reported.input_tokens > 0 => {
                if reported.input_tokens >= self.counted.input_tokens {
                    new.input_tokens -= self.counted.input_tokens;
                    new.output_tokens =
                        new.output_tokens.saturating_sub(self.counted.output_tokens);
                }
                self.counted = reported;
            }
            _ => {}
        }
        new
    }
}
