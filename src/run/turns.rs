//! Agents' turns in a run: the prompt and the budget that each gets, and what its answer means.

use std::ops::ControlFlow::{self, Break, Continue};

use super::{Flow, Run, prompt};
use crate::agents::{Agent, Outcome};
use crate::error::Result;
use crate::files;
use crate::git::Oid;
use crate::job::{Finding, Reason, Stage, Step};
use crate::stage::Post;

impl Run<'_> {
    /// Review and verify are this one step, with two prompts.
    pub(super) fn judge(&mut self, stage: Stage, agent: Option<Agent>) -> Result<Flow> {
        let Some(agent) = agent else {
            return Ok(Flow::Go);
        };
        let commit = self.begin_judging()?;
        let tree = Some(self.site.project.repo.tree_of(&commit)?);
        if stage == Stage::Review {
            if self.plan.from == Some(Step::Verify) && self.job.reviewed == tree {
                return Ok(Flow::Go);
            }
            (self.job.reviewed, self.job.brief.review) = (None, None);
        }
        let turn = self.turn(stage, &agent, Some((&self.fork(&commit), &commit)));
        self.site.undo_edits(stage, &commit)?;
        let post = match turn? {
            Continue(post) => post,
            Break(flow) => return Ok(flow),
        };
        let verdict = match (post.question, post.verdict) {
            (Some(question), _) => return Ok(Flow::Block(Reason::Question, question)),
            (None, Err(why)) => {
                return Ok(Flow::Block(
                    Reason::Review,
                    format!("the {stage} agent gave no verdict: {why}"),
                ));
            }
            (None, Ok(verdict)) => verdict,
        };
        let summary = verdict.summary.filter(|summary| !summary.trim().is_empty());
        self.site.note(&format!(
            "{stage}: {}",
            if verdict.passed {
                "pass"
            } else {
                "needs-rework"
            }
        ))?;
        if verdict.passed {
            if stage == Stage::Review {
                (self.job.reviewed, self.job.brief.review) = (tree, summary);
            }
            return Ok(Flow::Go);
        }
        let mut findings: Vec<_> = verdict
            .findings
            .into_iter()
            .map(|it| Finding {
                source: stage.to_string(),
                ..it
            })
            .collect();
        if findings.is_empty() {
            findings.push(Finding::new(
                stage.to_string(),
                summary.unwrap_or("it needs rework".to_owned()),
            ));
        }
        Ok(Flow::Back(Reason::Review, findings))
    }

    /// One agent's turn: what it left in the outbox, or why the run can't go on.
    pub(super) fn turn(
        &mut self,
        stage: Stage,
        agent: &Agent,
        change: Option<(&Oid, &Oid)>,
    ) -> Result<ControlFlow<Flow, Post>> {
        let budget = self.site.settings.budget_usd;
        let over_budget = || {
            Flow::Block(
                Reason::Budget,
                format!(
                    "the run has spent its budget of ${:.2}",
                    budget.unwrap_or(0.0)
                ),
            )
        };
        let left = budget.map(|budget| budget - self.record().usage.cost_usd.unwrap_or(0.0));
        if left.is_some_and(|left| left <= 0.0) {
            return Ok(Break(over_budget()));
        }
        let plain = prompt::write(&self.site, &self.job, stage, change)?;
        let applies = stage == Stage::Code && self.job.brief.openspec;
        let invocation = if applies {
            agent.applying(self.site.root(), &self.job.id, plain, left)
        } else {
            agent.unattended(plain, left)
        };
        let dir = self
            .site
            .records
            .join(format!("runs/{}", self.job.runs.len()));
        let file = dir.join(format!(
            "{:02}-{stage}.md",
            files::children(&dir).unwrap_or_default().len() + 1
        ));
        files::write(&file, &invocation.prompt)?;
        self.record().rounds = self.record().rounds.max(self.progress.round);
        self.save()?;

        let mut turn = self.site.agent(stage, agent, invocation.argv, &file)?;
        self.record().usage += turn.usage;
        if stage == Stage::Code {
            self.job.brief.handoff = turn.post.handoff.take().or(self.job.brief.handoff.take());
        }
        let who = format!("the {stage} agent '{}'", agent.name);
        Ok(Break(match turn.outcome {
            Some(Outcome::Done) => return Ok(Continue(turn.post)),
            None => Flow::Stopped,
            Some(Outcome::Failed(why)) => {
                Flow::Block(Reason::Agent, format!("{who} failed: {why}"))
            }
            Some(Outcome::TimedOut(why)) => {
                Flow::Block(Reason::Timeout, format!("{who} was stopped: {why}"))
            }
            Some(Outcome::OverBudget) => over_budget(),
            Some(Outcome::Limit { message, resets }) => {
                Flow::Limited(format!("{who} hit a limit: {message}"), resets)
            }
        }))
    }
}
