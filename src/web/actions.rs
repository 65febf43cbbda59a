//! What the pages' buttons do, and the log by which every page shows how that is going.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::error::{Result, catch_panic, refusal, refuse};
use crate::git::Oid;
use crate::job::{JobId, checked_text};
use crate::land::LandOptions;
use crate::ops::{
    self, AddRequest, Answered, Approved, Decision, JobNames, Look, MergeRequest, NewJobOptions,
    Reviewed, RunReport, RunRequest, Selection, TellRequest,
};
use crate::process::lock;
use crate::store::{Event, Project};
use crate::ui::{self, UserMessage};
use crate::{schedule, text};

/// How long the result of an action stays in the log, so that a tab which was closed can still see it.
const KEEP: Duration = Duration::from_secs(30 * 60);

/// A form's fields, which are all strings, and the name of the button that sent it.
#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "kebab-case")]
pub(super) enum Action {
    Add {
        name: String,
        text: String,
    },
    AddAndRun {
        name: String,
        text: String,
    },
    AddFinding {
        name: String,
    },
    Run {
        id: JobId,
    },
    RunAll {
        budget: String,
        merge: Option<String>,
    },
    Stop {
        id: JobId,
    },
    StopAll,
    Tell {
        id: JobId,
        text: String,
    },
    Answer {
        id: JobId,
        text: String,
    },
    Comment {
        id: JobId,
        shown: Oid,
        name: String,
        first: String,
        last: String,
        text: String,
    },
    Reword {
        id: JobId,
        text: String,
    },
    /// `flags` has the names of the flags that were shown, between spaces.
    Approve {
        id: JobId,
        shown: Oid,
        #[serde(default)]
        flags: String,
    },
    ApprovePlan {
        id: JobId,
        plan: String,
    },
    Merge {
        id: JobId,
        shown: Oid,
        #[serde(default)]
        flags: String,
    },
    /// `jobs` has the id and the commit of each job that was shown as ready, between spaces.
    MergeAll {
        jobs: String,
    },
    Drop {
        id: JobId,
        shown: Oid,
    },
    Pick {
        id: JobId,
    },
    Restore {
        id: JobId,
    },
    Revert {
        id: JobId,
    },
    MarkSeen,
}

#[derive(Default)]
pub(super) struct ActionLog(Mutex<Vec<Arc<Mutex<Entry>>>>);

#[derive(Clone, Serialize)]
pub(super) struct Entry {
    /// Tells the entries apart, also from those of an earlier server.
    key: String,
    /// The latest progress while the action goes on, and then its result.
    text: String,
    warnings: Vec<String>,
    has_failed: bool,
    is_done: bool,
    #[serde(skip)]
    updated: Instant,
}

impl ActionLog {
    pub fn recent(&self) -> Vec<Entry> {
        let mut entries = lock(&self.0);
        entries.retain(|entry| {
            let entry = lock(entry);
            !entry.is_done || (entry.updated.elapsed() < KEEP && !entry.text.is_empty())
        });
        entries.iter().map(|entry| lock(entry).clone()).collect()
    }

    /// Performs the action, and returns whether it succeeded.
    pub fn perform(&self, project: &Project, action: Action) -> bool {
        let entry = Arc::new(Mutex::new(Entry {
            key: jiff::Timestamp::now().as_nanosecond().to_string(),
            text: "Working…".to_owned(),
            warnings: Vec::new(),
            has_failed: false,
            is_done: false,
            updated: Instant::now(),
        }));
        lock(&self.0).push(entry.clone());
        let progress = entry.clone();
        let project =
            project.with_listener(Arc::new(move |event: Event| match ui::describe(&event) {
                Some(message) if message.is_warning_or_error() => {
                    lock(&progress).warnings.push(message.first_line())
                }
                Some(message) => lock(&progress).text = message.first_line(),
                None => {}
            }));

        let result = catch_panic(|| action.perform(&ops::reopen(&project)?));
        let messages = result.unwrap_or_else(|error| vec![UserMessage::error(&error)]);
        let mut entry = lock(&entry);
        entry.text = text::head(
            &messages
                .iter()
                .map(UserMessage::plain)
                .collect::<Vec<_>>()
                .join("\n"),
            4000,
        );
        entry.has_failed = messages.iter().any(UserMessage::is_warning_or_error);
        (entry.is_done, entry.updated) = (true, Instant::now());
        !entry.has_failed
    }
}

impl Action {
    fn perform(self, project: &Project) -> Result<Vec<UserMessage>> {
        let one = |id: &JobId| JobNames::Given(vec![id.clone()]);
        Ok(match self {
            Self::Add { name, text } => {
                let request = AddRequest {
                    names: names(&name)?,
                    task: Some(checked_text(&text)?),
                    job_options: NewJobOptions::default(),
                };
                added(&ops::add(project, request)?.done[0].job.id)
            }
            Self::AddAndRun { name, text } => run(
                project,
                RunRequest::detached(names(&name)?, Some(checked_text(&text)?)),
            )?,
            Self::AddFinding { name } => added(
                &ops::add_finding(project, &name, NewJobOptions::default())?.done[0]
                    .job
                    .id,
            ),
            Self::Run { id } => run(project, RunRequest::detached(one(&id), None))?,
            Self::RunAll { budget, merge } => {
                let mut request = RunRequest::all_detached();
                request.schedule.merge = merge.is_some();
                if !budget.trim().is_empty() {
                    request.schedule.budget_usd = Some(
                        schedule::parse_budget(budget.trim())
                            .map_err(|why| refusal!("bad budget: {why}"))?,
                    );
                }
                run(project, request)?
            }
            Self::Stop { id } => {
                ui::outcomes::stopped(&ops::stop(project, &Selection::These(vec![id]))?)
            }
            Self::StopAll => ui::outcomes::stopped(&ops::stop(project, &Selection::All)?),
            Self::Answer { id, text } => match ops::answer(project, &id, checked_text(&text)?)? {
                Answered::Started(report) => started(&report),
                Answered::Told(told) => vec![ui::outcomes::follow_up_added(id.as_str(), &told)],
            },
            Self::Tell { id, text } => {
                let told = ops::tell(
                    project,
                    TellRequest::plain(id.clone(), checked_text(&text)?),
                )?;
                vec![ui::outcomes::follow_up_added(id.as_str(), &told)]
            }
            Self::Comment {
                id,
                shown,
                name,
                first,
                last,
                text,
            } => {
                let mut text = checked_text(&text)?;
                if first != last {
                    text = format!("On lines {} to {last}: {text}", first.parse::<usize>()?);
                }
                look(project, &id, shown)?.comment(
                    project,
                    &id,
                    [(Some((Path::new(&name), last.parse()?)), text.as_str())],
                )?;
                vec![UserMessage::result(format!(
                    "Sent the comment to {id}. Its agent gets it at the next run."
                ))]
            }
            Self::Reword { id, text } => {
                ops::reword(project, &id, &checked_text(&text)?)?;
                vec![ui::review::reworded(&id)]
            }
            Self::Approve { id, shown, flags } => {
                decide(project, &id, shown, &flags, Decision::Approve)?
            }
            Self::Merge { id, shown, flags } => {
                decide(project, &id, shown, &flags, Decision::Merge)?
            }
            Self::Drop { id, shown } => decide(project, &id, shown, "", Decision::Drop)?,
            Self::ApprovePlan { id, plan } => {
                let jobs = ops::approve_plan(project, &id, Some(&plan))?;
                vec![ui::flags::approved(&Approved::Plan(id, jobs))]
            }
            Self::MergeAll { jobs } => merge_all(project, &jobs)?,
            Self::Pick { id } => vec![ui::outcomes::picked(&id, &ops::pick(project, &id)?)],
            Self::Restore { id } => vec![ui::outcomes::restored(&ops::restore(project, &id)?)],
            Self::Revert { id } => landed(project, ops::revert(project, &[id])?),
            Self::MarkSeen => {
                ops::mark_seen(project, &project.store.unseen_landings()?)?;
                Vec::new()
            }
        })
    }
}

fn names(name: &str) -> Result<JobNames> {
    Ok(match name.trim() {
        "" => JobNames::FromTask,
        name => JobNames::Given(vec![name.parse()?]),
    })
}

fn added(id: &JobId) -> Vec<UserMessage> {
    vec![UserMessage::result(format!("Added {id}."))]
}

fn run(project: &Project, request: RunRequest) -> Result<Vec<UserMessage>> {
    Ok(started(&ops::run(project, request)?))
}

fn started(report: &RunReport) -> Vec<UserMessage> {
    let started = UserMessage::result(ui::outcomes::detached_or_idle(&report.outcome).first_line());
    report
        .failures
        .iter()
        .map(UserMessage::error)
        .chain([started])
        .collect()
}

fn look(project: &Project, id: &JobId, shown: Oid) -> Result<Look> {
    Look::at(project, &project.store.require_live(id)?, shown)
}

fn decide(
    project: &Project,
    id: &JobId,
    shown: Oid,
    flags: &str,
    decision: Decision,
) -> Result<Vec<UserMessage>> {
    let flags = serde_json::from_value(flags.split_whitespace().collect())?;
    let look = Look {
        flags,
        ..look(project, id, shown)?
    };
    Ok(match look.decide(project, id, decision)? {
        Reviewed::Approved(approved) => vec![ui::flags::approved(&approved)],
        Reviewed::Dropped(dropped) => vec![ui::outcomes::dropped(&dropped)],
        Reviewed::Merged(merged) => landed(project, merged),
        _ => Vec::new(),
    })
}

fn merge_all(project: &Project, jobs: &str) -> Result<Vec<UserMessage>> {
    let words: Vec<_> = jobs.split_whitespace().collect();
    let mut ids = Vec::new();
    let mut options = LandOptions::default();
    for [id, shown] in words.as_chunks().0 {
        let (id, Some(shown)) = (id.parse()?, Oid::parse(shown)) else {
            refuse!("'{shown}' is not a commit");
        };
        project.require_unchanged(&project.store.require_live(&id)?, &shown)?;
        options.shown.insert(id.clone(), shown);
        ids.push(id);
    }
    let request = MergeRequest {
        jobs: Selection::These(ids),
        options,
        cleanup: None,
    };
    Ok(landed(project, ops::merge(project, &request)?))
}

fn landed(project: &Project, merged: ops::Merged) -> Vec<UserMessage> {
    ui::landing::verdicts(&merged.clean_up_without_asking(project))
}
