//! The progress and warning events that the lower layers emit. `ui` words and prints them.

use std::path::{Path, PathBuf};

use jiff::Timestamp;

use crate::agents::{BreakCause, UnavailableCause};
use crate::error::{Report, Result};
use crate::git::Oid;
use crate::job::{AttemptSummary, Finding, Flag, Job, JobId, LandingVerdict, PushOutcome, Stage};

/// Something to report while a command works. A `worktree` field holds a job's id, or the id of a
/// check worktree.
pub enum Event<'a> {
    Queued(&'a JobId, &'a WaitReason),
    /// A stage has started. `what` names the agent or command that it runs.
    StageStarted {
        worktree: &'a str,
        stage: Stage,
        round: u32,
        what: &'a str,
    },
    /// A running stage has produced a line for the live progress display.
    Activity {
        worktree: &'a str,
        line: &'a str,
    },
    /// A stage, or the copying of included files, has ended.
    Ended {
        worktree: &'a str,
    },
    /// Included files are being copied. `files` is the count so far.
    Copying {
        worktree: &'a str,
        files: u64,
    },
    /// The job goes back to its agent for rework, with these findings.
    SentBack(&'a JobId, &'a [Finding]),
    RunEnded(&'a Job),
    /// A run has tried to land the job, with this result.
    Landing(&'a Job, &'a LandingVerdict),
    /// A stage changed files that it shouldn't have. The edits are undone, and saved under a ref.
    EditsUndone {
        worktree: &'a str,
        stage: Stage,
        reference: &'a str,
    },
    /// The job's own commits were replayed onto its current upstreams. `saved` is the ref that
    /// keeps the old tip.
    Replayed {
        job: &'a JobId,
        saved: &'a str,
    },
    /// An attempt's work has replaced the job's earlier commits, which the ref `saved` keeps.
    Replaced {
        job: &'a JobId,
        saved: &'a str,
    },
    Flagged(&'a JobId, &'a [Flag]),
    /// The checks are running for a job on a tree other than the job's own.
    Rechecking(&'a JobId, Recheck),
    /// The checks are running on `branch` with these jobs merged in, or with none on the branch
    /// alone.
    CheckingMerge {
        branch: &'a str,
        jobs: &'a [&'a JobId],
    },
    /// This branch moved during a landing, so the jobs are merged again.
    BaseMoved(&'a str),
    /// This branch's checks changed during a landing, so the result is checked again.
    ChecksChanged(&'a str),
    /// The command is waiting for another command to release the job's claim.
    WaitingForJob(&'a JobId),
    /// The command is waiting for the landing lock.
    WaitingToLand,
    /// A new job reuses the id of this finished job.
    IdReused(&'a Job),
    /// A run has tried to push the job, with this result.
    PushAttempted(&'a Job, &'a Result<PushOutcome>),
    /// An issue is skipped because someone edited it after it was labelled.
    IssueEdited {
        number: u64,
        by: &'a str,
    },
    IssueLabelledWithoutAccess {
        number: u64,
        by: &'a str,
    },
    /// This many new comments on the job's pull request go to its agent.
    Commented(&'a JobId, usize),
    PullRequestClosed(&'a JobId),
    /// An agent has hit a usage limit or an outage. Emitted only for the first job that it affects.
    Unavailable {
        job: &'a Job,
        agent: &'a str,
        message: &'a str,
    },
    /// The job's client ended a turn early, and the stage goes on in another turn.
    BrokenOff(&'a JobId, BreakCause),
    /// A fallback agent replaces an agent that is unavailable.
    FallingBack {
        job: &'a JobId,
        from: &'a str,
        to: &'a str,
    },
    Flaky {
        worktree: &'a str,
        check: &'a str,
    },
    /// A check failed while other checks were running, and then passed when run alone.
    PassedAlone {
        worktree: &'a str,
        check: &'a str,
    },
    /// The job fails the checks, and so does its base by itself.
    BaseFailsToo {
        job: &'a Job,
        is_guarded: bool,
    },
    /// `doctor --checks` is retrying without the guard a command that failed inside the guard.
    TryingWithoutGuard,
    /// The command passed without the guard, so `doctor --checks` is looking for the settings that
    /// would let it pass inside.
    TryingGuardSettings,
    /// The run has reached its budget or deadline, and starts no more agents.
    RunLimitReached(RunLimit),
    /// A stage left a stash behind, which is saved under this ref.
    StashSaved {
        worktree: &'a str,
        reference: &'a str,
    },
    /// A stage's last commits could not be read from its private git directory. The directory is
    /// preserved at `kept`.
    PrivateGitDamaged {
        worktree: &'a str,
        error: &'a Report,
        kept: &'a Path,
    },
    /// An existing worktree on an `agent/` branch has been adopted as a job.
    Adopted(&'a JobId),
    /// The first job is being reverted, and the listed jobs depend on it and have landed.
    DependantsLanded(&'a JobId, &'a [JobId]),
    /// The job has changed since the user typed a review of it. The text is saved in this file.
    ReviewOutdated(&'a JobId, &'a Path),
    /// The job has taken over the work of this attempt.
    AttemptChosen(&'a JobId, &'a AttemptSummary),
    /// The agent that judges the job's attempts gave no answer, for this reason.
    NoJudgement(&'a JobId, &'a str),
    /// An operation that a killed command left in the journal has been completed or rolled back.
    Recovered(UnfinishedOperation<'a>, Recovery),
    /// `run --all` skips a job that it would otherwise have run, for this reason.
    Skipped(&'a JobId, SkipReason),
    /// The OpenSpec changes of two jobs modify the same requirement.
    SharedRequirement {
        one: &'a JobId,
        other: &'a JobId,
        requirement: &'a str,
    },
    /// `setup` failed outside a run, with this message, and the job is blocked.
    SetupFailed(&'a JobId, &'a str),
    /// The user's command is about to run in the worktree of a job that a runner is working on.
    EnteringRunningJob(&'a JobId),
    /// A run is starting with the guard turned off.
    Unguarded,
    NoChecks,
    /// These variables, in files that every job gets a copy of, name a database.
    SharedDatabase(&'a [String]),
    /// A job with a task was created from a checkout with uncommitted work, which it doesn't get.
    UncommittedWorkLeftOut,
    /// `--carry` takes these untracked files too.
    CarryingUntracked(&'a [PathBuf]),
    /// `--carry` leaves these untracked files behind, since their names suggest credentials.
    NotCarried(&'a [PathBuf]),
    /// A landing has replaced these uncommitted files of the user's, which this commit still has.
    CarriedFilesReplaced(&'a [PathBuf], &'a Oid),
    /// `try` goes on without this job, since its base is not that of the others.
    OtherBaseInTrial(&'a Job),
    /// `try` goes on without this job, which conflicts in these files.
    ConflictInTrial(&'a JobId, &'a [String]),
    /// `try` has merged these jobs in this folder.
    TrialReady {
        jobs: &'a [JobId],
        path: &'a Path,
        port: u16,
    },
    /// A run with a budget uses this custom agent, whose cost is only what it reports itself.
    SelfReportedCost(&'a str),
    /// A run with a budget uses this agent of the Agent Client Protocol, in which cost is optional.
    OptionalCost(&'a str),
    /// A run with a reserve uses this agent, which reports no windows.
    NoWindows(&'a str),
    /// `wrap` refused or cancelled a check, which is tried again.
    WaitingForWrapper {
        worktree: &'a str,
        message: &'a str,
    },
    /// A non-essential operation failed, and the command continues.
    Failed(OptionalOperation<'a>, &'a Report),
}

/// What a queued job waits for.
#[derive(Clone, PartialEq)]
pub enum WaitReason {
    /// A free slot among the jobs that may run at once.
    Slot,
    Dependencies(Vec<JobId>),
    /// Another job that changes the same files and must land first.
    OverlappingJob(JobId),
    /// Another job that must land first, because the two may fail a check together.
    ClashingJob(JobId),
    Agent(HoldoffWait),
}

/// A job's wait for agents that are held off because of a usage limit or an outage.
#[derive(Clone, PartialEq)]
pub struct HoldoffWait {
    /// The labels of the agents that could run the stage, with the stage's own agent first.
    pub agents: Vec<String>,
    pub cause: UnavailableCause,
    /// The earliest time at which one of the agents is retried.
    pub until: Timestamp,
    /// When `max_wait` expires, if that setting applies.
    pub deadline: Option<Timestamp>,
    /// Whether this job hit the limit or outage itself, rather than finding the agent held off.
    pub has_hit_failure: bool,
}

/// The operation that a killed command left unfinished.
pub enum UnfinishedOperation<'a> {
    Adding(&'a JobId),
    Removing(&'a JobId),
    Restoring(&'a JobId),
    LandingIn(&'a str),
    AddingPlan,
}

/// Whether recovery completed an unfinished operation or rolled it back.
#[derive(Clone, Copy, PartialEq)]
pub enum Recovery {
    Finished,
    Undone,
}

/// Why `run --all` skips a job.
#[derive(Clone, Copy)]
pub enum SkipReason {
    TooManyOpenFiles,
    /// A person has a command or an agent open in the worktree.
    InUse,
    /// The worktree has uncommitted edits that no run made.
    Edited,
    OffBranch,
    NoWorktree,
    BaseFails,
}

/// A non-essential operation, whose failure is reported but doesn't stop the command.
pub enum OptionalOperation<'a> {
    /// Taking this job for `--all`.
    Take(&'a JobId),
    Fetch(&'a str),
    Provision(&'a JobId),
    Restore(&'a JobId),
    Teardown(&'a str),
    RecoverJob(&'a JobId),
    RecoverLanding,
    RecoverBatch,
    /// Adopting, as a job, the worktree that owns this git directory.
    Adopt(&'a Path),
    StartSweeper,
    /// Reading a file from the outbox of this worktree.
    Outbox(&'a str),
    Cleanup(&'a JobId),
    ReadRecord,
    /// Computing a job's status.
    ReadStatus(&'a JobId),
    /// Predicting conflicts between jobs.
    Forecast,
    PostMerge,
    Notify,
    /// Attaching the git note to the job's landed commit.
    Note(&'a JobId),
    /// Updating the user's copy of an OpenSpec change that git ignores.
    UpdateChange(&'a JobId),
    ReadForge(&'a JobId),
    UpdatePullRequest(&'a JobId),
    SaveRecord(&'a JobId),
}

/// Which tree the checks run on, when it isn't the job's own.
#[derive(Clone, Copy)]
pub enum Recheck {
    /// The job's code with the base's tests.
    BaseTests,
    /// The base's code with the job's tests.
    BaseCode,
    /// The base by itself.
    Base,
    /// One attempt's code with another attempt's tests.
    OtherAttempt,
    /// The job once more, after a check that is known to be flaky has failed.
    Flaky,
}

/// The wording is here rather than in `ui` because the job's log and the progress output share it.
impl std::fmt::Display for Recheck {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::BaseTests => "trying the base's tests on its code",
            Self::BaseCode => "trying its tests on the base's code",
            Self::Base => "trying the base by itself",
            Self::Flaky => "checking once more, since the failed check is known to be flaky",
            Self::OtherAttempt => "trying the tests of one attempt on the code of another",
        })
    }
}

/// The limit that stops a run from starting more agents: a cost in dollars, or a time.
#[derive(Clone, Copy)]
pub enum RunLimit {
    Budget(f64),
    Until(Timestamp),
}
