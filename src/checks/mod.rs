//! The one place that provisions and checks a commit and raises its flags, for `run`, `merge` and
//! `push`. `docs/gate.md` says what a pass proves.

mod blame;
mod caches;
mod contents;
mod exam;
pub mod flakes;
mod guard_trial;
mod include;
mod inventory;
mod leaks;
mod provision;
mod readiness;
mod strays;
mod worktree;

pub use self::blame::{BaseHealth, base_passes};
pub use self::exam::{CheckEdits, Checked, Exam, run_fixers};
pub use self::guard_trial::GuardVerdict;
pub use self::leaks::leaks;
pub use self::provision::{provision, provision_job};
pub use self::readiness::{Readiness, TriedCheck};
pub use self::worktree::{CheckWorktree, LANDING, close_if_idle};

pub use self::worktree::Seat;
use crate::config::Settings;
use crate::error::Result;
use crate::git::Oid;
use crate::job::{Event, Finding, Job, Recheck};
use crate::stage::{Completion, StageContext};
use crate::{guard, text};

/// Refuses settings under which nothing could be checked: for lack of trust, or of the guard.
pub fn require_usable(settings: &Settings) -> Result<()> {
    settings.setup.require_trust()?;
    settings.checks.require_trust()?;
    settings.wrap.require_trust()?;
    guard::backend(settings)?;
    Ok(())
}

/// Checks `commit` in the job's own worktree, which holds it now and holds it again afterwards.
/// If anything else there could have helped, a pass is confirmed in a check worktree.
pub fn check_job(context: &StageContext, job: &mut Job, commit: &Oid) -> Result<Checked> {
    if let Completion::Failed(finding) = provision(context, Some(job))? {
        return Ok(Checked::SetupFailed(finding));
    }
    let exam = Exam::of_jobs(&context.settings, [&*job]);
    if exam.is_empty()? {
        return Ok(Checked::NoChecks);
    }
    let strays = strays::find(context)?;
    let (checked, records) = exam.run(context, commit)?;
    job.brief.check_results = records;
    if strays.is_empty() || !checked.has_passed() {
        exam.remember(context.project, commit, &checked)?;
        return Ok(checked);
    }

    let differences = text::listed(strays.describe());
    context.note(&format!(
        "the worktree differs from a fresh checkout in {differences}"
    ))?;
    let seat = Seat::take(context.project, &context.settings)?;
    let mut worktree = CheckWorktree::lent(context, &seat);
    let confirmed = worktree.recall_or_check(&exam, commit, || {
        context
            .project
            .emit(Event::Rechecking(&job.id, Recheck::Clean))
    })?;
    let Checked::Failed(mut findings) = confirmed else {
        return Ok(confirmed);
    };
    for record in &mut job.brief.check_results {
        record.passed = !findings
            .iter()
            .any(|finding| finding.is_of_check(&record.name));
    }
    let message = format!(
        "the checks pass in the job's worktree, but not on its commit alone. The worktree differs in: {differences}\n\
 Commit what is needed (`git add --force` takes an ignored file), or do without it."
    );
    findings.insert(0, Finding::new("clean checkout", message));
    Ok(Checked::Failed(findings))
}
