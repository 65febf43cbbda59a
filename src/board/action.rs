//! The actions behind the board's keys. Each calls the same `ops` function as the command of the
//! same name.

use std::fmt;

use crate::error::{Result, refuse};
use crate::job::{JobId, Presence, Project};
use crate::ops::{self, Extent, MergeRequest, Names, Reviewed, RunRequest, Selection, TellRequest};
use crate::ui::{self, Message};
use crate::{land, schedule};

#[derive(Clone)]
pub enum Action {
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

impl Action {
    /// Performs the action, and returns one line that reports its result or error.
    pub fn perform(&self, project: &Project, id: &JobId) -> String {
        match self.try_perform(project, id) {
            Ok(messages) => messages
                .first()
                .map(Message::first_line)
                .unwrap_or_default(),
            Err(error) => Message::error(&error).first_line(),
        }
    }

    fn try_perform(&self, project: &Project, id: &JobId) -> Result<Vec<Message>> {
        let project = &ops::reopen(project)?;
        let this_job = Selection::These(vec![id.clone()]);
        match self {
            Self::Run => run(project, id, None),
            Self::Answer(words) if !Presence::Held.is_there(&project.store, id)? => {
                run(project, id, Some(words.clone()))
            }
            Self::Answer(words) | Self::Tell(words) => {
                let told = ops::tell(
                    project,
                    TellRequest {
                        id: id.clone(),
                        text: words.clone(),
                        at: None,
                    },
                )?;
                Ok(vec![ui::outcomes::told(id.as_str(), &told)])
            }
            Self::RunAll(limits) => run_all(project, limits),
            Self::Stop => Ok(ui::outcomes::stopped(&ops::stop(project, &this_job)?)),
            Self::Review => Ok(
                match ops::review(project, id, Extent::SinceLastLook, ui::review::preamble)? {
                    Reviewed::Edited => vec![ui::review::edited(id)],
                    Reviewed::Skipped => vec![ui::review::skipped(id)],
                    Reviewed::Commented(comments) => vec![ui::review::commented(id, comments)],
                    Reviewed::Approved(approved) => vec![ui::flags::approved(&approved)],
                    Reviewed::Dropped(dropped) => vec![ui::outcomes::dropped(&dropped)],
                    Reviewed::Merged(merged) => conclude(project, merged),
                },
            ),
            Self::Approve => {
                let approved = ops::approve(project, std::slice::from_ref(id))?;
                Ok(approved.done.iter().map(ui::flags::approved).collect())
            }
            Self::Merge => merge(project, this_job, land::Options::default()),
            Self::Archive => merge(
                project,
                this_job,
                land::Options {
                    archive: true,
                    ..land::Options::default()
                },
            ),
            Self::Drop => Ok(vec![ui::outcomes::dropped(&ops::drop_job(project, id)?)]),
            Self::Pick => Ok(vec![ui::outcomes::picked(id, &ops::pick(project, id)?)]),
            Self::Restore => Ok(vec![ui::outcomes::restored(&ops::restore(project, id)?)]),
        }
    }
}

fn run(project: &Project, id: &JobId, text: Option<String>) -> Result<Vec<Message>> {
    let ran = ops::run(
        project,
        RunRequest::detached(Names::Given(vec![id.clone()]), text),
    )?;
    Ok(vec![ui::outcomes::not_run_here(&ran.outcome)])
}

fn run_all(project: &Project, limits: &str) -> Result<Vec<Message>> {
    let mut request = RunRequest {
        jobs: ops::Targets::All,
        ..RunRequest::detached(Names::Given(Vec::new()), None)
    };
    for word in limits.split_whitespace() {
        match (schedule::parse_budget(word), schedule::parse_until(word)) {
            (Ok(usd), _) => request.schedule.budget_usd = Some(usd),
            (_, Ok(time)) => request.schedule.until = Some(time),
            _ => {
                refuse!("'{word}' is neither an amount such as $20 nor a time such as 07:00 or 90m")
            }
        }
    }
    Ok(vec![ui::outcomes::not_run_here(
        &ops::run(project, request)?.outcome,
    )])
}

fn merge(project: &Project, jobs: Selection, options: land::Options) -> Result<Vec<Message>> {
    Ok(conclude(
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
fn conclude(project: &Project, merged: ops::Merged) -> Vec<Message> {
    merged
        .clean_up_unasked(project)
        .iter()
        .map(|landing| ui::landing::verdict(&landing.job, &landing.verdict))
        .collect()
}

impl fmt::Display for Action {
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
