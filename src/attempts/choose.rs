//! The step in which a job takes over the best of its attempts, once they have all ended.

use super::take_over::take_over;
use crate::error::Result;
use crate::job::{BlockReason, Job, Phase, Purpose, Stage, Transition};
use crate::run::{Run, RunPause, StepOutcome};
use crate::saved::recover;
use crate::text;

impl Run<'_> {
    pub fn choose(&mut self) -> Result<StepOutcome> {
        let project = self.context.project;
        let ids: Vec<_> = self
            .job
            .open_attempts(&project.store)?
            .into_iter()
            .map(|attempt| attempt.id)
            .collect();
        let claims = recover::claim_all(project, &ids)?;

        // An attempt is already chosen if an earlier runner was killed before the takeover.
        if !self.job.attempts.iter().any(|attempt| attempt.chosen) {
            let attempts = self.job.open_attempts(&project.store)?;
            if attempts
                .iter()
                .any(|attempt| matches!(attempt.progress.phase(), Phase::Open | Phase::Underway(_)))
            {
                return Ok(StepOutcome::Pause(RunPause::Ended));
            }
            if self.has_work_missing_from_attempts(&attempts)? {
                let detail = "someone has worked in it since its attempts began, and choosing one \
                    would replace that\nCommit it, and 'git agent pick' saves it before it \
                    chooses.";
                return Ok(StepOutcome::block(BlockReason::Conflict, detail.to_owned()));
            }
            let Some(best) = self.rank(&attempts)? else {
                return self.block_without_winner(&attempts);
            };
            self.job.choose_attempt(&best, &attempts);
            self.save()?;
        }
        self.context.undo_edits(Stage::Judge, &self.tip()?)?;
        take_over(&self.context, self.claim, self.job, &claims)?;
        if *self.job.progress.phase() == Phase::Open {
            self.apply(Transition::FollowUpAddedWhileRunning)?;
        }
        Ok(StepOutcome::Pause(RunPause::ChoseAttempt))
    }

    /// Returns whether the job's own worktree has edits or commits that none of its attempts has.
    fn has_work_missing_from_attempts(&self, attempts: &[Job]) -> Result<bool> {
        let (repo, tip) = (self.repo(), self.tip()?);
        let mut theirs = vec![self.job.start.clone()];
        for attempt in attempts {
            theirs.extend(attempt.last_commit(repo)?);
        }
        Ok(!attempts.is_empty()
            && (!self.context.is_clean_at(&tip)? || !repo.any_contains(&theirs, &tip)?))
    }

    /// Blocks a job none of whose attempts has passed, with the reason of the first blocked
    /// attempt. The attempts are all kept.
    fn block_without_winner(&mut self, attempts: &[Job]) -> Result<StepOutcome> {
        if attempts.is_empty() {
            self.job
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
}
