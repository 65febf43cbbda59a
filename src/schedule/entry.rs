//! A job in the hands of this runner, and its worker.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::Options;
use super::dependencies::{self, Outlook};
use super::fetch::Fetcher;
use crate::cancel::Cancel;
use crate::error::{Result, catch_panic};
use crate::files::Lock;
use crate::job::{Chore, Claim, Event, Job, Presence, Project, Reason, Step, Transition, Wait};
use crate::run::{self, Pause, Plan};
use crate::status::Surveyor;

/// How long a limit with no reset time is waited for at first. Each further wait is twice as long.
const FIRST_BACKOFF: Duration = Duration::from_secs(60);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30 * 60);

pub(super) type Paths = Arc<BTreeSet<String>>;

pub struct Entry {
    /// Fields are dropped in order, so whoever gets the claim next never sees the job as held.
    held: Option<Lock>,
    pub(super) claim: Claim,
    pub(super) job: Job,
    pub(super) plan: Plan,
    pub(super) cancel: Cancel,
    /// What the user was last told that it waits for.
    pub(super) wait: Option<Wait>,
    /// The files that its commits change. They are looked up only if it is to land.
    pub(super) paths: Paths,
    backoff: Duration,
}

/// Why a job's worker stopped.
pub(super) enum Stop {
    /// The job's state says how.
    Ended,
    /// A usage limit is to be waited out, until this time if the client gave one.
    Limited(Option<Timestamp>),
    /// Another runner has just taken up one of its dependencies.
    TooEarly,
}

impl Entry {
    /// Records the run, and shows the job as `queued` from now on.
    pub fn new(
        project: &Project,
        claim: Claim,
        mut job: Job,
        plan: Plan,
        options: Options,
    ) -> Result<Self> {
        let held = Presence::Held.show(project, &job.id)?;
        run::begin(project, &mut job, &plan)?;
        let mut entry = Self {
            held: Some(held),
            claim,
            job,
            plan,
            cancel: Cancel::default(),
            wait: None,
            paths: Paths::default(),
            backoff: FIRST_BACKOFF,
        };
        if options.merge && entry.is_rework() {
            let looked = entry.look_up_paths(project);
            project.tolerate(Chore::Survey(&entry.job.id), looked);
        }
        Ok(entry)
    }

    /// Whether its next step is to fix what was found in work that it has already done.
    pub(super) fn is_rework(&self) -> bool {
        self.needs_coding() && !self.job.state().findings().is_empty()
    }

    pub(super) fn needs_coding(&self) -> bool {
        self.job.state().step() == Some(&Step::Code)
    }

    pub(super) fn is_on_last_round(&self) -> bool {
        self.job.state().rounds() >= self.plan.rounds
    }

    /// Takes the job as far as it can go. No failure gets out of here, a panic included: it blocks
    /// this job, and the others go on.
    pub(super) fn work(&mut self, project: &Project, fetcher: &Fetcher, options: Options) -> Stop {
        let project = project.unattended(&self.cancel, self.plan.settings.timeout);
        match catch_panic(|| self.try_work(&project, fetcher, options)) {
            Ok(stop) => stop,
            Err(error) => {
                run::fail(&mut self.job, &error);
                Stop::Ended
            }
        }
    }

    fn try_work(&mut self, project: &Project, fetcher: &Fetcher, options: Options) -> Result<Stop> {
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
        if let Pause::Limited(resets) =
            run::advance(project, &self.claim, &mut self.job, &self.plan)?
        {
            return Ok(Stop::Limited(resets));
        }
        if options.merge && self.job.state().is_ready() {
            self.look_up_paths(project)?;
        }
        Ok(Stop::Ended)
    }

    fn look_up_paths(&mut self, project: &Project) -> Result<()> {
        let tip = self.job.require_last_commit(&project.repo)?;
        if let Some(facts) = Surveyor::new(project).facts(&self.job, &tip)? {
            self.paths = Arc::new(facts.paths.iter().cloned().collect());
        }
        Ok(())
    }

    /// Tells the user what the job waits for, if that is news.
    pub(super) fn wait_for(&mut self, project: &Project, wait: Wait) {
        if self.wait.as_ref() != Some(&wait) {
            project.emit(Event::Queued(&self.job.id, &wait));
            self.wait = Some(wait);
        }
    }

    pub(super) fn wait_out_limit(&mut self, project: &Project, resets: Option<Timestamp>) {
        let now = Timestamp::now();
        let until = match resets {
            Some(resets) if resets > now => resets,
            _ => now + self.backoff,
        };
        self.backoff = LONGEST_BACKOFF.min(2 * self.backoff);
        self.wait_for(project, Wait::Limit(until));
    }

    /// Ends the run. The job stays claimed, but no longer shows as `queued`.
    pub(super) fn conclude(&mut self, project: &Project) {
        let saved = run::conclude(project, &mut self.job);
        project.tolerate(Chore::SaveRecord(&self.job.id), saved);
        self.held = None;
    }
}
