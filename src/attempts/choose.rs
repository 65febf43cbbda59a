//! The step in which a job takes over the best of its attempts, once they have all ended.

use super::ranking::rank;
use super::take_over::take_over;
use crate::error::Result;
use crate::job::{BlockReason, Job, Phase, Purpose, Stage, Transition};
use crate::run::{Run, RunPause, StepOutcome};
use crate::saved::recover;
use crate::text;

/// The step of a job whose attempts have all ended: ranks them, and takes over the best.
pub fn choose(run: &mut Run) -> Result<StepOutcome> {
    let project = run.context.project;
    let ids: Vec<_> = run
        .job
        .open_attempts(&project.store)?
        .into_iter()
        .map(|attempt| attempt.id)
        .collect();
    let claims = recover::claim_all(project, &ids)?;

    // An attempt is already chosen if an earlier runner was killed before the takeover.
    if !run.job.attempts.iter().any(|attempt| attempt.chosen) {
        let attempts = run.job.open_attempts(&project.store)?;
        if attempts
            .iter()
            .any(|attempt| matches!(attempt.progress.phase(), Phase::Open | Phase::Underway(_)))
        {
            return Ok(StepOutcome::Pause(RunPause::Ended));
        }
        if has_work_missing_from_attempts(run, &attempts)? {
            let detail = "someone has worked in it since its attempts began, and choosing one \
                    would replace that work\nCommit the work, then use 'git agent pick', which \
                    saves it first.";
            return Ok(StepOutcome::block(BlockReason::Conflict, detail.to_owned()));
        }
        let Some(best) = rank(run, &attempts)? else {
            return block_without_winner(run, &attempts);
        };
        run.job.choose_attempt(&best, &attempts);
        run.save()?;
    }
    run.context.undo_edits(Stage::Judge, &run.tip()?)?;
    take_over(&run.context, run.claim, run.job, &claims)?;
    if *run.job.progress.phase() == Phase::Open {
        run.apply(Transition::FollowUpAddedWhileRunning)?;
    }
    Ok(StepOutcome::Pause(RunPause::ChoseAttempt))
}

/// Returns whether the job's own worktree has edits or commits that none of its attempts has.
fn has_work_missing_from_attempts(run: &Run, attempts: &[Job]) -> Result<bool> {
    let (repo, tip) = (run.repo(), run.tip()?);
    let mut theirs = vec![run.job.start.clone()];
    for attempt in attempts {
        theirs.extend(attempt.last_commit(repo)?);
    }
    Ok(!attempts.is_empty()
        && (!run.context.is_clean_at(&tip)? || !repo.any_contains(&theirs, &tip)?))
}

/// Blocks a job none of whose attempts has passed, with the reason of the first blocked
/// attempt. The attempts are all kept.
fn block_without_winner(run: &mut Run, attempts: &[Job]) -> Result<StepOutcome> {
    if attempts.is_empty() {
        run.job
            .progress
            .apply(Transition::PurposeChanged(Purpose::Code))?;
        return Ok(StepOutcome::block(
            BlockReason::NoChange,
            "all of its attempts were dropped".to_owned(),
        ));
    }
    let mut reason = None;
    let mut detail = "none of its attempts has passed".to_owned();
    for attempt in attempts {
        match attempt.progress.blocked() {
            Some(block) if block.reason != BlockReason::Approval => {
                reason = reason.or(Some(block.reason));
                detail += &format!(
                    "\n{} ({}): {}",
                    attempt.id,
                    block.reason,
                    text::title(&block.detail, 300)
                );
            }
            _ => detail += &format!("\n{}: it was edited after it had passed", attempt.id),
        }
    }
    Ok(StepOutcome::block(
        reason.unwrap_or(BlockReason::Checks),
        detail,
    ))
}
