//! A job in this runner's queue, and the worker that runs it.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::dependencies::{self, DependencyStatus};
use super::fetch::Fetcher;
use super::{SchedulerOptions, steps};
use crate::agents::UnavailableCause;
use crate::cancel::Cancel;
use crate::error::{Result, catch_panic};
use crate::files::Lock;
use crate::history::HistoryReader;
use crate::job::{BlockReason, Circumstance, Job, Step};
use crate::land::{LandOptions, LandingCandidate};
use crate::publish::{self, Feedback, PushMode};
use crate::run::{self, Run, RunConfig, RunPause, RunnerState};
use crate::store::{
    Activity, Claim, Event, HoldoffWait, Inbox, OptionalOperation, Presence, Project, WaitReason,
};
use crate::text;

pub(super) type ChangedPaths = Arc<BTreeSet<String>>;

/// A job that this runner has claimed, with what the scheduler needs to know about it.
pub struct ScheduledJob {
    /// The lock that shows the job as queued. It is declared before `claim` so that it is dropped
    /// first, and whoever claims the job next never sees it as queued.
    queued_lock: Option<Lock>,
    pub(super) claim: Claim,
    pub(super) job: Job,
    pub(super) config: RunConfig,
    pub(super) cancel: Cancel,
    /// What the job is waiting for, as last reported to the user.
    pub(super) wait: Option<WaitReason>,
    /// The files that the job's commits change. They are looked up only if the job is to land.
    pub(super) paths: ChangedPaths,
    /// Whether a landing has sent the job back because a check failed on the merged result.
    pub(super) has_failed_once_merged: bool,
}

/// Why a job's worker stopped.
pub(super) enum WorkerStop {
    /// The run can go no further. The job's state says whether it is ready, blocked or unfinished.
    Ended,
    /// Every agent that could do the next stage is held off.
    AgentsHeldOff(HoldoffWait),
    /// A runner has just queued one of the job's dependencies, so the job must wait again.
    DependencyPending,
}

impl ScheduledJob {
    /// Records the run, and shows the job as `queued` from now on.
    pub fn new(
        project: &Project,
        claim: Claim,
        mut job: Job,
        config: RunConfig,
        options: SchedulerOptions,
    ) -> Result<Self> {
        let held = Presence::Queued.acquire(project, &job.id)?;
        run::record_start(&claim, &mut job, &config)?;
        let mut entry = Self {
            queued_lock: Some(held),
            claim,
            job,
            config,
            cancel: Cancel::default(),
            wait: None,
            paths: ChangedPaths::default(),
            has_failed_once_merged: false,
        };
        if options.merge && entry.is_rework() {
            entry.note_failure_once_merged();
            let looked = entry.look_up_paths(project);
            project.warn_on_error(OptionalOperation::ReadStatus(&entry.job.id), looked);
        }
        Ok(entry)
    }

    /// Returns whether the job's next step is to fix findings in work that it has already done.
    pub(super) fn is_rework(&self) -> bool {
        self.needs_coding() && !self.job.progress.findings().is_empty()
    }

    /// Remembers a check that failed once merged, since the findings are cleared by the rework.
    pub(super) fn note_failure_once_merged(&mut self) {
        let findings = self.job.progress.findings();
        self.has_failed_once_merged |= findings.iter().any(|finding| {
            finding.check().is_some()
                && matches!(finding.circumstance, Some(Circumstance::MergedWith(_)))
        });
    }

    pub(super) fn needs_coding(&self) -> bool {
        self.job.progress.step().is_some_and(Step::takes_a_round)
    }

    /// Returns whether the job has follow-ups that its agent is yet to get, and this run can code.
    pub(super) fn has_new_follow_ups(&self, project: &Project) -> bool {
        let unread = project.warn_on_error(
            OptionalOperation::ReadStatus(&self.job.id),
            Inbox::of(&project.store, &self.job).unread(),
        );
        self.config.rounds > 0 && unread.is_some_and(|unread| !unread.is_empty())
    }

    pub(super) fn can_land(&self) -> bool {
        self.job.progress.is_ready() && self.job.attempt_of.is_none()
    }

    pub(super) fn is_on_last_round(&self) -> bool {
        !self.job.progress.has_round_left(self.config.rounds)
    }

    /// Runs the job as far as it can go. Any error or panic is caught here and blocks only this
    /// job, so the other jobs continue.
    pub(super) fn work(
        &mut self,
        project: &Project,
        fetcher: &Fetcher,
        runner: &RunnerState,
        options: SchedulerOptions,
    ) -> WorkerStop {
        let project = project.unattended(&self.cancel, self.config.settings.timeout);
        match catch_panic(|| self.try_work(&project, fetcher, runner, options)) {
            Ok(stop) => stop,
            Err(error) => {
                run::block_on_error(&mut self.job, &error);
                WorkerStop::Ended
            }
        }
    }

    fn try_work(
        &mut self,
        project: &Project,
        fetcher: &Fetcher,
        runner: &RunnerState,
        options: SchedulerOptions,
    ) -> Result<WorkerStop> {
        let _running = Presence::Running.acquire(project, &self.job.id)?;
        project.store.end_activity(&self.job.id);
        fetcher.fetch_for(project, &self.job)?;
        match dependencies::dependency_status(project, &self.job)? {
            DependencyStatus::Met => {}
            DependencyStatus::Pending => return Ok(WorkerStop::DependencyPending),
            DependencyStatus::Unsatisfiable(detail) => {
                self.job.progress.block(BlockReason::Dependency, detail);
                return Ok(WorkerStop::Ended);
            }
        }
        if self.config.rounds > 0 {
            Feedback::fetch(project, &self.job).hand_to(project, &self.claim, &mut self.job)?;
        }
        loop {
            let run = Run::enter(project, &self.claim, &mut self.job, &self.config, runner)?;
            match steps::advance(run)? {
                RunPause::Ended => break,
                RunPause::AgentsHeldOff(holdoff_wait) => {
                    return Ok(WorkerStop::AgentsHeldOff(holdoff_wait));
                }
                RunPause::ChoseAttempt => self.config.switch_to_agent_of(project, &self.job)?,
            }
        }
        if options.merge && self.can_land() {
            self.look_up_paths(project)?;
        }
        if options.pull_requests && self.can_land() {
            self.publish(project);
        }
        Ok(WorkerStop::Ended)
    }

    /// Pushes the job and opens its pull request. If the remote or the forge fails, the job stays
    /// ready for the next run.
    fn publish(&mut self, project: &Project) {
        let project = &project.reloaded();
        let options = LandOptions::default();
        let push_result =
            LandingCandidate::new(project, &self.claim, &options).and_then(|mut candidate| {
                let push_result = publish::push(
                    project,
                    &mut candidate,
                    &options,
                    PushMode::UnattendedPullRequest,
                );
                self.job = candidate.job;
                push_result
            });
        project.emit(Event::PushAttempted(&self.job, &push_result));
    }

    fn look_up_paths(&mut self, project: &Project) -> Result<()> {
        let tip = self.job.require_last_commit(&project.repo)?;
        if let Some(comparison) = HistoryReader::new(project).compare_with_base(&self.job, &tip)? {
            self.paths = Arc::new(comparison.paths.iter().cloned().collect());
        }
        Ok(())
    }

    /// Records what the job is waiting for, and tells the user if that has changed.
    pub(super) fn wait_for(&mut self, project: &Project, wait: WaitReason) {
        if self.wait.as_ref() != Some(&wait) {
            project.emit(Event::Queued(&self.job.id, &wait));
            let (activity, what) = match &wait {
                WaitReason::Slot => (Activity::Waiting, "for a free slot".to_owned()),
                WaitReason::Dependencies(others) => {
                    (Activity::Waiting, format!("for {}", text::listed(others)))
                }
                WaitReason::OverlappingJob(other) | WaitReason::ClashingJob(other) => {
                    (Activity::Waiting, format!("for {other} to land"))
                }
                WaitReason::Agent(held) if held.cause == UnavailableCause::Limit => {
                    (Activity::HeldOff, "by a usage limit".to_owned())
                }
                WaitReason::Agent(_) => (Activity::HeldOff, "by an outage".to_owned()),
            };
            project.store.begin_activity(&self.job.id, activity, &what);
            self.wait = Some(wait);
        }
    }

    /// Ends the run. The job stays claimed, but no longer shows as `queued`.
    pub(super) fn end_run(&mut self, project: &Project) {
        project.store.end_activity(&self.job.id);
        let saved = run::record_end(&self.claim, &mut self.job);
        project.warn_on_error(OptionalOperation::SaveRecord(&self.job.id), saved);
        self.queued_lock = None;
    }
}
