//! Answers a job's question from the board or a page, and has the job go on.

use super::run::{RunReport, RunRequest, run};
use super::selection::JobNames;
use super::tell::{FollowUpDelivery, TellRequest, tell};
use crate::error::Result;
use crate::job::JobId;
use crate::store::{Presence, Project};

pub enum Answered {
    /// The job was idle, and a run has been started for it.
    Started(RunReport),
    /// The job is queued or running already, and has the answer in its inbox.
    Told(FollowUpDelivery),
}

pub fn answer(project: &Project, id: &JobId, text: String) -> Result<Answered> {
    // `run` would take the answer for the task of a new job with the same id.
    project.store.require_live(id)?;
    if Presence::Queued.is_present(&project.store, id)? {
        let request = TellRequest::plain(id.clone(), text);
        return tell(project, request).map(Answered::Told);
    }
    let request = RunRequest::detached(JobNames::Given(vec![id.clone()]), Some(text));
    run(project, request).map(Answered::Started)
}
