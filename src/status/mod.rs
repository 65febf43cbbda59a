//! What is derived about jobs: their states, how far they are from their bases, who conflicts.

mod facts;
mod forecast;
pub mod health;
mod landed;
mod order;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use serde::Serialize;

pub use self::facts::{Facts, Surveyor, bridge};
pub use self::order::{landing_order, with_dependencies_first};
use crate::error::Result;
use crate::git::Oid;
use crate::job::{Flag, Job, JobId, Project, Reason, Standing, Step};
use crate::openspec::{self, Tasks};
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
    pub stage: Option<Step>,
    pub round: Option<u32>,
    pub branch: String,
    pub base: String,
    pub path: Option<PathBuf>,
    pub on_branch: Option<bool>,
    pub ahead: Option<u32>,
    pub behind: Option<u32>,
    pub dirty: Option<bool>,
    pub verified: bool,
    pub conflicts: Vec<JobId>,
    pub conflicts_with_base: Option<bool>,
    /// The files in conflict with each of `conflicts`.
    pub conflict_files: BTreeMap<JobId, Vec<String>>,
    pub base_conflict_files: Vec<String>,
    pub after: Vec<JobId>,
    pub port: u16,
    pub pushed: bool,
    pub tasks: Option<Tasks>,
    pub cost_usd: Option<f64>,
    /// Those of `after` that were dropped.
    #[serde(skip)]
    pub dropped_dependencies: Vec<JobId>,
    #[serde(skip)]
    pub job: Job,
    #[serde(skip)]
    pub tip: Option<Oid>,
    #[serde(skip)]
    pub facts: Option<Arc<Facts>>,
}

/// The statuses of these jobs, with the conflicts among them.
pub fn survey(project: &Project, jobs: Vec<Job>) -> Result<Vec<Status>> {
    let surveyor = Surveyor::new(project);
    let statuses = process::in_parallel(jobs, |job| surveyor.status(job));
    let mut statuses = statuses.into_iter().collect::<Result<Vec<_>>>()?;
    forecast::forecast(project, &mut statuses)?;
    surveyor.remember();
    Ok(statuses)
}

/// One job's status, without its conflicts with other jobs.
pub fn of(project: &Project, job: Job) -> Result<Status> {
    Surveyor::new(project).status(job)
}

/// What records, locks and refs tell, with no look at files or history.
pub fn quick(project: &Project, job: Job) -> Status {
    let (repo, store) = (&project.repo, &project.store);
    let worktree = project.worktree_of(&job);
    let tip = job.last_commit(repo);
    let vouched = matches!(job.standing, Standing::Passed { .. }) || job.checked.is_some();
    let tree = tip
        .as_ref()
        .filter(|_| vouched)
        .and_then(|tip| repo.tree_of(tip).ok());
    let on_branch = worktree
        .as_ref()
        .map(|it| repo.head_branch(it.git_dir()).ok().flatten() == Some(job.id.branch()));
    let landed = if job.archived {
        State::Archived
    } else {
        State::Merged
    };
    let state = match (&job.end, &job.standing) {
        (Some(end), _) if end.dropped => State::Dropped,
        (Some(_), _) => landed,
        _ if Flag::Running.is_up(store, &job.id) => State::Running,
        _ if Flag::Held.is_up(store, &job.id) => State::Queued,
        _ if job
            .landed
            .as_ref()
            .is_some_and(|it| it.holds(repo, tip.as_ref())) =>
        {
            landed
        }
        (_, Standing::Underway(_)) => State::Interrupted,
        (_, Standing::Blocked(_)) => State::Blocked,
        (_, Standing::Passed { tree: passed })
            if tree.as_ref() == Some(passed) && on_branch == Some(true) =>
        {
            State::Ready
        }
        _ => State::Open,
    };
    let block = match &job.standing {
        Standing::Blocked(block) if state == State::Blocked => Some(block),
        _ => None,
    };
    let progress = job
        .progress()
        .filter(|_| matches!(state, State::Running | State::Interrupted));
    Status {
        id: job.id.clone(),
        state,
        reason: block.map(|block| block.reason),
        detail: block.map(|block| block.detail.clone()),
        title: job.brief.task.as_ref().map(|_| job.title()),
        stage: progress.map(|progress| progress.step),
        round: progress.map(|progress| progress.round.max(1)),
        branch: job.id.branch(),
        base: job.base.to_string(),
        // JSON holds only text.
        path: worktree.map(|it| it.root().to_string_lossy().into_owned().into()),
        on_branch,
        ahead: None,
        behind: None,
        dirty: None,
        verified: tree.is_some() && tree == job.checked && on_branch != Some(false),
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
        pushed: tip.is_some() && job.pushed.as_ref().map(|pushed| &pushed.tip) == tip.as_ref(),
        tasks: None,
        cost_usd: job.cost_usd(),
        dropped_dependencies: (job
            .after
            .iter()
            .filter_map(|dependency| store.dependency(dependency)))
        .filter(|it| {
            it.end.as_ref().is_some_and(|end| end.dropped)
                && !Surveyor::new(project).job_has_landed(it)
        })
        .map(|dependency| dependency.id)
        .collect(),
        job,
        tip,
        facts: None,
    }
}

impl Surveyor<'_> {
    pub fn status(&self, job: Job) -> Result<Status> {
        let project = self.project;
        let mut status = quick(project, job);
        if status.job.end.is_some() {
            (status.ahead, status.behind, status.dirty) = (Some(0), Some(0), Some(false));
            status.conflicts_with_base = Some(false);
            return Ok(status);
        }
        if let Some(worktree) = project.worktree_of(&status.job) {
            // A worktree that git can't read, or that is being removed this moment, isn't vouched for.
            status.dirty = worktree.is_dirty(&project.repo).ok();
            status.tasks = openspec::tasks(worktree.root(), &status.id).ok().flatten();
        }
        status.facts = status
            .tip
            .as_ref()
            .and_then(|tip| self.facts(&status.job, tip).ok().flatten());
        let idle = !matches!(status.state, State::Running | State::Queued);
        if idle
            && status
                .tip
                .as_ref()
                .is_some_and(|tip| self.has_landed(&status.job, tip).unwrap_or(false))
        {
            status.state = if status.job.archived {
                State::Archived
            } else {
                State::Merged
            };
            (status.reason, status.detail, status.stage, status.round) = (None, None, None, None);
        }
        let unsettled = status.path.is_some()
            && (status.dirty != Some(false) || status.on_branch == Some(false));
        if unsettled && (status.state == State::Ready || status.state.has_landed()) {
            status.state = State::Open;
        }
        status.verified &= !unsettled;
        if let Some(facts) = &status.facts {
            (status.ahead, status.behind) = (Some(facts.ahead), Some(facts.behind));
            let conflicts = facts
                .conflicts
                .as_ref()
                .filter(|_| !status.state.has_landed());
            status.conflicts_with_base = Some(conflicts.is_some());
            status.base_conflict_files = conflicts.cloned().unwrap_or_default();
        }
        Ok(status)
    }
}
