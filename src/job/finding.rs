//! Findings: the problems that checks, reviews, hooks and merges report in a job's work.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Stage;
use crate::config::{CheckId, FlagName};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub source: FindingSource,
    pub circumstance: Option<Circumstance>,
    pub message: String,
    pub severity: Option<String>,
    pub file: Option<String>,
    pub line: Option<u64>,
    /// Whether the command that produced the finding was killed by its timeout.
    #[serde(skip)]
    pub timed_out: bool,
}

/// What reported a problem.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FindingSource {
    Check {
        id: CheckId,
        name: String,
    },
    /// `setup`, `teardown`, or the agent of a review or verify stage.
    Stage(Stage),
    Flag(FlagName),
    /// The worktree is not on the job's branch.
    WrongBranch,
    /// A hook or git-agent refused to commit the work.
    Commit,
    /// A merge in the job's worktree has conflicts.
    Merge,
    /// The job conflicted with its target branch when it was to land.
    Landing,
    /// The job's worktree has ignored files that the checks ran without.
    IgnoredFiles,
    /// The base fails the checks without the job.
    Base,
    /// The plan that an agent wrote is not valid.
    Plan,
    /// The job's OpenSpec change is out of date with the specs.
    OpenSpec,
    /// A person commented on the job's pull request.
    PullRequest,
    Ci,
}

/// What else there is to know about a failure, beside its source.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Circumstance {
    /// The failure was on the result of merging the job with this branch.
    MergedWith(String),
    /// This base has the same failure without the job.
    AlsoFailsOn(String),
}

impl Finding {
    pub fn new(source: FindingSource, message: impl Into<String>) -> Self {
        Self {
            source,
            circumstance: None,
            message: message.into(),
            severity: None,
            file: None,
            line: None,
            timed_out: false,
        }
    }

    /// Returns the id of the check that reported the problem, if a check did.
    pub fn check(&self) -> Option<&CheckId> {
        match &self.source {
            FindingSource::Check { id, .. } => Some(id),
            _ => None,
        }
    }

    /// Describes the source and the circumstance, as in `check 'test', once merged with main`.
    pub fn label(&self) -> String {
        let source = &self.source;
        match &self.circumstance {
            None => source.to_string(),
            Some(Circumstance::MergedWith(branch)) => {
                format!("{source}, once merged with {branch}")
            }
            Some(Circumstance::AlsoFailsOn(base)) => format!("{source}, which fails on {base} too"),
        }
    }

    /// Formats the findings as one string, starting each on a new line.
    pub fn join(findings: &[Self]) -> String {
        let texts: Vec<_> = findings.iter().map(Self::to_string).collect();
        texts.join("\n")
    }
}

impl fmt::Display for FindingSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Check { name, .. } => write!(f, "check '{name}'"),
            Self::Stage(stage) => write!(f, "{stage}"),
            Self::Flag(name) => write!(f, "flag '{name}'"),
            Self::WrongBranch => f.write_str("git"),
            Self::Commit => f.write_str("git commit"),
            Self::Merge => f.write_str("merge"),
            Self::Landing => f.write_str("landing"),
            Self::IgnoredFiles => f.write_str("clean checkout"),
            Self::Base => f.write_str("the base"),
            Self::Plan => f.write_str("the plan"),
            Self::PullRequest => f.write_str("the pull request"),
            Self::OpenSpec => f.write_str("OpenSpec"),
            Self::Ci => f.write_str("CI"),
        }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.label())?;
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
