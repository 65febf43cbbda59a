//! The checks that a commit has to pass: running them, and remembering a pass.

use std::path::PathBuf;
use std::time::{Instant, SystemTime};

use serde::{Deserialize, Serialize};

use super::{flakes, strays};
use crate::config::{Check, Settings};
use crate::error::Result;
use crate::git::Oid;
use crate::job::{CheckRecord, Finding, Job, Project, Stage};
use crate::stage::{Completion, StageContext};
use crate::{files, text};

/// The base's checks, and then those that jobs have of their own.
pub struct Exam<'a> {
    settings: &'a Settings,
    own: Vec<String>,
    /// How often a check that fails is run again.
    retries: u32,
}

#[must_use]
pub enum Checked {
    /// There are no checks, so nothing is known.
    NoChecks,
    Passed(Vec<CheckEdits>),
    Failed(Vec<Finding>),
    /// No check could run.
    SetupFailed(Finding),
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

    pub fn findings(&self) -> &[Finding] {
        match self {
            Self::NoChecks | Self::Passed(_) => &[],
            Self::Failed(findings) => findings,
            Self::SetupFailed(finding) => std::slice::from_ref(finding),
        }
    }

    /// What is wrong, if anything is.
    pub fn into_findings(self) -> Option<Vec<Finding>> {
        match self {
            Self::NoChecks | Self::Passed(_) => None,
            Self::Failed(findings) => Some(findings),
            Self::SetupFailed(finding) => Some(vec![finding]),
        }
    }
}

impl<'a> Exam<'a> {
    pub fn of_base(settings: &'a Settings) -> Self {
        Self::of_jobs(settings, [])
    }

    pub fn with_retries(self, retries: u32) -> Self {
        Self { retries, ..self }
    }

    /// For a commit that has the work of these jobs.
    pub fn of_jobs<'j>(settings: &'a Settings, jobs: impl IntoIterator<Item = &'j Job>) -> Self {
        let mut own = Vec::new();
        for command in jobs.into_iter().flat_map(|job| &job.brief.checks) {
            if !own.contains(command) {
                own.push(command.clone());
            }
        }
        Self {
            settings,
            own,
            retries: settings.retries,
        }
    }

    pub fn checks(&self) -> Result<Vec<Check>> {
        let mut checks = self.settings.checks.get()?.clone();
        checks.extend(self.own.iter().map(|command| Check::of_command(command)));
        Ok(checks)
    }

    pub fn is_empty(&self) -> Result<bool> {
        Ok(self.checks()?.is_empty())
    }

    pub fn digest(&self) -> String {
        self.settings.checks_digest(&self.own)
    }

    /// Runs every check on `commit`, in a worktree that is provisioned and holds it.
    pub(super) fn run(
        &self,
        context: &StageContext,
        commit: &Oid,
    ) -> Result<(Checked, Vec<CheckRecord>)> {
        let mut findings = Vec::new();
        let mut edits = Vec::new();
        let mut records = Vec::new();
        for check in self.checks()? {
            let mut tried = Trial::of(context, &check, commit)?;
            let has_failed = matches!(tried.completion, Completion::Failed(_));
            for _ in 0..self.retries {
                if let Completion::Failed(finding) = &tried.completion
                    && !finding.timed_out
                {
                    // What the failed run has left must not be what makes the next one pass.
                    strays::remove_made_since(context, tried.began)?;
                    tried = Trial::of(context, &check, commit)?.or_if_it_said_more(tried);
                }
            }
            let passed = matches!(tried.completion, Completion::Succeeded);
            if passed && has_failed {
                flakes::note(context.project, &context.subject, &check.name())?;
            }
            records.push(CheckRecord {
                name: check.name(),
                passed,
                flaky: passed && has_failed,
                seconds: tried.seconds,
                edited: tried.edited.clone(),
            });
            if !tried.edited.is_empty() {
                edits.push(CheckEdits {
                    check: check.name(),
                    files: tried.edited,
                });
            }
            if let Completion::Failed(finding) = tried.completion {
                findings.push(finding);
            }
        }
        let checked = if findings.is_empty() {
            Checked::Passed(edits)
        } else {
            Checked::Failed(findings)
        };
        Ok((checked, records))
    }

    /// What is known about a commit without running anything.
    pub fn recall(&self, project: &Project, commit: &Oid) -> Result<Option<Checked>> {
        if self.is_empty()? {
            return Ok(Some(Checked::NoChecks));
        }
        Ok(files::read_json_if_intact(&self.pass_mark(project, commit)?)?.map(Checked::Passed))
    }

    /// A pass must be one that nothing outside the commit had a part in.
    pub(super) fn remember(
        &self,
        project: &Project,
        commit: &Oid,
        checked: &Checked,
    ) -> Result<()> {
        let Checked::Passed(edits) = checked else {
            return files::remove(&self.pass_mark(project, commit)?);
        };
        files::write_json(&self.pass_mark(project, commit)?, edits)?;
        if !self.own.is_empty() {
            Self::of_base(self.settings).remember(project, commit, checked)?;
        }
        Ok(())
    }

    fn pass_mark(&self, project: &Project, commit: &Oid) -> Result<PathBuf> {
        let key = format!("{} {}", project.repo.tree_of(commit)?, self.digest());
        Ok(project.store.path("cache/passed").join(text::digest(key)))
    }
}

/// One run of one check.
struct Trial {
    completion: Completion,
    /// By the filesystem's clock.
    began: SystemTime,
    seconds: f64,
    /// The tracked files that it rewrote.
    edited: Vec<String>,
}

impl Trial {
    fn of(context: &StageContext, check: &Check, commit: &Oid) -> Result<Self> {
        let began = tempfile::tempfile_in(context.worktree.git_dir())?
            .metadata()?
            .modified()?;
        let clock = Instant::now();
        let completion = run_one(context, check);
        let seconds = (clock.elapsed().as_secs_f64() * 10.0).round() / 10.0;
        let mut edited = Vec::new();
        for change in context.worktree.changes_if_dirty(&context.project.repo)? {
            if !change.is_untracked() {
                edited.push(change.path.to_string_lossy().into_owned());
            }
        }
        // At once, so that one check's edits can't make the next one pass.
        context.undo_edits(Stage::Check, commit)?;
        Ok(Self {
            completion: completion?,
            began,
            seconds,
            edited,
        })
    }

    /// Of two failures, one may be a flake that hides the real one. That tends to say less.
    fn or_if_it_said_more(self, earlier: Self) -> Self {
        match (&self.completion, &earlier.completion) {
            (Completion::Failed(now), Completion::Failed(then))
                if !now.timed_out && then.message.len() > now.message.len() =>
            {
                earlier
            }
            _ => self,
        }
    }
}

fn run_one(context: &StageContext, check: &Check) -> Result<Completion> {
    let timeout = check.timeout.unwrap_or(context.settings.timeout);
    context.check(&check.name(), &check.run, timeout)
}

/// Runs the checks that have `fix = true`, and leaves their edits in the worktree. Many a fixer
/// fails to say that it has fixed something, so its verdict is the one of its ordinary run.
pub fn run_fixers(context: &StageContext) -> Result<()> {
    for check in context.settings.checks.get()? {
        if check.fix {
            let _ = run_one(context, check)?;
        }
    }
    Ok(())
}
