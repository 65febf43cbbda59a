//! Findings: the problems that checks, reviews, hooks and merges report in a job's work.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::config::CheckId;

/// A problem reported in a job's work.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// What reported the problem, such as a check, the review or a hook.
    #[serde(default)]
    pub source: String,
    pub message: String,
    pub severity: Option<String>,
    pub file: Option<String>,
    pub line: Option<u64>,
    /// The check that reported the problem, if a check did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub check: Option<CheckId>,
    /// Whether the command that produced the finding was killed by its timeout.
    #[serde(skip)]
    pub timed_out: bool,
}

impl Finding {
    /// Formats the findings as one string, starting each on a new line.
    pub fn join(findings: &[Self]) -> String {
        let texts: Vec<_> = findings.iter().map(Self::to_string).collect();
        texts.join("\n")
    }

    pub fn new(source: impl Into<String>, message: impl Into<String>) -> Self {
        Self {
            source: source.into(),
            message: message.into(),
            severity: None,
            file: None,
            line: None,
            check: None,
            timed_out: false,
        }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.source)?;
        if let Some(severity) = &self.severity {
            write!(f, " ({severity})")?;
        }
        if let Some(file) = &self.file {
            write!(f, ", {file}")?;
            if let Some(line) = self.line {
                write!(f, ":{line}")?;
            }
        }
        write!(f, ": {}", self.message)
    }
}
