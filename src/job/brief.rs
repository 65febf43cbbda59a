//! The words of a job: its task, and what agents and checks have said about it.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::CheckRecord;
use crate::config::CheckId;
use crate::git::Oid;
use crate::openspec::Change;
use crate::text::KIB;

/// The most that a task and its follow-ups may hold together.
pub const TASK_LIMIT: usize = 256 * KIB;

/// What the job's agents are told, and what they have said.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Brief {
    pub task: Option<String>,
    /// Whether an OpenSpec change is its task.
    pub openspec: bool,
    /// Where that is. Format 1 knew only the usual place.
    pub change: Option<Change>,
    /// The commit that took in an uncommitted OpenSpec change.
    pub proposal: Option<Oid>,
    pub follow_ups: Vec<FollowUp>,
    pub agent: Option<String>,
    pub model: Option<String>,
    /// How many entries of its inbox are among its follow-ups by now.
    pub heard: usize,
    /// The same for the inbox of the job that it is an attempt at.
    pub heard_of_whole: usize,
    /// The task of the plan that it was made from.
    pub goal: Option<String>,
    /// The `plan.toml` that its agent, or a person, last wrote.
    pub plan: Option<String>,
    /// The code agent's last words.
    pub summary: Option<String>,
    pub check_results: Vec<CheckRecord>,
    /// Where the branch was when an agent's turn began, until the user's hooks have seen what it
    /// committed.
    pub unhooked_since: Option<Oid>,
    /// The commands of `--check`, which only this job has to pass.
    pub checks: Vec<String>,
    /// Whether an agent has had it outside a run: by `run -i`, or through MCP.
    pub had_session: bool,
    pub handoff: Option<String>,

    /// The files that a merge left conflict markers in.
    pub conflicted: Vec<PathBuf>,
    /// The agent's message for the commit that is yet to be made.
    pub message: Option<String>,
    /// The summary of the last review that passed.
    pub review: Option<String>,
    /// What that review found all the same.
    pub review_findings: Vec<Finding>,
    /// What the reviews that asked for rework have found, latest last.
    pub earlier_findings: Vec<Finding>,
    /// The number of the issue that it resolves.
    pub issue: Option<u64>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct FollowUp {
    pub question: Option<String>,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// Who found it: a check, the review, a hook.
    #[serde(default)]
    pub source: String,
    pub message: String,
    pub severity: Option<String>,
    pub file: Option<String>,
    pub line: Option<u64>,
    /// The check that made it, if one did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub check: Option<CheckId>,
    /// The command that made it was ended at its time limit.
    #[serde(skip)]
    pub timed_out: bool,
}

impl Brief {
    pub fn has_task(&self) -> bool {
        self.task.is_some() || self.openspec
    }

    /// The bytes that count towards [`TASK_LIMIT`].
    pub fn size(&self) -> usize {
        let mut size = self.task.as_ref().map_or(0, String::len);
        for follow_up in &self.follow_ups {
            size += follow_up.text.len() + follow_up.question.as_ref().map_or(0, String::len);
        }
        size
    }
}

impl FollowUp {
    /// The file of a comment on a line, which begins with `At <path>:<line>:`.
    pub fn commented_file(&self) -> Option<&str> {
        let first_line = self.text.lines().next()?;
        let place = first_line.strip_prefix("At ")?.strip_suffix(':')?;
        let (path, line) = place.rsplit_once(':')?;
        line.parse::<usize>().ok().map(|_| path)
    }
}

impl Finding {
    /// One after the other, each on lines of its own.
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
