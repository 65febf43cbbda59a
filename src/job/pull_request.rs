//! What is known about a job's pull request.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::git::Oid;

#[derive(Clone, Serialize, Deserialize)]
pub struct PullRequest {
    pub url: String,
    /// The ids of the comments and CI failures that the job's agent has already been given.
    pub seen: Vec<String>,
}

impl PullRequest {
    /// Returns the id of a failure of CI. A rerun that fails on the same commit is no new failure.
    pub fn failure_id(commit: &Oid, check: &str) -> String {
        format!("{commit} {check}")
    }
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PullRequestState {
    #[default]
    Open,
    Merged,
    Closed,
}

/// The comment on the pull request that a follow-up came from.
#[derive(Clone, Serialize, Deserialize)]
pub struct CommentOrigin {
    pub id: String,
    pub author: String,
    /// The id of its review thread, if it is in one.
    pub thread: Option<String>,
    /// Its first words.
    pub opening: String,
    /// Whether the agent's reply has been posted.
    pub is_answered: bool,
}

/// How the pull request stood when a run last read it. It is kept beside the job's record, because
/// `run --all` reads the forge for jobs that it has not claimed.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct PullRequestNews {
    pub url: String,
    pub state: PullRequestState,
    /// Whether the forge closed it because the branch that it was stacked on was deleted.
    pub has_lost_base: bool,
    pub base: String,
    /// For each check of CI, the commits on which it has failed since it last passed.
    pub failures: BTreeMap<String, Vec<Oid>>,
}

impl PullRequestNews {
    /// Returns the checks that fail on `commit`, each with how many tries at it have failed too.
    pub fn failing_on<'a>(&'a self, commit: &'a Oid) -> impl Iterator<Item = (&'a str, u32)> {
        let failing = self
            .failures
            .iter()
            .filter(|(_, commits)| commits.last() == Some(commit));
        failing.map(|(name, commits)| (name.as_str(), commits.len() as u32 - 1))
    }
}
