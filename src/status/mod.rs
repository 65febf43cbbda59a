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
use crate::job::{
    Chore, Event, Flag, Job, JobId, Phase, Presence, Project, Reason, Removal, Step, StepName,
};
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

    /// Sets the state, and the fields that go with some states only.
    fn set_state(&mut self, state: State) {
        let stored = self.job.state();
        self.state = state;
        let block = if state == State::Blocked {
            stored.blocked()
        } else {
            None
        };
        self.reason = block.map(|block| block.reason);
        self.detail = block.map(|block| block.detail.clone());
        let step = if matches!(state, State::Running | State::Interrupted) {
            stored.step()
        } else {
            None
        };
        self.stage = step.map(Step::name);
        self.round = step.map(|_| stored.round());
    }

    fn landed_state(&self) -> State {
        if self.job.state().is_archived() {
            State::Archived
        } else {
            State::Merged
        }
    }

    fn read_refs(&mut self, surveyor: &Surveyor) -> Result<()> {
        let project = surveyor.project;
        self.has_news = self.job.hear(&project.store)?;
        let attempts = self.job.open_attempts(&project.store)?;
        self.job.note_attempts(&attempts);
        self.title = self.job.brief.task.as_ref().map(|_| self.job.title());
        let job = &self.job;
        if let Some(worktree) = project.worktree_of(job)? {
            // JSON holds only text.
            self.path = Some(worktree.root().to_string_lossy().into_owned().into());
            self.on_branch = Some(project.is_on_branch(job, &worktree)?);
        }
        self.tip = job.last_commit(&project.repo)?;
        if let (Some(pushed), Some(tip)) = (&job.pushed, &self.tip) {
            self.pushed = pushed.tip == *tip;
        }
        if let Some(checked) = job.state().checked() {
            self.verified = self.on_branch != Some(false)
                && self.has_tree(project, checked)?
                && checks_are_the_same(project, job);
        }
        if let Some(assessment) = job.state().assessment()
            && self.has_tree(project, &assessment.tree)?
        {
            let public = |flag: &Flag| Flag {
                marks: Vec::new(),
                ..flag.clone()
            };
            self.flags = Some(assessment.flags.iter().map(public).collect());
            self.proved = assessment.proved;
        }
        if let Some(reviewed) = job.state().reviewed() {
            self.is_reviewed = self.has_tree(project, reviewed)?;
        }
        self.reverted = landed::standing_revert(&project.repo, job)?.is_some();
        self.dropped_dependencies = dropped_dependencies(surveyor, job)?;
        self.set_state(self.state_by_refs(project)?);
        Ok(())
    }

    /// An expired job's last commit may have been pruned.
    fn has_tree(&self, project: &Project, tree: &Oid) -> Result<bool> {
        match &self.tip {
            Some(tip) if project.repo.has_object(tip)? => Ok(project.repo.tree_of(tip)? == *tree),
            _ => Ok(false),
        }
    }

    fn state_by_refs(&self, project: &Project) -> Result<State> {
        let job = &self.job;
        if let Some(end) = job.state().end() {
            return Ok(match end.how {
                Removal::Dropped => State::Dropped,
                Removal::CleanedUp => self.landed_state(),
            });
        }
        if Presence::Running.is_there(&project.store, &job.id)? {
            return Ok(State::Running);
        }
        if Presence::Held.is_there(&project.store, &job.id)? {
            return Ok(State::Queued);
        }
        if self.has_news {
            return Ok(State::Open);
        }
        self.state_at_rest(project)
    }

    /// What the state of a live job is once no runner holds it.
    fn state_at_rest(&self, project: &Project) -> Result<State> {
        let job = &self.job;
        if let Some(tip) = &self.tip
            && landed::is_recorded(&project.repo, job, tip)?
        {
            return Ok(self.landed_state());
        }
        if let Some(tree) = job.state().passed()
            && !(self.on_branch == Some(true) && self.has_tree(project, tree)?)
        {
            return Ok(State::Open);
        }
        Ok(match job.state().phase() {
            Phase::Open => State::Open,
            Phase::Underway(_) => State::Interrupted,
            Phase::Blocked(_) => State::Blocked,
            Phase::Ready { .. } => State::Ready,
        })
    }

    fn read_files_and_history(&mut self, surveyor: &Surveyor) -> Result<()> {
        let project = surveyor.project;
        if self.job.is_finished() {
            self.ahead = Some(0);
            self.behind = Some(0);
            self.dirty = Some(false);
            self.conflicts_with_base = Some(false);
            return Ok(());
        }
        if let Some(worktree) = project.worktree_of(&self.job)? {
            self.dirty = Some(worktree.is_dirty(&project.repo)?);
            let tasks = self.job.change().tasks(worktree.root());
            self.tasks = project.tolerate(Chore::Survey(&self.id), tasks).flatten();
        }
        if let Some(tip) = self.tip.clone() {
            self.facts = surveyor.facts(&self.job, &tip)?;
            if !self.state.is_active() && !self.has_news && surveyor.has_landed(&self.job, &tip)? {
                self.set_state(self.landed_state());
            }
        }
        if self.dirty == Some(true) || self.on_branch == Some(false) {
            self.withdraw_word();
        }
        if let Some(facts) = &self.facts {
            self.ahead = Some(facts.ahead);
            self.behind = Some(facts.behind);
            let conflicts = if self.state.has_landed() {
                None
            } else {
                facts.conflicts.clone()
            };
            self.conflicts_with_base = Some(conflicts.is_some());
            self.base_conflict_files = conflicts.unwrap_or_default();
        }
        Ok(())
    }

    /// For a worktree that holds something else than what passed or landed, or may.
    fn withdraw_word(&mut self) {
        self.verified = false;
        if self.has_passed() || self.state.has_landed() {
            self.set_state(State::Open);
        }
    }

    fn report_failure(&mut self, project: &Project, looked: Result<()>) {
        let Err(error) = looked else { return };
        self.withdraw_word();
        let store = &project.store;
        let is_being_removed =
            store.journal().has_job(&self.id) || !store.dir_of(&self.job).exists();
        if !is_being_removed {
            project.emit(Event::Failed(Chore::Survey(&self.id), &error));
        }
    }
}

/// Whether the checks that the job passed are still its base's. Settings that can't be read vouch for nothing.
fn checks_are_the_same(project: &Project, job: &Job) -> bool {
    match job.state().checked_by() {
        Some(digest) if !job.is_finished() => project
            .settings(&job.base)
            .is_ok_and(|settings| settings.checks_digest(&job.brief.checks) == digest),
        _ => true,
    }
}
