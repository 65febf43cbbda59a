//! The file with what was last read of a job's pull request.

use super::Store;
use crate::error::Result;
use crate::files;
use crate::job::{Job, PullRequestNews};

const FILE: &str = "pull-request.json";

impl Store {
    /// Returns `None` if the job's current pull request has never been read.
    pub fn pull_request_news(&self, job: &Job) -> Result<Option<PullRequestNews>> {
        let Some(request) = &job.pull_request else {
            return Ok(None);
        };
        let news: Option<PullRequestNews> =
            files::read_json_if_intact(&self.dir_of(job).join(FILE))?;
        Ok(news.filter(|news| news.url == request.url))
    }

    pub fn save_pull_request_news(&self, job: &Job, news: &PullRequestNews) -> Result<()> {
        // The job is not claimed, and its folder must not come back if it has just been dropped.
        let folder = self.dir_of(job);
        if !folder.exists() {
            return Ok(());
        }
        files::write_json(&folder.join(FILE), news)
    }
}
