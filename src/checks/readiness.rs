//! Whether a base's checks are fit to judge a night's jobs.

use std::path::PathBuf;

use super::guard_trial::{GuardTrial, GuardVerdict};
use super::worktree::Seat;
use super::{CheckWorktree, Checked, Exam, strays};
use crate::error::Result;
use crate::git::Base;
use crate::job::{Finding, Project};

pub enum Readiness {
    NoChecks,
    SetupFailed(Finding),
    Tried {
        checks: Vec<TriedCheck>,
        /// What the checks leave that is no known cache, and so costs a job a second run of them.
        leftovers: Vec<PathBuf>,
    },
}

pub struct TriedCheck {
    pub name: String,
    /// Of each run.
    pub seconds: Vec<f64>,
    /// One for each run that failed.
    pub failures: Vec<Finding>,
    /// The tracked files that it rewrote.
    pub edited: Vec<String>,
}

impl TriedCheck {
    pub fn always_fails(&self) -> bool {
        self.failures.len() == self.seconds.len()
    }
}

impl Readiness {
    /// Runs the checks twice on the base, in a clean worktree.
    pub fn of(project: &Project, base: &Base) -> Result<Self> {
        let settings = project.settings(base)?;
        super::require_usable(&settings)?;
        let exam = Exam::of_base(&settings).with_retries(0);
        if exam.is_empty()? && settings.setup.get()?.is_empty() {
            return Ok(Self::NoChecks);
        }
        let commit = base.require_tip(&project.repo)?;
        let seat = Seat::take(project, &settings)?;
        let mut worktree = CheckWorktree::seated(project, &seat, base.clone())?;
        let mut checks = Vec::new();
        for check in exam.checks()? {
            checks.push(TriedCheck {
                name: check.name(),
                seconds: Vec::new(),
                failures: Vec::new(),
                edited: Vec::new(),
            });
        }
        for _ in 0..2 {
            let (findings, records) = match worktree.check(&exam, &commit)? {
                (Checked::SetupFailed(finding), _) => return Ok(Self::SetupFailed(finding)),
                (checked, records) => (checked.into_findings().unwrap_or_default(), records),
            };
            let mut findings = findings.into_iter();
            for (check, record) in checks.iter_mut().zip(records) {
                check.seconds.push(record.seconds);
                if !record.passed {
                    check.failures.extend(findings.next());
                }
                if !record.edited.is_empty() {
                    check.edited = record.edited;
                }
            }
        }
        if checks.is_empty() {
            return Ok(Self::NoChecks);
        }
        let leftovers = strays::find(worktree.holding(&commit)?)?.extra;
        Ok(Self::Tried { checks, leftovers })
    }

    /// If something fails every time in the guard, finds out whether the guard is why.
    pub fn blame_guard(&self, project: &Project, base: &Base) -> Result<Option<GuardVerdict>> {
        let failures: Vec<_> = match self {
            Self::NoChecks => Vec::new(),
            Self::SetupFailed(finding) => vec![finding.clone()],
            Self::Tried { checks, .. } => {
                let failing = checks.iter().filter(|check| check.always_fails());
                failing.flat_map(|check| check.failures.clone()).collect()
            }
        };
        let settings = project.settings(base)?;
        if failures.is_empty() || !settings.is_guarded() {
            return Ok(None);
        }
        let trial = GuardTrial {
            project,
            seat: &Seat::take(project, &settings)?,
            base,
            settings: &settings,
            failures: &failures,
            is_of_setup: matches!(self, Self::SetupFailed(_)),
        };
        trial.run().map(Some)
    }

    pub fn is_ready(&self) -> bool {
        let Self::Tried { checks, .. } = self else {
            return false;
        };
        checks
            .iter()
            .all(|check| check.failures.is_empty() && check.edited.is_empty())
    }
}
