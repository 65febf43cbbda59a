//! Whether the base fails its checks by itself. A service can go down or come back under the same
//! commit, so no remembered pass answers that, and an answer is shared only briefly.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::worktree::Seat;
use super::{CheckWorktree, Checked, Exam};
use crate::error::Result;
use crate::git::{Base, Oid};
use crate::job::{Event, Finding, Job, Project, Recheck, SharedLock};
use crate::process::lock;
use crate::stage::StageContext;

const LIFETIME: Duration = Duration::from_secs(30);

/// What one runner has learned: for a commit and a digest of checks, who failed and when.
#[derive(Default)]
pub struct BaseHealth(Mutex<HashMap<(Oid, String), Answer>>);

struct Answer {
    at: Instant,
    failing: Vec<String>,
}

impl BaseHealth {
    /// Which of the checks that have made these findings fail on the job's base too.
    pub fn shared_failures(
        &self,
        context: &StageContext,
        job: &Job,
        findings: &[Finding],
    ) -> Result<Vec<String>> {
        let project = context.project;
        let exam = Exam::of_base(&context.settings);
        let mut names: Vec<_> = exam.checks()?.iter().map(|check| check.name()).collect();
        names.retain(|name| {
            findings
                .iter()
                .any(|finding| finding.is_of_check(name) && !finding.timed_out)
        });
        if names.is_empty() {
            return Ok(names);
        }
        let commit = job.base.require_tip(&project.repo)?;

        // Jobs that fail together wait for one answer.
        let _turn = project.lock(SharedLock::Blame)?;
        let key = (commit, exam.digest());
        let answers = || lock(&self.0);
        if answers()
            .get(&key)
            .is_none_or(|answer| answer.at.elapsed() > LIFETIME)
        {
            project.emit(Event::Rechecking(&job.id, Recheck::Base));
            let seat = Seat::take(project, &context.settings)?;
            let (_, records) = CheckWorktree::lent(context, &seat).check(&exam, &key.0)?;
            let failing = records
                .into_iter()
                .filter(|record| !record.passed)
                .map(|record| record.name)
                .collect();
            answers().insert(
                key.clone(),
                Answer {
                    at: Instant::now(),
                    failing,
                },
            );
        }
        names.retain(|name| answers()[&key].failing.contains(name));
        Ok(names)
    }
}

/// Runs the base's checks on it now.
pub fn base_passes(project: &Project, base: &Base) -> Result<bool> {
    let settings = project.settings(base)?;
    super::require_usable(&settings)?;
    project.emit(Event::CheckingMerge {
        branch: &base.to_string(),
        jobs: &[],
    });
    let seat = Seat::take(project, &settings)?;
    let (checked, _) = CheckWorktree::seated(project, &seat, base.clone())?
        .check(&Exam::of_base(&settings), &base.require_tip(&project.repo)?)?;
    Ok(matches!(checked, Checked::Passed(_) | Checked::NoChecks))
}
