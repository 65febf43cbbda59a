//! A job in this runner's queue, and the worker that runs it.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Options;
use super::dependencies::{self, Outlook};
use super::fetch::Fetcher;
use crate::cancel::Cancel;
use crate::error::{Result, catch_panic};
use crate::files::Lock;
use crate::job::{
    Chore, Claim, Event, Holdup, Inbox, Job, Presence, Project, Reason, Step, Transition, Wait,
};
use crate::land::{self, Candidate, Publication};
use crate::run::{self, Night, Pause, Terms};
use crate::status::Surveyor;

pub(super) type Paths = Arc<BTreeSet<String>>;

/// A job that this runner has claimed, with what the scheduler needs to know about it.
pub struct Entry {
    /// The lock that shows the job as queued. It is declared before `claim` so that it is dropped
    /// first, and whoever claims the job next never sees it as queued.
    held: Option<Lock>,
    pub(super) claim: Claim,
    pub(super) job: Job,
    pub(super) terms: Terms,
    pub(super) cancel: Cancel,
    /// What the job is waiting for, as last reported to the user.
    pub(super) wait: Option<Wait>,
    /// The files that the job's commits change. They are looked up only if the job is to land.
    pub(super) paths: Paths,
}

/// Why a job's worker stopped.
pub(super) enum Stop {
    /// The run can go no further. The job's state says whether it is ready, blocked or unfinished.
    Ended,
    /// Every agent that could do the next stage is held off.
    HeldUp(Holdup),
    /// A runner has just queued one of the job's dependencies, so the job must wait again.
    TooEarly,
}

impl Entry {
    /// Records the run, and shows the job as `queued` from now on.
    pub fn new(
        project: &Project,
        claim: Claim,
        mut job: Job,
        terms: Terms,
        options: Options,
    ) -> Result<Self> {
        let held = Presence::Held.show(project, &job.id)?;
        run::begin(project, &mut job, &terms)?;
        let mut entry = Self {
            held: Some(held),
            claim,
            job,
            terms,
            cancel: Cancel::default(),
            wait: None,
            paths: Paths::default(),
        };
        if options.merge && entry.is_rework() {
            let looked = entry.look_up_paths(project);
            project.tolerate(Chore::Survey(&entry.job.id), looked);
        }
        Ok(entry)
    }

    /// Returns whether the job's next step is to fix findings in work that it has already done.
    pub(super) fn is_rework(&self) -> bool {
        self.needs_coding() && !self.job.state().findings().is_empty()
    }

    pub(super) fn needs_coding(&self) -> bool {
        self.job.state().step().is_some_and(Step::takes_a_round)
    }

    /// Returns whether the job has follow-ups that its agent is yet to get, and this run can code.
    pub(super) fn has_news(&self, project: &Project) -> bool {
        let unheard = project.tolerate(
            Chore::Survey(&self.job.id),
            Inbox::of(&project.store, &self.job).unheard(),
        );
        self.terms.rounds > 0 && unheard.is_some_and(|unheard| !unheard.is_empty())
    }

    pub(super) fn can_land(&self) -> bool {
        self.job.state().is_ready() && self.job.attempt_of.is_none()
    }

    pub(super) fn is_on_last_round(&self) -> bool {
        self.job.state().rounds() >= self.terms.rounds
    }

    /// Runs the job as far as it can go. Any error or panic is caught here and blocks only this
    /// job, so the other jobs continue.
    pub(super) fn work(
        &mut self,
        project: &Project,
        fetcher: &Fetcher,
        night: &Night,
        options: Options,
    ) -> Stop {
        let project = project.unattended(&self.cancel, self.terms.settings.timeout);
        match catch_panic(|| self.try_work(&project, fetcher, night, options)) {
            Ok(stop) => stop,
            Err(error) => {
                run::fail(&mut self.job, &error);
                Stop::Ended
            }
        }
    }

    fn try_work(
        &mut self,
        project: &Project,
        fetcher: &Fetcher,
        night: &Night,
        options: Options,
    ) -> Result<Stop> {
        let _running = Presence::Running.show(project, &self.job.id)?;
        fetcher.fetch_for(project, &self.job)?;
        match dependencies::outlook(project, &self.job)? {
            Outlook::Met => {}
            Outlook::Pending => return Ok(Stop::TooEarly),
            Outlook::Hopeless(detail) => {
                self.job.apply(Transition::Blocked {
                    reason: Reason::Dependency,
                    detail,
                });
                return Ok(Stop::Ended);
            }
        }
        self.take_feedback(project)?;
        loop {
            match run::advance(project, &self.claim, &mut self.job, &self.terms, night)? {
                Pause::Ended => break,
                Pause::HeldUp(holdup) => return Ok(Stop::HeldUp(holdup)),
                Pause::Chose => self.terms.take_agent_of(project, &self.job)?,
            }
        }
        if options.merge && self.can_land() {
            self.look_up_paths(project)?;
        }
        if options.pull_requests && self.can_land() {
            self.publish(project);
        }
        Ok(Stop::Ended)
    }

    /// Sends the job back to its agent if its pull request has new comments or failures.
    fn take_feedback(&mut self, project: &Project) -> Result<()> {
        if self.terms.rounds == 0 {
            return Ok(());
        }
        let (ids, findings): (Vec<_>, Vec<_>) =
            land::feedback(project, &self.job).into_iter().unzip();
        if let Some(request) = &mut self.job.pull_request
            && !findings.is_empty()
        {
            request.seen.extend(ids);
            project.emit(Event::SentBack(&self.job.id, &findings));
            self.job.apply(Transition::ForgeFound(findings));
            project.store.save(&self.job)?;
        }
        Ok(())
    }

    /// Pushes the job and opens its pull request. If the remote or the forge fails, the job stays
    /// ready for the next run.
    fn publish(&mut self, project: &Project) {
        let project = &project.reloaded();
        let options = land::Options::default();
        let delivery = Candidate::new(project, &self.claim, &options).and_then(|mut candidate| {
            let delivery = land::push(project, &mut candidate, &options, Publication::Unattended);
            self.job = candidate.job;
            delivery
        });
        project.emit(Event::Delivered(&self.job, &delivery));
    }

    fn look_up_paths(&mut self, project: &Project) -> Result<()> {
        let tip = self.job.require_last_commit(&project.repo)?;
        if let Some(facts) = Surveyor::new(project).facts(&self.job, &tip)? {
            self.paths = Arc::new(facts.paths.iter().cloned().collect());
        }
        Ok(())
    }

    /// Records what the job is waiting for, and tells the user if that has changed.
    pub(super) fn wait_for(&mut self, project: &Project, wait: Wait) {
        if self.wait.as_ref() != Some(&wait) {
            project.emit(Event::Queued(&self.job.id, &wait));
            self.wait = Some(wait);
        }
    }

    /// Ends the run. The job stays claimed, but no longer shows as `queued`.
    pub(super) fn conclude(&mut self, project: &Project) {
        let saved = run::conclude(project, &mut self.job);
        project.tolerate(Chore::SaveRecord(&self.job.id), saved);
        self.held = None;
    }
}
