//! Which job runs when: slots, dependencies, usage limits, and landing after a run.
//!
//! One thread holds the queue and starts a worker for each job that gets a slot. A job that waits
//! costs no thread and no slot.

mod dependencies;
mod landing;
mod selection;

use std::collections::HashMap;
use std::sync::mpsc;
use std::thread::Scope;
use std::time::Duration;

use jiff::Timestamp;

use self::dependencies::Outlook;
pub use self::dependencies::link;
pub use self::selection::{Skip, select_all};
use crate::cancel::{Cancel, TICK};
use crate::error::Result;
use crate::files::Lock;
use crate::job::{
    Chore, Claim, Event, Flag, Job, JobId, Project, Reason, Standing, Wait, stop_requests,
};
use crate::land::Verdict;

use crate::run::{self, Pause, Plan};

/// How long a limit with no reset time is waited for at first. It doubles, up to half an hour.
const BACKOFF: Duration = Duration::from_secs(60);

/// A job in the hands of this runner.
pub struct Entry {
    /// Goes before the claim, so that whoever gets that next never sees the job as held.
    held: Option<Lock>,
    pub claim: Claim,
    pub job: Job,
    plan: Plan,
    cancel: Cancel,
    wait: Option<Wait>,
    limits_met: u32,
}

impl Entry {
    /// Records the run, and shows the job as `queued` from now on.
    pub fn new(project: &Project, claim: Claim, mut job: Job, plan: Plan) -> Result<Self> {
        let held = Some(Flag::Held.raise(&project.store, &job.id)?);
        run::begin(project, &mut job, &plan)?;
        Ok(Self {
            held,
            claim,
            job,
            plan,
            cancel: Cancel::default(),
            wait: None,
            limits_met: 0,
        })
    }

    fn work(&mut self, project: &Project, _slot: Lock) -> Result<Pause> {
        let _running = Flag::Running.raise(&project.store, &self.job.id)?;
        run::advance(
            project,
            &self.claim,
            &mut self.job,
            &self.plan,
            &self.cancel,
        )
    }

    fn waits(&mut self, project: &Project, wait: Wait) {
        if self.wait.as_ref() != Some(&wait) {
            project.emit(Event::Queued(&self.job.id, &wait));
            self.wait = Some(wait);
        }
    }
}

/// Called with each job whose landing is settled, while it is still claimed.
type AfterLanding<'a> = &'a (dyn Fn(&Claim, &Job, &Verdict) + Sync);

pub struct Scheduler<'a> {
    project: &'a Project,
    slots: Option<u32>,
    /// None if jobs aren't to land.
    landed: Option<AfterLanding<'a>>,
    waiting: Vec<Entry>,
    running: HashMap<JobId, Cancel>,
    to_land: Vec<Entry>,
    /// Those that failed to land, and wait for their turn to be put right.
    bounced: Vec<Entry>,
    done: Vec<Job>,
}

impl<'a> Scheduler<'a> {
    pub fn new(project: &'a Project, entries: Vec<Entry>, slots: Option<u32>) -> Self {
        let (running, to_land, bounced, done) = Default::default();
        Self {
            project,
            slots,
            landed: None,
            waiting: entries,
            running,
            to_land,
            bounced,
            done,
        }
    }

    pub fn landing(self, landed: AfterLanding<'a>) -> Self {
        Self {
            landed: Some(landed),
            ..self
        }
    }

    /// Returns when no job can get any further, with each as it was left.
    pub fn run(mut self) -> Result<Vec<Job>> {
        self.fetch();
        std::thread::scope(|scope| {
            let ended = self.drive(scope);
            // After an error, the scope would otherwise wait for every agent to finish.
            self.running.values().for_each(Cancel::request);
            ended
        })?;
        Ok(self.done)
    }

    fn drive<'scope>(&mut self, scope: &'scope Scope<'scope, '_>) -> Result<()>
    where
        'a: 'scope,
    {
        let (project, (report, reports)) = (self.project, mpsc::channel());
        loop {
            self.heed_stops()?;
            while let Some((mut entry, slot)) = self.next_to_start()? {
                self.running
                    .insert(entry.job.id.clone(), entry.cancel.clone());
                let report = report.clone();
                scope.spawn(move || {
                    let pause = entry.work(project, slot);
                    let _ = report.send((entry, pause));
                });
            }
            let at_rest = self.running.is_empty()
                && self
                    .waiting
                    .iter()
                    .all(|entry| entry.wait != Some(Wait::Slot));
            if at_rest && self.land()? {
                continue;
            }
            if at_rest && self.waiting.is_empty() {
                return Ok(());
            }
            if let Ok((entry, pause)) = reports.recv_timeout(TICK) {
                self.take_back(entry, pause)?;
            }
        }
    }

    /// Fetches each remote base once, and the branches that jobs have pushed.
    fn fetch(&self) {
        let pushed = |job: &Job| self.project.remote_branch_of(job);
        let mut seen = std::collections::HashSet::new();
        let wanted = self
            .waiting
            .iter()
            .flat_map(|entry| [Some(entry.job.base.clone()), pushed(&entry.job)])
            .flatten();
        for base in wanted.filter(|base| seen.insert(base.clone())) {
            if let Err(error) = base.fetch(&self.project.repo) {
                self.project
                    .emit(Event::Skipped(Chore::Fetch(&base.to_string()), &error));
            }
        }
    }

    fn heed_stops(&mut self) -> Result<()> {
        let asked = stop_requests(&self.project.store);
        asked
            .iter()
            .filter_map(|id| self.running.get(id))
            .for_each(Cancel::request);
        let stopped =
            |entry: &mut Entry| entry.cancel.is_requested() || asked.contains(&entry.job.id);
        let lists = [&mut self.waiting, &mut self.to_land, &mut self.bounced];
        let leaving: Vec<_> = lists
            .into_iter()
            .flat_map(|list| list.extract_if(.., stopped).collect::<Vec<_>>())
            .collect();
        leaving
            .into_iter()
            .try_for_each(|entry| self.finish(entry, None))
    }

    /// The first waiting job that can start, with its slot. The others learn what they wait for.
    fn next_to_start(&mut self) -> Result<Option<(Entry, Lock)>> {
        let (project, mut full) = (self.project, false);
        let mut at = 0;
        while let Some(entry) = self.waiting.get(at) {
            let wait = match (&entry.wait, full) {
                (Some(Wait::Limit(until)), _) if *until > Timestamp::now() => Wait::Limit(*until),
                (Some(wait @ (Wait::Slot | Wait::Dependencies(_))), true) => wait.clone(),
                _ => match self.dependencies_of(entry)? {
                    Outlook::Pending(pending) => Wait::Dependencies(pending),
                    Outlook::Met => match if full { None } else { self.take_slot(entry)? } {
                        Some(slot) => {
                            return Ok(Some((
                                Entry {
                                    wait: None,
                                    ..self.waiting.remove(at)
                                },
                                slot,
                            )));
                        }
                        None => {
                            full = true;
                            Wait::Slot
                        }
                    },
                    Outlook::Hopeless(why) => {
                        let mut entry = self.waiting.remove(at);
                        entry.job.block(
                            Reason::Dependency,
                            why,
                            entry.job.progress().cloned().unwrap_or_default(),
                        );
                        self.finish(entry, None)?;
                        at = 0;
                        continue;
                    }
                },
            };
            self.waiting[at].waits(project, wait);
            at += 1;
        }
        Ok(None)
    }

    /// Slots are lock files, so the cap holds across separate runners.
    fn take_slot(&self, entry: &Entry) -> Result<Option<Lock>> {
        let slots = 0..self.slots.unwrap_or(entry.plan.settings.jobs);
        slots
            .map(|slot| Lock::try_take(&self.project.store.path(format!("slots/{slot}"))))
            .find_map(Result::transpose)
            .transpose()
    }

    fn take_back(&mut self, mut entry: Entry, pause: Result<Pause>) -> Result<()> {
        self.running.remove(&entry.job.id);
        match pause {
            Ok(Pause::Limited(resets)) => {
                let backoff = (BACKOFF * (1 << entry.limits_met.min(5))).min(30 * BACKOFF);
                let until = resets
                    .filter(|at| *at > Timestamp::now())
                    .unwrap_or(Timestamp::now() + backoff);
                entry.limits_met += 1;
                entry.waits(self.project, Wait::Limit(until));
                self.waiting.insert(0, entry);
                return Ok(());
            }
            Ok(Pause::Ended) => {}
            Err(error) => entry
                .job
                .block(Reason::Agent, format!("{error:#}"), Default::default()),
        }
        if self.landed.is_some() && matches!(entry.job.standing, Standing::Passed { .. }) {
            self.project.emit(Event::RunEnded(&entry.job));
            self.to_land.push(entry);
            return Ok(());
        }
        self.finish(entry, None)
    }

    fn finish(&mut self, mut entry: Entry, verdict: Option<Verdict>) -> Result<()> {
        run::conclude(self.project, &mut entry.job)?;
        entry.held = None;
        match (&verdict, self.landed) {
            (Some(verdict), Some(landed)) => landed(&entry.claim, &entry.job, verdict),
            _ => self.project.emit(Event::RunEnded(&entry.job)),
        }
        self.done.push(entry.job);
        Ok(())
    }
}
