//! The merge queue. All the jobs of a batch are merged in a row and checked once. If the checks
//! fail, bisection finds the first job that breaks them. The jobs before that culprit are good,
//! and the jobs after it are tried again without it.

mod batch;
mod bisect;

use std::collections::HashMap;

pub use self::batch::land_batch;
use super::advance::{self, AdvanceOutcome};
use super::merge_job::{JobMerge, JobMergeOutcome, predict_merge};
use super::screen::{LandingWork, Screened, TargetBranch};
use super::{LandOptions, LandingCandidate, note};
use crate::checks::{CheckSuite, CheckWorktree};
use crate::config::Settings;
use crate::error::{self, Result};
use crate::files::Lock;
use crate::git::Oid;
use crate::job::{Job, JobId, Landed, LandingVerdict};
use crate::store::{BranchUpdate, OptionalOperation, Project};

/// A candidate that has passed screening.
#[derive(Clone, Copy)]
struct ScreenedJob<'a> {
    candidate: &'a LandingCandidate<'a>,
    work: LandingWork,
}

/// One job's merge, on top of the merges of the jobs before it.
struct ChainedMerge<'a> {
    screened: ScreenedJob<'a>,
    onto: Oid,
    commit: Oid,
}

/// One try at landing a batch, on the branch as it was when the try began.
struct MergeQueue<'a> {
    project: &'a Project,
    options: &'a LandOptions,
    /// The first candidate, which gives the target branch and the base for the whole batch.
    first: &'a LandingCandidate<'a>,
    settings: &'a Settings,
    target: TargetBranch<'a>,
    /// The worktree for merging and checking. A dry run has none.
    worktree: Option<CheckWorktree<'a>>,
    /// The jobs that are known to pass together, in order.
    good: Vec<ChainedMerge<'a>>,
    verdicts: HashMap<JobId, LandingVerdict>,
}

impl<'a> MergeQueue<'a> {
    fn set_verdict(&mut self, candidate: &LandingCandidate, verdict: LandingVerdict) {
        self.verdicts.insert(candidate.job.id.clone(), verdict);
    }

    fn screen(&mut self, batch: &'a [LandingCandidate]) -> Result<Vec<ScreenedJob<'a>>> {
        let mut screened_jobs = Vec::new();
        for candidate in batch {
            match self.target.screen(candidate, self.options)? {
                Screened::Needs(work) => screened_jobs.push(ScreenedJob { candidate, work }),
                Screened::Settled(verdict) => self.set_verdict(candidate, verdict),
            }
        }
        Ok(screened_jobs)
    }

    /// Merges each job on top of the previous one, starting from the good jobs. A job that can't be
    /// merged gets its verdict, and is left out.
    fn merge_chain(&mut self, pending: &[ScreenedJob<'a>]) -> Result<Vec<ChainedMerge<'a>>> {
        let mut ahead: Vec<_> = self
            .good
            .iter()
            .map(|merge| merge.screened.candidate)
            .collect();
        let mut chain = Vec::new();
        for &screened in pending {
            self.project.cancel().check()?;
            let onto = self.head_after(&chain).clone();
            match self.merge_job(screened, &onto, &ahead)? {
                JobMergeOutcome::Merged(commit) => {
                    ahead.push(screened.candidate);
                    chain.push(ChainedMerge {
                        screened,
                        onto,
                        commit,
                    });
                }
                JobMergeOutcome::Failed(verdict) => self.set_verdict(screened.candidate, verdict),
            }
        }
        Ok(chain)
    }

    fn merge_job(
        &mut self,
        screened: ScreenedJob,
        onto: &Oid,
        ahead: &[&LandingCandidate],
    ) -> Result<JobMergeOutcome> {
        let candidate = screened.candidate;
        let reader = &self.target.reader;
        if let Some(id) = candidate.missing_dependency(reader, ahead)? {
            return Ok(JobMergeOutcome::Failed(LandingVerdict::WaitsForDependency(
                id,
            )));
        }
        let Some(worktree) = &mut self.worktree else {
            return match screened.work {
                LandingWork::Merge => predict_merge(reader, candidate, onto),
                LandingWork::ArchiveOnly => Ok(JobMergeOutcome::Merged(onto.clone())),
            };
        };
        let merge = JobMerge {
            context: &worktree.for_merging(onto)?,
            reader,
            candidate,
            onto,
            ahead,
            options: self.options,
        };
        merge.make(screened.work)
    }

    /// Returns the commit that contains the good jobs followed by `merges`.
    fn head_after<'l>(&'l self, merges: &'l [ChainedMerge]) -> &'l Oid {
        match merges.last().or(self.good.last()) {
            Some(merge) => &merge.commit,
            None => &self.target.start,
        }
    }

    fn suite(&self, merges: &[ChainedMerge]) -> CheckSuite<'a> {
        let jobs = self.good.iter().chain(merges);
        CheckSuite::of_jobs(
            self.settings,
            jobs.map(|merge| &merge.screened.candidate.job),
        )
    }

    /// Moves the target branch to the last good merge, and gives the good jobs their verdicts.
    fn advance_target(&mut self, lock: &Lock) -> Result<AdvanceOutcome> {
        if self.good.is_empty() {
            return Ok(AdvanceOutcome::ByUs);
        }
        let advance = BranchUpdate {
            branch: self.first.target.clone(),
            from: self.target.tip.clone(),
            to: self.head_after(&[]).clone(),
            jobs: self
                .good
                .iter()
                .map(|merge| self.as_landed(merge))
                .collect::<Result<_>>()?,
            redundant_proposals: Vec::new(),
            carried: Vec::new(),
        };
        let mut checks = Vec::new();
        if !self.options.skip_checks {
            checks.extend(self.suite(&[]).checks()?.into_iter().map(|check| check.run));
        }
        let was_checked = !checks.is_empty();
        let refusal = match advance::advance(self.project, lock, advance) {
            Ok(AdvanceOutcome::BySomeoneElse) => return Ok(AdvanceOutcome::BySomeoneElse),
            Ok(AdvanceOutcome::ByUs) => None,
            Err(error) => {
                self.project.cancel().check()?;
                Some(error)
            }
        };
        for ChainedMerge {
            screened, commit, ..
        } in std::mem::take(&mut self.good)
        {
            let job = &screened.candidate.job;
            if refusal.is_none() && screened.work == LandingWork::Merge {
                self.project.warn_on_error(
                    OptionalOperation::Note(&job.id),
                    note::write(self.project, job, &commit, &checks),
                );
            }
            let verdict = match &refusal {
                Some(error) => LandingVerdict::Refused(error::copy_of(error)),
                None if was_checked => LandingVerdict::Landed { commit },
                None => LandingVerdict::LandedUnchecked { commit },
            };
            self.set_verdict(screened.candidate, verdict);
        }
        Ok(AdvanceOutcome::ByUs)
    }

    /// Returns the job's record as it will be once the target branch has moved.
    fn as_landed(&self, merge: &ChainedMerge) -> Result<Job> {
        let LandingCandidate {
            job, tip, target, ..
        } = merge.screened.candidate;
        let mut job = job.clone();
        if merge.screened.work == LandingWork::ArchiveOnly {
            self.target.reader.note_landed(&mut job, tip)?;
        } else {
            let fork = self.project.repo.merge_base(&merge.onto, tip)?;
            let upstream_commits = self.target.reader.own_change(&job, tip)?.upstream_commits;
            job.landing.add(Landed {
                tip: tip.clone(),
                fork: fork.unwrap_or(job.start.clone()),
                branch: target.clone(),
                onto: Some(merge.onto.clone()),
                commit: merge.commit.clone(),
                upstream_commits: Some(upstream_commits),
                is_archive_commit: merge.screened.candidate.archives_change,
            });
        }
        if self.options.archive {
            job.landing.mark_archived();
        }
        Ok(job)
    }

    /// Returns whether a job that is about to land has been given a follow-up since it was screened.
    fn is_any_called_off(&self) -> Result<bool> {
        for ChainedMerge { screened, .. } in &self.good {
            if screened.work == LandingWork::Merge
                && screened.candidate.is_called_off(&self.project.store)?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Ends a dry run, in place of moving the target branch.
    fn mark_would_land(&mut self) {
        for merge in std::mem::take(&mut self.good) {
            self.set_verdict(merge.screened.candidate, LandingVerdict::WouldLand);
        }
    }

    fn into_verdicts(mut self, batch: &[LandingCandidate]) -> Vec<LandingVerdict> {
        let mut verdicts = Vec::new();
        for candidate in batch {
            let verdict = self.verdicts.remove(&candidate.job.id);
            verdicts.push(verdict.expect("each job is among the good ones, or has been settled"));
        }
        verdicts
    }
}
