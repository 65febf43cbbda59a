//! Groups the jobs by what the user should do about them, and chooses the command for each. `next`
//! prints this, as text or as JSON, and the jobs page shows it.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;

use super::jobs::{self, LandingRoute};
use crate::checks::flake_log::Flake;
use crate::job::{JobId, PullRequestState};
use crate::memory::Note;
use crate::ops::NextReport;
use crate::status::{self, Goal, State, Status};
use crate::store::{RecentUsage, UnseenLanding};

pub(super) const READY_HEADING: &str = "Ready to land, in this order";

/// The jobs, grouped by what the user should do about them. It is serialised as the JSON of `next`.
#[derive(Default, Serialize)]
pub struct Agenda<'a> {
    /// The jobs to land now, in order.
    order: Vec<&'a JobId>,
    pub(super) ready: Vec<AgendaItem<'a>>,
    /// Jobs that are ready but cannot land yet. Each conflicts with the base or with a job in
    /// `order`, or depends on a job that cannot land.
    pub(super) later: Vec<AgendaItem<'a>>,
    pub(super) pushed: Vec<AgendaItem<'a>>,
    /// Pushed jobs whose pull request is closed or fails CI.
    pr_trouble: Vec<AgendaItem<'a>>,
    blocked: Vec<AgendaItem<'a>>,
    interrupted: Vec<AgendaItem<'a>>,
    active: Vec<AgendaItem<'a>>,
    open: Vec<AgendaItem<'a>>,
    landed: Vec<AgendaItem<'a>>,
    pub(super) findings: Vec<OpenFinding<'a>>,
    pub(super) flaky: &'a [Flake],
    pub(super) unseen: &'a [UnseenLanding],
    pub(super) goals: &'a [Goal],
    /// What each agent has used in the last 24 hours.
    pub(super) usage: &'a [RecentUsage],
    /// The disk space that saved work takes, if it is large.
    pub(super) saved_bytes: Option<u64>,
    /// A summary of the size of each passing job's change.
    #[serde(skip)]
    pub(super) sizes: HashMap<JobId, String>,
    /// The command that lands all the jobs in `order`.
    pub(super) command: Option<String>,
}

pub struct Group<'a> {
    pub heading: &'static str,
    /// Whether these are the jobs to land now.
    pub is_ready: bool,
    pub statuses: Vec<&'a Status>,
}

/// A job, with the command suggested for it.
#[derive(Serialize)]
pub(super) struct AgendaItem<'a> {
    #[serde(flatten)]
    pub(super) status: &'a Status,
    pub(super) command: String,
}

#[derive(Serialize)]
pub(super) struct OpenFinding<'a> {
    #[serde(flatten)]
    pub(super) note: &'a Note,
    pub(super) command: String,
}

impl<'a> Agenda<'a> {
    pub fn new(report: &'a NextReport) -> Self {
        let mut agenda = Self {
            flaky: &report.flakes,
            unseen: &report.unseen,
            goals: &report.goals,
            usage: &report.usage,
            saved_bytes: report.saved_bytes,
            sizes: report.sizes.clone(),
            ..Self::default()
        };
        agenda.add_ready(&report.jobs);
        for status in &report.jobs {
            // Leave out an attempt while its job is undecided: the job's own entry covers it.
            if report.jobs.iter().any(|parent| {
                parent.job.is_undecided() && status.job.attempt_of == Some(parent.job.key())
            }) {
                continue;
            }
            let (list, command) = match status.state {
                State::Ready if !status.can_land() => {
                    (&mut agenda.open, jobs::command_to_continue(status))
                }
                State::Ready | State::Dropped => continue,
                State::Blocked => (&mut agenda.blocked, jobs::command_to_continue(status)),
                State::Interrupted => (&mut agenda.interrupted, jobs::command_to_continue(status)),
                State::Running | State::Queued => (
                    &mut agenda.active,
                    format!("git agent logs -f {}", status.id),
                ),
                State::Open => (&mut agenda.open, command_to_start(status)),
                State::Merged | State::Archived => (&mut agenda.landed, "git agent gc".to_owned()),
            };
            list.push(AgendaItem { status, command });
        }
        for note in &report.findings {
            let command = format!("git agent memory show {}", note.name);
            agenda.findings.push(OpenFinding { note, command });
        }
        agenda
    }

    /// Sorts the jobs that can land into `ready`, `pushed` and `later`, and builds `command`.
    fn add_ready(&mut self, statuses: &'a [Status]) {
        let order = status::landing_order(statuses);
        let mut ids_by_verb: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for status in order.now {
            if status.job.base.branch().is_none() {
                let command = format!("git agent merge --into <branch> {}", status.id);
                self.later.push(AgendaItem { status, command });
                continue;
            }
            if status.pushed
                && let Some(command) = command_for_pull_request(status)
            {
                self.pr_trouble.push(AgendaItem { status, command });
                continue;
            }
            if status.pushed {
                let command = "git fetch && git agent gc".to_owned();
                self.pushed.push(AgendaItem { status, command });
                continue;
            }
            let verb = jobs::landing_route(status);
            ids_by_verb
                .entry(verb.clone())
                .or_default()
                .push(status.id.as_str());
            self.order.push(&status.id);
            self.ready.push(AgendaItem {
                status,
                command: format!("git agent {verb} {}", status.id),
            });
        }
        for status in order.later {
            self.later.push(AgendaItem {
                status,
                command: command_to_catch_up(status),
            });
        }
        let commands: Vec<_> = ids_by_verb
            .iter()
            .map(|(verb, ids)| format!("git agent {verb} {}", ids.join(" ")))
            .collect();
        if !commands.is_empty() {
            self.command = Some(commands.join(" && "));
        }
    }

    /// Returns the groups of jobs that have any.
    pub fn groups(&self) -> Vec<Group<'a>> {
        let group = |heading, is_ready, items: &[AgendaItem<'a>]| Group {
            heading,
            is_ready,
            statuses: items.iter().map(|item| item.status).collect(),
        };
        let mut groups = vec![group(READY_HEADING, true, &self.ready)];
        groups.extend(
            self.other_groups()
                .map(|(heading, items)| group(heading, false, items)),
        );
        groups.retain(|group| !group.statuses.is_empty());
        groups
    }

    pub(super) fn other_groups(&self) -> [(&'static str, &Vec<AgendaItem<'a>>); 8] {
        let later = if self.ready.is_empty() {
            "Ready, but cannot land yet"
        } else {
            "Ready, but to be run again once the jobs above have landed"
        };
        [
            (later, &self.later),
            ("Pull requests that need you", &self.pr_trouble),
            ("Pushed, and waiting to be merged", &self.pushed),
            ("Blocked", &self.blocked),
            ("Interrupted", &self.interrupted),
            ("At work", &self.active),
            ("Open", &self.open),
            ("Landed, and still in a worktree", &self.landed),
        ]
    }
}

/// Returns the command to suggest if the job's pull request is closed or fails CI.
fn command_for_pull_request(status: &Status) -> Option<String> {
    let (id, pr) = (&status.id, status.pr.as_ref()?);
    match pr.state {
        PullRequestState::Closed => Some(format!("git agent drop {id}")),
        PullRequestState::Open if pr.out_of_tries => {
            Some(format!("git agent run {id} --pr -m '<what to try>'"))
        }
        PullRequestState::Open if !pr.failing.is_empty() => {
            Some(format!("git agent run {id} --pr"))
        }
        PullRequestState::Open | PullRequestState::Merged => None,
    }
}

/// Returns the command to suggest for an open job.
fn command_to_start(status: &Status) -> String {
    let id = &status.id;
    let has_work = status.ahead.is_some_and(|ahead| ahead > 0) || status.dirty == Some(true);
    if status.path.is_none() {
        jobs::command_to_continue(status)
    } else if has_work && !status.job.brief.has_open_follow_up() {
        format!("git agent run {id} --from checks")
    } else if !status.job.brief.has_task() {
        format!("git agent run {id} -m '<task>'")
    } else {
        jobs::command_to_continue(status)
    }
}

/// Returns the command to suggest for a job that is ready but cannot land yet.
fn command_to_catch_up(status: &Status) -> String {
    let base_is_gone = status.comparison.is_none();
    if base_is_gone {
        "git agent doctor --fix".to_owned()
    } else if status.job.pushed.is_some() && status.lost_dependencies.is_empty() {
        format!("git agent run {0} && git agent push {0}", status.id)
    } else if status.lost_dependencies.is_empty()
        && jobs::landing_route(status) == LandingRoute::Merge
    {
        format!("git agent run {} --merge", status.id)
    } else {
        jobs::command_to_continue(status)
    }
}
