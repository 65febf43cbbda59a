//! Checking a chain of merges, and finding the first of them that fails.

use super::{Link, Queue};
use crate::checks::{self, Checked, Exam, LANDING};
use crate::error::Result;
use crate::job::{Event, Finding};

pub(super) enum Bisected {
    AllPass,
    Culprit {
        position: usize,
        findings: Vec<Finding>,
    },
}

impl Queue<'_, '_> {
    pub(super) fn bisect(&mut self, chain: &[Link]) -> Result<Bisected> {
        // The first `passing` links pass together, and the first `failing` don't.
        let mut passing = 0;
        while passing < chain.len() {
            let Some(mut findings) = self.check(chain)?.into_findings() else {
                break;
            };
            let mut failing = chain.len();
            while failing - passing > 1 {
                let middle = passing.midpoint(failing);
                match self.check(&chain[..middle])?.into_findings() {
                    None => passing = middle,
                    Some(found) => {
                        failing = middle;
                        findings = found;
                    }
                }
            }
            // A flake can mislead any step, but only the last one blames a job.
            if let Some(findings) = self.retry(&chain[..failing], findings)?.into_findings() {
                return Ok(Bisected::Culprit {
                    position: passing,
                    findings,
                });
            }
            passing = failing;
        }
        Ok(Bisected::AllPass)
    }

    /// Gives the checks that have failed with `findings` their retries.
    fn retry(&mut self, links: &[Link], findings: Vec<Finding>) -> Result<Checked> {
        if self.settings.retries == 0 || findings.iter().any(|finding| finding.timed_out) {
            return Ok(Checked::Failed(findings));
        }
        let exam = self.exam(links).with_retries(self.settings.retries - 1);
        let commit = self.head_after(links).clone();
        let (checked, records) = self.worktree.check(&exam, &commit)?;
        for record in records {
            if record.passed
                && findings
                    .iter()
                    .any(|finding| finding.is_of_check(&record.name))
            {
                checks::flakes::note(self.project, LANDING, &record.name)?;
            }
        }
        let has_failed_before = |new: &Finding| findings.iter().any(|old| old.source == new.source);
        if checked.findings().is_empty() || checked.findings().iter().any(has_failed_before) {
            return Ok(checked);
        }
        // What has failed now passed the first time, and is owed its own retries.
        let (checked, _) = self.worktree.check(&self.exam(links), &commit)?;
        Ok(checked)
    }

    /// Checks the base by itself, whatever is known of it.
    pub(super) fn check_base(&mut self) -> Result<Checked> {
        self.project.emit(Event::CheckingMerge {
            branch: &self.first.target,
            jobs: &[],
        });
        let exam = Exam::of_base(self.settings);
        let (checked, _) = self.worktree.check(&exam, &self.target.start)?;
        Ok(checked)
    }

    /// Checks the good jobs and `links` together, with no retries.
    fn check(&mut self, links: &[Link]) -> Result<Checked> {
        if self.options.skip_checks {
            return Ok(Checked::NoChecks);
        }
        let commit = self.head_after(links).clone();
        let exam = self.exam(links).with_retries(0);
        let announce = || {
            let jobs = self.good.iter().chain(links);
            let ids: Vec<_> = jobs.map(|link| &link.entrant.candidate.job.id).collect();
            self.project.emit(Event::CheckingMerge {
                branch: &self.first.target,
                jobs: &ids,
            });
        };
        self.worktree.recall_or_check(&exam, &commit, announce)
    }
}
