//! The merge queue. All the jobs of a batch are merged in a row and checked once. If the checks
//! fail, bisection finds the first job that breaks them. The jobs before that culprit are good,
//! and the jobs after it are tried again without it.

mod bisect;

use std::collections::HashMap;

use self::bisect::Bisected;
use super::join::{Join, Joined};
use super::screen::{Screened, Target, Work};
use super::{Candidate, Options, note};
use crate::checks::{CheckSuite, CheckWorktree};
use crate::config::Settings;
use crate::error::{self, Result};
use crate::files::Lock;
use crate::git::{Base, Oid};
use crate::job::{Advance, Chore, Event, Job, JobId, Landed, Project, Transition, Verdict};
use crate::workspace::{self, Moved};

/// A candidate that has passed screening.
#[derive(Clone, Copy)]
struct Entrant<'a> {
    candidate: &'a Candidate<'a>,
    work: Work,
}

/// One job's merge, on top of the merges of the jobs before it.
struct Link<'a> {
    entrant: Entrant<'a>,
    onto: Oid,
    commit: Oid,
}

/// The result of one try at landing a batch.
enum Tried {
    Settled(Vec<Verdict>),
    /// The target branch or its checks changed during the try, so it has to be repeated.
    Overtaken,
}

/// Lands a batch of jobs that share a target branch, and starts again whenever someone else moves
/// that branch or changes its checks. Returns the verdicts in the order of the batch.
pub(super) fn land_batch(
    project: &Project,
    lock: &Lock,
    batch: &[Candidate],
    options: &Options,
) -> Result<Vec<Verdict>> {
    let Some(first) = batch.first() else {
        return Ok(Vec::new());
    };
    let mut project = project.clone();
    loop {
        if let Tried::Settled(verdicts) = try_to_land(&project, lock, first, batch, options)? {
            return Ok(verdicts);
        }
        project = project.reloaded();
    }
}

fn try_to_land(
    project: &Project,
    lock: &Lock,
    first: &Candidate,
    batch: &[Candidate],
    options: &Options,
) -> Result<Tried> {
    let settings = project.settings(&first.base())?;
    let mut worktree = CheckWorktree::for_landing(project, first.base())?;
    let mut queue = Queue {
        project,
        options,
        first,
        settings: &settings,
        target: Target::of(project, first)?,
        worktree: &mut worktree,
        good: Vec::new(),
        verdicts: HashMap::new(),
    };
    let entrants = queue.screen(batch)?;
    queue.find_good(entrants)?;
    // If any job was stopped, abandon the whole try. The stopped job may be among the good ones,
    // or another job may have conflicted with it.
    project.cancel().check()?;
    if !options.skip_checks && checks_have_changed(project, &first.base(), &settings)? {
        project.emit(Event::ChecksChanged(&first.target));
        return Ok(Tried::Overtaken);
    }
    if queue.deliver(lock)? == Moved::BySomeoneElse {
        project.emit(Event::BaseMoved(&first.target));
        return Ok(Tried::Overtaken);
    }
    Ok(Tried::Settled(queue.into_verdicts(batch)))
}

fn checks_have_changed(project: &Project, base: &Base, before: &Settings) -> Result<bool> {
    let now = project.reloaded().settings(base)?;
    Ok(now.checks_digest(&[]) != before.checks_digest(&[]))
}

/// One try at landing a batch, on the branch as it was when the try began.
struct Queue<'a, 'w> {
    project: &'a Project,
    options: &'a Options,
    /// The first candidate, which gives the target branch and the base for the whole batch.
    first: &'a Candidate<'a>,
    settings: &'a Settings,
    target: Target<'a>,
    worktree: &'w mut CheckWorktree<'a>,
    /// The jobs that are known to pass together, in order.
    good: Vec<Link<'a>>,
    verdicts: HashMap<JobId, Verdict>,
}

impl<'a> Queue<'a, '_> {
    fn settle(&mut self, candidate: &Candidate, verdict: Verdict) {
        self.verdicts.insert(candidate.job.id.clone(), verdict);
    }

    fn screen(&mut self, batch: &'a [Candidate]) -> Result<Vec<Entrant<'a>>> {
        let mut entrants = Vec::new();
        for candidate in batch {
            match self.target.screen(candidate, self.options)? {
                Screened::Needs(work) => entrants.push(Entrant { candidate, work }),
                Screened::Settled(verdict) => self.settle(candidate, verdict),
            }
        }
        Ok(entrants)
    }

    /// Merges and checks the pending jobs, until each is either in `self.good` or has a verdict.
    fn find_good(&mut self, mut pending: Vec<Entrant<'a>>) -> Result<()> {
        let mut base_is_known_to_pass = false;
        loop {
            let mut chain = self.chain(&pending)?;
            let Bisected::Culprit { position, findings } = self.bisect(&chain)? else {
                self.good.append(&mut chain);
                return Ok(());
            };
            let nothing_has_passed = position == 0 && self.good.is_empty();
            if nothing_has_passed && !base_is_known_to_pass {
                if !self.settings.checks.get()?.is_empty()
                    && let Some(findings) = self.check_base()?.into_findings()
                {
                    for entrant in pending {
                        self.settle(entrant.candidate, Verdict::BaseBroken(findings.clone()));
                    }
                    return Ok(());
                }
                base_is_known_to_pass = true;
            }
            let guilty = chain[position].entrant.candidate;
            self.settle(guilty, Verdict::Failed(findings));
            self.good.extend(chain.drain(..position));
            // Retry every job after the culprit, including those that conflicted, since they may
            // only have conflicted with the culprit.
            let from_culprit = pending
                .into_iter()
                .skip_while(|entrant| entrant.candidate.job.id != guilty.job.id);
            pending = from_culprit.skip(1).collect();
        }
    }

    /// Merges each job on top of the previous one, starting from the good jobs. A job that can't be
    /// merged gets its verdict, and is left out.
    fn chain(&mut self, pending: &[Entrant<'a>]) -> Result<Vec<Link<'a>>> {
        let mut ahead: Vec<_> = self
            .good
            .iter()
            .map(|link| link.entrant.candidate)
            .collect();
        let mut chain = Vec::new();
        for &entrant in pending {
            self.project.cancel().check()?;
            let onto = self.head_after(&chain).clone();
            match self.join(entrant, &onto, &ahead)? {
                Joined::At(commit) => {
                    ahead.push(entrant.candidate);
                    chain.push(Link {
                        entrant,
                        onto,
                        commit,
                    });
                }
                Joined::Not(verdict) => self.settle(entrant.candidate, verdict),
            }
        }
        Ok(chain)
    }

    fn join(&mut self, entrant: Entrant, onto: &Oid, ahead: &[&Candidate]) -> Result<Joined> {
        let candidate = entrant.candidate;
        let surveyor = &self.target.surveyor;
        if let Some(id) = candidate.missing_dependency(surveyor, ahead)? {
            return Ok(Joined::Not(Verdict::Waits(id)));
        }
        let join = Join {
            context: &self.worktree.for_merging(onto)?,
            surveyor,
            candidate,
            onto,
            ahead,
            options: self.options,
        };
        join.make(entrant.work)
    }

    /// Returns the commit that contains the good jobs followed by `links`.
    fn head_after<'l>(&'l self, links: &'l [Link]) -> &'l Oid {
        match links.last().or(self.good.last()) {
            Some(link) => &link.commit,
            None => &self.target.start,
        }
    }

    fn suite(&self, links: &[Link]) -> CheckSuite<'a> {
        let jobs = self.good.iter().chain(links);
        CheckSuite::of_jobs(self.settings, jobs.map(|link| &link.entrant.candidate.job))
    }

    /// Moves the target branch to the last good merge, and gives the good jobs their verdicts.
    fn deliver(&mut self, lock: &Lock) -> Result<Moved> {
        if self.good.is_empty() {
            return Ok(Moved::ByUs);
        }
        let advance = Advance {
            branch: self.first.target.clone(),
            from: self.target.tip.clone(),
            to: self.head_after(&[]).clone(),
            jobs: self
                .good
                .iter()
                .map(|link| self.as_landed(link))
                .collect::<Result<_>>()?,
            spares: Vec::new(),
        };
        let mut checks = Vec::new();
        if !self.options.skip_checks {
            checks.extend(self.suite(&[]).checks()?.into_iter().map(|check| check.run));
        }
        let was_checked = !checks.is_empty();
        let refusal = match workspace::advance(self.project, lock, advance) {
            Ok(Moved::BySomeoneElse) => return Ok(Moved::BySomeoneElse),
            Ok(Moved::ByUs) => None,
            Err(error) => {
                self.project.cancel().check()?;
                Some(error)
            }
        };
        for Link {
            entrant, commit, ..
        } in std::mem::take(&mut self.good)
        {
            let job = &entrant.candidate.job;
            if refusal.is_none() && entrant.work == Work::Merge {
                self.project.tolerate(
                    Chore::Note(&job.id),
                    note::write(self.project, job, &commit, &checks),
                );
            }
            let verdict = match &refusal {
                Some(error) => Verdict::Refused(error::copy_of(error)),
                None if was_checked => Verdict::Landed { commit },
                None => Verdict::LandedUnchecked { commit },
            };
            self.settle(entrant.candidate, verdict);
        }
        Ok(Moved::ByUs)
    }

    /// Returns the job's record as it will be once the target branch has moved.
    fn as_landed(&self, link: &Link) -> Result<Job> {
        let Candidate {
            job, tip, target, ..
        } = link.entrant.candidate;
        let mut job = job.clone();
        if link.entrant.work == Work::Merge || job.state().landed().is_none() {
            let fork = self.project.repo.merge_base(&link.onto, tip)?;
            job.apply(Transition::Landed(Landed {
                tip: tip.clone(),
                fork: fork.unwrap_or(job.start.clone()),
                branch: target.clone(),
                onto: Some(link.onto.clone()),
                commit: link.commit.clone(),
            }));
        }
        if self.options.archive {
            job.apply(Transition::Archived);
        }
        Ok(job)
    }

    fn into_verdicts(mut self, batch: &[Candidate]) -> Vec<Verdict> {
        let mut verdicts = Vec::new();
        for candidate in batch {
            let verdict = self.verdicts.remove(&candidate.job.id);
            verdicts.push(verdict.expect("each job is among the good ones, or has been settled"));
        }
        verdicts
    }
}
