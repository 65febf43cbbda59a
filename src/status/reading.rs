//! Fills in a job's status in two passes: a quick one over its record, locks and refs, then a
//! slower one over its worktree and history.

use super::{CurrentActivity, PullRequestStatus};
use super::{State, Status, forecast};
use crate::error::Result;
use crate::git::Oid;
use crate::history::{HistoryReader, landed, lost_dependencies};
use crate::job::{Flag, Job, PassedChecks, Phase, Removal, Step};
use crate::process;
use crate::store::{Event, OptionalOperation, Presence, Project};

impl Status {
    /// Sets the state, and the fields that apply only to blocked, running or interrupted jobs.
    pub(super) fn set_state(&mut self, state: State) {
        let stored = &self.job.progress;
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
        if self.job.landing.is_archived() {
            State::Archived
        } else {
            State::Merged
        }
    }

    /// Fills in the fields that need only the job's record, locks and refs.
    pub(super) fn read_refs(&mut self, reader: &HistoryReader) -> Result<()> {
        let project = reader.project;
        self.pr = PullRequestStatus::of(reader.project, &self.job)?;
        self.has_unread_follow_up = self.job.read_inbox(&project.store)?;
        let attempts = self.job.open_attempts(&project.store)?;
        self.job.update_attempt_summaries(&attempts);
        self.title = self.job.brief.task.as_ref().map(|_| self.job.title());
        let job = &self.job;
        if let Some(worktree) = project.worktree_of(job)? {
            // JSON can't represent a path that isn't UTF-8.
            self.path = Some(worktree.root().to_string_lossy().into_owned().into());
            self.on_branch = Some(project.is_on_branch(job, &worktree)?);
            self.in_use = Presence::Visited.is_present(&project.store, &job.id)?;
        }
        self.tip = job.last_commit(&project.repo)?;
        if let (Some(pushed), Some(tip)) = (&job.pushed, &self.tip) {
            self.pushed = pushed.tip == *tip;
        }
        if let Some(checked) = &job.evidence.checked {
            self.verified = self.on_branch != Some(false)
                && self.has_tree(project, &checked.tree)?
                && checks_are_the_same(project, job, checked);
        }
        if let Some(assessment) = &job.evidence.assessment
            && self.has_tree(project, &assessment.tree)?
        {
            let public = |flag: &Flag| Flag {
                marks: Vec::new(),
                ..flag.clone()
            };
            self.flags = Some(assessment.flags.iter().map(public).collect());
            self.proved = assessment.proved;
        }
        if let Some(reviewed) = &job.evidence.reviewed {
            self.is_reviewed = self.has_tree(project, reviewed)?;
        }
        self.reverted = landed::active_revert(&project.repo, job)?.is_some();
        self.lost_dependencies = lost_dependencies(reader, job)?;
        self.set_state(self.state_by_refs(project)?);
        if self.state.is_active() {
            self.now = CurrentActivity::of(project, &self.job)?;
        }
        Ok(())
    }

    /// Returns whether the job's last commit has this tree. Returns false if the commit has been
    /// pruned, as an expired job's may have been.
    fn has_tree(&self, project: &Project, tree: &Oid) -> Result<bool> {
        match &self.tip {
            Some(tip) if project.repo.has_object(tip)? => Ok(project.repo.tree_of(tip)? == *tree),
            _ => Ok(false),
        }
    }

    fn state_by_refs(&self, project: &Project) -> Result<State> {
        let job = &self.job;
        if let Some(end) = &job.end {
            return Ok(match end.how {
                Removal::Dropped => State::Dropped,
                Removal::CleanedUp => self.landed_state(),
            });
        }
        if Presence::Running.is_present(&project.store, &job.id)? {
            return Ok(State::Running);
        }
        if Presence::Queued.is_present(&project.store, &job.id)? {
            return Ok(State::Queued);
        }
        if self.has_unread_follow_up {
            return Ok(State::Open);
        }
        self.state_without_runner(project)
    }

    /// Returns the state that a live job has when no runner has it queued or running.
    pub(super) fn state_without_runner(&self, project: &Project) -> Result<State> {
        let job = &self.job;
        let has_open_follow_up = job.brief.has_open_follow_up();
        if !has_open_follow_up
            && let Some(tip) = &self.tip
            && landed::is_recorded_as_landed(&project.repo, job, tip)?
        {
            return Ok(self.landed_state());
        }
        if let Some(tree) = job.progress.passed()
            && (has_open_follow_up
                || self.on_branch != Some(true)
                || !self.has_tree(project, tree)?)
        {
            return Ok(State::Open);
        }
        Ok(match job.progress.phase() {
            Phase::Open => State::Open,
            Phase::Underway(_) => State::Interrupted,
            Phase::Blocked(_) => State::Blocked,
            Phase::Ready { .. } => State::Ready,
        })
    }

    /// Fills in the fields that need a scan of the worktree or a comparison with the base.
    pub(super) fn read_files_and_history(&mut self, reader: &HistoryReader) -> Result<()> {
        let project = reader.project;
        if self.job.is_finished() {
            self.ahead = Some(0);
            self.behind = Some(0);
            self.dirty = Some(false);
            self.conflicts_with_base = Some(false);
            return Ok(());
        }
        if let Some(worktree) = project.worktree_of(&self.job)? {
            self.dirty = Some(worktree.is_dirty(&project.repo)?);
            let tasks = self.job.openspec_change().tasks(worktree.root());
            self.tasks = project
                .warn_on_error(OptionalOperation::ReadStatus(&self.id), tasks)
                .flatten();
        }
        if let Some(tip) = self.tip.clone() {
            self.comparison = reader.compare_with_base(&self.job, &tip)?;
            if !self.state.is_active()
                && !self.has_unread_follow_up
                && !self.job.brief.has_open_follow_up()
                && reader.has_landed(&self.job, &tip)?
            {
                self.set_state(self.landed_state());
            }
        }
        if self.dirty == Some(true) || self.on_branch == Some(false) {
            self.mark_unverified();
        }
        if let Some(comparison) = &self.comparison {
            self.ahead = Some(comparison.ahead);
            self.behind = Some(comparison.behind);
            let conflicts = if self.state.has_landed() {
                None
            } else {
                comparison.conflicts.clone()
            };
            self.conflicts_with_base = Some(conflicts.is_some());
            self.base_conflict_files = conflicts.unwrap_or_default();
        }
        Ok(())
    }

    /// Stops showing the job as verified, ready, held or landed. This is for a job whose worktree
    /// differs, or may differ, from the commit that passed or landed.
    fn mark_unverified(&mut self) {
        self.verified = false;
        if self.has_passed() || self.state.has_landed() {
            self.set_state(State::Open);
        }
    }

    /// If reading the status failed, stops showing the job as passed or landed and emits the
    /// error. No error is emitted for a job that another command may be removing.
    pub(super) fn report_failure(&mut self, project: &Project, result: Result<()>) {
        let Err(error) = result else { return };
        self.mark_unverified();
        let store = &project.store;
        let is_being_removed =
            store.journal().has_job(&self.id) || !store.dir_of(&self.job).exists();
        if !is_being_removed {
            project.emit(Event::Failed(
                OptionalOperation::ReadStatus(&self.id),
                &error,
            ));
        }
    }
}

/// Returns whether the checks that the job passed are still the checks that it has to pass.
/// Returns false if the base's settings can't be read.
fn checks_are_the_same(project: &Project, job: &Job, passed: &PassedChecks) -> bool {
    match &passed.digest {
        Some(digest) if !job.is_finished() => project
            .settings(&job.base)
            .is_ok_and(|settings| settings.checks_digest(&job.brief.checks) == *digest),
        _ => true,
    }
}

/// Returns the full status of each job, including the conflicts between the jobs. If a job can't
/// be read, the error is emitted as an event, and the job isn't shown as verified, ready or landed.
pub fn read_all(project: &Project, jobs: Vec<Job>) -> Vec<Status> {
    let reader = HistoryReader::new(project);
    let mut statuses = process::in_parallel(jobs, |job| {
        let mut status = Status::of_record(job);
        let looked = status
            .read_refs(&reader)
            .and_then(|()| status.read_files_and_history(&reader));
        status.report_failure(project, looked);
        status
    });
    forecast::forecast(project, &mut statuses);
    reader.save_cache();
    statuses
}

/// Returns the status of each job from its record, locks and refs alone. This skips the scan of
/// the worktree, the comparison with the base and the conflict forecast.
pub fn read_all_quickly(project: &Project, jobs: Vec<Job>) -> Vec<Status> {
    let reader = HistoryReader::new(project);
    process::in_parallel(jobs, |job| {
        let mut status = Status::of_record(job);
        let looked = status.read_refs(&reader);
        status.report_failure(project, looked);
        status
    })
}

/// Returns one job's status, without its conflicts with other jobs.
pub fn of(project: &Project, job: Job) -> Result<Status> {
    let reader = HistoryReader::new(project);
    let mut status = Status::of_record(job);
    status.read_refs(&reader)?;
    status.read_files_and_history(&reader)?;
    Ok(status)
}

/// Returns the status that a job will have once its runner has released it, and so never `queued`
/// or `running`.
pub fn without_runner(project: &Project, job: Job) -> Result<Status> {
    let mut status = of(project, job)?;
    if status.state.is_active() {
        status.set_state(status.state_without_runner(project)?);
    }
    Ok(status)
}
