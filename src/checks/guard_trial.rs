//! Finding out whether the guard is why the base fails, and which settings would let it pass.

use super::worktree::Seat;
use super::{CheckWorktree, Checked, Exam};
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
    pub seat: &'a Seat,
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
        let clock = self.project.store.path("checks/unguarded");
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

    fn passes(&self, settings: Settings) -> Result<bool> {
        let commit = self.base.require_tip(&self.project.repo)?;
        let mut worktree = CheckWorktree::seated(self.project, self.seat, self.base.clone())?
            .with_settings(settings);
        let exam = Exam::of_base(self.settings).with_retries(0);
        let (checked, _) = worktree.check(&exam, &commit)?;
        // Nothing that has passed under other settings may count for a later run.
        exam.remember(self.project, &commit, &Checked::NoChecks)?;
        if self.is_of_setup {
            worktree.forget_setup(&commit)?;
            return Ok(!matches!(checked, Checked::SetupFailed(_)));
        }
        Ok(checked.has_passed())
    }
}
