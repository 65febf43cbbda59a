//! The words of a job: its task, and what agents and checks have said about it.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::git::Oid;
use crate::text::KIB;

/// The most that a task and its follow-ups may hold together.
pub const TASK_LIMIT: usize = 256 * KIB;

/// What the job's agents are told, and what they have said.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Brief {
    pub task: Option<String>,
    /// Whether the OpenSpec change of the job's id is its task.
    pub openspec: bool,
    /// The commit that took in an uncommitted OpenSpec change.
    pub proposal: Option<Oid>,
    pub follow_ups: Vec<FollowUp>,
    pub agent: Option<String>,
    pub handoff: Option<String>,
    /// What the next code stage has to fix.
    pub findings: Vec<Finding>,
    /// The files that a merge left conflict markers in.
    pub conflicted: Vec<PathBuf>,
    /// The agent's message for the commit that is yet to be made.
    pub message: Option<String>,
    /// The summary of the last review that passed.
    pub review: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct FollowUp {
    pub question: Option<String>,
    pub text: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    /// Who found it: a check, the review, a hook.
    #[serde(default)]
    pub source: String,
    pub message: String,
    pub severity: Option<String>,
    pub file: Option<String>,
    pub line: Option<u64>,
}

impl Brief {
    pub fn has_task(&self) -> bool {
        self.task.is_some() || self.openspec
    }

    /// The bytes that count towards [`TASK_LIMIT`].
    pub fn size(&self) -> usize {
        let follow_ups = self
            .follow_ups
            .iter()
            .flat_map(|it| [&it.text].into_iter().chain(&it.question));
        self.task.iter().chain(follow_ups).map(String::len).sum()
    }
}

impl Finding {
    pub fn new(source: impl Into<String>, message: impl Into<String>) -> Self {
        Self {
            source: source.into(),
            message: message.into(),
            severity: None,
            file: None,
            line: None,
        }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.source)?;
        self.severity
            .iter()
            .try_for_each(|severity| write!(f, " ({severity})"))?;
        if let Some(file) = &self.file {
            write!(f, ", {file}")?;
            self.line.iter().try_for_each(|line| write!(f, ":{line}"))?;
        }
        write!(f, ": {}", self.message)
    }
}
