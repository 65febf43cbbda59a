//! A worktree that is borrowed from the pool, to check commits and make merges in.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::pool::{self, BASE_SUBJECT, PoolSlot, SlotUser};
use super::tally::Tally;
use crate::config::{CheckId, Settings};
use crate::error::Result;
use crate::git::{Base, Oid};
use crate::stage::StageContext;
use crate::store::Project;
use crate::{files, provision};

/// The id under which the log of the last merge is shown. No job can have this id.
pub const LANDING_LOG_ID: &str = ".landing";

/// Exclusive use of one worktree from the pool. Dropping it returns the worktree to the pool.
pub struct CheckWorktree<'a> {
    pub(super) project: &'a Project,
    pub(super) slot: PoolSlot<'a>,
    /// The tallies of checks that failed in a suite that stops at the first failure, by tree and
    /// check. A later run on the same tree continues from these tallies.
    pub(super) undecided: HashMap<(Oid, CheckId), Tally>,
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
