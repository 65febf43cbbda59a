//! Checking a chain of merges, and finding the first merge that fails the checks.

use super::{ChainedMerge, MergeQueue, ScreenedJob};
use crate::checks::{CheckSuite, Checked};
use crate::error::Result;
use crate::git::Oid;
use crate::job::{Finding, LandingVerdict};
use crate::store::Event;

pub(super) enum Bisected {
    AllPass,
    /// The merge at `position` in the chain is the first that fails.
    Culprit {
        position: usize,
        findings: Vec<Finding>,
    },
}

impl MergeQueue<'_> {
    pub(super) fn bisect(&mut self, chain: &[ChainedMerge]) -> Result<Bisected> {
        // The first `passing` merges pass together, and the first `failing` don't.
        let mut passing = 0;
        while passing < chain.len() {
            if self.check(chain)?.into_findings().is_none() {
                break;
            }
            let mut failing = chain.len();
            while failing - passing > 1 {
                let middle = passing.midpoint(failing);
                match self.check(&chain[..middle])?.into_findings() {
                    None => passing = middle,
                    Some(_) => failing = middle,
                }
            }
            // A flaky check can mislead any step of the search, so confirm the failure before
            // blaming a job. If it passes this time, search on from there.
            if let Some(findings) = self.confirm(&chain[..failing])?.into_findings() {
                return Ok(Bisected::Culprit {
                    position: passing,
                    findings,
                });
            }
            passing = failing;
        }
        Ok(Bisected::AllPass)
    }

    /// Checks the good jobs and `merges` together with retries, so that a failure can be trusted.
    fn confirm(&mut self, merges: &[ChainedMerge]) -> Result<Checked> {
        let commit = self.head_after(merges).clone();
        self.check_with_retries(&self.suite(merges), &commit)
    }

    /// Checks the base by itself, ignoring any cached result.
    pub(super) fn check_base(&mut self) -> Result<Checked> {
        self.project.emit(Event::CheckingMerge {
            branch: &self.first.target,
            jobs: &[],
        });
        let suite = CheckSuite::of_base(self.settings);
        self.check_with_retries(&suite, &self.target.start.clone())
    }

    fn check_with_retries(&mut self, suite: &CheckSuite, commit: &Oid) -> Result<Checked> {
        match &mut self.worktree {
            Some(worktree) => worktree.check(suite, commit),
            None => Ok(Checked::NoChecks),
        }
    }

    /// Checks the good jobs and `merges` together, with no retries.
    fn check(&mut self, merges: &[ChainedMerge]) -> Result<Checked> {
        let commit = self.head_after(merges).clone();
        let suite = self.suite(merges).until_first_failure();
        let worktree = match &mut self.worktree {
            Some(worktree) if !self.options.skip_checks => worktree,
            _ => return Ok(Checked::NoChecks),
        };
        let announce = || {
            let jobs = self.good.iter().chain(merges);
            let ids: Vec<_> = jobs.map(|merge| &merge.screened.candidate.job.id).collect();
            self.project.emit(Event::CheckingMerge {
                branch: &self.first.target,
                jobs: &ids,
            });
        };
        worktree.check_unless_cached(&suite, &commit, announce)
    }
}

impl<'a> MergeQueue<'a> {
    /// Merges and checks the pending jobs, until each is either in `self.good` or has a verdict.
    pub(super) fn merge_and_check(&mut self, mut pending: Vec<ScreenedJob<'a>>) -> Result<()> {
        let mut base_is_known_to_pass = false;
        loop {
            let mut chain = self.merge_chain(&pending)?;
            let Bisected::Culprit { position, findings } = self.bisect(&chain)? else {
                self.good.append(&mut chain);
                return Ok(());
            };
            let nothing_has_passed = position == 0 && self.good.is_empty();
            if nothing_has_passed && !base_is_known_to_pass {
                if !self.settings.checks.get()?.is_empty()
                    && let Some(findings) = self.check_base()?.into_findings()
                {
                    for screened in pending {
                        self.set_verdict(
                            screened.candidate,
                            LandingVerdict::BaseBroken(findings.clone()),
                        );
                    }
                    return Ok(());
                }
                base_is_known_to_pass = true;
            }
            let culprit = chain[position].screened.candidate;
            self.set_verdict(culprit, LandingVerdict::Failed(findings));
            self.good.extend(chain.drain(..position));
            // Retry every job after the culprit, including those that conflicted, since they may
            // only have conflicted with the culprit.
            let from_culprit = pending
                .into_iter()
                .skip_while(|screened| screened.candidate.job.id != culprit.job.id);
            pending = from_culprit.skip(1).collect();
        }
    }
}
