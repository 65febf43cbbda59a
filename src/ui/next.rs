//! The output of `git agent next`: which jobs are ready, which need the user, and the command to
//! run for each.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;

use super::jobs::{self, LandingRoute};
use super::output::human_size;
use super::overnight::{write_unseen, write_usage};
use super::{CYAN, PLAIN, Page, YELLOW, count, flags, indented, local_time};
use crate::checks::flake_log::Flake;
use crate::job::Block;
use crate::job::{BlockReason, JobId, PullRequestState};
use crate::memory::Note;
use crate::ops::NextReport;
use crate::status::{self, Goal, State, Status};
use crate::store::{RecentUsage, UnseenLanding};
use crate::text;

/// The most jobs that can be read at a glance. A longer section has a count in its heading, and a
/// longer list of jobs to merge may be replaced by `--all`.
const SHORT_LIST_LIMIT: usize = 5;

pub const READY_HEADING: &str = "Ready to land, in this order";

/// The jobs, grouped by what the user should do about them. It is serialised as the JSON of `next`.
#[derive(Default, Serialize)]
pub struct Agenda<'a> {
    /// The jobs to land now, in order.
    order: Vec<&'a JobId>,
    ready: Vec<AgendaItem<'a>>,
    /// Jobs that are ready but cannot land yet. Each conflicts with the base or with a job in
    /// `order`, or depends on a job that cannot land.
    later: Vec<AgendaItem<'a>>,
    pushed: Vec<AgendaItem<'a>>,
    /// Pushed jobs whose pull request is closed or fails CI.
    pr_trouble: Vec<AgendaItem<'a>>,
    blocked: Vec<AgendaItem<'a>>,
    interrupted: Vec<AgendaItem<'a>>,
    active: Vec<AgendaItem<'a>>,
    open: Vec<AgendaItem<'a>>,
    landed: Vec<AgendaItem<'a>>,
    findings: Vec<OpenFinding<'a>>,
    flaky: &'a [Flake],
    unseen: &'a [UnseenLanding],
    goals: &'a [Goal],
    /// What each agent has used in the last 24 hours.
    usage: &'a [RecentUsage],
    /// The disk space that saved work takes, if it is large.
    saved_bytes: Option<u64>,
    /// A summary of the size of each passing job's change.
    #[serde(skip)]
    sizes: HashMap<JobId, String>,
    /// The command that lands all the jobs in `order`.
    command: Option<String>,
}

/// A job, with the command suggested for it.
#[derive(Serialize)]
struct AgendaItem<'a> {
    #[serde(flatten)]
    status: &'a Status,
    command: String,
}

#[derive(Serialize)]
struct OpenFinding<'a> {
    #[serde(flatten)]
    note: &'a Note,
    command: String,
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

    /// Returns the groups of jobs that have any, each with its heading.
    pub fn groups(&self) -> Vec<(&'static str, Vec<&'a Status>)> {
        let groups = [(READY_HEADING, &self.ready)]
            .into_iter()
            .chain(self.other_groups());
        groups
            .filter(|(_, items)| !items.is_empty())
            .map(|(heading, items)| (heading, items.iter().map(|item| item.status).collect()))
            .collect()
    }

    fn other_groups(&self) -> [(&'static str, &Vec<AgendaItem<'a>>); 8] {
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

    pub fn page(&self) -> Page {
        let mut page = Page::new();
        write_unseen(&mut page, self.unseen);
        if let Some(command) = &self.command {
            page.heading(&heading_with_count(READY_HEADING, &self.ready));
            for item in &self.ready {
                self.describe(&mut page, item.status);
            }
            let is_all = self.later.is_empty()
                && self.pushed.is_empty()
                && self
                    .ready
                    .iter()
                    .all(|item| jobs::landing_route(item.status) == LandingRoute::Merge);
            let command = if is_all && self.ready.len() > SHORT_LIST_LIMIT {
                "git agent merge --all"
            } else {
                command
            };
            page.put(CYAN, &format!("  {command}")).line("");
        }
        for (heading, items) in self.other_groups() {
            self.write_section(&mut page, heading, items);
        }
        if !self.goals.is_empty() {
            page.heading("Goals");
        }
        for goal in self.goals {
            page.wrap(
                PLAIN,
                &format!("  {} ({}): {}", goal.id, goal.progress(), goal.title),
            );
            if let Some(summary) = &goal.summary {
                page.wrap(PLAIN, &indented(&abridged(summary, &goal.id)));
            }
        }
        if !self.flaky.is_empty() {
            page.heading("Flaky checks");
        }
        for Flake {
            name,
            count: times,
            last,
            ..
        } in self.flaky
        {
            page.line(format!(
                "  {name}: failed and then passed {}, last on {}",
                count(*times as usize, "time"),
                local_time(*last)
            ));
        }
        if !self.findings.is_empty() {
            page.heading("Open findings");
        }
        for OpenFinding { note, command } in &self.findings {
            page.wrap(PLAIN, &format!("  {}: {}", note.name, note.title));
            write_command(&mut page, command);
            write_command(
                &mut page,
                &format!("or make it a job: git agent add --finding {}", note.name),
            );
        }
        if page.is_empty() {
            page.line("Nothing needs you. Start a job with: git agent run <id> -m '<task>'");
        }
        if !self.usage.is_empty() {
            page.heading("Used in the last 24 hours");
        }
        for recent in self.usage {
            write_usage(&mut page, recent);
        }
        if let Some(bytes) = self.saved_bytes {
            page.heading(&format!("Saved work takes {}", human_size(bytes)));
            page.line(format!("  {}", super::doctor::SAVED_WORK_ADVICE));
        }
        page
    }

    fn write_section(&self, page: &mut Page, heading: &str, items: &[AgendaItem]) {
        if !items.is_empty() {
            page.heading(&heading_with_count(heading, items));
        }
        for AgendaItem { status, command } in items {
            self.describe(page, status);
            if status.state == State::Ready && !status.after.is_empty() {
                page.line(indented(&format!(
                    "comes after {}",
                    text::listed(&status.after)
                )));
            }
            for lost in &status.lost_dependencies {
                page.line(indented(&format!(
                    "waits for {}, whose work is not in its base",
                    lost.id
                )));
            }
            write_command(page, command);
            if let Some(other) = alternative_command(status) {
                write_command(page, &other);
            }
        }
    }

    fn describe(&self, page: &mut Page, status: &Status) {
        page.put(PLAIN, &format!("  {}", status.id));
        if status.reason.is_some() {
            page.put(PLAIN, " (")
                .put(jobs::style(status), &jobs::state(status))
                .put(PLAIN, ")");
        } else if status.state == State::Ready && !status.verified {
            let has_passed_once = status.job.evidence.checked.is_some();
            page.put(
                PLAIN,
                if has_passed_once {
                    " (the checks have changed since)"
                } else {
                    " (no checks ran)"
                },
            );
        }
        match &status.title {
            Some(title) => page.wrap(PLAIN, &format!(": {title}")),
            None => page.line(""),
        }

        if let Some(size) = self.sizes.get(&status.id) {
            page.wrap(PLAIN, &indented(&evidence(status, size)));
        } else if let Some(detail) = &status.detail {
            page.wrap(PLAIN, &indented(&abridged(detail, &status.id)));
        }
        if let Some(block) = landed_while_blocked(status) {
            let warning = format!(
                "it was merged into {} without passing: {}",
                status.base,
                text::title(&block.detail, 200)
            );
            page.wrap(YELLOW, &indented(&warning));
        }
        if status.in_use {
            page.wrap(
                YELLOW,
                &indented("someone is using its worktree, and it can't land until they have left"),
            );
        }
        for flag in status.flags.iter().flatten() {
            page.wrap(YELLOW, &indented(&flags::summary(flag)));
        }
        if let Some(news) = status.pr.as_ref().and_then(jobs::pull_request_news) {
            page.wrap(YELLOW, &indented(&news));
        }
        for line in status.conflict_lines().iter().chain(&status.pr_url) {
            page.wrap(PLAIN, &indented(line));
        }
    }
}

fn heading_with_count(heading: &str, items: &[AgendaItem]) -> String {
    if items.len() > SHORT_LIST_LIMIT {
        format!("{heading} ({})", items.len())
    } else {
        heading.to_owned()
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

/// Returns an alternative to the job's suggested command, if there is a likely one.
fn alternative_command(status: &Status) -> Option<String> {
    let id = &status.id;
    match status.reason {
        Some(BlockReason::Approval | BlockReason::Plan) => {
            Some(format!("or read it first: git agent review {id}"))
        }
        Some(BlockReason::NoChange) => {
            Some(format!("or if no change is needed: git agent drop {id}"))
        }
        None if landed_while_blocked(status).is_some() => {
            Some(format!("or undo it: git agent revert {id}"))
        }
        None if status.reverted => Some(format!(
            "or, as it is reverted, land it again: git agent merge {id}"
        )),
        _ => None,
    }
}

/// Returns one line of evidence for a job that has passed: its size, checks and review.
pub fn evidence(status: &Status, size: &str) -> String {
    let brief = &status.job.brief;
    let findings = format!(
        "{} from the review",
        count(brief.review_findings.len(), "finding")
    );
    let candidates = [
        (true, size),
        (status.verified, "checks pass"),
        (status.proved == Some(true), "its tests need its code"),
        (
            status.proved == Some(false),
            "its tests pass without its code",
        ),
        (status.is_reviewed, "reviewed"),
        (!brief.review_findings.is_empty(), &findings),
        (
            !brief.refused_tools.is_empty(),
            "its agent was refused a tool",
        ),
    ];
    let parts: Vec<_> = candidates
        .into_iter()
        .filter(|(applies, _)| *applies)
        .map(|(_, part)| part)
        .collect();
    parts.join("; ")
}

/// Shortens a long text to its first two and last three lines, where a question or the cause of a
/// failure tends to be.
pub fn abridged(detail: &str, id: &JobId) -> String {
    let mut lines: Vec<_> = detail.lines().map(|line| text::head(line, 300)).collect();
    if lines.len() > 6 {
        let hidden = lines.len() - 5;
        lines.splice(
            2..2 + hidden,
            [format!("… {hidden} more lines: git agent show {id}")],
        );
    }
    lines.join("\n")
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

fn write_command(page: &mut Page, command: &str) {
    page.put(CYAN, &indented(command)).line("");
}

/// Returns what blocked a job that has since got into its base by plain git, if its checks or its
/// review had failed.
fn landed_while_blocked(status: &Status) -> Option<&Block> {
    let was_merged_by_us = status
        .job
        .landing
        .last()
        .is_some_and(|landed| landed.onto.is_some());
    if !status.state.has_landed() || was_merged_by_us || status.reverted {
        return None;
    }
    let has_failed =
        |block: &&Block| matches!(block.reason, BlockReason::Checks | BlockReason::Review);
    status.job.progress.blocked().filter(has_failed)
}
