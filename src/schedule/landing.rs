//! `run --merge`: landing what is ready, and handing back what doesn't land.

use std::collections::HashSet;
use std::sync::mpsc::{self, RecvTimeoutError};

use super::{Entry, Scheduler};
use crate::cancel::TICK;
use crate::error::{Result, copy_of};
use crate::job::{Event, JobId, Progress, Standing, Wait};
use crate::land::{self, Candidate, Verdict};
use crate::status::Surveyor;

impl Scheduler<'_> {
    /// Lands the jobs that are ready, and says whether anything came of it.
    pub(super) fn land(&mut self) -> Result<bool> {
        let (project, options) = (self.project, land::Options::default());
        // One that waits for a dependency is only worth trying again when nothing else can happen.
        if self.to_land.iter().all(|entry| entry.wait.is_some()) {
            let sent = self.send_back()?;
            if sent || !self.waiting.is_empty() {
                return Ok(sent);
            }
        }
        let entries = std::mem::take(&mut self.to_land);
        let (mut candidates, mut results) = (Vec::new(), Vec::new());
        for entry in &entries {
            match Candidate::new(project, &entry.claim, &options) {
                Ok(candidate) => candidates.push(candidate),
                Err(error) => results.push((entry.job.clone(), Verdict::Refused(error))),
            }
        }
        let failure = self.land_unless_stopped(&mut candidates, &options).err();
        let unheard = || {
            failure.as_ref().map_or(Verdict::Interrupted, |error| {
                Verdict::Refused(copy_of(error))
            })
        };
        results.extend(
            candidates
                .into_iter()
                .map(|it| (it.job, it.verdict.unwrap_or_else(unheard))),
        );

        let (mut entries, any) = (entries, !results.is_empty());
        for (job, verdict) in results {
            let Some(at) = entries.iter().position(|entry| entry.job.id == job.id) else {
                continue;
            };
            let mut entry = Entry {
                job,
                ..entries.swap_remove(at)
            };
            let rounds = entry.job.runs.last().map_or(0, |run| run.rounds);
            let on_its_way = |id: &JobId| {
                [&self.bounced, &self.waiting, &self.to_land]
                    .iter()
                    .any(|list| list.iter().any(|it| it.job.id == *id))
            };
            match &verdict {
                Verdict::Conflict(_) | Verdict::Failed(_)
                    if entry.plan.has_round_after(rounds, &entry.job) =>
                {
                    self.bounced.push(entry)
                }
                Verdict::Waits(id) if on_its_way(id) => {
                    entry.waits(project, Wait::Dependencies(vec![id.clone()]));
                    self.to_land.push(entry);
                }
                // Those that were asked to stop leave the queue next, and the others land without them.
                Verdict::Interrupted if options.cancel.is_requested() => self.to_land.push(Entry {
                    wait: None,
                    ..entry
                }),
                _ => self.finish(entry, Some(verdict))?,
            }
        }
        Ok(self.send_back()? || any)
    }

    /// Lands a batch on another thread, so that this one can call it off if one of its jobs is stopped.
    fn land_unless_stopped(
        &mut self,
        batch: &mut Vec<Candidate>,
        options: &land::Options,
    ) -> Result<()> {
        if batch.is_empty() {
            return Ok(());
        }
        let (project, (report, reports)) = (self.project, mpsc::channel());
        self.running.extend(
            batch
                .iter()
                .map(|candidate| (candidate.job.id.clone(), options.cancel.clone())),
        );
        let landed = std::thread::scope(|scope| {
            scope.spawn(move || drop(report.send(land::land(project, batch, options))));
            loop {
                match reports.recv_timeout(TICK) {
                    Err(RecvTimeoutError::Timeout) => self.heed_stops()?,
                    landed => return landed?,
                }
            }
        });
        self.running.clear();
        landed
    }

    /// Gives bounced jobs their next round. Of those that share a file, only one goes now: the
    /// others would conflict with it in turn, and spend a round for nothing.
    fn send_back(&mut self) -> Result<bool> {
        let (project, surveyor) = (self.project, Surveyor::new(self.project));
        let mut taken = HashSet::new();
        let before = self.waiting.len();
        for mut entry in std::mem::take(&mut self.bounced) {
            let tip = project
                .repo
                .branch_tip(&entry.job.id.branch())
                .ok()
                .flatten();
            let facts = tip
                .map(|tip| surveyor.facts(&entry.job, &tip))
                .transpose()?
                .flatten()
                .unwrap_or_default();
            if facts.paths.iter().any(|path| taken.contains(path)) {
                self.bounced.push(entry);
                continue;
            }
            taken.extend(facts.paths.iter().cloned());
            project.emit(Event::SentBack(&entry.job.id, &entry.job.brief.findings));
            let round = entry.job.runs.last().map_or(0, |run| run.rounds) + 1;
            entry.job.standing = Standing::Underway(Progress {
                round,
                ..Progress::default()
            });
            project.store.save(&entry.job)?;
            self.waiting.push(Entry {
                plan: entry.plan.again(),
                wait: None,
                ..entry
            });
        }
        Ok(self.waiting.len() > before)
    }
}
