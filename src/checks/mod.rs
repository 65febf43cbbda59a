//! Checking a commit: in one way, and always in a worktree of the pool. `docs/gate.md` says what a
//! pass proves.

mod blame;
pub mod flakes;
mod guard_trial;
mod pool;
mod readiness;
mod suite;
mod tally;
mod turn;
mod verdicts;
mod worktree;

pub use self::blame::{BaseHealth, base_passes};
pub use self::guard_trial::GuardVerdict;
pub use self::pool::{Expiry, PoolSize, expire_pool, pool_size};
pub use self::readiness::{Readiness, TriedCheck};
pub use self::suite::CheckSuite;
pub use self::verdicts::{CheckEdits, Checked, Pass};
pub use self::worktree::{CheckWorktree, LANDING};
use crate::config::Settings;
use crate::error::Result;
use crate::git::{self, Oid};
use crate::job::{Finding, Job};
use crate::stage::StageContext;
use crate::workspace::submodules;
use crate::{guard, text};

/// Refuses settings under which nothing could be checked: for lack of trust, or of the guard.
pub fn require_usable(settings: &Settings) -> Result<()> {
    settings.setup.require_trust()?;
    settings.checks.require_trust()?;
    settings.wrap.require_trust()?;
    settings.check_dir.require_trust()?;
    guard::backend(settings)?;
    Ok(())
}

/// Checks a job's own commit, and puts the results in its record. `context` is the job's.
pub fn check_job(
    worktree: &mut CheckWorktree,
    context: &StageContext,
    job: &mut Job,
    commit: &Oid,
) -> Result<Checked> {
    let suite = CheckSuite::of_jobs(&context.settings, [&*job]);
    if !suite.is_empty()? {
        // The pool clones submodules from the main checkout's.
        submodules::share(context.project, &context.worktree, &job.refs())?;
    }
    let mut checked = worktree.check(&suite, commit)?;
    job.brief.check_results = checked.records().to_vec();
    if let Checked::Failed { findings, .. } = &mut checked {
        findings.extend(ignored_files(worktree, context)?);
    }
    Ok(checked)
}

/// The checks may pass for the agent, because of a file that only its own worktree has.
fn ignored_files(worktree: &CheckWorktree, context: &StageContext) -> Result<Option<Finding>> {
    let mut ignored = context.worktree.git().args(git::LIST_IGNORED).path_list()?;
    ignored
        .retain(|path| !worktree.would_have(path) && !pool::is_cache(&context.root().join(path)));
    if ignored.is_empty() {
        return Ok(None);
    }
    let message = format!(
        "the checks ran on the commit alone, without these ignored files of the job's worktree: {}\n\
         If they need one, commit it (`git add --force`), or do without it.",
        text::listed(ignored.iter().map(|path| path.display()))
    );
    Ok(Some(Finding::new("clean checkout", message)))
}

/// Runs the checks that have `fix = true` in a job's own worktree, and leaves their edits there. Many
/// a fixer fails to say that it has fixed something, so its verdict is the one of its ordinary run.
pub fn run_fixers(context: &StageContext) -> Result<()> {
    for check in context.settings.checks.get()? {
        if check.fix {
            let _ = context.check(check)?;
        }
    }
    Ok(())
}
