//! Runs a suite of checks on a commit. A check that has failed is run again, while no other check runs.

use std::time::{Duration, Instant};

use super::permit::CheckPermit;
use super::pool::{self, Prepared};
use super::suite::RetryPolicy;
use super::tally::{CheckRunResult, Tally};
use super::{CheckEdits, CheckSuite, CheckWorktree, Checked, Pass, flake_log, result_cache};
use crate::config::Check;
use crate::error::Result;
use crate::git::Oid;
use crate::job::Stage;
use crate::stage::{Completion, StageContext};
use crate::store::Event;

impl CheckWorktree<'_> {
    /// Returns the cached result for `commit`, or else calls `announce` and runs the checks.
    pub fn check_unless_cached(
        &mut self,
        suite: &CheckSuite,
        commit: &Oid,
        announce: impl FnOnce(),
    ) -> Result<Checked> {
        if let Some(known) = suite.cached_result(self.project, commit)? {
            return Ok(known);
        }
        announce();
        self.check(suite, commit)
    }

    /// Runs the checks on `commit`, ignoring any cached pass, and updates the cache. Retries until
    /// every check has passed or one has definitely failed.
    pub fn check(&mut self, suite: &CheckSuite, commit: &Oid) -> Result<Checked> {
        let project = self.project;
        let tree = project.repo.tree_of(commit)?;
        let mut tallies = Vec::new();
        for check in suite.checks()? {
            let has_failed_before = result_cache::has_failed_before(project, &tree, &check.id());
            let earlier = self.undecided.remove(&(tree.clone(), check.id()));
            tallies.push((check, earlier.unwrap_or(Tally::new(has_failed_before))));
        }

        while !tallies
            .iter()
            .any(|(_, tally)| tally.has_failed(suite.retry_policy))
            && let Some(last) = tallies.iter().rposition(|(_, tally)| !tally.has_passed())
        {
            // A check may need what an earlier check builds, so a retry starts from the first one.
            if let Some(failed) = self.run_once(&mut tallies[..=last], commit)? {
                return Ok(failed);
            }
        }
        let checked = self.conclude(suite, &tree, tallies)?;
        let pass = match &checked {
            Checked::Passed(pass) => Some(pass),
            _ => None,
        };
        suite.update_cache(project, &tree, pass)?;
        Ok(checked)
    }

    /// Runs each check once on a clean checkout of `commit`, and adds the results to the tallies.
    /// Returns `Some` only if `setup` fails.
    pub(super) fn run_once(
        &mut self,
        tallies: &mut [(Check, Tally)],
        commit: &Oid,
    ) -> Result<Option<Checked>> {
        let project = self.project;
        if let Prepared::SetupFailed {
            finding,
            fails_on_base,
        } = pool::prepare(&mut self.slot, commit)?
        {
            return Ok(Some(Checked::SetupFailed {
                finding,
                fails_on_base,
            }));
        }
        let context = self.slot.current()?;
        let permit = if tallies.iter().any(|(_, tally)| tally.failure.is_some()) {
            let seconds = tallies.iter().map(|(_, tally)| tally.seconds()).sum();
            CheckPermit::alone(project, Duration::from_secs_f64(seconds))?
        } else {
            CheckPermit::beside_others(project)?
        };
        for (check, tally) in tallies {
            let result = run_check(&context, check, commit, &permit)?;
            if result.failure.is_some() {
                result_cache::set_failure_marker(
                    project,
                    &project.repo.tree_of(commit)?,
                    &check.id(),
                    true,
                )?;
            }
            tally.add(check, result);
        }
        Ok(None)
    }

    /// Turns the final tallies into a result, and reports the checks that failed and then passed.
    fn conclude(
        &mut self,
        suite: &CheckSuite,
        tree: &Oid,
        tallies: Vec<(Check, Tally)>,
    ) -> Result<Checked> {
        let mut pass = Pass::default();
        let mut findings = Vec::new();
        for (check, tally) in tallies {
            pass.records.push(tally.record(&check));
            if tally.has_failed(suite.retry_policy) {
                findings.extend(tally.failure.clone());
                if let RetryPolicy::StopAtFirstFailure = suite.retry_policy {
                    self.undecided.insert((tree.clone(), check.id()), tally);
                }
                continue;
            }
            if tally.has_passed() && tally.has_ever_failed {
                result_cache::set_failure_marker(self.project, tree, &check.id(), false)?;
                self.report_recovery(&check, &tally)?;
            }
            if !tally.edited.is_empty() {
                pass.edits.push(CheckEdits {
                    check: check.name(),
                    files: tally.edited,
                });
            }
        }
        Ok(if pass.records.is_empty() {
            Checked::NoChecks
        } else if findings.is_empty() {
            Checked::Passed(pass)
        } else {
            let records = pass.records;
            Checked::Failed { findings, records }
        })
    }

    fn report_recovery(&self, check: &Check, tally: &Tally) -> Result<()> {
        let worktree = self.slot.subject();
        if tally.is_flaky() {
            flake_log::record(self.project, worktree, check)?;
        } else if tally.failure.is_some() {
            let check = &check.name();
            self.project.emit(Event::PassedAlone { worktree, check });
        }
        Ok(())
    }
}

/// Runs one check once, and undoes any edits that it makes to tracked files.
fn run_check(
    context: &StageContext,
    check: &Check,
    commit: &Oid,
    permit: &CheckPermit,
) -> Result<CheckRunResult> {
    let clock = Instant::now();
    let completion = context.check(check);
    let seconds = (clock.elapsed().as_secs_f64() * 10.0).round() / 10.0;
    let was_alone = permit.has_been_alone(context.project)?;
    let mut edited = Vec::new();
    for change in context
        .worktree
        .changes_with_fast_path(&context.project.repo)?
    {
        if !change.is_untracked() {
            edited.push(change.path.to_string_lossy().into_owned());
        }
    }
    // Undo the edits immediately, so that one check's edits can't make the next check pass.
    if !edited.is_empty() {
        context.undo_edits(Stage::Check, commit)?;
    }
    let failure = match completion? {
        Completion::Succeeded => None,
        Completion::Failed(finding) => Some(finding),
    };
    Ok(CheckRunResult {
        failure,
        was_alone,
        seconds,
        edited,
    })
}
