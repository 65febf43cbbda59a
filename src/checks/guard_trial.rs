//! Finds out whether the guard is why the base fails, and which settings would let the base pass.

use std::sync::Arc;

use super::tally::Tally;
use super::{CheckSuite, CheckWorktree};
use crate::config::{GuardAllowance, Settings};
use crate::error::Result;
use crate::git::Base;
use crate::job::Finding;
use crate::store::{Event, Project};
use crate::{files, guard};

/// Whether the guard causes a failure of `setup` or the checks on the base.
pub enum GuardVerdict {
    /// The base also fails without the guard.
    NotTheCause,
    /// The base passes in the guard with these settings, and needs every one of them. If the list
    /// is empty, the run without the guard created whatever was missing.
    Needs(Vec<GuardAllowance>),
    /// The base passes only without the guard.
    NoSettingHelps,
}

/// An experiment that reruns a failing base without the guard, and then with wider guard settings.
pub(super) struct GuardTrial<'a> {
    pub project: &'a Project,
    pub base: &'a Base,
    pub settings: &'a Settings,
    /// The failures that were seen in the guard.
    pub failures: &'a [Finding],
    /// Whether the failure was in `setup`, which then has to run again in every trial.
    pub failed_in_setup: bool,
}

impl GuardTrial<'_> {
    /// Runs the experiment. Running without the guard is acceptable here, because the base contains
    /// no unlanded work of an agent's and the user has asked for it.
    pub fn run(&self) -> Result<GuardVerdict> {
        let clock = self.project.store.path("base-checks/unguarded");
        files::write(&clock, "")?;
        let since = files::changed_at(&clock);
        files::remove(&clock)?;
        self.project.emit(Event::TryingWithoutGuard);
        if !self.passes(self.settings.without_guard())? {
            return Ok(GuardVerdict::NotTheCause);
        }
        self.project.emit(Event::TryingGuardSettings);
        let output = Finding::join(self.failures);
        let suspects = guard::candidate_settings(self.project, self.settings, &output, since)?;
        if !self.passes(self.settings.with_allowances(&suspects))? {
            return Ok(GuardVerdict::NoSettingHelps);
        }
        Ok(GuardVerdict::Needs(self.needed_among(&suspects, &[])?))
    }

    /// Returns the settings among `suspects` that the base needs in addition to `given`. The base
    /// must be known to pass with both lists together. Bisection keeps the number of runs small.
    fn needed_among(
        &self,
        suspects: &[GuardAllowance],
        given: &[GuardAllowance],
    ) -> Result<Vec<GuardAllowance>> {
        if suspects.is_empty() || self.passes(self.settings.with_allowances(given))? {
            return Ok(Vec::new());
        }
        if suspects.len() == 1 {
            return Ok(suspects.to_vec());
        }
        let (first, second) = suspects.split_at(suspects.len() / 2);
        let of_second = self.needed_among(second, &[given, first].concat())?;
        let of_first = self.needed_among(first, &[given, &of_second].concat())?;
        Ok([of_first, of_second].concat())
    }

    /// Whether the base passes one run under `settings`. A pass is not cached, because it would
    /// then also count under the project's real settings.
    fn passes(&self, settings: Settings) -> Result<bool> {
        let commit = self.base.require_tip(&self.project.repo)?;
        let mut worktree = CheckWorktree::for_base(self.project, Arc::new(settings), self.base)?;
        if self.failed_in_setup {
            worktree.forget_setup()?;
            let failure = worktree.run_once(&mut [], &commit)?;
            worktree.forget_setup()?;
            return Ok(failure.is_none());
        }
        let checks = CheckSuite::of_base(self.settings).checks()?.into_iter();
        let mut tallies: Vec<_> = checks.map(|check| (check, Tally::default())).collect();
        let failure = worktree.run_once(&mut tallies, &commit)?;
        Ok(failure.is_none() && tallies.iter().all(|(_, tally)| tally.has_passed()))
    }
}
