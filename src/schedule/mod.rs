//! The scheduler, which decides when each job runs. One loop owns the queue and waits on one
//! channel. Each job's run and each landing is a worker thread, which takes ownership of its queue
//! entries and sends them back when it is done.
//!
//! The loop itself never runs git, and a waiting job uses neither a thread nor a slot.

mod dependencies;
mod fetch;
mod landing;
mod options;
mod queue;
mod scheduled_job;
mod steps;

use std::sync::mpsc::{self, Sender};
use std::thread::Scope;

pub use self::dependencies::resolve_dependencies;
use self::fetch::Fetcher;
use self::landing::AfterLanding;
pub use self::options::{SchedulerOptions, parse_budget, parse_until};
use self::queue::JobQueue;
pub use self::scheduled_job::ScheduledJob;
use self::scheduled_job::WorkerStop;
use crate::cancel::TICK;
use crate::error::Result;
use crate::job::Job;
use crate::run::RunnerState;
use crate::store::{Event, Project, WaitReason, stop_requests};

/// What a worker sends when it is done.
enum WorkerMessage {
    JobStopped(Box<ScheduledJob>, WorkerStop),
    LandingEnded(Vec<AfterLanding>),
}

/// Runs the jobs until none can get any further, and returns their final records.
pub fn run(
    project: &Project,
    entries: Vec<ScheduledJob>,
    options: SchedulerOptions,
) -> Result<Vec<Job>> {
    let fetcher = Fetcher::default();
    let runner = RunnerState::new(options.budget_usd, options.until, options.reserve);
    std::thread::scope(|scope| {
        let mut scheduler = Scheduler {
            project,
            options,
            scope,
            fetcher: &fetcher,
            runner: &runner,
            has_reported_limit: false,
            queue: JobQueue::new(entries),
            done: Vec::new(),
        };
        if let Err(error) = scheduler.drive() {
            // The scope would otherwise wait for every agent to finish.
            scheduler.queue.cancel_workers();
            return Err(error);
        }
        Ok(scheduler.done)
    })
}

struct Scheduler<'scope, 'env> {
    project: &'env Project,
    options: SchedulerOptions,
    scope: &'scope Scope<'scope, 'env>,
    fetcher: &'env Fetcher,
    runner: &'env RunnerState,
    has_reported_limit: bool,
    queue: JobQueue,
    done: Vec<Job>,
}

impl Scheduler<'_, '_> {
    fn drive(&mut self) -> Result<()> {
        let (sender, receiver) = mpsc::channel();
        loop {
            for entry in self
                .queue
                .apply_stop_requests(&stop_requests(&self.project.store)?)
            {
                self.finish(entry);
            }
            self.enforce_limits();
            self.start_landing(&sender);
            self.start_jobs(&sender)?;
            if self.queue.is_empty() {
                return Ok(());
            }
            // Stop requests and other runners' slots are files, so they are polled every tick.
            match receiver.recv_timeout(TICK) {
                Ok(WorkerMessage::JobStopped(entry, stop)) => self.on_job_stopped(*entry, stop),
                Ok(WorkerMessage::LandingEnded(batch)) => self.on_landing_ended(batch),
                Err(_) => {}
            }
        }
    }

    /// Once the budget or the deadline is reached, ends the runs of waiting jobs that need an
    /// agent. Checks and landings continue.
    fn enforce_limits(&mut self) {
        let Some(limit) = self.runner.limit_reached() else {
            return;
        };
        for entry in self.queue.take_jobs_needing_agent() {
            self.finish(entry);
        }
        let has_left_over = self.done.iter().any(|job| job.progress.step().is_some());
        if has_left_over && !self.has_reported_limit {
            self.project.emit(Event::RunLimitReached(limit));
            self.has_reported_limit = true;
        }
    }

    fn start_jobs(&mut self, sender: &Sender<WorkerMessage>) -> Result<()> {
        let Self {
            project,
            fetcher,
            runner,
            options,
            ..
        } = *self;
        let starting = self.queue.take_startable(project, runner, options.slots)?;
        runner
            .budget
            .expect_parallel_turns(self.queue.running_count());
        for (mut entry, slot) in starting {
            let sender = sender.clone();
            self.scope.spawn(move || {
                let stop = entry.work(project, fetcher, runner, options);
                drop(slot);
                // The receiver is gone only if the loop has failed, so the error can be ignored.
                let _ = sender.send(WorkerMessage::JobStopped(Box::new(entry), stop));
            });
        }
        Ok(())
    }

    fn start_landing(&mut self, sender: &Sender<WorkerMessage>) {
        let Some((batch, cancel)) = self.queue.take_batch() else {
            return;
        };
        let project = self.project;
        let sender = sender.clone();
        self.scope.spawn(move || {
            let returned = landing::land(project, batch, &cancel);
            let _ = sender.send(WorkerMessage::LandingEnded(returned));
        });
    }

    /// Requeues or finishes a job whose worker has stopped.
    fn on_job_stopped(&mut self, mut entry: ScheduledJob, stop: WorkerStop) {
        self.queue.work_has_ended(&entry);
        match stop {
            WorkerStop::AgentsHeldOff(holdoff_wait) => {
                entry.wait_for(self.project, WaitReason::Agent(holdoff_wait));
                self.queue.put_held_off(entry);
            }
            WorkerStop::DependencyPending => self.queue.put_first(entry),
            WorkerStop::Ended if self.options.merge && entry.can_land() => {
                self.project.emit(Event::RunEnded(&entry.job));
                self.queue.put_ready(entry);
            }
            WorkerStop::Ended => self.finish(entry),
        }
    }

    fn on_landing_ended(&mut self, batch: Vec<AfterLanding>) {
        self.queue.landing_has_ended();
        for returned in batch {
            match returned {
                AfterLanding::Finished(job) => self.done.push(job),
                AfterLanding::SentBack(entry) => self.queue.put_last(entry),
                AfterLanding::Cancelled(entry) => self.queue.put_ready(entry),
            }
        }
    }

    fn finish(&mut self, mut entry: ScheduledJob) {
        entry.end_run(self.project);
        self.project.emit(Event::RunEnded(&entry.job));
        self.done.push(entry.job);
    }
}
