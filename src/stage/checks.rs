//! The project's checks, run on a commit.

use std::path::PathBuf;

use super::{Shelled, Site};
use crate::config::Settings;
use crate::error::Result;
use crate::git::Oid;
use crate::job::{Finding, Project, Stage};
use crate::{files, text};

pub enum Checked {
    /// There are no checks, so nothing is known.
    Nothing,
    Passed,
    Failed(Vec<Finding>),
    Cancelled,
}

impl Checked {
    /// What is known about a tree without running anything.
    pub fn already(project: &Project, settings: &Settings, tree: &Oid) -> Result<Option<Self>> {
        if settings.checks.get()?.is_empty() {
            return Ok(Some(Self::Nothing));
        }
        Ok(pass_mark(project, settings, tree)?
            .exists()
            .then_some(Self::Passed))
    }
}

/// Exists once these very checks have passed on this very tree.
fn pass_mark(project: &Project, settings: &Settings, tree: &Oid) -> Result<PathBuf> {
    let commands: Vec<_> = settings
        .checks
        .get()?
        .iter()
        .map(|check| check.run.as_str())
        .collect();
    Ok(project
        .store
        .path("cache/passed")
        .join(text::digest(format!("{tree}\0{}", commands.join("\0")))))
}

impl Site<'_> {
    /// Runs every check on `commit`, which the worktree holds now and holds again afterwards.
    pub fn check(&self, commit: &Oid) -> Result<Checked> {
        let checks = self.settings.checks.get()?;
        if checks.is_empty() {
            return Ok(Checked::Nothing);
        }
        let mut findings = Vec::new();
        for check in checks {
            let timeout = check.timeout.unwrap_or(self.settings.timeout);
            let result = self.shell(Stage::Check, &check.name(), &check.run, timeout);
            // After each, so that one check's edits can't make the next one pass.
            self.undo_edits(Stage::Check, commit)?;
            match result? {
                Shelled::Passed => {}
                Shelled::Failed(finding) => findings.push(finding),
                Shelled::Cancelled => return Ok(Checked::Cancelled),
            }
        }
        let mark = pass_mark(
            self.project,
            &self.settings,
            &self.project.repo.tree_of(commit)?,
        )?;
        if findings.is_empty() {
            files::write(&mark, "").map(|()| Checked::Passed)
        } else {
            files::remove(&mark).map(|()| Checked::Failed(findings))
        }
    }
}
