//! Runs a project's checks on a commit. Every caller checks a commit in the same way, in a worktree
//! from the pool. `docs/gate.md` says what a pass proves.

mod base_health;
pub mod flake_log;
mod guard_trial;
mod permit;
mod pool;
mod readiness;
mod result_cache;
mod retries;
mod suite;
mod tally;
mod verdicts;
mod worktree;

pub use self::base_health::{BaseHealth, base_passes};
pub use self::guard_trial::GuardVerdict;
pub use self::pool::{Expiry, PoolSize, expire_pool, pool_size};
pub use self::readiness::{Readiness, TriedCheck};
pub use self::suite::CheckSuite;
pub use self::verdicts::{CheckEdits, Checked, Pass};
pub use self::worktree::{CheckWorktree, LANDING_LOG_ID};
use crate::config::Settings;
use crate::error::Result;
use crate::git::{self, Oid};
use crate::job::{Finding, FindingSource, Job};
use crate::provision::{Regenerable, submodules};
use crate::stage::StageContext;
use crate::{guard, text};

/// Returns an error if no check could run under these settings, because a setting is not trusted or
/// the guard is not available.
pub fn require_usable(settings: &Settings) -> Result<()> {
    settings.setup.require_trust()?;
    settings.checks.require_trust()?;
    settings.wrap.require_trust()?;
    settings.check_dir.require_trust()?;
    guard::backend(settings)?;
    Ok(())
}

/// Checks a job's own commit, and puts the results in the job's record. `context` is the context of
/// the job's own worktree.
pub fn check_job(
    worktree: &mut CheckWorktree,
    context: &StageContext,
    job: &mut Job,
    commit: &Oid,
) -> Result<Checked> {
    let suite = CheckSuite::of_jobs(&context.settings, [&*job]);
    if !suite.is_empty()? {
        // The pool clones submodules from the main checkout's.
        submodules::push_to_main_checkout(context.project, &context.worktree, &job.ref_prefix())?;
    }
    let mut checked = worktree.check(&suite, commit)?;
    job.brief.check_results = checked.records().to_vec();
    if let Checked::Failed { findings, .. } = &mut checked {
        findings.extend(ignored_files(worktree, context)?);
    }
    Ok(checked)
}

/// Returns a finding that lists the ignored files which the job's worktree has and the check
/// worktree lacks. Such a file can make the checks pass for the agent and fail here.
fn ignored_files(worktree: &CheckWorktree, context: &StageContext) -> Result<Option<Finding>> {
    let mut ignored = context.worktree.git().args(git::LIST_IGNORED).path_list()?;
    ignored.retain(|path| {
        let full_path = context.root().join(path);
        let is_cache = Regenerable::of(&full_path, full_path.is_dir()) == Some(Regenerable::Cache);
        !is_cache && !worktree.was_made_by_setup(path)
    });
    if ignored.is_empty() {
        return Ok(None);
    }
    let message = format!(
        "the checks ran on the commit alone, without these ignored files of the job's worktree: {}\n\
         If they need one, commit it (`git add --force`), or do without it.",
        text::listed(ignored.iter().map(|path| path.display()))
    );
    Ok(Some(Finding::new(FindingSource::IgnoredFiles, message)))
}

/// Runs the checks that have `fix = true` in a job's own worktree, and leaves their edits there.
///
/// Many fixers exit with an error to signal that they fixed something, so failures are ignored
/// here. A fixer's verdict comes from its later run with the other checks.
pub fn run_fixers(context: &StageContext) -> Result<()> {
    for check in context.settings.checks.get()? {
        if check.fix {
            let _ = context.check(check)?;
        }
    }
    Ok(())
}
