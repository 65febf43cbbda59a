//! Agents' turns in a run: the prompt and the budget that each gets, and what its answer means.

use super::prompt::{self, Change};
use super::{Next, Run};
use crate::agents::{Agent, Outcome};
use crate::cancel::Interrupted;
use crate::config::OnLimit;
use crate::error::Result;
use crate::files;
use crate::git::Oid;
use crate::job::{Finding, Reason, Stage, StepName, Transition};
use crate::stage::{Judgement, OutboxContents};

pub(super) enum TurnEnd {
    Answered(OutboxContents),
    /// The agent failed or met a limit, and this is what the step comes to.
    CutShort(Next),
}

impl Run<'_> {
    /// Review and verify are this one step, with two prompts.
    pub(super) fn judge(&mut self, stage: Stage, commit: &Oid) -> Result<Next> {
        let tree = self.repo().tree_of(commit)?;
        let roles = &self.plan.roles;
        let is_review = stage == Stage::Review;
        let agent = if is_review {
            &roles.review
        } else {
            &roles.verify
        };
        // A job that was ready, and has only had to meet new checks, needs no second review.
        let is_unchanged = self.plan.from.is_none() && self.job.state().rounds() == 0;
        let may_skip = is_review
            && (is_unchanged || self.plan.from == Some(StepName::Verify))
            && self.job.state().reviewed() == Some(&tree);
        let (Some(agent), false) = (agent, may_skip) else {
            return Ok(Next::Apply(Transition::StepPassed { tree }));
        };
        if is_review {
            self.job.brief.review = None;
        }

        let change = Change {
            fork: self.own_change(commit)?.ground,
            commit: commit.clone(),
        };
        let outbox =
            match self.inspect(stage, commit, |run| run.turn(stage, agent, Some(&change)))? {
                TurnEnd::Answered(outbox) => outbox,
                TurnEnd::CutShort(next) => return Ok(next),
            };
        if let Some(question) = outbox.question {
            return Ok(Next::block(Reason::Question, question));
        }
        let judgement = match outbox.judgement {
            Ok(judgement) => judgement,
            Err(why) => {
                let detail = format!("the {stage} agent gave no verdict: {why}");
                return Ok(Next::block(Reason::Review, detail));
            }
        };
        if !judgement.passed {
            self.context.note(&format!("{stage}: needs-rework"))?;
            return Ok(self.send_back(Reason::Review, findings_of(stage, judgement)));
        }
        self.context.note(&format!("{stage}: pass"))?;
        if is_review {
            self.job.brief.review = judgement.summary;
            self.job
                .apply(Transition::ReviewPassed { tree: tree.clone() });
        }
        Ok(Next::Apply(Transition::StepPassed { tree }))
    }

    /// `change` is what a review or a verify agent is to judge.
    pub(super) fn turn(
        &mut self,
        stage: Stage,
        agent: &Agent,
        change: Option<&Change>,
    ) -> Result<TurnEnd> {
        let spent = self.record().usage.cost_usd.unwrap_or(0.0);
        let budget_left = self
            .context
            .settings
            .budget_usd
            .map(|budget| budget - spent);
        if budget_left.is_some_and(|left| left <= 0.0) {
            return Ok(TurnEnd::CutShort(self.over_budget()));
        }
        let prompt = prompt::write(&self.context, self.job, stage, change)?;
        let invocation = if stage == Stage::Code && self.job.brief.openspec {
            agent.applying(self.context.root(), &self.job.id, prompt, budget_left)
        } else {
            agent.unattended(prompt, budget_left)
        };
        let prompts = self
            .context
            .records
            .join(format!("runs/{}", self.job.runs.len()));
        let file = prompts.join(format!(
            "{:02}-{stage}.md",
            files::children(&prompts)?.len() + 1
        ));
        files::write(&file, invocation.prompt)?;
        self.record().rounds = self.job.state().rounds();
        self.save()?;

        let mut turn = self.context.agent(stage, agent, invocation.argv, &file)?;
        self.record().usage += turn.usage;
        if stage == Stage::Code && turn.outbox.handoff.is_some() {
            self.job.brief.handoff = turn.outbox.handoff.take();
        }
        let who = format!("the {stage} agent '{}'", agent.name);
        let next = match turn.outcome {
            Outcome::Done => return Ok(TurnEnd::Answered(turn.outbox)),
            Outcome::Stopped => return Err(Interrupted.into()),
            Outcome::Failed(why) => Next::block(Reason::Agent, format!("{who} failed: {why}")),
            Outcome::TimedOut(why) => {
                Next::block(Reason::Timeout, format!("{who} was stopped: {why}"))
            }
            Outcome::OverBudget => self.over_budget(),
            Outcome::Limit { message, resets } => match self.context.settings.on_limit {
                OnLimit::Wait => Next::WaitForLimit(resets),
                OnLimit::Stop => {
                    Next::block(Reason::Limit, format!("{who} hit a limit: {message}"))
                }
            },
        };
        Ok(TurnEnd::CutShort(next))
    }

    fn over_budget(&self) -> Next {
        let budget = self.context.settings.budget_usd.unwrap_or(0.0);
        Next::block(
            Reason::Budget,
            format!("the run has spent its budget of ${budget:.2}"),
        )
    }
}

/// At least one, since the findings are all that the code agent hears.
fn findings_of(stage: Stage, judgement: Judgement) -> Vec<Finding> {
    let mut findings = judgement.findings;
    if findings.is_empty() {
        let summary = judgement.summary.unwrap_or("it needs rework".to_owned());
        findings.push(Finding::new("", summary));
    }
    for finding in &mut findings {
        finding.source = stage.to_string();
    }
    findings
}
