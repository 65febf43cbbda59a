//! The stored flags that were raised on a job's own change, and people's approvals of them.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::config::{FlagName, Hold};
use crate::git::Oid;
use crate::text;

/// Something in a job's change that a person should see before the change lands.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Flag {
    pub name: FlagName,
    /// A one-line summary, followed by the evidence.
    pub detail: String,
    pub files: Vec<String>,
    /// Fingerprints (blob ids or digests) of the large files or credentials that were flagged.
    /// Paths can't identify them, since they may exist only in earlier commits.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub marks: Vec<String>,
    pub approved: bool,
}

/// The flags of one commit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Assessment {
    pub tree: Oid,
    pub flags: Vec<Flag>,
    /// Whether the job's tests fail on the base's code, or `None` if that is unknown.
    pub proved: Option<bool>,
    /// The digest of the checks that ran for this assessment. If `None`, the flags that need a run
    /// of the checks may be missing.
    pub checks: Option<String>,
}

/// A person's approval of some flags, valid for the change from `upstream` to `tip`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Approval {
    pub at: Timestamp,
    /// The upstream commit against which the change was measured.
    #[serde(rename = "ground")]
    pub upstream: Oid,
    pub tip: Oid,
    pub flags: Vec<Flag>,
    pub by: ApprovalMethod,
}

/// How an approval was given: by `git agent approve`, or by `--force`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ApprovalMethod {
    Approve,
    Force,
}

impl Flag {
    pub fn summary(&self) -> &str {
        self.detail.lines().next().unwrap_or_default()
    }

    /// Returns whether this flag holds the job for approval under the `hold` setting. If a person
    /// has made every commit, only the `reverts` flag can hold it.
    pub fn holds(&self, hold: &Hold, is_unreviewed: bool) -> bool {
        !self.approved
            && hold.covers(self.name)
            && (is_unreviewed || self.name == FlagName::Reverts)
    }

    /// Returns whether the job's agent is asked to fix or explain the flag before the job is held.
    pub fn agent_may_fix(&self) -> bool {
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

    /// Returns each flag's name and summary, one flag to a line.
    pub fn summaries(flags: &[Self]) -> String {
        let lines: Vec<_> = flags
            .iter()
            .map(|flag| format!("{}: {}", flag.name, flag.summary()))
            .collect();
        lines.join("\n")
    }
}

/// Shows the flag's name and summary, with the evidence indented below.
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
