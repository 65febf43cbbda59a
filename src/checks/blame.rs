//! Whether the base fails its checks by itself. A service can go down or come back under the same
//! commit, so no remembered pass answers that, and an answer is shared only briefly.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::{CheckSuite, CheckWorktree, Checked};
use crate::config::CheckId;
use crate::error::Result;
use crate::git::{Base, Oid};
use crate::job::{Event, Finding, Job, Project, Recheck, SharedLock};
use crate::process::lock;
use crate::stage::StageContext;

const LIFETIME: Duration = Duration::from_secs(30);

/// What one runner has learned: for a commit and a digest of checks, which failed and when.
#[derive(Default)]
pub struct BaseHealth(Mutex<HashMap<(Oid, String), Answer>>);

struct Answer {
    at: Instant,
    failing: Vec<CheckId>,
}

impl BaseHealth {
    /// Which of the checks that have made these findings fail on the job's base too.
    pub fn shared_failures(
        &self,
        worktree: &mut CheckWorktree,
        context: &StageContext,
        job: &Job,
        findings: &[Finding],
    ) -> Result<Vec<CheckId>> {
        let project = context.project;
        let suite = CheckSuite::of_base(&context.settings);
        let mut ids: Vec<_> = suite.checks()?.iter().map(|check| check.id()).collect();
        let failed = findings.iter().filter(|finding| !finding.timed_out);
        ids.retain(|id| {
            failed
                .clone()
                .any(|finding| finding.check.as_ref() == Some(id))
        });
        if ids.is_empty() {
            return Ok(ids);
        }
        let commit = job.base.require_tip(&project.repo)?;

        // Jobs that fail together wait for one answer.
        let _turn = project.lock(SharedLock::Blame)?;
        let key = (commit, suite.digest());
        let answers = || lock(&self.0);
        if answers()
            .get(&key)
            .is_none_or(|answer| answer.at.elapsed() > LIFETIME)
        {
            project.emit(Event::Rechecking(&job.id, Recheck::Base));
            context.note(&Recheck::Base.to_string())?;
            let findings = worktree
                .check(&suite, &key.0)?
                .into_findings()
                .unwrap_or_default();
            let answer = Answer {
                at: Instant::now(),
                failing: findings
                    .into_iter()
                    .filter_map(|finding| finding.check)
                    .collect(),
            };
            answers().insert(key.clone(), answer);
        }
        ids.retain(|id| answers()[&key].failing.contains(id));
        Ok(ids)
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
    let checked = CheckWorktree::for_base(project, settings.clone(), base)?.check(
        &CheckSuite::of_base(&settings),
        &base.require_tip(&project.repo)?,
    )?;
    Ok(matches!(checked, Checked::Passed(_) | Checked::NoChecks))
}
