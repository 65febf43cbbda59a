//! The review and verify steps, in which an agent passes a commit or asks for rework.

use super::turns::TurnEnd;
use super::{Run, StepOutcome};
use crate::error::Result;
use crate::git::Oid;
use crate::job::{BlockReason, Finding, FindingSource, Stage, StepName, Transition};
use crate::provision;
use crate::stage::{Completion, ReviewVerdict};

impl Run<'_> {
    /// Runs the review or the verify step, each of which has its own agent and prompt. The step
    /// passes at once if it has no agent.
    pub fn review(&mut self, stage: Stage, commit: &Oid) -> Result<StepOutcome> {
        let tree = self.repo().tree_of(commit)?;
        let roles = &self.config.roles;
        let is_review = stage == Stage::Review;
        let agent = if is_review {
            &roles.review
        } else {
            &roles.verify
        };
        // A job that was ready, and only had to pass changed checks, needs no second review.
        let is_unchanged = self.config.from.is_none() && self.job.progress.rounds() == 0;
        let may_skip = is_review
            && (is_unchanged || self.config.from == Some(StepName::Verify))
            && self.job.evidence.reviewed.as_ref() == Some(&tree);
        let agent = match agent {
            Some(agent) if !may_skip => agent,
            _ => return Ok(StepOutcome::Apply(Transition::StepPassed { tree })),
        };
        if is_review {
            // A review that runs again takes back the earlier verdict.
            self.job.evidence.reviewed = None;
            self.job.brief.review = None;
            self.job.brief.review_findings.clear();
        }

        // The agent may run the code, so provision the worktree for this commit.
        if let Completion::Failed(finding) = provision::provision(&self.context, self.job)? {
            return Ok(StepOutcome::block(BlockReason::Setup, finding.message));
        }
        let change = self.own_change(commit)?;
        let outbox = match self.read_only_turn(stage, agent, commit, &[change])? {
            TurnEnd::Answered(outbox) => outbox,
            TurnEnd::CutShort(next) => return Ok(next),
        };

        let verdict = match outbox.review_verdict(stage) {
            Ok(verdict) => verdict,
            Err(why) => {
                let detail = format!("the {stage} agent gave no verdict: {why}");
                return Ok(StepOutcome::block(BlockReason::Review, detail));
            }
        };
        if !verdict.passed {
            self.context
                .log_message(&format!("{stage}: needs-rework"))?;
            let findings = findings_of(stage, verdict);
            self.job
                .brief
                .record_earlier_findings(findings.iter().cloned());
            return Ok(self.send_back(BlockReason::Review, findings));
        }
        self.context.log_message(&format!("{stage}: pass"))?;
        let kept = &mut self.job.brief.review_findings;
        kept.retain(|finding| finding.source != FindingSource::Stage(stage));
        kept.extend(verdict.findings);
        if is_review {
            self.job.brief.review = verdict.summary;
            self.job.evidence.reviewed = Some(tree.clone());
        }
        Ok(StepOutcome::Apply(Transition::StepPassed { tree }))
    }
}

/// Returns the findings of a failed review. There is always at least one, made from the summary if
/// necessary, because the findings are all that the code agent is told.
fn findings_of(stage: Stage, verdict: ReviewVerdict) -> Vec<Finding> {
    let mut findings = verdict.findings;
    if findings.is_empty() {
        let summary = verdict.summary.unwrap_or("it needs rework".to_owned());
        findings.push(Finding::new(FindingSource::Stage(stage), summary));
    }

    findings
}
