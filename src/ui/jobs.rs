//! The tables of jobs that `list`, `run` and `wait` print, the text of their cells, and the
//! command to suggest for a job.

use std::collections::BTreeSet;

use anstyle::Style;

use super::live::is_quiet;
use super::output::suggest;
use super::style::DIM;
use super::{CYAN, GREEN, PLAIN, RED, Table, UserMessage, YELLOW, flags};
use crate::error::Result;
use crate::git::Base;
use crate::job::PullRequestState;
use crate::job::{BlockReason, StepName};
use crate::status::PullRequestStatus;
use crate::status::{State, Status};
use crate::store::Activity;
use crate::store::Project;
use crate::text;

/// Returns the colour for a job's state.
pub fn style(status: &Status) -> Style {
    match status.state {
        State::Ready => GREEN,
        State::Blocked if status.reason == Some(BlockReason::Plan) => GREEN,
        State::Blocked => RED,
        State::Interrupted => YELLOW,
        State::Running | State::Queued => CYAN,
        State::Open => PLAIN,
        State::Merged | State::Archived | State::Dropped => DIM,
    }
}

/// Returns the job's state, with the reason if it is blocked, such as `blocked: question`.
pub fn state(status: &Status) -> String {
    match status.reason {
        Some(reason) => format!("{}: {reason}", status.state),
        None => status.state.to_string(),
    }
}

/// Returns the job's current step and round, or an empty string if it has none.
pub fn stage(status: &Status) -> String {
    match (status.stage, status.round) {
        _ if status
            .now
            .as_ref()
            .is_some_and(|now| now.activity == Activity::Setup) =>
        {
            "setup".to_owned()
        }
        // A job waits at the judge step while its attempts run, but nothing is judged until they
        // have ended.
        (Some(StepName::Judge), _) if status.state == State::Interrupted => "attempts".to_owned(),
        (Some(stage), Some(round)) => format!("{stage}, round {round}"),
        _ => String::new(),
    }
}

/// Says what an active job is doing, and for how long it has been at that.
pub fn now(status: &Status) -> Option<String> {
    let now = status.now.as_ref()?;
    let length = text::length_of_time(jiff::Timestamp::now().duration_since(now.since).as_secs());
    Some(match now.activity {
        Activity::Waiting => format!("waiting {} ({length})", now.what),
        Activity::HeldOff => format!("held off {} ({length})", now.what),
        Activity::Landing => format!("landing ({length})"),
        _ if now.line.is_empty() => format!("{} ({length})", now.what),
        _ => format!("{} ({length}): {}", now.what, now.line),
    })
}

/// Adds the cost to an amount, as in `3m 20s, $0.40`.
pub fn with_cost(amount: String, usd: Option<f64>) -> String {
    match usd {
        Some(_) => format!("{amount}, {}", cost(usd)),
        None => amount,
    }
}

/// Lists the names of whatever the job conflicts with.
pub fn conflicts(status: &Status) -> String {
    text::listed(
        status
            .conflicts_with_files()
            .into_iter()
            .map(|(name, _)| name),
    )
}

/// Returns the job's OpenSpec tasks as `done/total`, or an empty string if it has none.
pub fn tasks(status: &Status) -> String {
    match status.tasks {
        Some(tasks) => format!("{}/{}", tasks.done, tasks.total),
        None => String::new(),
    }
}

pub fn cost(usd: Option<f64>) -> String {
    usd.map(|usd| format!("${usd:.2}")).unwrap_or_default()
}

/// Returns the NOTES cell: short facts about a job that its state does not show, such as `dirty`.
pub fn notes(status: &Status) -> String {
    let stage = stage(status);
    let is_live = !status.job.is_finished();
    let candidates = [
        (!stage.is_empty(), stage.as_str()),
        (is_live && status.path.is_none(), "no worktree"),
        (status.on_branch == Some(false), "off its branch"),
        (is_live && status.tip.is_none(), "branch deleted"),
        (status.dirty == Some(true), "dirty"),
        (status.in_use, "in use"),
        (
            status.state == State::Ready && !status.verified,
            "unchecked",
        ),
        (is_live && status.pushed, "pushed"),
        (status.reverted, "reverted"),
        (
            is_live && !status.state.is_active() && status.job.brief.has_open_follow_up(),
            "open follow-up",
        ),
        (status.job.attempt_of.is_some(), "attempt"),
    ];
    let mut notes = Vec::new();
    for (applies, note) in candidates {
        if applies {
            notes.push(note);
        }
    }
    notes.join(", ")
}

/// Shows the table of `git agent list`, through the pager.
pub fn list(project: &Project, statuses: &[Status]) -> Result<()> {
    if statuses.is_empty() {
        UserMessage::progress(match project.store.unseen_landings()?.len() {
            0 => "No jobs. Start one with: git agent run <id> -m '<task>'".to_owned(),
            landed => format!(
                "No jobs are left. 'git agent next' shows the {} that landed.",
                text::count(landed, "job")
            ),
        })
        .print();
        return Ok(());
    }
    let mut table = Table::new(&[
        "JOB",
        "STATE",
        "COMMITS",
        "TASKS",
        "COST",
        "FLAGS",
        "NOTES",
        "CONFLICTS",
        "TASK",
    ]);
    for status in statuses {
        table.styled_row([
            (PLAIN, status.id.to_string()),
            (style(status), state(status)),
            (PLAIN, commits(status)),
            (PLAIN, tasks(status)),
            (PLAIN, cost(status.cost_usd)),
            (YELLOW, flags::names(status)),
            (YELLOW, notes(status)),
            (RED, conflicts_and_files(status)),
            (PLAIN, status.title.clone().unwrap_or_default()),
        ]);
    }
    table.page().show(&project.repo)
}

fn commits(status: &Status) -> String {
    match (status.ahead.unwrap_or(0), status.behind.unwrap_or(0)) {
        (0, 0) => String::new(),
        (ahead, 0) => format!("+{ahead}"),
        (0, behind) => format!("-{behind}"),
        (ahead, behind) => format!("+{ahead} -{behind}"),
    }
}

fn conflicts_and_files(status: &Status) -> String {
    let files: BTreeSet<_> = status
        .conflicts_with_files()
        .into_iter()
        .flat_map(|(_, files)| files)
        .collect();
    if files.is_empty() {
        return conflicts(status);
    }
    format!("{} ({})", conflicts(status), text::listed(files))
}

/// Prints the state in which a run left each job, and suggests the next command.
pub fn print_summary(statuses: &[Status]) -> Result<()> {
    if is_quiet() || statuses.is_empty() {
        return Ok(());
    }
    let mut table = Table::new(&["JOB", "STATE", "ROUNDS", "COST", "FLAGS", "NOTES"]);
    for status in statuses {
        let run = status.job.runs.last();
        let note = match &status.detail {
            Some(detail) if status.reason != Some(BlockReason::Approval) => {
                text::title(detail, 200)
            }
            _ => status.pr_url.clone().unwrap_or_else(|| notes(status)),
        };
        table.styled_row([
            (PLAIN, status.id.to_string()),
            (style(status), state(status)),
            (
                PLAIN,
                run.map(|run| run.rounds.to_string()).unwrap_or_default(),
            ),
            (PLAIN, cost(run.and_then(|run| run.usage.cost_usd))),
            (YELLOW, flags::names(status)),
            (PLAIN, note),
        ]);
    }
    table.page().print()?;
    if !statuses.iter().all(|status| status.state.has_landed()) {
        suggest(&next_step_hint(statuses));
    }
    Ok(())
}

/// Prints the result of `git agent wait`, with a warning if it timed out.
pub fn print_wait_result(statuses: &[Status]) -> Result<()> {
    if statuses.is_empty() {
        UserMessage::progress("No job is running.").print();
    }
    if statuses.iter().any(|status| status.state.is_active()) {
        UserMessage::warning("the timeout was reached, and some jobs are still queued or running")
            .print();
    }
    print_summary(statuses)
}

fn next_step_hint(statuses: &[Status]) -> String {
    let [status] = statuses else {
        return "'git agent next' says what to do with each".to_owned();
    };
    let id = &status.id;
    if status.reason == Some(BlockReason::Plan) {
        return format!(
            "read it with 'git agent show {id}', and create its jobs with 'git agent approve {id}'"
        );
    }
    if status.can_land() {
        let verb = landing_route(status);
        return format!(
            "read it with 'git agent diff {id}', and land it with 'git agent {verb} {id}'"
        );
    }
    format!(
        "'git agent show {id}' says more; to go on: {}",
        command_to_continue(status)
    )
}

/// Returns the command that lets a blocked or interrupted job continue.
pub(super) fn command_to_continue(status: &Status) -> String {
    let id = &status.id;
    if status.state.is_active() {
        return format!("git agent wait {id}");
    }
    if status.path.is_none() {
        return format!("git agent restore {id}");
    }
    if status.job.attempt_of.is_some() && status.has_passed() {
        return format!("git agent pick {id}");
    }
    if let Some(lost) = status.lost_dependencies.first() {
        let verb = if lost.is_finished() {
            "restore"
        } else {
            "merge"
        };
        return format!("git agent {verb} {}", lost.id);
    }
    match status.reason {
        Some(BlockReason::Question) => format!("git agent run {id} -m '<answer>'"),
        Some(BlockReason::NoChange) => format!("git agent run {id} -m '<what is missing>'"),
        Some(BlockReason::Approval | BlockReason::Plan) => format!("git agent approve {id}"),
        Some(BlockReason::Dependency | BlockReason::Login) => "git agent run --all".to_owned(),
        _ if status.job.brief.has_task() => format!("git agent run {id}"),
        _ => format!("git agent run {id} --from checks"),
    }
}

/// Says how a pull request stands, unless it is just waiting to be merged.
pub fn pull_request_news(pr: &PullRequestStatus) -> Option<String> {
    let failing = text::listed(&pr.failing);
    match pr.state {
        PullRequestState::Merged => Some("its pull request is merged".to_owned()),
        PullRequestState::Closed => {
            Some("its pull request was closed without being merged".to_owned())
        }
        PullRequestState::Open if pr.out_of_tries => {
            Some(format!("it fails CI, and has run out of tries: {failing}"))
        }
        PullRequestState::Open if !pr.failing.is_empty() => Some(format!("it fails CI: {failing}")),
        PullRequestState::Open => None,
    }
}

/// How a job's work should reach its base. It is displayed as the subcommand to type.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum LandingRoute {
    Merge,
    /// The job was reworked for this other branch, and so has that branch's commits.
    MergeInto(String),
    Push,
    PullRequest,
}

impl std::fmt::Display for LandingRoute {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Merge => f.write_str("merge"),
            Self::MergeInto(branch) => write!(f, "merge --into {}", text::shell_quoted(branch)),
            Self::Push => f.write_str("push"),
            Self::PullRequest => f.write_str("push --pr"),
        }
    }
}

/// A remote base most likely accepts only pull requests.
pub fn landing_route(status: &Status) -> LandingRoute {
    if let Some(branch) = &status.job.bound_for {
        return LandingRoute::MergeInto(branch.clone());
    }
    match status.job.base {
        Base::Remote { .. } => LandingRoute::PullRequest,
        _ if status.job.pull_request.is_some() => LandingRoute::PullRequest,
        _ if status.job.pushed.is_some() => LandingRoute::Push,
        Base::Branch(_) | Base::Fixed { .. } => LandingRoute::Merge,
    }
}
