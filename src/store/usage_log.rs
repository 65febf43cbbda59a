//! What each agent's recent turns have used. `next` shows it, and a reserve is kept by it.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Store;
use crate::agents::{Usage, UsageWindow};
use crate::cancel::Cancel;
use crate::error::Result;
use crate::files::{self, Lock};

const FILE: &str = "usage.json";
/// As long as a subscription's longest window.
const KEEP: Duration = Duration::from_secs(7 * 24 * 60 * 60);
const RECENT: Duration = Duration::from_secs(24 * 60 * 60);

/// The turns of the last week, oldest first.
#[derive(Default, Serialize, Deserialize)]
pub struct UsageLog(Vec<Turn>);

#[derive(Serialize, Deserialize)]
struct Turn {
    ended: Timestamp,
    agent: String,
    usage: Usage,
    windows: Vec<UsageWindow>,
}

/// What one agent has used in the last 24 hours.
#[derive(Serialize)]
pub struct RecentUsage {
    pub agent: String,
    #[serde(flatten)]
    pub usage: Usage,
    /// The windows that have yet to reset, as last reported.
    pub windows: Vec<UsageWindow>,
}

impl UsageLog {
    /// Reads the log. A damaged file counts as empty, and the next turn rewrites it.
    pub fn read(store: &Store) -> Result<Self> {
        Ok(files::read_json_if_intact(&store.path(FILE))?.unwrap_or_default())
    }

    pub fn add(store: &Store, agent: &str, usage: Usage, windows: &[UsageWindow]) -> Result<()> {
        if usage == Usage::default() && windows.is_empty() {
            return Ok(());
        }
        let file = store.path(FILE);
        let _writing = Lock::wait(&file.with_extension("lock"), &Cancel::default())?;
        let mut log = Self::read(store)?;
        let now = Timestamp::now();
        log.0.retain(|turn| turn.ended > now - KEEP);
        log.0.push(Turn {
            ended: now,
            agent: agent.to_owned(),
            usage,
            windows: windows.to_vec(),
        });
        files::write_json(&file, &log)
    }

    /// Returns the agent's windows as last reported, except those that have reset since.
    pub fn windows_of(&self, agent: &str) -> Vec<UsageWindow> {
        let last = self
            .0
            .iter()
            .rfind(|turn| turn.agent == agent && !turn.windows.is_empty());
        let windows = last
            .into_iter()
            .flat_map(|turn| turn.windows.iter().copied());
        windows
            .filter(|window| window.resets_at > Timestamp::now())
            .collect()
    }

    pub fn recent(&self) -> Vec<RecentUsage> {
        let since = Timestamp::now() - RECENT;
        let mut totals: BTreeMap<&str, Usage> = BTreeMap::new();
        for turn in self.0.iter().filter(|turn| turn.ended > since) {
            *totals.entry(&turn.agent).or_default() += turn.usage;
        }
        totals
            .into_iter()
            .map(|(agent, usage)| RecentUsage {
                agent: agent.to_owned(),
                usage,
                windows: self.windows_of(agent),
            })
            .collect()
    }
}
