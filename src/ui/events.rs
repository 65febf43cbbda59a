//! Turns the events that the lower layers emit into progress lines, warnings and errors.

use std::sync::Arc;

use jiff::Timestamp;

use super::{Message, clock, count, flags, indented, landing, live};
use crate::agents::Cause;
use crate::checks::LANDING;
use crate::error::Report;
use crate::job::{
    Chore, Curfew, Event, Job, JobId, Listener, Obstacle, Phase, Recovery, Stage, Unfinished, Wait,
};
use crate::{guard, text};

/// When there is no live display, a long copy prints one progress line per this many files.
const COPY_STEP: u64 = 10_000;

/// Returns a listener that shows each event on the live display, or else prints it as a message.
pub fn listener() -> Listener {
    Arc::new(|event| {
        if live::is_on() && show_live(&event) {
            return;
        }
        if let Some(message) = describe(&event) {
            message.print();
        }
    })
}

/// Shows the event on its worktree's live progress line. Returns `false` if the event is not of a
/// kind that the live display shows.
fn show_live(event: &Event) -> bool {
    match *event {
        Event::Started {
            worktree,
            stage,
            round,
            what,
        } => {
            live::start(named(worktree), &stage_and_round(worktree, stage, round));
            live::update(named(worktree), &text::title(what, 60));
        }
        Event::Activity { worktree, line } => live::update(named(worktree), line),
        Event::Ended { worktree } => live::end(named(worktree)),
        Event::Copying { worktree, files } => {
            if !live::has_line(named(worktree)) {
                live::start(named(worktree), "copying");
            }
            live::update(named(worktree), &format!("{files} files"));
        }
        _ => return false,
    }
    true
}

/// Returns the message for an event, or `None` if the event is not worth a line of output.
pub fn describe(event: &Event) -> Option<Message> {
    Some(match *event {
        Event::Queued(id, wait) => waiting(wait).about(id),
        Event::Started {
            worktree,
            stage,
            round,
            what,
        } => {
            let stage = stage_and_round(worktree, stage, round);
            Message::progress(format!("{stage}: {}", text::title(what, 60))).about(named(worktree))
        }
        Event::Copying { worktree, files } if files.is_multiple_of(COPY_STEP) => {
            Message::progress(format!("copied {files} files")).about(named(worktree))
        }
        Event::Activity { .. } | Event::Ended { .. } | Event::Copying { .. } => return None,
        Event::SentBack(id, findings) => {
            let first = text::title(&findings.first()?.to_string(), 160);
            let count = count(findings.len(), "finding");
            Message::progress(format!("back to its agent with {count}: {first}")).about(id)
        }
        Event::RunEnded(job) => run_ended(job),
        Event::Landing(job, verdict) => landing::verdict(job, verdict),
        Event::SetAside {
            worktree,
            stage,
            reference,
        } => Message::warning(format!(
            "the {stage} stage changed files; that is undone, and saved as {reference}"
        ))
        .about(named(worktree)),
        Event::Replayed { job, saved } => Message::warning(format!(
            "it was built on commits that it no longer comes after, so its own work is replayed \
             without them; the old branch is saved as {saved}"
        ))
        .about(job),
        Event::Replaced { job, saved } => Message::warning(format!(
            "its earlier commits are off its branch, and saved as {saved}"
        ))
        .about(job),
        Event::CheckingMerge { branch, jobs: [] } => {
            Message::progress(format!("Checking {branch} by itself"))
        }
        Event::CheckingMerge { branch, jobs } => {
            Message::progress(format!("Checking {branch} with {}", text::listed(jobs)))
        }
        Event::Flagged(id, raised) => flags::raised(id, raised)?,
        Event::Rechecking(id, what) => Message::progress(what.to_string()).about(id),
        Event::Publishing {
            job,
            remote,
            commits,
        } => {
            let shown: Vec<_> = commits
                .iter()
                .take(10)
                .map(|commit| text::head(commit, 100))
                .collect();
            Message::warning(format!(
                "this also publishes {} that {remote} lacks, and that the job is built on:\n{}",
                count(commits.len(), "commit"),
                indented(&shown.join("\n"))
            ))
            .about(job)
        }
        Event::ChecksChanged(branch) => Message::progress(format!(
            "The checks of {branch} have changed meanwhile; checking again"
        )),
        Event::BaseMoved(branch) => {
            Message::progress(format!("{branch} has moved meanwhile; merging again"))
        }
        Event::WaitingForJob(id) => Message::progress(format!(
            "Waiting for another command to be done with '{id}'"
        )),
        Event::StashSaved {
            worktree,
            reference,
        } => Message::warning(format!(
            "a stage left a stash, which is saved as {reference}"
        ))
        .about(named(worktree))
        .with_hint(format!("git stash show -p {reference}")),
        Event::PrivateGitDamaged {
            worktree,
            error,
            kept,
        } => Message::warning(format!(
            "a stage damaged its git directory, so its last commits cannot be read: {error:#}"
        ))
        .about(named(worktree))
        .with_hint(format!(
            "its files are still in the worktree, and the git directory is kept in {}",
            text::quoted_path(kept)
        )),
        Event::Unavailable { agent, message, .. } => Message::warning(format!(
            "agent '{agent}' is held off: {}",
            text::title(message, 200)
        )),
        Event::FallingBack { job, from, to } => {
            Message::progress(format!("{to} takes the place of {from}")).about(job)
        }
        Event::Flaky { worktree, check } => Message::warning(format!(
            "the check '{check}' is flaky: it failed, and then passed"
        ))
        .about(named(worktree)),
        Event::PassedAlone { worktree, check } => Message::warning(format!(
            "the check '{check}' failed while other checks ran, and passes alone"
        ))
        .about(named(worktree))
        .with_hint("if it listens on a fixed port, $GIT_AGENT_PORT lets checks run side by side"),
        Event::BaseFailsToo { job, is_guarded } => {
            let warning = Message::warning(format!("its base {} fails the checks too", job.base))
                .about(&job.id);
            if is_guarded {
                warning.with_hint(guard::MAY_BE_THE_CAUSE)
            } else {
                warning
            }
        }
        Event::TryingWithoutGuard => {
            Message::progress("That fails in the guard; trying without it")
        }
        Event::TryingGuardSettings => {
            Message::progress("That passes; looking for the setting that it needs")
        }
        Event::Curfew(Curfew::Budget(usd)) => Message::warning(format!(
            "the budget of ${usd:.2} is spent, so no more agents start"
        ))
        .with_hint("'git agent run --all' takes up what is left"),
        Event::Curfew(Curfew::Until(time)) => Message::warning(format!(
            "it is past {}, so no more agents start",
            clock(time)
        ))
        .with_hint("'git agent run --all' takes up what is left"),
        Event::IdReused(job) => Message::warning(format!(
            "the job '{}' has landed and is finished, so this is a new job that knows nothing of \
             it",
            job.id
        ))
        .with_hint("to follow up a finished job, 'git agent restore' it first"),
        Event::Delivered(job, delivery) => landing::delivered(job, delivery),
        Event::IssueEdited { number, by } => Message::warning(format!(
            "skipping issue {number}: {by} has edited it since it was labelled"
        ))
        .with_hint(format!(
            "read it, and label it again or take it with: git agent add --issue {number}"
        )),
        Event::WaitingToLand => Message::progress("Waiting for another merge to end"),
        Event::Chose(id, attempt) => Message::progress(format!(
            "chose {}: {}",
            attempt.job.id,
            attempt.why.as_deref().unwrap_or_default()
        ))
        .about(id),
        Event::NoJudgement(id, why) => Message::warning(format!(
            "choosing without the judge: {}",
            text::title(why, 200)
        ))
        .about(id),
        Event::ReviewOutdated(id, file) => Message::warning(format!(
            "it has changed since you last typed a review, which is kept in {}",
            file.display()
        ))
        .about(id),
        Event::Adopted(id) => Message::progress(format!(
            "Adopted the worktree of '{}' as job '{id}'",
            id.branch()
        )),
        Event::Recovered(ref what, recovery) => recovered(what, recovery),
        Event::PassedOver(id, obstacle) => passed_over(id, obstacle),
        Event::BuiltOn(id, dependants) => Message::warning(format!(
            "this leaves in the base what was built on '{id}': {}",
            text::listed(dependants)
        ))
        .with_hint("'git agent revert <id>' undoes each of those"),
        Event::SharedRequirement {
            one,
            other,
            requirement,
        } => Message::warning(format!(
            "'{one}' and '{other}' both modify the requirement '{requirement}'; \
             the one archived last wins"
        )),
        Event::SetupFailed(id, cause) => Message::failure(format!("{id}: setup failed: {cause}"))
            .with_hint(format!(
                "the job stays, and 'git agent run {id}' tries setup again"
            )),
        Event::VisitingRun(id) => Message::warning(format!(
            "job '{id}' is running, and what you change in it will be taken for its agents' doing"
        )),
        Event::Unguarded => Message::warning("the guard is off: agents can do whatever you can"),
        Event::NoChecks => Message::warning("there are no checks, so work will land untested")
            .with_hint("'git agent init' sets some up"),
        Event::Failed(ref chore, error) => failed(chore, error),
    })
}

fn stage_and_round(worktree: &str, stage: Stage, round: u32) -> String {
    let is_part_of_a_round =
        stage.has_agent() || (stage == Stage::Check && worktree.parse::<JobId>().is_ok());
    if is_part_of_a_round {
        format!("{stage}, round {round}")
    } else {
        stage.to_string()
    }
}

fn waiting(wait: &Wait) -> Message {
    Message::progress(match wait {
        Wait::Slot => "queued".to_owned(),
        Wait::Dependencies(others) => format!("waiting for {}", text::listed(others)),
        Wait::Rival(other) => format!("waiting for {other} to land, which changes the same files"),
        Wait::Agent(holdup) => {
            let what = match holdup.cause {
                Cause::Limit => "usage limit reached",
                Cause::Outage => "its agent's service is down",
            };
            if holdup.until > Timestamp::now() {
                format!("{what}; waiting until {}", clock(holdup.until))
            } else {
                format!("{what}; waiting while another job tries it")
            }
        }
    })
}

fn run_ended(job: &Job) -> Message {
    let state = match job.state().phase() {
        Phase::Ready { .. } => "ready".to_owned(),
        Phase::Blocked(block) => format!("blocked: {}", block.reason),
        Phase::Open | Phase::Underway(_) => "interrupted".to_owned(),
    };
    Message::progress(state).about(&job.id)
}

fn recovered(what: &Unfinished, recovery: Recovery) -> Message {
    let what = match what {
        Unfinished::Adding(id) => format!("adding '{id}'"),
        Unfinished::AddingPlan => "adding the jobs of a plan".to_owned(),
        Unfinished::Removing(id) => format!("removing '{id}'"),
        Unfinished::Restoring(id) => format!("restoring '{id}'"),
        Unfinished::LandingIn(branch) => format!("landing in '{branch}'"),
    };
    let now = match recovery {
        Recovery::Finished => "finished",
        Recovery::Undone => "undone",
    };
    Message::warning(format!(
        "a command was cut off while {what}; that is now {now}"
    ))
}

fn passed_over(id: &JobId, obstacle: Obstacle) -> Message {
    let why = match obstacle {
        Obstacle::InUse => "someone is working in it",
        Obstacle::Edited => "it has uncommitted edits that no run made",
        Obstacle::OffBranch => "its worktree is not on its branch",
        Obstacle::BaseFails => "its base still fails the checks",
        Obstacle::NoWorktree => "it has no worktree",
    };
    Message::warning(format!("skipping '{id}': {why}"))
}

/// Returns the warning for an operation whose failure does not stop the command. It gives the
/// consequence first, and then the error.
fn failed(chore: &Chore, error: &Report) -> Message {
    let consequence = match chore {
        Chore::Fetch(name) => format!("cannot fetch {name}, so going by what was fetched before"),
        Chore::Restore(id) => format!("{id}: it is not restored with its job"),
        Chore::Provision(id) => format!("{id}: it is not set up"),
        Chore::Teardown(worktree) => format!("{}: going on without teardown", named(worktree)),
        Chore::RecoverJob(id) => format!("a command was cut off in '{id}', and tidying up failed"),
        Chore::RecoverBatch => {
            "a plan was cut off while its jobs were added, and tidying up failed".to_owned()
        }
        Chore::RecoverLanding => "a landing was cut off, and tidying up failed".to_owned(),
        Chore::Adopt(git_dir) => format!("cannot tell whether '{}' is a job's", git_dir.display()),
        Chore::StartSweeper => "removed files will be deleted later".to_owned(),
        Chore::Outbox(id) => format!("{id}: a file in the outbox is left out"),
        Chore::Cleanup(id) => format!("{id}: it has landed, and its worktree stays"),
        Chore::ReadRecord => return Message::caution(error),
        Chore::Survey(id) => format!("{id}: not all of it can be read"),
        Chore::PostMerge => "the post-merge hook did not finish".to_owned(),
        Chore::Notify => "notify did not go through".to_owned(),
        Chore::UpdateChange(id) => {
            format!("{id}: it has landed, and your copy of its OpenSpec change is not up to date")
        }
        Chore::Note(id) => format!("{id}: its commit has no note"),
        Chore::ReadForge(id) => format!("{id}: going on without all that its pull request says"),
        Chore::UpdatePullRequest(id) => format!("{id}: its pull request keeps its old text"),
        Chore::Forecast => "some conflicts between jobs cannot be foreseen".to_owned(),
        Chore::SaveRecord(id) => format!("{id}: its record cannot be saved"),
    };
    Message::caution(error).about(consequence)
}

/// Returns the name to show for a worktree. The worktree where merges are checked has a label in
/// place of its internal name.
fn named(worktree: &str) -> &str {
    if worktree == LANDING {
        "(merged result)"
    } else {
        worktree
    }
}
