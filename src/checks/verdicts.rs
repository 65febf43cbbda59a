//! What the checks have said of a tree, and remembering it.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::CheckSuite;
use crate::config::CheckId;
use crate::error::Result;
use crate::git::Oid;
use crate::job::{CheckRecord, Finding, Project};
use crate::{files, text};

#[must_use]
pub enum Checked {
    /// There are no checks, so nothing is known.
    NoChecks,
    Passed(Pass),
    Failed {
        findings: Vec<Finding>,
        records: Vec<CheckRecord>,
    },
    /// No check could run.
    SetupFailed {
        finding: Finding,
        fails_on_base: bool,
    },
}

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

    /// What is wrong, if anything is.
    pub fn into_findings(self) -> Option<Vec<Finding>> {
        match self {
            Self::NoChecks | Self::Passed(_) => None,
            Self::Failed { findings, .. } => Some(findings),
            Self::SetupFailed { finding, .. } => Some(vec![finding]),
        }
    }
}

fn mark(project: &Project, tree: &Oid, about: impl std::fmt::Display) -> PathBuf {
    let name = text::digest(format!("{tree} {about}"));
    project.store.path("cache/verdicts").join(name)
}

impl CheckSuite<'_> {
    /// What is known about a commit without running anything.
    pub fn recall(&self, project: &Project, commit: &Oid) -> Result<Option<Checked>> {
        if self.is_empty()? {
            return Ok(Some(Checked::NoChecks));
        }
        let mark = mark(project, &project.repo.tree_of(commit)?, self.digest());
        Ok(files::read_json_if_intact(&mark)?.map(Checked::Passed))
    }

    /// Without a `pass`, it forgets any earlier one.
    pub(super) fn remember(
        &self,
        project: &Project,
        tree: &Oid,
        pass: Option<&Pass>,
    ) -> Result<()> {
        let mark = mark(project, tree, self.digest());
        let Some(pass) = pass else {
            return files::remove(&mark);
        };
        if self.has_own_checks() {
            Self::of_base(self.settings).remember(project, tree, Some(pass))?;
        }
        files::write_json(&mark, pass)
    }
}

pub(super) fn has_failed_before(project: &Project, tree: &Oid, check: &CheckId) -> bool {
    mark(project, tree, check).exists()
}

/// The note stays until the check has passed twice in a row on that tree.
pub(super) fn note_failure(
    project: &Project,
    tree: &Oid,
    check: &CheckId,
    is_open: bool,
) -> Result<()> {
    let mark = mark(project, tree, check);
    if is_open {
        files::write(&mark, "")
    } else {
        files::remove(&mark)
    }
}
