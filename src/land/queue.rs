//! The merge queue. All jobs are merged in a row and checked once. If that fails, bisection finds
//! the first culprit, those before it are good, and those after it are tried again without it.

use super::advance::{self, Advance};
use super::checkout::Checkout;
use super::join::{Joined, join};
use super::yard::Yard;
use super::{Candidate, Options, Verdict};
use crate::error::{self, Result};
use crate::files::Lock;
use crate::git::Oid;
use crate::job::{Event, Finding, Job, Landed, Project};
use crate::stage::Checked;
use crate::status::Surveyor;

/// One job merged on top of those before it.
struct Link {
    /// The job's place in the batch.
    at: usize,
    commit: Oid,
    fork: Oid,
}

struct Queue<'a, 'b, 'c> {
    project: &'a Project,
    options: &'a Options,
    target: &'a str,
    yard: Yard<'a>,
    batch: &'a mut [&'b mut Candidate<'c>],
    /// The jobs that are known to pass together, in order.
    good: Vec<Link>,
    checked: bool,
}

/// Lands a batch in `target`, and starts over whenever someone else moves that meanwhile.
pub(super) fn run(
    project: &Project,
    lock: &Lock,
    target: &str,
    batch: &mut [&mut Candidate],
    options: &Options,
) -> Result<()> {
    let base = Candidate::base_for(&batch[0].job, target);
    let entrants: Vec<_> = (0..batch.len())
        .filter(|&at| batch[at].verdict.is_none())
        .collect();
    let yard = Yard::new(project, lock, base, options.cancel.clone());
    let mut queue = Queue {
        project,
        options,
        target,
        yard,
        batch,
        good: Vec::new(),
        checked: false,
    };
    loop {
        let from = project.repo.branch_tip(target).ok().flatten();
        let start = queue.batch[0].starting_point(project, from.as_ref())?;
        let pending = queue.admit(&entrants, &start)?;
        queue.sift(&start, pending.clone())?;
        // A job that was stopped may be among the good ones, or be what another conflicted with.
        if options.cancel.is_requested() {
            queue.good.clear();
            queue.give_up(&pending, || Verdict::Interrupted);
        }
        if queue.deliver(from)? {
            return Ok(());
        }
        project.emit(Event::BaseMoved(target));
    }
}

impl Queue<'_, '_, '_> {
    /// Leaves out the jobs that need no landing, or would touch the user's own files.
    fn admit(&mut self, entrants: &[usize], start: &Oid) -> Result<Vec<usize>> {
        let (surveyor, checkout) = (
            Surveyor::new(self.project),
            Checkout::of(self.project, self.target)?,
        );
        self.good.clear();
        entrants.iter().try_for_each(|&at| {
            self.batch[at].screen(&surveyor, start, checkout.as_ref(), self.options)
        })?;
        Ok(entrants
            .iter()
            .copied()
            .filter(|&at| self.batch[at].verdict.is_none())
            .collect())
    }

    /// Sorts the jobs into good ones and ones with a verdict, unless it is cancelled first.
    fn sift(&mut self, start: &Oid, mut pending: Vec<usize>) -> Result<()> {
        let mut base_passes = false;
        while !pending.is_empty() {
            let onto = self.good.last().map_or(start, |link| &link.commit).clone();
            let mut chain = self.chain(onto, &pending)?;
            // The first `passing` links pass together, and the first `failing` don't.
            let (mut passing, mut failing, mut findings) = (0, chain.len() + 1, Vec::new());
            let mut probe = chain.len();
            while failing - passing > 1 {
                match self.check(&chain[..probe], &chain[probe - 1].commit)? {
                    None => return Ok(()),
                    Some(found) if found.is_empty() => passing = probe,
                    Some(found) => (failing, findings) = (probe, found),
                }
                probe = passing.midpoint(failing);
            }
            if passing == chain.len() {
                self.good.append(&mut chain);
                return Ok(());
            }
            if passing == 0 && self.good.is_empty() && !base_passes {
                match self.check(&[], start)? {
                    None => return Ok(()),
                    Some(found) if found.is_empty() => base_passes = true,
                    Some(found) => {
                        self.give_up(&pending, || Verdict::BaseBroken(found.clone()));
                        return Ok(());
                    }
                }
            }
            let culprit = chain[passing].at;
            self.batch[culprit].verdict = Some(Verdict::Failed(findings));
            self.good.extend(chain.drain(..passing));
            // A job that conflicted after the culprit may only have conflicted with it.
            pending.retain(|&at| at > culprit);
        }
        Ok(())
    }

    fn give_up(&mut self, pending: &[usize], verdict: impl Fn() -> Verdict) {
        pending
            .iter()
            .for_each(|&at| self.batch[at].verdict = Some(verdict()));
    }

    /// Merges each job onto the last. One that can't be merged gets its verdict, and is passed over.
    fn chain(&mut self, mut onto: Oid, pending: &[usize]) -> Result<Vec<Link>> {
        let mut chain: Vec<Link> = Vec::new();
        for &at in pending {
            let ahead: Vec<_> = self
                .good
                .iter()
                .chain(&chain)
                .map(|link| &*self.batch[link.at])
                .collect();
            let candidate = &*self.batch[at];
            let jobs: Vec<_> = ahead.iter().map(|it| &it.job).collect();
            let merged = match candidate.missing_dependency(self.project, &jobs) {
                Some(id) => Joined::Not(Verdict::Waits(id)),
                None => join(
                    self.yard.holding(&onto)?,
                    &onto,
                    candidate,
                    &ahead,
                    self.options,
                )?,
            };
            self.batch[at].verdict = match merged {
                Joined::Made { commit, fork } => {
                    onto = commit.clone();
                    chain.push(Link { at, commit, fork });
                    None
                }
                Joined::Not(verdict) => Some(verdict),
            };
        }
        Ok(chain)
    }

    /// What the checks find in `commit`, or None if they were stopped.
    fn check(&mut self, links: &[Link], commit: &Oid) -> Result<Option<Vec<Finding>>> {
        if self.options.no_checks {
            return Ok(Some(Vec::new()));
        }
        let jobs: Vec<_> = self
            .good
            .iter()
            .chain(links)
            .map(|link| &self.batch[link.at].job.id)
            .collect();
        let announce = || {
            self.project.emit(Event::CheckingMerge {
                branch: self.target,
                jobs: &jobs,
            })
        };
        let checked = self.yard.check(commit, announce)?;
        self.checked |= matches!(checked, Checked::Passed);
        Ok(match checked {
            Checked::Nothing | Checked::Passed => Some(Vec::new()),
            Checked::Failed(findings) => Some(findings),
            Checked::Cancelled => None,
        })
    }

    /// Moves the base to the last good link. False if it is no longer at `from`.
    fn deliver(&mut self, from: Option<Oid>) -> Result<bool> {
        if let Some(last) = self.good.last() {
            let filed = |link: &Link| {
                let Candidate {
                    job, tip, merges, ..
                } = &*self.batch[link.at];
                let landed = Landed {
                    tip: tip.clone(),
                    fork: link.fork.clone(),
                    branch: self.target.to_owned(),
                    commit: link.commit.clone(),
                };
                let landed = job.landed.clone().filter(|_| !merges).or(Some(landed));
                Job {
                    landed,
                    archived: job.archived || self.options.archive,
                    ..job.clone()
                }
            };
            let jobs = self.good.iter().map(filed).collect();
            let advance = Advance {
                branch: self.target.to_owned(),
                from,
                to: last.commit.clone(),
                jobs,
            };
            match advance::advance(self.project, self.yard.lock, &advance) {
                Ok(true) => {}
                Ok(false) => return Ok(false),
                Err(error) => {
                    let links: Vec<_> = self.good.iter().map(|link| link.at).collect();
                    self.give_up(&links, || Verdict::Refused(error::copy_of(&error)));
                    return Ok(true);
                }
            }
            for (link, job) in self.good.iter().zip(advance.jobs) {
                self.batch[link.at].job = job;
                self.batch[link.at].verdict = Some(Verdict::Landed {
                    commit: link.commit.clone(),
                    checked: self.checked,
                });
            }
        }
        for candidate in self
            .batch
            .iter_mut()
            .filter(|it| matches!(it.verdict, Some(Verdict::AlreadyLanded)))
        {
            candidate.job.archived |= self.options.archive;
            candidate
                .job
                .note_landed(&self.project.repo, &candidate.tip);
            self.project.store.save(&candidate.job)?;
        }
        Ok(true)
    }
}
