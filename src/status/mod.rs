//! What is derived about jobs: their states, how far they are from their bases, who conflicts.

mod brief;
mod cache;
mod dependencies;
mod facts;
mod forecast;
mod landed;
mod order;
mod own;
mod plan;
mod reading;
mod taken;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use serde::Serialize;

pub use self::brief::{Section, Work, brief, detail_heading, span};
pub use self::dependencies::{dependency_on, dropped_dependencies};
pub use self::facts::{Facts, Surveyor, bridge};
pub use self::landed::{note_landed, standing_revert};
pub use self::order::{landing_order, with_dependencies_first};
pub use self::own::{OwnChange, Source};
use crate::error::Result;
use crate::git::Oid;
use crate::job::{Flag, Job, JobId, Project, Reason, StepName};
use crate::openspec::Tasks;
use crate::process;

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

crate::job::display_as_serialized!(State);

impl State {
    /// Whether a runner holds the job.
    pub fn is_active(self) -> bool {
        matches!(self, Self::Queued | Self::Running)
    }

    pub fn has_landed(self) -> bool {
        matches!(self, Self::Merged | Self::Archived)
    }
}

/// One job as `--json` gives it. A field that wasn't looked at, or can't be known, is null.
#[derive(Clone, Serialize)]
pub struct Status {
    pub id: JobId,
    pub state: State,
    pub reason: Option<Reason>,
    /// For a blocked job: the question, or what went wrong.
    pub detail: Option<String>,
    pub title: Option<String>,
    pub stage: Option<StepName>,
    pub round: Option<u32>,
    pub branch: String,
    pub base: String,
    pub path: Option<PathBuf>,
    pub on_branch: Option<bool>,
    pub ahead: Option<u32>,
    pub behind: Option<u32>,
    pub dirty: Option<bool>,
    pub verified: bool,
    /// Whether its tests fail on the base's code, if that is known.
    pub proved: Option<bool>,
    /// None until its last commit has been assessed.
    pub flags: Option<Vec<Flag>>,
    pub conflicts: Vec<JobId>,
    pub conflicts_with_base: Option<bool>,
    /// The files in conflict with each of `conflicts`.
    pub conflict_files: BTreeMap<JobId, Vec<String>>,
    pub base_conflict_files: Vec<String>,
    pub after: Vec<JobId>,
    pub port: u16,
    pub pushed: bool,
    pub pr_url: Option<String>,
    /// Whether `revert` has undone its landing.
    pub reverted: bool,
    pub tasks: Option<Tasks>,
    pub cost_usd: Option<f64>,
    /// The jobs of `after` that were dropped without landing.
    #[serde(skip)]
    pub dropped_dependencies: Vec<JobId>,
    /// It has been told something that no run has taken up. `job` has that among its follow-ups.
    #[serde(skip)]
    pub has_news: bool,
    /// Whether a review has passed its last commit.
    #[serde(skip)]
    pub is_reviewed: bool,
    #[serde(skip)]
    pub job: Job,
    #[serde(skip)]
    pub tip: Option<Oid>,
    #[serde(skip)]
    pub facts: Option<Arc<Facts>>,
}

/// The statuses of these jobs, with the conflicts among them. A job that can't be looked at is
/// reported, and nothing vouches for it.
pub fn survey(project: &Project, jobs: Vec<Job>) -> Vec<Status> {
    let surveyor = Surveyor::new(project);
    let mut statuses = process::in_parallel(jobs, |job| {
        let mut status = Status::of_record(job);
        let looked = status
            .read_refs(&surveyor)
            .and_then(|()| status.read_files_and_history(&surveyor));
        status.report_failure(project, looked);
        status
    });
    forecast::forecast(project, &mut statuses);
    surveyor.save_cache();
    statuses
}

/// The same from records, locks and refs alone, with no look at files.
pub fn survey_quickly(project: &Project, jobs: Vec<Job>) -> Vec<Status> {
    let surveyor = Surveyor::new(project);
    process::in_parallel(jobs, |job| {
        let mut status = Status::of_record(job);
        let looked = status.read_refs(&surveyor);
        status.report_failure(project, looked);
        status
    })
}

/// One job's status, without its conflicts with other jobs.
pub fn of(project: &Project, job: Job) -> Result<Status> {
    let surveyor = Surveyor::new(project);
    let mut status = Status::of_record(job);
    status.read_refs(&surveyor)?;
    status.read_files_and_history(&surveyor)?;
    Ok(status)
}

/// The status of a job as its runner is about to leave it.
pub fn at_rest(project: &Project, job: Job) -> Result<Status> {
    let mut status = of(project, job)?;
    if status.state.is_active() {
        status.set_state(status.state_at_rest(project)?);
    }
    Ok(status)
}

impl Status {
    fn of_record(job: Job) -> Self {
        Self {
            id: job.id.clone(),
            state: State::Open,
            reason: None,
            detail: None,
            title: None,
            has_news: false,
            stage: None,
            round: None,
            branch: job.id.branch(),
            base: job.base.to_string(),
            path: None,
            on_branch: None,
            ahead: None,
            behind: None,
            dirty: None,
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
            reverted: false,
            is_reviewed: false,
            tasks: None,
            cost_usd: job.cost_usd(),
            dropped_dependencies: Vec::new(),
            job,
            tip: None,
            facts: None,
        }
    }

    /// Whether it is ready, or only waits for approval.
    pub fn has_passed(&self) -> bool {
        self.state == State::Ready || self.reason == Some(Reason::Approval)
    }

    /// Whether a run has done all that it can for the job.
    pub fn has_made_it(&self) -> bool {
        self.state == State::Ready || self.state.has_landed() || self.reason == Some(Reason::Plan)
    }

    /// An attempt never does, but for its job's taking it over.
    pub fn can_land(&self) -> bool {
        self.state == State::Ready && self.job.attempt_of.is_none()
    }
}
