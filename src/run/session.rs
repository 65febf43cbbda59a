//! The record of a client's conversation for one stage of a job. It is saved as soon as the client
//! reports an id, so that the stage can resume the conversation after any kind of interruption.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::agents::{AgentChoice, Usage};
use crate::error::Result;
use crate::files;
use crate::git::Oid;
use crate::job::Stage;

/// A client's conversation, as stored in the job's folder.
#[derive(Clone, Serialize, Deserialize)]
pub struct Session {
    pub id: String,
    /// The agent and model that were actually used, whether or not options on the command line
    /// chose them.
    pub agent: AgentChoice,
    /// The commit that the agent was judging, if any.
    pub(super) commit: Option<Oid>,
    /// The totals that the client last reported for this session, which are already accounted for.
    pub(super) counted: Usage,
    /// Whether the turn ended before the agent had finished, so that the next turn should resume.
    pub(super) is_cut_off: bool,
}

fn file(records: &Path, stage: Stage) -> PathBuf {
    records.join(format!("session-{stage}.json"))
}

impl Session {
    /// Loads the stage's latest session from the job's folder, `records`. A damaged file counts as
    /// no session, which only means that a new conversation is started.
    pub fn last(records: &Path, stage: Stage) -> Result<Option<Self>> {
        files::read_json_if_intact(&file(records, stage))
    }

    pub(super) fn save(&self, records: &Path, stage: Stage) -> Result<()> {
        files::write_json(&file(records, stage), self)
    }

    /// Records the client's latest totals for the session. A turn that was killed may report none.
    pub(super) fn record_totals(&mut self, reported: Usage) {
        if reported.cost_usd.is_some()
            || (self.counted.cost_usd.is_none() && reported.input_tokens > 0)
        {
            self.counted = reported;
        }
    }
}
