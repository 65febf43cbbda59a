//! Runs the checks on a commit in a worktree that is borrowed from the pool, with retries.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::permit::CheckPermit;
use super::pool::{self, BASE_SUBJECT, PoolSlot, Prepared, SlotUser};
use super::retries::{CheckRunResult, Tally};
use super::suite::RetryPolicy;
use super::{CheckEdits, CheckSuite, Checked, Pass, flake_log, result_cache};
use crate::config::{Check, CheckId, Settings};
use crate::error::Result;
use crate::git::{Base, Oid};
use crate::job::Stage;
use crate::stage::{Completion, StageContext};
use crate::store::{Event, Project};
use crate::{files, provision};

/// The id under which the log of the last merge is shown. No job can have this id.
pub const LANDING_LOG_ID: &str = ".landing";

/// Exclusive use of one worktree from the pool. Dropping it returns the worktree to the pool.
pub struct CheckWorktree<'a> {
    project: &'a Project,
    slot: PoolSlot<'a>,
    /// The tallies of checks that failed in a suite that stops at the first failure, by tree and
    /// check. A later run on the same tree continues from these tallies.
    undecided: HashMap<(Oid, CheckId), Tally>,
}

impl<'a> CheckWorktree<'a> {
    /// Waits for a free worktree in which to check a job. The checks write to the job's log.
    pub fn for_job(job: &StageContext<'a>) -> Result<Self> {
        let user = SlotUser {
            settings: job.settings.clone(),
            base: job.base.clone(),
            subject: job.event_subject.clone(),
            records: job.records_dir.clone(),
            round: job.round,
            refs: job.ref_prefix.clone(),
        };
        Self::take(job.project, job.settings.jobs, user)
    }

    /// Waits for a free worktree in which to land jobs. The user may be waiting at a terminal, so
    /// the pool grows by one worktree if jobs are using all the others.
    pub fn for_landing(project: &'a Project, base: Base) -> Result<Self> {
        let settings = project.settings(&base)?;
        let user = user_with_fresh_log(
            settings.clone(),
            base,
            LANDING_LOG_ID,
            project.store.path("landing"),
        )?;
        Self::take(project, settings.jobs + 1, user)
    }

    /// Waits for a free worktree in which to check the base by itself.
    pub fn for_base(project: &'a Project, settings: Arc<Settings>, base: &Base) -> Result<Self> {
        let records = project.store.path("base-checks");
        let user = user_with_fresh_log(settings.clone(), base.clone(), BASE_SUBJECT, records)?;
        Self::take(project, settings.jobs, user)
    }

    fn take(project: &'a Project, pool_size: u32, user: SlotUser) -> Result<Self> {
        pool::remove_legacy_worktrees(project)?;
        Ok(Self {
            project,
            slot: PoolSlot::take(project, pool_size, user)?,
            undecided: HashMap::new(),
        })
    }

    /// Checks out `commit`, and returns the worktree's context for making a merge there.
    pub fn for_merging(&mut self, commit: &Oid) -> Result<StageContext<'_>> {
        let repo = &self.project.repo;
        // Hooks and merge drivers may need what `setup` installs. A failure of `setup` is ignored
        // here, because a hook or driver that needs it will report its own error.
        if self.slot.current().is_err()
            && repo.may_run_users_programs()?
            && super::require_usable(&self.slot.settings()).is_ok()
        {
            let _ = pool::prepare(&mut self.slot, commit)?;
        }
        if !self
            .slot
            .current()
            .is_ok_and(|context| context.is_clean_at(commit).unwrap_or(false))
        {
            // A check, a hook or a merge that failed may have left a file in the way.
            let context = self.slot.at_commit(commit)?;
            for change in context.worktree.changes_with_fast_path(repo)? {
                if change.is_untracked() {
                    files::force_remove(&context.root().join(&change.path))?;
                }
            }
        }
        let context = self.slot.current()?;
        provision::copy_hooks_folder(&context)?;
        Ok(context)
    }

    /// Whether `setup` made `path` in this worktree, so that the checks can see it.
    pub(super) fn was_made_by_setup(&self, path: &Path) -> bool {
        self.slot.was_made_by_setup(path)
    }

    /// Forces `setup` to run before the next check.
    pub(super) fn forget_setup(&mut self) -> Result<()> {
        self.slot.forget_setup()
    }

    /// Returns the files that `setup` made and that the last checks have changed or deleted.
    pub(super) fn changed_setup_files(&mut self, commit: &Oid) -> Result<Vec<PathBuf>> {
        pool::changed_setup_files(&mut self.slot, commit)
    }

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

/// Describes a user of the pool whose checks belong to no single job, and deletes its previous log.
fn user_with_fresh_log(
    settings: Arc<Settings>,
    base: Base,
    subject: &str,
    records: PathBuf,
) -> Result<SlotUser> {
    files::remove(&records.join("log"))?;
    Ok(SlotUser::without_job(settings, base, subject, records))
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
