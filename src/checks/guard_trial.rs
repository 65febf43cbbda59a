//! Finding out whether the guard is why the base fails, and which settings would let it pass.

use std::sync::Arc;

use super::tally::Tally;
use super::{CheckSuite, CheckWorktree};
use crate::config::{Settings, Widening};
use crate::error::Result;
use crate::git::Base;
use crate::job::{Event, Finding, Project};
use crate::{files, guard};

pub enum GuardVerdict {
    /// It fails without the guard too.
    NotTheCause,
    /// It passes in the guard with these settings, and needs each of them. If there are none, the
    /// run without the guard has made what was missing.
    Needs(Vec<Widening>),
    /// It passes only without the guard.
    NoSettingHelps,
}

pub(super) struct GuardTrial<'a> {
    pub project: &'a Project,
    pub base: &'a Base,
    pub settings: &'a Settings,
    /// What went wrong in the guard.
    pub failures: &'a [Finding],
    /// Whether that was in `setup`, which then has to run in every trial.
    pub is_of_setup: bool,
}

impl GuardTrial<'_> {
    /// The base holds no agent's unlanded work, and the user has asked, so it may run unguarded.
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
        let suspects = guard::suspects(self.project, self.settings, &output, since)?;
        if !self.passes(self.settings.widened(&suspects))? {
            return Ok(GuardVerdict::NoSettingHelps);
        }
        Ok(GuardVerdict::Needs(self.needed_among(&suspects, &[])?))
    }

    /// It passes with `suspects` and `given` together. Halving the suspects finds the few that
    /// matter in few runs.
    fn needed_among(&self, suspects: &[Widening], given: &[Widening]) -> Result<Vec<Widening>> {
        if suspects.is_empty() || self.passes(self.settings.widened(given))? {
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

    /// No pass is remembered, since it would count under the project's own settings too.
    fn passes(&self, settings: Settings) -> Result<bool> {
        let commit = self.base.require_tip(&self.project.repo)?;
        let mut worktree = CheckWorktree::for_base(self.project, Arc::new(settings), self.base)?;
        if self.is_of_setup {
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
