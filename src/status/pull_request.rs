//! How a job's pull request stood when a run last read it.

use serde::Serialize;

use crate::error::Result;
use crate::job::{Job, PullRequest, PullRequestState};
use crate::store::Project;

#[derive(Clone, Serialize)]
pub struct PullRequestStatus {
    pub state: PullRequestState,
    /// The checks of CI that fail on the commit that was last pushed.
    pub failing: Vec<String>,
    /// Whether runs have stopped trying to fix those.
    pub out_of_tries: bool,
}

impl PullRequestStatus {
    pub(super) fn of(project: &Project, job: &Job) -> Result<Option<Self>> {
        let (Some(news), Some(pushed), Some(request)) = (
            project.store.pull_request_news(job)?,
            &job.pushed,
            &job.pull_request,
        ) else {
            return Ok(None);
        };
        let rounds = project.settings(&job.base)?.rounds;
        let failing: Vec<_> = news.failing_on(&pushed.tip).collect();
        // A failure that the agent has seen, and left with no new commit, is not tried again either.
        let is_given_up = |&(name, tries): &(&str, u32)| {
            tries >= rounds
                || request
                    .seen
                    .contains(&PullRequest::failure_id(&pushed.tip, name))
        };
        Ok(Some(Self {
            state: news.state,
            out_of_tries: !failing.is_empty() && failing.iter().all(is_given_up),
            failing: failing
                .into_iter()
                .map(|(name, _)| name.to_owned())
                .collect(),
        }))
    }
}
