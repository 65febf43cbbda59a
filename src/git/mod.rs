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
pub use self::history::{Merge, TreeEntry};
pub use self::repo::Repo;
pub use self::roots::{Location, MainRoot, pointer};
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

/// A branch's full ref, which no tag can shadow.
pub fn heads(branch: &str) -> String {
    format!("refs/heads/{branch}")
}
