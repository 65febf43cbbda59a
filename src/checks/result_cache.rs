//! Remembers, by tree, which checks have passed and which have failed.

use std::path::PathBuf;

use super::{CheckSuite, Checked, Pass};
use crate::config::CheckId;
use crate::error::Result;
use crate::git::Oid;
use crate::store::Project;
use crate::{files, text};

impl CheckSuite<'_> {
    /// Returns the result for `commit` if it is known without running anything: either a pass is
    /// cached for its tree, or the suite is empty.
    pub fn cached_result(&self, project: &Project, commit: &Oid) -> Result<Option<Checked>> {
        if self.is_empty()? {
            return Ok(Some(Checked::NoChecks));
        }
        let mark = cache_file(project, &project.repo.tree_of(commit)?, self.digest());
        Ok(files::read_json_if_intact(&mark)?.map(Checked::Passed))
    }

    /// Caches `pass` for `tree`, or removes any cached pass if `pass` is `None`. A pass that
    /// includes jobs' own checks is also cached as a pass of the base's checks.
    pub(super) fn update_cache(
        &self,
        project: &Project,
        tree: &Oid,
        pass: Option<&Pass>,
    ) -> Result<()> {
        let mark = cache_file(project, tree, self.digest());
        let Some(pass) = pass else {
            return files::remove(&mark);
        };
        if self.has_job_checks() {
            Self::of_base(self.settings).update_cache(project, tree, Some(pass))?;
        }
        files::write_json(&mark, pass)
    }
}

/// Returns the path of the cache file for `tree` and either a suite's digest or a check's id.
fn cache_file(project: &Project, tree: &Oid, about: impl std::fmt::Display) -> PathBuf {
    let name = text::digest(format!("{tree} {about}"));
    project.store.path("cache/verdicts").join(name)
}

pub(super) fn has_failed_before(project: &Project, tree: &Oid, check: &CheckId) -> bool {
    cache_file(project, tree, check).exists()
}

/// Records that `check` has failed on `tree`, or clears that record if the last argument is false.
/// The record is kept until the check has passed twice in a row on that tree.
pub(super) fn set_failure_marker(
    project: &Project,
    tree: &Oid,
    check: &CheckId,
    has_failed: bool,
) -> Result<()> {
    let mark = cache_file(project, tree, check);
    if has_failed {
        files::write(&mark, "")
    } else {
        files::remove(&mark)
    }
}
