//! The one place that provisions and checks a commit, for `run`, `merge` and `push`.

mod include;
mod provision;
mod worktree;

use std::path::PathBuf;

pub use self::provision::{provision, provision_job};
pub use self::worktree::{CheckWorktree, LANDING, close_if_idle};
use crate::config::Settings;
use crate::error::Result;
use crate::git::Oid;
use crate::job::{Finding, Project, Stage};
use crate::stage::{Completion, StageContext, guard};
use crate::{files, text};

#[must_use]
pub enum Checked {
    /// There are no checks, so nothing is known.
    NoChecks,
    Passed,
    Failed(Vec<Finding>),
    /// No check could run.
    SetupFailed(Finding),
}

/// Refuses settings under which nothing could be checked: for lack of trust, or of the guard.
pub fn require_usable(settings: &Settings) -> Result<()> {
    settings.setup.require_trust()?;
    settings.checks.require_trust()?;
    settings.wrap.require_trust()?;
    guard::absence(settings)?;
    Ok(())
}

/// What is known about a commit without running anything.
pub fn recall(project: &Project, settings: &Settings, commit: &Oid) -> Result<Option<Checked>> {
    if settings.checks.get()?.is_empty() {
        return Ok(Some(Checked::NoChecks));
    }
    if pass_mark(project, settings, commit)?.exists() {
        return Ok(Some(Checked::Passed));
    }
    Ok(None)
}

/// Provisions the worktree and runs every check on `commit`, which the worktree holds now and
/// holds again afterwards.
pub fn check(context: &StageContext, commit: &Oid) -> Result<Checked> {
    if let Completion::Failed(finding) = provision(context)? {
        return Ok(Checked::SetupFailed(finding));
    }
    let checks = context.settings.checks.get()?;
    if checks.is_empty() {
        return Ok(Checked::NoChecks);
    }
    let mut findings = Vec::new();
    for check in checks {
        let timeout = check.timeout.unwrap_or(context.settings.timeout);
        let completion = context.shell(Stage::Check, &check.name(), &check.run, timeout);
        // After each, so that one check's edits can't make the next one pass.
        context.undo_edits(Stage::Check, commit)?;
        if let Completion::Failed(finding) = completion? {
            findings.push(finding);
        }
    }
    let mark = pass_mark(context.project, &context.settings, commit)?;
    if findings.is_empty() {
        files::write(&mark, "")?;
        Ok(Checked::Passed)
    } else {
        files::remove(&mark)?;
        Ok(Checked::Failed(findings))
    }
}

/// Exists once these very checks have passed on this commit's tree.
fn pass_mark(project: &Project, settings: &Settings, commit: &Oid) -> Result<PathBuf> {
    let mut key = project.repo.tree_of(commit)?.to_string();
    for check in settings.checks.get()? {
        key.push('\0');
        key += &check.run;
    }
    Ok(project.store.path("cache/passed").join(text::digest(key)))
}
