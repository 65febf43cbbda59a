//! Tries `setup` and the checks on the base, to see whether they are reliable enough to judge
//! unattended jobs.

use std::path::PathBuf;

use super::guard_trial::{GuardTrial, GuardVerdict};
use super::tally::Tally;
use super::{CheckSuite, CheckWorktree, Checked};
use crate::error::Result;
use crate::git::Base;
use crate::job::Finding;
use crate::store::Project;

/// The result of trying `setup` and the checks on the base.
pub enum Readiness {
    NoChecks,
    SetupFailed(Finding),
    Tried {
        checks: Vec<TriedCheck>,
        /// The files that `setup` makes and the checks change. If there are any, `setup` has to run
        /// again before every run of the checks.
        changed_setup_files: Vec<PathBuf>,
    },
}

/// The results of one check over the trial runs on the base.
pub struct TriedCheck {
    pub name: String,
    /// The duration of each run.
    pub seconds: Vec<f64>,
    /// One finding for each run that failed.
    pub failures: Vec<Finding>,
    /// The tracked files that the check rewrote.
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
        let suite = CheckSuite::of_base(&settings);
        if suite.is_empty()? && settings.setup.get()?.is_empty() {
            return Ok(Self::NoChecks);
        }
        let commit = base.require_tip(&project.repo)?;
        let mut worktree = CheckWorktree::for_base(project, settings.clone(), base)?;
        // A new job always starts with `setup`, so run it even if this worktree is already set up.
        worktree.forget_setup()?;
        let mut checks = Vec::new();
        for check in suite.checks()? {
            checks.push(TriedCheck {
                name: check.name(),
                seconds: Vec::new(),
                failures: Vec::new(),
                edited: Vec::new(),
            });
        }
        for _ in 0..2 {
            let fresh = suite
                .checks()?
                .into_iter()
                .map(|check| (check, Tally::default()));
            let mut tallies: Vec<_> = fresh.collect();
            if let Some(Checked::SetupFailed { finding, .. }) =
                worktree.run_once(&mut tallies, &commit)?
            {
                return Ok(Self::SetupFailed(finding));
            }
            for (check, (_, tally)) in checks.iter_mut().zip(tallies) {
                check.seconds.push(tally.seconds());
                check.failures.extend(tally.failure);
                if !tally.edited.is_empty() {
                    check.edited = tally.edited;
                }
            }
        }
        if checks.is_empty() {
            return Ok(Self::NoChecks);
        }
        let changed_setup_files = worktree.changed_setup_files(&commit)?;
        Ok(Self::Tried {
            checks,
            changed_setup_files,
        })
    }

    /// Finds out whether the guard is why `setup` or a check failed every time. Returns `None` if
    /// nothing failed every time, or if the guard is off.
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
            base,
            settings: &settings,
            failures: &failures,
            failed_in_setup: matches!(self, Self::SetupFailed(_)),
        };
        trial.run().map(Some)
    }

    /// Whether every check passed every time, without rewriting tracked files.
    pub fn is_ready(&self) -> bool {
        let Self::Tried { checks, .. } = self else {
            return false;
        };
        checks
            .iter()
            .all(|check| check.failures.is_empty() && check.edited.is_empty())
    }
}
