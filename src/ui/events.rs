//! Turns the events that the lower layers emit into progress lines, warnings and errors.

use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;

use super::{UserMessage, count, flags, landing, live, local_time};
use crate::agents::UnavailableCause;
use crate::checks::LANDING_LOG_ID;
use crate::error::Report;
use crate::job::{Job, JobId, RunEnding, Stage};
use crate::store::{
    Event, EventListener, OptionalOperation, Recovery, RunLimit, SkipReason, UnfinishedOperation,
    WaitReason,
};
use crate::{guard, text};

/// When there is no live display, a long copy prints one progress line per this many files.
const COPY_STEP: u64 = 10_000;

/// Returns a listener that shows each event on the live display, or else prints it as a message.
pub fn listener() -> EventListener {
    Arc::new(|event| {
        if live::is_enabled() && show_live(&event) {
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
        Event::StageStarted {
            worktree,
            stage,
            round,
            what,
        } => {
            live::start(
                worktree_label(worktree),
                &stage_and_round(worktree, stage, round),
            );
            live::update(worktree_label(worktree), &text::title(what, 60));
        }
        Event::Activity { worktree, line } => live::update(worktree_label(worktree), line),
        Event::Ended { worktree } => live::end(worktree_label(worktree)),
        Event::Copying { worktree, files } => {
            if !live::has_line(worktree_label(worktree)) {
                live::start(worktree_label(worktree), "copying");
            }
            live::update(worktree_label(worktree), &format!("{files} files"));
        }
        _ => return false,
    }
    true
}

/// Returns the message for an event, or `None` if the event is not worth a line of output.
pub fn describe(event: &Event) -> Option<UserMessage> {
    Some(match *event {
        Event::Queued(id, wait) => waiting(wait).about(id),
        Event::StageStarted {
            worktree,
            stage,
            round,
            what,
        } => {
            let stage = stage_and_round(worktree, stage, round);
            UserMessage::progress(format!("{stage}: {}", text::title(what, 60)))
                .about(worktree_label(worktree))
        }
        Event::Copying { worktree, files } if files.is_multiple_of(COPY_STEP) => {
            UserMessage::progress(format!("copied {files} files")).about(worktree_label(worktree))
        }
        Event::Activity { .. } | Event::Ended { .. } | Event::Copying { .. } => return None,
        Event::SentBack(id, findings) => {
            let first = text::title(&findings.first()?.to_string(), 160);
            let count = count(findings.len(), "finding");
            UserMessage::progress(format!("back to its agent with {count}: {first}")).about(id)
        }
        Event::RunEnded(job) => run_ended(job),
        Event::Landing(job, verdict) => landing::verdict(job, verdict),
        Event::EditsUndone {
            worktree,
            stage,
            reference,
        } => UserMessage::warning(format!(
            "the {stage} stage changed files; the edits are undone, and saved as {reference}"
        ))
        .about(worktree_label(worktree)),
        Event::Replayed { job, saved } => UserMessage::warning(format!(
            "it was built on commits that its base and dependencies no longer have, so its own \
             work is replayed without them; the old branch is saved as {saved}"
        ))
        .about(job),
        Event::Replaced { job, saved } => UserMessage::warning(format!(
            "the chosen attempt replaces its earlier commits, which are saved as {saved}"
        ))
        .about(job),
        Event::CheckingMerge { branch, jobs: [] } => {
            UserMessage::progress(format!("Checking {branch} by itself"))
        }
        Event::CheckingMerge { branch, jobs } => {
            UserMessage::progress(format!("Checking {branch} with {}", text::listed(jobs)))
        }
        Event::Flagged(id, raised) => flags::raised(id, raised)?,
        Event::Rechecking(id, what) => UserMessage::progress(what.to_string()).about(id),
        Event::ChecksChanged(branch) => UserMessage::progress(format!(
            "The checks of {branch} have changed meanwhile; checking again"
        )),
        Event::BaseMoved(branch) => {
            UserMessage::progress(format!("{branch} has moved meanwhile; merging again"))
        }
        Event::WaitingForJob(id) => UserMessage::progress(format!(
            "Waiting for another command to be done with '{id}'"
        )),
        Event::StashSaved {
            worktree,
            reference,
        } => UserMessage::warning(format!(
            "a stage left a stash, which is saved as {reference}"
        ))
        .about(worktree_label(worktree))
        .with_hint(format!("git stash show -p {reference}")),
        Event::PrivateGitDamaged {
            worktree,
            error,
            kept,
        } => UserMessage::warning(format!(
            "a stage damaged its git directory, so its last commits cannot be read: {error:#}"
        ))
        .about(worktree_label(worktree))
        .with_hint(format!(
            "its files are still in the worktree, and the git directory is kept in {}",
            text::shell_quoted_path(kept)
        )),
        Event::Unavailable { agent, message, .. } => UserMessage::warning(format!(
            "agent '{agent}' is held off: {}",
            text::title(message, 200)
        )),
        Event::BrokenOff(job, cause) => UserMessage::progress(format!(
            "its agent stopped early because {cause}, and will continue"
        ))
        .about(job),
        Event::FallingBack { job, from, to } => {
            UserMessage::progress(format!("{to} takes the place of {from}")).about(job)
        }
        Event::Flaky { worktree, check } => UserMessage::warning(format!(
            "the check '{check}' is flaky: it failed, and then passed"
        ))
        .about(worktree_label(worktree)),
        Event::PassedAlone { worktree, check } => UserMessage::warning(format!(
            "the check '{check}' failed while other checks ran, and passes alone"
        ))
        .about(worktree_label(worktree))
        .with_hint("if it listens on a fixed port, $GIT_AGENT_PORT lets checks run side by side"),
        Event::BaseFailsToo { job, is_guarded } => {
            let warning =
                UserMessage::warning(format!("its base {} fails the checks too", job.base))
                    .about(&job.id);
            if is_guarded {
                warning.with_hint(guard::GUARD_HINT)
            } else {
                warning
            }
        }
        Event::TryingWithoutGuard => {
            UserMessage::progress("The command fails in the guard; trying without the guard")
        }
        Event::TryingGuardSettings => UserMessage::progress(
            "It passes without the guard; looking for the setting that it needs",
        ),
        Event::RunLimitReached(RunLimit::Budget(usd)) => UserMessage::warning(format!(
            "the budget of ${usd:.2} is spent, so no more agents start"
        ))
        .with_hint("'git agent run --all' resumes the remaining jobs"),
        Event::RunLimitReached(RunLimit::Until(time)) => UserMessage::warning(format!(
            "it is past {}, so no more agents start",
            local_time(time)
        ))
        .with_hint("'git agent run --all' resumes the remaining jobs"),
        Event::IdReused(job) => UserMessage::warning(format!(
            "the job '{}' has landed and is finished, so this is a new, unrelated job with the \
             same id",
            job.id
        ))
        .with_hint("to follow up a finished job, 'git agent restore' it first"),
        Event::PushAttempted(job, push_result) => landing::push_outcome(job, push_result),
        Event::IssueLabelledWithoutAccess { number, by } => UserMessage::warning(format!(
            "skipping issue {number}: {by} labelled it, and has no write access"
        ))
        .with_hint(format!(
            "read it, and then take it with 'git agent add --issue {number}'"
        )),
        Event::Commented(job, count) => UserMessage::progress(format!(
            "back to its agent with {} from the pull request",
            text::count(count, "comment")
        ))
        .about(job),
        Event::PullRequestClosed(job) => {
            UserMessage::warning("its pull request was closed without being merged")
                .about(job)
                .with_hint(format!(
                    "drop it with 'git agent drop {job}', or open another with 'git agent push \
                     {job} --pr'"
                ))
        }
        Event::IssueEdited { number, by } => UserMessage::warning(format!(
            "skipping issue {number}: {by} has edited it since it was labelled"
        ))
        .with_hint(format!(
            "read it, and label it again or take it with: git agent add --issue {number}"
        )),
        Event::WaitingToLand => UserMessage::progress("Waiting for another merge to end"),
        Event::AttemptChosen(id, attempt) => UserMessage::progress(format!(
            "chose {}: {}",
            attempt.job.id,
            attempt.why.as_deref().unwrap_or_default()
        ))
        .about(id),
        Event::NoJudgement(id, why) => UserMessage::warning(format!(
            "choosing without the judge: {}",
            text::title(why, 200)
        ))
        .about(id),
        Event::ReviewOutdated(id, file) => UserMessage::warning(format!(
            "the job has changed since your unsent review, which is kept in {}",
            file.display()
        ))
        .about(id),
        Event::Adopted(id) => UserMessage::progress(format!(
            "Adopted the worktree of '{}' as job '{id}'",
            id.branch()
        )),
        Event::Recovered(ref what, recovery) => recovered(what, recovery),
        Event::Skipped(id, error) => skipped(id, error),
        Event::DependantsLanded(id, dependants) => UserMessage::warning(format!(
            "these jobs were built on '{id}', and stay in the base: {}",
            text::listed(dependants)
        ))
        .with_hint("'git agent revert <id>' undoes each of those"),
        Event::SharedRequirement {
            one,
            other,
            requirement,
        } => UserMessage::warning(format!(
            "'{one}' and '{other}' both modify the requirement '{requirement}'; once one is \
             archived, the other must be rewritten"
        )),
        Event::SetupFailed(id, cause) => {
            UserMessage::failure(format!("{id}: setup failed: {cause}")).with_hint(format!(
                "the job stays, and 'git agent run {id}' tries setup again"
            ))
        }
        Event::EnteringRunningJob(id) => UserMessage::warning(format!(
            "job '{id}' is running, and your edits in it will be treated as its agents' work"
        )),
        Event::Unguarded => {
            UserMessage::warning("the guard is off: agents can do whatever you can")
        }
        Event::SelfReportedCost(agent) => UserMessage::warning(format!(
            "the budget counts only what agent '{agent}' writes to cost.txt in its outbox"
        )),
        Event::OptionalCost(agent) => UserMessage::warning(format!(
            "the budget counts only the cost that agent '{agent}' reports, or its tokens if it \
             has a price"
        )),
        Event::NoWindows(agent) => UserMessage::warning(format!(
            "agent '{agent}' reports no usage windows, so the reserve does not limit it"
        )),
        Event::WaitingForWrapper { worktree, message } => {
            UserMessage::warning(format!("waiting to try again, since {message}"))
                .about(worktree_label(worktree))
        }
        Event::SharedDatabase(variables) => super::doctor::shared_database(variables),
        Event::UncommittedWorkLeftOut => UserMessage::progress(
            "The job starts without your uncommitted work. --carry would give it a copy.",
        ),
        Event::CarryingUntracked(paths) => UserMessage::progress(format!(
            "Carrying these untracked files too: {}",
            listed_paths(paths)
        )),
        Event::NotCarried(paths) => UserMessage::warning(format!(
            "did not carry {}: a file of that name usually holds credentials",
            listed_paths(paths)
        ))
        .with_hint(
            "to give jobs a copy that is never committed, have git ignore it and name it in \
             .worktreeinclude",
        ),
        Event::CarriedFilesReplaced(paths, carried) => UserMessage::progress(format!(
            "The job's versions replace your uncommitted {}. Commit {} has yours.",
            listed_paths(paths),
            carried.short()
        )),
        Event::OtherBaseInTrial(job) => {
            UserMessage::warning(format!("left out: it has another base, {}", job.base))
                .about(&job.id)
        }
        Event::ConflictInTrial(job, paths) => {
            UserMessage::warning(format!("left out: it conflicts in {}", text::listed(paths)))
                .about(job)
        }
        Event::TrialReady { jobs, path, port } => UserMessage::progress(format!(
            "Trying {} in {}, with the ports from {port}.",
            text::listed(jobs),
            path.display()
        )),
        Event::NoChecks => UserMessage::warning("there are no checks, so work will land untested")
            .with_hint("'git agent init' sets some up"),
        Event::Failed(ref operation, error) => tolerated_failure(operation, error),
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

fn waiting(wait: &WaitReason) -> UserMessage {
    UserMessage::progress(match wait {
        WaitReason::Slot => "queued".to_owned(),
        WaitReason::Dependencies(others) => format!("waiting for {}", text::listed(others)),
        WaitReason::OverlappingJob(other) => {
            format!("waiting for {other} to land, which changes the same files")
        }
        WaitReason::ClashingJob(other) => {
            format!("waiting for {other} to land, since the two may fail a check together")
        }
        WaitReason::Agent(holdoff_wait) => {
            let what = match holdoff_wait.cause {
                UnavailableCause::Limit => "usage limit reached",
                UnavailableCause::Outage => "its agent's service is down",
            };
            if holdoff_wait.until > Timestamp::now() {
                format!("{what}; waiting until {}", local_time(holdoff_wait.until))
            } else {
                format!("{what}; waiting while another job retries the agent")
            }
        }
    })
}

fn run_ended(job: &Job) -> UserMessage {
    let state = match RunEnding::in_phase(job.progress.phase()) {
        RunEnding::Blocked(reason) => format!("blocked: {reason}"),
        other => other.to_string(),
    };
    UserMessage::progress(state).about(&job.id)
}

fn recovered(what: &UnfinishedOperation, recovery: Recovery) -> UserMessage {
    let what = match what {
        UnfinishedOperation::Adding(id) => format!("adding '{id}'"),
        UnfinishedOperation::AddingPlan => "adding the jobs of a plan".to_owned(),
        UnfinishedOperation::Removing(id) => format!("removing '{id}'"),
        UnfinishedOperation::Restoring(id) => format!("restoring '{id}'"),
        UnfinishedOperation::LandingIn(branch) => format!("landing in '{branch}'"),
    };
    let now = match recovery {
        Recovery::Finished => "finished",
        Recovery::Undone => "undone",
    };
    UserMessage::warning(format!(
        "a command was cut off while {what}; that is now {now}"
    ))
}

fn skipped(id: &JobId, error: SkipReason) -> UserMessage {
    let why = match error {
        SkipReason::TooManyOpenFiles => {
            "the limit on open files (ulimit -n) allows no more jobs at once"
        }
        SkipReason::InUse => "someone is working in it",
        SkipReason::Edited => "it has uncommitted edits that no run made",
        SkipReason::OffBranch => "its worktree is not on its branch",
        SkipReason::BaseFails => "its base still fails the checks",
        SkipReason::NoWorktree => "it has no worktree",
    };
    UserMessage::warning(format!("skipping '{id}': {why}"))
}

/// Returns the warning for an operation whose failure does not stop the command. It gives the
/// consequence first, and then the error.
fn tolerated_failure(operation: &OptionalOperation, error: &Report) -> UserMessage {
    let consequence = match operation {
        OptionalOperation::Fetch(name) => {
            format!("cannot fetch {name}, so the last fetched commit is used")
        }
        OptionalOperation::Restore(id) => format!("{id}: cannot restore this attempt with its job"),
        OptionalOperation::Provision(id) => format!("{id}: cannot set up its worktree"),
        OptionalOperation::Teardown(worktree) => {
            format!("{}: going on without teardown", worktree_label(worktree))
        }
        OptionalOperation::RecoverJob(id) => {
            format!("a command was cut off in '{id}', and tidying up failed")
        }
        OptionalOperation::RecoverBatch => {
            "a plan was cut off while its jobs were added, and tidying up failed".to_owned()
        }
        OptionalOperation::RecoverLanding => {
            "a landing was cut off, and tidying up failed".to_owned()
        }
        OptionalOperation::Adopt(git_dir) => {
            format!(
                "cannot tell whether the worktree '{}' belongs to a job",
                git_dir.display()
            )
        }
        OptionalOperation::StartSweeper => "removed files will be deleted later".to_owned(),
        OptionalOperation::Outbox(id) => format!("{id}: a file in the outbox is left out"),
        OptionalOperation::Cleanup(id) => format!("{id}: it has landed, and its worktree stays"),
        OptionalOperation::ReadRecord => return UserMessage::warning_from(error),
        OptionalOperation::ReadStatus(id) => format!("{id}: cannot read its full status"),
        OptionalOperation::PostMerge => "the post-merge hook did not finish".to_owned(),
        OptionalOperation::Take(id) => format!("skipping '{id}'"),
        OptionalOperation::Notify => "the notify command failed".to_owned(),
        OptionalOperation::UpdateChange(id) => {
            format!("{id}: it has landed, and your copy of its OpenSpec change is not up to date")
        }
        OptionalOperation::Note(id) => {
            format!("{id}: cannot add the git note to its landing commit")
        }
        OptionalOperation::ReadForge(id) => {
            format!("{id}: cannot read all of the feedback on its pull request")
        }
        OptionalOperation::UpdatePullRequest(id) => {
            format!("{id}: cannot update the text of its pull request")
        }
        OptionalOperation::Forecast => "cannot check some jobs for conflicts".to_owned(),
        OptionalOperation::SaveRecord(id) => format!("{id}: its record cannot be saved"),
    };
    UserMessage::warning_from(error).about(consequence)
}

/// Returns the name to show for a worktree. The worktree where merges are checked has a label in
/// place of its internal name.
fn worktree_label(worktree: &str) -> &str {
    if worktree == LANDING_LOG_ID {
        "(merged result)"
    } else {
        worktree
    }
}

fn listed_paths(paths: &[PathBuf]) -> String {
    text::listed(paths.iter().map(|path| path.display()))
}
