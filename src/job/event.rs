//! What the lower layers have to say while they work. They word and print none of it.

use std::path::Path;

use jiff::Timestamp;
use serde::Serialize;

use super::{Finding, Job, JobId};
use crate::error::Report;

/// The values of `GIT_AGENT_STAGE`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    Setup,
    Code,
    Check,
    Review,
    Verify,
    Teardown,
    Command,
}

super::display_as_serialized!(Stage);

#[derive(Clone, PartialEq)]
pub enum Wait {
    Slot,
    Dependencies(Vec<JobId>),
    Limit(Timestamp),
}

/// Where there is a `site`, it is a job's id or the name of the landing worktree.
pub enum Event<'a> {
    Queued(&'a JobId, &'a Wait),
    Started {
        site: &'a str,
        stage: Stage,
        round: u32,
        what: &'a str,
    },
    Activity {
        site: &'a str,
        line: &'a str,
    },
    Ended {
        site: &'a str,
    },
    Copying {
        site: &'a str,
        files: u64,
    },
    SentBack(&'a JobId, &'a [Finding]),
    RunEnded(&'a Job),
    SetAside {
        site: &'a str,
        stage: Stage,
        reference: &'a str,
    },
    CheckingMerge {
        branch: &'a str,
        jobs: &'a [&'a JobId],
    },
    BaseMoved(&'a str),
    WaitingForJob(&'a JobId),
    WaitingToLand,
    Adopted(&'a JobId),
    Recovered {
        what: &'a str,
        finished: bool,
    },
    Unguarded(&'a str),
    NoChecks,
    HooksMissing(&'a Path),
    Skipped(Chore<'a>, &'a Report),
}

/// Work that may fail without stopping the command.
pub enum Chore<'a> {
    Fetch(&'a str),
    Teardown(&'a str),
    Recovery(&'a str),
    Outbox(&'a str),
    Cleanup(&'a JobId),
}
