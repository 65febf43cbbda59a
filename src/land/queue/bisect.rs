//! Checking a chain of merges, and finding the first merge that fails the checks.

use super::{ChainedMerge, MergeQueue};
use crate::checks::{CheckSuite, Checked};
use crate::error::Result;
use crate::job::Finding;
use crate::store::Event;

pub(super) enum Bisected {
    AllPass,
    /// The merge at `position` in the chain is the first that fails.
    Culprit {
        position: usize,
        findings: Vec<Finding>,
    },
}

impl MergeQueue<'_, '_> {
    pub(super) fn bisect(&mut self, chain: &[ChainedMerge]) -> Result<Bisected> {
        // The first `passing` links pass together, and the first `failing` don't.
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

    /// Checks the good jobs and `links` together with retries, so that a failure can be trusted.
    fn confirm(&mut self, links: &[ChainedMerge]) -> Result<Checked> {
        let commit = self.head_after(links).clone();
        self.worktree.check(&self.suite(links), &commit)
    }

    /// Checks the base by itself, ignoring any cached result.
    pub(super) fn check_base(&mut self) -> Result<Checked> {
        self.project.emit(Event::CheckingMerge {
            branch: &self.first.target,
            jobs: &[],
        });
        let suite = CheckSuite::of_base(self.settings);
        self.worktree.check(&suite, &self.target.start)
    }

    /// Checks the good jobs and `links` together, with no retries.
    fn check(&mut self, links: &[ChainedMerge]) -> Result<Checked> {
        if self.options.skip_checks {
            return Ok(Checked::NoChecks);
        }
        let commit = self.head_after(links).clone();
        let suite = self.suite(links).until_first_failure();
        let announce = || {
            let jobs = self.good.iter().chain(links);
            let ids: Vec<_> = jobs.map(|link| &link.screened.candidate.job.id).collect();
            self.project.emit(Event::CheckingMerge {
                branch: &self.first.target,
                jobs: &ids,
            });
        };
        self.worktree.check_unless_cached(&suite, &commit, announce)
    }
}
