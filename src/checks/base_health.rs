//! Finds out whether the base fails its checks without any job's changes. An external service can
//! go down or recover while the commit stays the same, so cached passes are not used, and a result
//! is shared between jobs only briefly.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::{CheckSuite, CheckWorktree, Checked};
use crate::config::CheckId;
use crate::error::Result;
use crate::git::{Base, Oid};
use crate::job::{Finding, Job};
use crate::process::lock;
use crate::stage::StageContext;
use crate::store::{Event, Project, Recheck, SharedLock};

/// How long a result of checking the base is reused.
const CACHE_LIFETIME: Duration = Duration::from_secs(30);

/// One runner's cache of which checks fail on the base, keyed by commit and digest of the checks.
#[derive(Default)]
pub struct BaseHealth(Mutex<HashMap<(Oid, String), BaseCheckResult>>);

struct BaseCheckResult {
    at: Instant,
    failing: Vec<CheckId>,
}

impl BaseHealth {
    /// Returns the checks that failed in `findings` and that also fail on the job's base. Checks
    /// that timed out for the job are left out.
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
        ids.retain(|id| failed.clone().any(|finding| finding.check() == Some(id)));
        if ids.is_empty() {
            return Ok(ids);
        }
        let commit = job.base.require_tip(&project.repo)?;

        // With this lock, jobs that fail at the same time share one run of the checks on the base.
        let _lock = project.lock(SharedLock::Blame)?;
        let key = (commit, suite.digest());
        let answers = || lock(&self.0);
        if answers()
            .get(&key)
            .is_none_or(|answer| answer.at.elapsed() > CACHE_LIFETIME)
        {
            project.emit(Event::Rechecking(&job.id, Recheck::Base));
            context.log_message(&Recheck::Base.to_string())?;
            let findings = worktree
                .check(&suite, &key.0)?
                .into_findings()
                .unwrap_or_default();
            let answer = BaseCheckResult {
                at: Instant::now(),
                failing: findings
                    .into_iter()
                    .filter_map(|finding| finding.check().cloned())
                    .collect(),
            };
            answers().insert(key.clone(), answer);
        }
        ids.retain(|id| answers()[&key].failing.contains(id));
        Ok(ids)
    }
}

/// Runs the checks on the tip of the base, ignoring any cached pass. Returns true if they pass, or
/// if there are none.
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
