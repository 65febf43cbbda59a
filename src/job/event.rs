//! What the lower layers have to say while they work. They word and print none of it.

use std::path::Path;

use jiff::Timestamp;

use super::{Attempt, Delivery, Finding, Flag, Job, JobId, Stage, Verdict};
use crate::agents::Cause;
use crate::error::{Report, Result};

/// A `worktree` is named by its job's id, or by the id of a check worktree.
pub enum Event<'a> {
    Queued(&'a JobId, &'a Wait),
    Started {
        worktree: &'a str,
        stage: Stage,
        round: u32,
        what: &'a str,
    },
    Activity {
        worktree: &'a str,
        line: &'a str,
    },
    Ended {
        worktree: &'a str,
    },
    Copying {
        worktree: &'a str,
        files: u64,
    },
    SentBack(&'a JobId, &'a [Finding]),
    RunEnded(&'a Job),
    /// A run's attempt to land the job is settled.
    Landing(&'a Job, &'a Verdict),
    SetAside {
        worktree: &'a str,
        stage: Stage,
        reference: &'a str,
    },
    /// The job's own work is now on what its base and dependencies have become.
    Replayed {
        job: &'a JobId,
        saved: &'a str,
    },
    /// An attempt's work has taken the place of what the job's branch held.
    Replaced {
        job: &'a JobId,
        saved: &'a str,
    },
    Flagged(&'a JobId, &'a [Flag]),
    /// The checks run for a job on another tree than its own.
    Rechecking(&'a JobId, Recheck),
    CheckingMerge {
        branch: &'a str,
        jobs: &'a [&'a JobId],
    },
    BaseMoved(&'a str),
    ChecksChanged(&'a str),
    WaitingForJob(&'a JobId),
    WaitingToLand,
    /// A new job has the id of this finished one.
    IdReused(&'a Job),
    /// A run has tried to push the job.
    Delivered(&'a Job, &'a Result<Delivery>),
    IssueEdited {
        number: u64,
        by: &'a str,
    },
    /// This job is the first to meet a limit or an outage.
    Unavailable {
        job: &'a Job,
        agent: &'a str,
        message: &'a str,
    },
    FallingBack {
        job: &'a JobId,
        from: &'a str,
        to: &'a str,
    },
    Flaky {
        worktree: &'a str,
        check: &'a str,
    },
    /// A check has failed while others ran, and has passed alone.
    PassedAlone {
        worktree: &'a str,
        check: &'a str,
    },
    BaseFailsToo {
        job: &'a Job,
        is_guarded: bool,
    },
    /// `doctor --checks` runs what has failed in the guard without it.
    TryingWithoutGuard,
    /// That has passed, and it looks for the settings that would allow it.
    TryingGuardSettings,
    /// A run starts no more agents.
    Curfew(Curfew),
    /// A stage has left a stash, which is saved under this ref.
    StashSaved {
        worktree: &'a str,
        reference: &'a str,
    },
    /// A stage's last commits could not be read from its private git directory, which is kept.
    PrivateGitDamaged {
        worktree: &'a str,
        error: &'a Report,
        kept: &'a Path,
    },
    /// A push takes along these commits, which are not the job's and which the remote lacks.
    Publishing {
        job: &'a JobId,
        remote: &'a str,
        commits: &'a [&'a str],
    },
    Adopted(&'a JobId),
    /// These jobs come after one that is being reverted, and have landed.
    BuiltOn(&'a JobId, &'a [JobId]),
    /// What was typed in a review of the job's earlier work is now in this file.
    ReviewOutdated(&'a JobId, &'a Path),
    /// A job has taken over the work of this attempt.
    Chose(&'a JobId, &'a Attempt),
    /// The judge of a job's attempts has given no answer, for this reason.
    NoJudgement(&'a JobId, &'a str),
    Recovered(Unfinished<'a>, Recovery),
    /// `run --all` leaves alone a job that it would have taken.
    PassedOver(&'a JobId, Obstacle),
    /// Two OpenSpec changes modify one requirement.
    SharedRequirement {
        one: &'a JobId,
        other: &'a JobId,
        requirement: &'a str,
    },
    /// Provisioning outside a run has left the job blocked, for this cause.
    SetupFailed(&'a JobId, &'a str),
    /// A person's command is about to run in a job that a runner holds.
    VisitingRun(&'a JobId),
    Unguarded,
    NoChecks,
    /// Something failed that need not stop the command.
    Failed(Chore<'a>, &'a Report),
}

/// What a queued job waits for.
#[derive(Clone, PartialEq)]
pub enum Wait {
    Slot,
    Dependencies(Vec<JobId>),
    /// Another job that changes the same files, and is to land first.
    Rival(JobId),
    Agent(Holdup),
}

/// A wait for an agent that has met a limit or an outage.
#[derive(Clone, PartialEq)]
pub struct Holdup {
    /// The labels of the agents that could do the stage, its own first.
    pub agents: Vec<String>,
    pub cause: Cause,
    /// When the first of them is tried again.
    pub until: Timestamp,
    /// When `max_wait` runs out, if it applies.
    pub deadline: Option<Timestamp>,
    /// This job has met it, and didn't only hear of it.
    pub has_tried: bool,
}

/// What a killed command was in the middle of.
pub enum Unfinished<'a> {
    Adding(&'a JobId),
    Removing(&'a JobId),
    Restoring(&'a JobId),
    LandingIn(&'a str),
    AddingPlan,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Recovery {
    Finished,
    Undone,
}

#[derive(Clone, Copy)]
pub enum Obstacle {
    InUse,
    Edited,
    OffBranch,
    NoWorktree,
    BaseFails,
}

pub enum Chore<'a> {
    Fetch(&'a str),
    Provision(&'a JobId),
    Restore(&'a JobId),
    Teardown(&'a str),
    RecoverJob(&'a JobId),
    RecoverLanding,
    RecoverBatch,
    /// Taking in the worktree that has this git directory.
    Adopt(&'a Path),
    StartSweeper,
    Outbox(&'a str),
    Cleanup(&'a JobId),
    ReadRecord,
    /// Finding out how a job stands.
    Survey(&'a JobId),
    Forecast,
    PostMerge,
    Notify,
    Note(&'a JobId),
    /// Bringing the user's copy of an ignored OpenSpec change up to date.
    UpdateChange(&'a JobId),
    ReadForge(&'a JobId),
    UpdatePullRequest(&'a JobId),
    SaveRecord(&'a JobId),
}

#[derive(Clone, Copy)]
pub enum Recheck {
    BaseTests,
    BaseCode,
    Base,
    /// The tests of one attempt on the code of another.
    OtherAttempt,
}

/// The job's log has the same words as the progress does.
impl std::fmt::Display for Recheck {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::BaseTests => "trying the base's tests on its code",
            Self::BaseCode => "trying its tests on the base's code",
            Self::Base => "trying the base by itself",
            Self::OtherAttempt => "trying the tests of one attempt on the code of another",
        })
    }
}

#[derive(Clone, Copy)]
pub enum Curfew {
    Budget(f64),
    Until(Timestamp),
}
