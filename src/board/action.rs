//! The actions behind the board's keys. Each calls the same `ops` function as the command of the
//! same name.

use std::fmt;

use crate::error::{Result, refuse};
use crate::job::{JobId, checked_text};
use crate::land::LandOptions;
use crate::ops::{
    self, Answered, Extent, JobNames, MergeRequest, Reviewed, RunRequest, Selection, TellRequest,
};
use crate::schedule;
use crate::store::Project;
use crate::ui::{self, UserMessage};

#[derive(Clone)]
pub enum BoardAction {
    Run,
    /// Gives the job an answer or a follow-up, and runs it unless it is already queued or running.
    Answer(String),
    /// Gives the job an answer or a follow-up, without running it.
    Tell(String),
    /// Does `run --all`. The string is the limits as typed: a budget, a time, both or neither.
    RunAll(String),
    Stop,
    Review,
    Approve,
    Merge,
    Archive,
    Drop,
    Restore,
    Pick,
}

impl BoardAction {
    /// Performs the action, and returns one line that reports its result or error.
    pub fn perform(&self, project: &Project, id: &JobId) -> String {
        match self.try_perform(project, id) {
            Ok(messages) => messages
                .first()
                .map(UserMessage::first_line)
                .unwrap_or_default(),
            Err(error) => UserMessage::error(&error).first_line(),
        }
    }

    fn try_perform(&self, project: &Project, id: &JobId) -> Result<Vec<UserMessage>> {
        let project = &ops::reopen(project)?;
        let this_job = Selection::These(vec![id.clone()]);
        match self {
            Self::Run => run(project, id),
            Self::Answer(words) => Ok(vec![
                match ops::answer(project, id, checked_text(words)?)? {
                    Answered::Started(report) => ui::outcomes::detached_or_idle(&report.outcome),
                    Answered::Told(told) => ui::outcomes::follow_up_added(id.as_str(), &told),
                },
            ]),
            Self::Tell(words) => {
                let told = ops::tell(
                    project,
                    TellRequest::plain(id.clone(), checked_text(words)?),
                )?;
                Ok(vec![ui::outcomes::follow_up_added(id.as_str(), &told)])
            }
            Self::RunAll(limits) => run_all(project, limits),
            Self::Stop => Ok(ui::outcomes::stopped(&ops::stop(project, &this_job)?)),
            Self::Review => Ok(
                match ops::review(project, id, Extent::SinceLastReview, ui::review::preamble)? {
                    Reviewed::Edited => vec![ui::review::edited(id)],
                    Reviewed::Reworded => vec![ui::review::reworded(id)],
                    Reviewed::Skipped => vec![ui::review::skipped(id)],
                    Reviewed::Commented(comments) => vec![ui::review::commented(id, comments)],
                    Reviewed::Approved(approved) => vec![ui::flags::approved(&approved)],
                    Reviewed::Dropped(dropped) => vec![ui::outcomes::dropped(&dropped)],
                    Reviewed::Merged(merged) => clean_up_and_report(project, merged),
                },
            ),
            Self::Approve => {
                let approved = ops::approve(project, std::slice::from_ref(id))?;
                Ok(approved.done.iter().map(ui::flags::approved).collect())
            }
            Self::Merge => merge(project, this_job, LandOptions::default()),
            Self::Archive => merge(
                project,
                this_job,
                LandOptions {
                    archive: true,
                    ..LandOptions::default()
                },
            ),
            Self::Drop => Ok(vec![ui::outcomes::dropped(&ops::drop_job(project, id)?)]),
            Self::Pick => Ok(vec![ui::outcomes::picked(id, &ops::pick(project, id)?)]),
            Self::Restore => Ok(vec![ui::outcomes::restored(&ops::restore(project, id)?)]),
        }
    }
}

fn run(project: &Project, id: &JobId) -> Result<Vec<UserMessage>> {
    let ran = ops::run(
        project,
        RunRequest::detached(JobNames::Given(vec![id.clone()]), None),
    )?;
    Ok(vec![ui::outcomes::detached_or_idle(&ran.outcome)])
}

fn run_all(project: &Project, limits: &str) -> Result<Vec<UserMessage>> {
    let mut request = RunRequest::all_detached();
    for word in limits.split_whitespace() {
        match (schedule::parse_budget(word), schedule::parse_until(word)) {
            (Ok(usd), _) => request.schedule.budget_usd = Some(usd),
            (_, Ok(time)) => request.schedule.until = Some(time),
            _ => {
                refuse!("'{word}' is neither an amount such as $20 nor a time such as 07:00 or 90m")
            }
        }
    }
    Ok(vec![ui::outcomes::detached_or_idle(
        &ops::run(project, request)?.outcome,
    )])
}

fn merge(project: &Project, jobs: Selection, options: LandOptions) -> Result<Vec<UserMessage>> {
    Ok(clean_up_and_report(
        project,
        ops::merge(
            project,
            &MergeRequest {
                jobs,
                options,
                cleanup: None,
            },
        )?,
    ))
}

/// Cleans up after landing, and returns a message for each job. The user has already confirmed the
/// action, so the board does not ask again about cleanup.
fn clean_up_and_report(project: &Project, merged: ops::Merged) -> Vec<UserMessage> {
    ui::landing::verdicts(&merged.clean_up_without_asking(project))
}

impl fmt::Display for BoardAction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Run | Self::Answer(_) => "run",
            Self::Tell(_) => "tell",
            Self::RunAll(_) => "run all, with",
            Self::Stop => "stop",
            Self::Review => "review",
            Self::Approve => "approve",
            Self::Merge => "merge",
            Self::Archive => "archive",
            Self::Drop => "drop",
            Self::Restore => "restore",
            Self::Pick => "pick",
        })
    }
}
