//! The result of running the checks on a commit.

use serde::{Deserialize, Serialize};

use crate::job::{CheckRecord, Finding};

/// The result of running a suite of checks on a commit.
#[must_use]
pub enum Checked {
    /// No checks are configured, so nothing was verified.
    NoChecks,
    Passed(Pass),
    Failed {
        findings: Vec<Finding>,
        records: Vec<CheckRecord>,
    },
    /// `setup` failed, so no check could run.
    SetupFailed {
        finding: Finding,
        /// Whether `setup` is known to fail on the base too.
        fails_on_base: bool,
    },
}

/// The details of a run in which every check passed.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Pass {
    pub records: Vec<CheckRecord>,
    pub edits: Vec<CheckEdits>,
}

/// The tracked files that one check rewrote.
#[derive(Clone, Serialize, Deserialize)]
pub struct CheckEdits {
    pub check: String,
    pub files: Vec<String>,
}

impl Checked {
    pub fn has_passed(&self) -> bool {
        matches!(self, Self::Passed(_))
    }

    pub fn records(&self) -> &[CheckRecord] {
        match self {
            Self::Passed(Pass { records, .. }) | Self::Failed { records, .. } => records,
            Self::NoChecks | Self::SetupFailed { .. } => &[],
        }
    }

    /// Returns the failures, or `None` if nothing failed.
    pub fn into_findings(self) -> Option<Vec<Finding>> {
        match self {
            Self::NoChecks | Self::Passed(_) => None,
            Self::Failed { findings, .. } => Some(findings),
            Self::SetupFailed { finding, .. } => Some(vec![finding]),
        }
    }
}
