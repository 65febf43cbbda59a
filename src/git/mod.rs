//! Git, with no notion of a job: the two roots, reads through gix, and the one place that spawns it.

mod base;
mod command;
mod config;
mod history;
mod repo;
mod roots;
mod scan;
mod snapshot;
mod worktree;

use std::ffi::OsStr;
use std::fmt;

use serde::{Deserialize, Serialize};

pub use self::base::Base;
pub(crate) use self::command::git;
pub use self::command::{Git, HOOK_VARIABLE, add_config, environment, nul_joined, trace_with};
pub use self::config::GitConfig;
pub use self::history::TreeEntry;
pub use self::repo::Repo;
pub use self::roots::{Location, is_checkout, pointer};
pub use self::worktree::{Change, Worktree};

/// An object id in full, of either hash function.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Oid(String);

impl Oid {
    pub fn parse(hex: impl AsRef<[u8]>) -> Option<Self> {
        let hex = hex.as_ref().trim_ascii();
        let valid = matches!(hex.len(), 40 | 64) && hex.iter().all(u8::is_ascii_hexdigit);
        valid.then(|| Self(String::from_utf8_lossy(hex).into_owned()))
    }

    pub fn short(&self) -> &str {
        &self.0[..8]
    }

    /// The id that stands for "no object", at the same length.
    pub fn null(&self) -> Self {
        Self("0".repeat(self.0.len()))
    }
}

impl TryFrom<String> for Oid {
    type Error = &'static str;

    fn try_from(hex: String) -> Result<Self, Self::Error> {
        Self::parse(hex).ok_or("not an object id")
    }
}

impl From<gix::ObjectId> for Oid {
    fn from(id: gix::ObjectId) -> Self {
        Self(id.to_string())
    }
}

impl AsRef<OsStr> for Oid {
    fn as_ref(&self) -> &OsStr {
        self.0.as_ref()
    }
}

impl fmt::Display for Oid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Deletes the locks that a killed git may have left. Call it only after such a kill. One that a
/// live git holds goes within the second that this waits.
pub fn clear_stale_locks(locks: &[std::path::PathBuf]) {
    let identity = |lock: &std::path::PathBuf| {
        lock.metadata()
            .and_then(|metadata| metadata.modified())
            .ok()
    };
    let found: Vec<_> = locks
        .iter()
        .filter_map(|lock| Some((lock, identity(lock)?)))
        .collect();
    if !found.is_empty() {
        std::thread::sleep(std::time::Duration::from_secs(1));
    }
    for (lock, _) in found
        .into_iter()
        .filter(|(lock, before)| identity(lock) == Some(*before))
    {
        let _ = std::fs::remove_file(lock);
    }
}

/// A branch's full ref, which no tag can shadow.
pub fn heads(branch: &str) -> String {
    format!("refs/heads/{branch}")
}
