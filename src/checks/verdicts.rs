//! The result of checking a tree, and the on-disk cache of passes and failures.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::CheckSuite;
use crate::config::CheckId;
use crate::error::Result;
use crate::git::Oid;
use crate::job::{CheckRecord, Finding};
use crate::store::Project;
use crate::{files, text};

/// The result of running a suite of checks on a commit.
#[must_use]
pub enum Checked {
    /// No checks are configured, so nothing was verified.
    NoChecks,
    Passed(Pass),
    Failed {
        findings: Vec<Finding>,
        records: Vec<CheckRecord>,
    },
    /// `setup` failed, so no check could run.
    SetupFailed {
        finding: Finding,
        /// Whether `setup` is known to fail on the base too.
        fails_on_base: bool,
    },
}

/// The details of a run in which every check passed.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Pass {
    pub records: Vec<CheckRecord>,
    pub edits: Vec<CheckEdits>,
}

/// The tracked files that one check rewrote.
#[derive(Clone, Serialize, Deserialize)]
pub struct CheckEdits {
    pub check: String,
    pub files: Vec<String>,
}

impl Checked {
    pub fn has_passed(&self) -> bool {
        matches!(self, Self::Passed(_))
    }

    pub fn records(&self) -> &[CheckRecord] {
        match self {
            Self::Passed(Pass { records, .. }) | Self::Failed { records, .. } => records,
            Self::NoChecks | Self::SetupFailed { .. } => &[],
        }
    }

    /// Returns the failures, or `None` if nothing failed.
    pub fn into_findings(self) -> Option<Vec<Finding>> {
        match self {
            Self::NoChecks | Self::Passed(_) => None,
            Self::Failed { findings, .. } => Some(findings),
            Self::SetupFailed { finding, .. } => Some(vec![finding]),
        }
    }
}

/// Returns the path of the cache file for `tree` and either a suite's digest or a check's id.
fn cache_file(project: &Project, tree: &Oid, about: impl std::fmt::Display) -> PathBuf {
    let name = text::digest(format!("{tree} {about}"));
    project.store.path("cache/verdicts").join(name)
}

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
