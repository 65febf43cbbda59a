//! Which job runs when. One loop owns the queue and waits on one channel. A job's run is a worker,
//! and so is a landing: each takes its entries along, and sends them back when it is done.
//!
//! The loop itself starts no git, and a job that waits costs no thread and no slot.

mod dependencies;
mod entry;
mod fetch;
mod landing;
mod queue;

use std::sync::mpsc::{self, Sender};
use std::thread::Scope;

use serde::{Deserialize, Serialize};

pub use self::dependencies::link;
pub use self::entry::Entry;
use self::entry::Stop;
use self::fetch::Fetcher;
use self::landing::Returned;
use self::queue::Queue;
use crate::cancel::TICK;
use crate::error::Result;
use crate::job::{Event, Job, Project, stop_requests};

/// What flags have said about the run as a whole.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Options {
    /// Stands in for the setting `jobs`.
    pub slots: Option<u32>,
    /// Whether jobs that become ready are to land.
    pub merge: bool,
}

/// What a worker sends when it is done.
enum Message {
    Worked(Box<Entry>, Stop),
    Landed(Vec<Returned>),
}

/// Returns when no job can get any further, with each as it was left.
pub fn run(project: &Project, entries: Vec<Entry>, options: Options) -> Result<Vec<Job>> {
    let fetcher = Fetcher::default();
    std::thread::scope(|scope| {
        let mut scheduler = Scheduler {
            project,
            options,
            scope,
            fetcher: &fetcher,
            queue: Queue::new(entries),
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
    options: Options,
    scope: &'scope Scope<'scope, 'env>,
    fetcher: &'env Fetcher,
    queue: Queue,
    done: Vec<Job>,
}

impl Scheduler<'_, '_> {
    fn drive(&mut self) -> Result<()> {
        let (sender, receiver) = mpsc::channel();
        loop {
            for entry in self.queue.heed_stops(&stop_requests(&self.project.store)?) {
                self.finish(entry);
            }
            self.start_jobs(&sender)?;
            self.start_landing(&sender);
            if self.queue.is_empty() {
                return Ok(());
            }
            // Stops and other runners' slots are files, which are looked at every tick.
            match receiver.recv_timeout(TICK) {
                Ok(Message::Worked(entry, stop)) => self.take_back(*entry, stop),
                Ok(Message::Landed(batch)) => self.take_back_batch(batch),
                Err(_) => {}
            }
        }
    }

    fn start_jobs(&mut self, sender: &Sender<Message>) -> Result<()> {
        let (project, fetcher, options) = (self.project, self.fetcher, self.options);
        for (mut entry, slot) in self.queue.take_startable(project, options.slots)? {
            let sender = sender.clone();
            self.scope.spawn(move || {
                let stop = entry.work(project, fetcher, options);
                drop(slot);
                // Nobody listens after the loop has failed.
                let _ = sender.send(Message::Worked(Box::new(entry), stop));
            });
        }
        Ok(())
    }

    fn start_landing(&mut self, sender: &Sender<Message>) {
        let Some((batch, cancel)) = self.queue.take_batch() else {
            return;
        };
        let project = self.project;
        let sender = sender.clone();
        self.scope.spawn(move || {
            let returned = landing::land(project, batch, &cancel);
            let _ = sender.send(Message::Landed(returned));
        });
    }

    fn take_back(&mut self, mut entry: Entry, stop: Stop) {
        self.queue.work_has_ended(&entry);
        match stop {
            Stop::Limited(resets) => {
                entry.wait_out_limit(self.project, resets);
                self.queue.put_first(entry);
            }
            Stop::TooEarly => self.queue.put_first(entry),
            Stop::Ended if self.options.merge && entry.job.state().is_ready() => {
                self.project.emit(Event::RunEnded(&entry.job));
                self.queue.put_ready(entry);
            }
            Stop::Ended => self.finish(entry),
        }
    }

    fn take_back_batch(&mut self, batch: Vec<Returned>) {
        self.queue.landing_has_ended();
        for returned in batch {
            match returned {
                Returned::Settled(job) => self.done.push(job),
                Returned::SentBack(entry) => self.queue.put_last(entry),
                Returned::CalledOff(entry) => self.queue.put_ready(entry),
            }
        }
    }

    fn finish(&mut self, mut entry: Entry) {
        entry.conclude(self.project);
        self.project.emit(Event::RunEnded(&entry.job));
        self.done.push(entry.job);
    }
}
