//! What the gate has found in a job's own change, and what a person has said to that.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::config::{FlagName, Hold};
use crate::git::Oid;
use crate::text;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Flag {
    pub name: FlagName,
    /// A line that sums it up, and then the evidence.
    pub detail: String,
    pub files: Vec<String>,
    /// Tell apart the things that it is about, where those may be in earlier commits only.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub marks: Vec<String>,
    pub approved: bool,
}

/// The flags of one commit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Assessment {
    pub tree: Oid,
    pub flags: Vec<Flag>,
    /// Whether the job's tests fail on the base's code, if that is known.
    pub proved: Option<bool>,
    /// The digest of the checks that ran for it. Without one, it has only what git can tell.
    pub checks: Option<String>,
}

/// A person's word that some flags are in order, for the change from `ground` to `tip`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Approval {
    pub at: Timestamp,
    pub ground: Oid,
    pub tip: Oid,
    pub flags: Vec<Flag>,
    pub by: Consent,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Consent {
    Approve,
    Force,
}

impl Flag {
    pub fn summary(&self) -> &str {
        self.detail.lines().next().unwrap_or_default()
    }

    /// `has_agents_work` is the job's. Work done wholly by hand is held only by `reverts`.
    pub fn holds(&self, hold: &Hold, has_agents_work: bool) -> bool {
        !self.approved
            && hold.covers(self.name)
            && (has_agents_work || self.name == FlagName::Reverts)
    }

    /// Whether the job's agent is asked to mend or explain it, before it holds the job.
    pub fn may_be_mended(&self) -> bool {
        matches!(
            self.name,
            FlagName::TestsWeakened
                | FlagName::Shortcut
                | FlagName::Untested
                | FlagName::Secret
                | FlagName::Large
                | FlagName::Reverts
        )
    }

    /// A line for each.
    pub fn summaries(flags: &[Self]) -> String {
        let lines: Vec<_> = flags
            .iter()
            .map(|flag| format!("{}: {}", flag.name, flag.summary()))
            .collect();
        lines.join("\n")
    }
}

/// Its name and what it comes to, and below that the evidence.
impl fmt::Display for Flag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let approved = if self.approved { " (approved)" } else { "" };
        write!(f, "{}{approved}: {}", self.name, self.summary())?;
        match self.detail.split_once('\n') {
            Some((_, evidence)) => write!(f, "\n{}", text::indented(evidence)),
            None => Ok(()),
        }
    }
}
