//! The scheduler's queue: which jobs are waiting, running, ready or landing, and the order in which
//! they start and land.
//!
//! The files that a job changes aren't known until it has run, so its first landing may always
//! conflict. These rules keep the same job from conflicting again:
//!
//! - A job that is sent back goes behind the jobs that have yet to run.
//! - Its rework starts only when no other running, ready or landing job is known to change one of
//!   its files.
//! - Ready jobs that change one of its files wait for the rework, unless they have no round left.
//!
//! Two jobs can also fail a check together without sharing a file, as two migrations with one
//! parent do. Nothing tells which jobs those are, so a job that failed a check once merged is taken
//! to clash with every job that is about to land. Such jobs are reworked one at a time.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::dependencies;
use super::scheduled_job::{ChangedPaths, ScheduledJob};
use crate::cancel::Cancel;
use crate::error::Result;
use crate::files::Lock;
use crate::job::JobId;
use crate::run::RunnerState;
use crate::store::{Claim, Project, WaitReason};

/// How long a ready job waits for other jobs to become ready, so that they share one run of the
/// checks. There is no delay if a waiting job may need the updated base.
const BATCH_DELAY: Duration = Duration::from_secs(2);

/// How long coding is put off while jobs land, so that it starts from a base that has their work and
/// can't conflict with it. Landings that go on for longer are not waited for.
const LANDING_WAIT: Duration = Duration::from_secs(30);

pub(super) struct JobQueue {
    /// How many runs and landings the limit on open files allows at once.
    max_workers: usize,
    waiting: Vec<ScheduledJob>,
    running: HashMap<JobId, InFlight>,
    ready: Vec<ScheduledJob>,
    ready_since: Instant,
    /// The batch that is landing.
    landing: HashMap<JobId, InFlight>,
    /// When the current series of landings began, one right after the other.
    landing_since: Option<Instant>,
}

/// What the queue remembers about an entry while a worker owns it.
struct InFlight {
    serial: u32,
    cancel: Cancel,
    paths: ChangedPaths,
    has_failed_once_merged: bool,
    is_rework: bool,
}

impl InFlight {
    fn of(entry: &ScheduledJob, cancel: &Cancel) -> Self {
        Self {
            serial: entry.job.serial,
            cancel: cancel.clone(),
            paths: entry.paths.clone(),
            has_failed_once_merged: entry.has_failed_once_merged,
            is_rework: entry.is_rework(),
        }
    }
}

impl JobQueue {
    pub fn new(waiting: Vec<ScheduledJob>) -> Self {
        Self {
            max_workers: Claim::workers(waiting.len()),
            waiting,
            running: HashMap::new(),
            ready: Vec::new(),
            ready_since: Instant::now(),
            landing: HashMap::new(),
            landing_since: None,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
            && self.running.is_empty()
            && self.ready.is_empty()
            && self.landing.is_empty()
    }

    pub fn running_count(&self) -> usize {
        self.running.len()
    }

    pub fn put_first(&mut self, entry: ScheduledJob) {
        self.waiting.insert(0, entry);
    }

    pub fn put_last(&mut self, entry: ScheduledJob) {
        self.waiting.push(entry);
    }

    /// Requeues a job whose agents are held off. Jobs that hit the limit or outage themselves go
    /// behind those that didn't. Otherwise a job whose own request causes the failure would be the
    /// only one ever to retry the agent.
    pub fn put_held_off(&mut self, entry: ScheduledJob) {
        let has_tried = |entry: &ScheduledJob| match &entry.wait {
            Some(WaitReason::Agent(holdoff_wait)) => holdoff_wait.has_hit_failure,
            _ => false,
        };
        match self.waiting.iter().position(has_tried) {
            Some(position) if !has_tried(&entry) => self.waiting.insert(position, entry),
            _ => self.put_last(entry),
        }
    }

    pub fn put_ready(&mut self, entry: ScheduledJob) {
        if self.ready.is_empty() {
            self.ready_since = Instant::now();
        }
        self.ready.push(entry);
    }

    pub fn work_has_ended(&mut self, entry: &ScheduledJob) {
        self.running.remove(&entry.job.id);
    }

    pub fn landing_has_ended(&mut self) {
        self.landing.clear();
        if self.ready.is_empty() {
            self.landing_since = None;
        }
    }

    fn has_room_for_a_worker(&self) -> bool {
        self.running.len() + usize::from(!self.landing.is_empty()) < self.max_workers
    }

    fn in_flight(&self) -> impl Iterator<Item = (&JobId, &InFlight)> {
        self.running.iter().chain(&self.landing)
    }

    pub fn cancel_workers(&self) {
        for (_, worker) in self.in_flight() {
            worker.cancel.request();
        }
    }

    /// Cancels the workers that own a stopped job. Removes and returns the waiting and ready
    /// entries that have been stopped.
    pub fn apply_stop_requests(&mut self, stopped: &[JobId]) -> Vec<ScheduledJob> {
        for (id, worker) in self.in_flight() {
            if stopped.contains(id) {
                worker.cancel.request();
            }
        }
        let is_stopped = |entry: &mut ScheduledJob| {
            entry.cancel.is_requested() || stopped.contains(&entry.job.id)
        };
        let mut leaving: Vec<_> = self.waiting.extract_if(.., is_stopped).collect();
        leaving.extend(self.ready.extract_if(.., is_stopped));
        leaving
    }

    pub fn take_jobs_needing_agent(&mut self) -> Vec<ScheduledJob> {
        self.waiting
            .extract_if(.., |entry| {
                entry.needs_coding() || matches!(entry.wait, Some(WaitReason::Agent(_)))
            })
            .collect()
    }

    /// Removes and returns the waiting jobs that can start now, each with its slot. For each of the
    /// other jobs, records and reports what it is waiting for.
    pub fn take_startable(
        &mut self,
        project: &Project,
        runner: &RunnerState,
        slots: Option<u32>,
    ) -> Result<Vec<(ScheduledJob, Lock)>> {
        let unfinished = self.unfinished();
        let mut starting = Vec::new();
        let mut slots_are_full = false;
        let base_is_about_to_move = !self.landing.is_empty()
            && self
                .landing_since
                .is_some_and(|since| since.elapsed() < LANDING_WAIT);
        for mut entry in std::mem::take(&mut self.waiting) {
            let wait = self.reason_to_wait(project, runner, &entry, &unfinished)?;
            let is_put_off = base_is_about_to_move && entry.needs_coding();
            if wait.is_none() && !is_put_off && !slots_are_full && self.has_room_for_a_worker() {
                if let Some(slot) = take_slot(project, slots.unwrap_or(entry.config.settings.jobs))?
                {
                    entry.wait = None;
                    self.running
                        .insert(entry.job.id.clone(), InFlight::of(&entry, &entry.cancel));
                    starting.push((entry, slot));
                    continue;
                }
                slots_are_full = true;
            }
            entry.wait_for(project, wait.unwrap_or(WaitReason::Slot));
            self.waiting.push(entry);
        }
        Ok(starting)
    }

    /// Returns the serial of each job that is still in the queue or with a worker.
    fn unfinished(&self) -> HashMap<JobId, u32> {
        let mut serials = HashMap::new();
        for entry in self.waiting.iter().chain(&self.ready) {
            serials.insert(entry.job.id.clone(), entry.job.serial);
        }
        for (id, worker) in self.in_flight() {
            serials.insert(id.clone(), worker.serial);
        }
        serials
    }

    /// Returns what the job would have to wait for even if a slot were free.
    fn reason_to_wait(
        &self,
        project: &Project,
        runner: &RunnerState,
        entry: &ScheduledJob,
        unfinished: &HashMap<JobId, u32>,
    ) -> Result<Option<WaitReason>> {
        if let Some(WaitReason::Agent(holdoff_wait)) = &entry.wait
            && !runner.wait_is_over(&project.store, holdoff_wait)?
        {
            return Ok(entry.wait.clone());
        }
        // With `--merge`, a dependency stays unfinished until its landing is over. So a job starts
        // from a base that contains its dependencies, and never from work that is later sent back.
        let mut pending = Vec::new();
        for dependency in dependencies::awaited_jobs(&entry.job) {
            let is_pending = match unfinished.get(&dependency.id) {
                Some(&serial) => serial == dependency.serial,
                None => dependencies::is_with_a_runner(project, dependency)?,
            };
            if is_pending {
                pending.push(dependency.id.clone());
            }
        }
        if !pending.is_empty() {
            return Ok(Some(WaitReason::Dependencies(pending)));
        }
        if !entry.is_rework() {
            return Ok(None);
        }
        if let Some(other) = self.overlapping_job(entry) {
            return Ok(Some(WaitReason::OverlappingJob(other)));
        }
        Ok(self.clashing_job(entry).map(WaitReason::ClashingJob))
    }

    /// Returns a job whose work could make `entry` fail a check once merged for a second time.
    fn clashing_job(&self, entry: &ScheduledJob) -> Option<JobId> {
        if !entry.has_failed_once_merged {
            return None;
        }
        let ready = self.ready.iter().map(|other| &other.job.id);
        let reworks = self
            .running
            .iter()
            .filter(|(_, worker)| worker.has_failed_once_merged)
            .map(|(id, _)| id);
        ready
            .chain(self.landing.keys())
            .chain(reworks)
            .min()
            .cloned()
    }

    /// Returns a running, ready or landing job that changes one of the same files as `entry`.
    fn overlapping_job(&self, entry: &ScheduledJob) -> Option<JobId> {
        let ready = self.ready.iter().map(|other| (&other.job.id, &other.paths));
        let worker = self.in_flight().map(|(id, worker)| (id, &worker.paths));
        let rivals = ready
            .chain(worker)
            .filter(|(_, paths)| !paths.is_disjoint(&entry.paths));
        rivals.map(|(id, _)| id).min().cloned()
    }

    /// Takes the next batch to land, if it is time for one, with a token to cancel it. A ready job
    /// that has rounds left stays behind while a job that it may clash with is being reworked, so
    /// that no job loses a second round to the others.
    pub fn take_batch(&mut self) -> Option<(Vec<ScheduledJob>, Cancel)> {
        if !self.landing.is_empty() || !self.has_room_for_a_worker() || self.should_delay_batch() {
            return None;
        }
        let running = &self.running;
        let must_wait = |entry: &ScheduledJob| {
            let mut reworks = running.values().filter(|worker| worker.is_rework);
            !entry.is_on_last_round()
                && reworks.any(|worker| {
                    worker.has_failed_once_merged || !worker.paths.is_disjoint(&entry.paths)
                })
        };
        let mut batch: Vec<_> = self
            .ready
            .extract_if(.., |entry| !must_wait(entry))
            .collect();
        if batch.is_empty() {
            return None;
        }
        // If two jobs conflict, the first one lands, so put the jobs with fewer rounds left first.
        batch.sort_by_key(|entry| {
            (
                std::cmp::Reverse(entry.job.progress.rounds()),
                entry.job.created,
            )
        });
        self.landing_since.get_or_insert_with(Instant::now);
        let cancel = Cancel::default();
        for entry in &batch {
            self.landing
                .insert(entry.job.id.clone(), InFlight::of(entry, &cancel));
        }
        Some((batch, cancel))
    }

    /// Returns whether the landing should be delayed so that more jobs can join the batch.
    fn should_delay_batch(&self) -> bool {
        let base_is_awaited = self
            .waiting
            .iter()
            .any(|entry| entry.needs_coding() || entry.wait != Some(WaitReason::Slot));
        let more_may_come = !self.running.is_empty() || !self.waiting.is_empty();
        more_may_come && !base_is_awaited && self.ready_since.elapsed() < BATCH_DELAY
    }
}

/// Takes a free slot, if there is one. Slots are lock files, so separate runners share the limit.
fn take_slot(project: &Project, slots: u32) -> Result<Option<Lock>> {
    for slot in 0..slots {
        if let Some(lock) = Lock::try_take(&project.store.path(format!("slots/{slot}")))? {
            return Ok(Some(lock));
        }
    }
    Ok(None)
}
