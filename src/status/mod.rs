//! Derives what a job's record doesn't store: the job's state, how far it is ahead of and behind
//! its base, and which other jobs it conflicts with.

mod activity;
mod brief;
mod forecast;
mod goals;
mod night;
mod order;
mod plan_tree;
mod pull_request;
mod reading;
mod reading_order;
mod remarks;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use serde::Serialize;

pub use self::activity::{CurrentActivity, end_of_log, spending};
pub use self::brief::{ChangeSummary, Section, SectionKind, brief, detail_heading};
pub use self::goals::Goal;
pub use self::night::Night;
pub use self::order::{landing_order, with_dependencies_first};
pub use self::pull_request::PullRequestStatus;
pub use self::reading::{of, read_all, read_all_quickly, without_runner};
pub use self::reading_order::{ChangedFile, FileKind, changed_files};
pub use self::remarks::{Remark, remarks};
use crate::git::Oid;
use crate::history::BaseComparison;
use crate::job::{BlockReason, Flag, Job, JobId, StepName};
use crate::openspec::TaskCounts;

/// A job's state as users see it, derived from the job's record, its locks and git.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Open,
    Queued,
    Running,
    Ready,
    Blocked,
    Interrupted,
    Merged,
    Archived,
    Dropped,
}

crate::text::display_as_serialized!(State);

impl State {
    /// Returns whether a runner has the job, either queued or running.
    pub fn is_active(self) -> bool {
        matches!(self, Self::Queued | Self::Running)
    }

    pub fn has_landed(self) -> bool {
        matches!(self, Self::Merged | Self::Archived)
    }
}

/// A job's status, which is also what `--json` prints. A field that wasn't read, or can't be
/// known, is null.
#[derive(Clone, Serialize)]
pub struct Status {
    pub id: JobId,
    pub state: State,
    /// Why the job is blocked.
    pub reason: Option<BlockReason>,
    /// For a blocked job: the question, or what went wrong.
    pub detail: Option<String>,
    pub title: Option<String>,
    /// The step that a running or interrupted job is at.
    pub stage: Option<StepName>,
    pub round: Option<u32>,
    /// What it is doing, if it is queued or running.
    pub now: Option<CurrentActivity>,
    pub branch: String,
    pub base: String,
    /// The job's worktree, if it has one.
    pub path: Option<PathBuf>,
    /// Whether the worktree has the job's branch checked out.
    pub on_branch: Option<bool>,
    pub ahead: Option<u32>,
    pub behind: Option<u32>,
    pub dirty: Option<bool>,
    /// Whether someone has a shell, a command or an agent open in its worktree.
    pub in_use: bool,
    /// Whether the job's current files have passed its current checks.
    pub verified: bool,
    /// Whether the job's tests fail on the base's code, if that is known.
    pub proved: Option<bool>,
    /// `None` until flags have been computed for the job's last commit.
    pub flags: Option<Vec<Flag>>,
    /// The other jobs that this job would conflict with.
    pub conflicts: Vec<JobId>,
    pub conflicts_with_base: Option<bool>,
    /// For each job in `conflicts`, the conflicting files.
    pub conflict_files: BTreeMap<JobId, Vec<String>>,
    pub base_conflict_files: Vec<String>,
    /// The job's dependencies.
    pub after: Vec<JobId>,
    pub port: u16,
    /// Whether the job's last commit is the commit that was last pushed.
    pub pushed: bool,
    pub pr_url: Option<String>,
    /// How its pull request stood when a run last read it.
    pub pr: Option<PullRequestStatus>,
    /// Whether `revert` has undone the job's landing.
    pub reverted: bool,
    pub tasks: Option<TaskCounts>,
    pub cost_usd: Option<f64>,
    /// The dependencies that were dropped without landing, or have been reverted.
    #[serde(skip)]
    pub lost_dependencies: Vec<Job>,
    /// Whether the job's inbox has a follow-up that no run has read. The copy of the record in
    /// `job` already includes that follow-up.
    #[serde(skip)]
    pub has_unread_follow_up: bool,
    /// Whether a review has passed the job's last commit.
    #[serde(skip)]
    pub is_reviewed: bool,
    #[serde(skip)]
    pub job: Job,
    /// The job's last commit.
    #[serde(skip)]
    pub tip: Option<Oid>,
    /// How the job's last commit compares with its base.
    #[serde(skip)]
    pub comparison: Option<Arc<BaseComparison>>,
}

impl Status {
    fn of_record(job: Job) -> Self {
        Self {
            id: job.id.clone(),
            state: State::Open,
            reason: None,
            detail: None,
            title: None,
            has_unread_follow_up: false,
            stage: None,
            round: None,
            now: None,
            branch: job.id.branch(),
            base: job.base.to_string(),
            path: None,
            on_branch: None,
            ahead: None,
            behind: None,
            dirty: None,
            in_use: false,
            verified: false,
            proved: None,
            flags: None,
            conflicts: Vec::new(),
            conflicts_with_base: None,
            conflict_files: BTreeMap::new(),
            base_conflict_files: Vec::new(),
            after: job
                .after
                .iter()
                .map(|dependency| dependency.id.clone())
                .collect(),
            port: job.port,
            pushed: false,
            pr_url: job.pull_request.as_ref().map(|request| request.url.clone()),
            pr: None,
            reverted: false,
            is_reviewed: false,
            tasks: None,
            cost_usd: job.cost_usd(),
            lost_dependencies: Vec::new(),
            job,
            tip: None,
            comparison: None,
        }
    }

    /// Returns whether the job is ready, or is only held for approval of its flags.
    pub fn has_passed(&self) -> bool {
        self.state == State::Ready || self.reason == Some(BlockReason::Approval)
    }

    /// Returns whether a run has done all that it can: the job is ready, has landed, or is a plan
    /// that waits for approval.
    pub fn has_succeeded(&self) -> bool {
        self.state == State::Ready
            || self.state.has_landed()
            || self.reason == Some(BlockReason::Plan)
    }

    /// Returns whether the job is ready and isn't an attempt. An attempt's work lands only after
    /// its parent job has taken that work over.
    pub fn can_land(&self) -> bool {
        self.state == State::Ready && self.job.attempt_of.is_none()
    }
}
