//! The steps of the loop. Each does its one thing and says where the run goes next.

use super::{Flow, Run, prompt};
use crate::agents::{Agent, Outcome};
use crate::error::{Result, refusal};
use crate::files;
use crate::git::Oid;
use crate::job::{Finding, Reason, Stage, Step};
use crate::stage::{Checked, Post, Shelled};
use crate::{text, workspace};

/// Ends the step with this [`Flow`], unless it is to go on.
macro_rules! unless_go {
    ($flow:expr) => {
        match $flow {
            Flow::Go => {}
            other => return Ok(other),
        }
    };
}

impl Run<'_> {
    pub(super) fn step(&mut self) -> Result<Flow> {
        match self.progress.step {
            Step::Code => self.code(),
            Step::Commit => self.commit(),
            Step::Checks => self.checks(),
            Step::Review => self.judge(Stage::Review, self.plan.cast.review.clone()),
            Step::Verify => self.judge(Stage::Verify, self.plan.cast.verify.clone()),
        }
    }

    fn provision(&self) -> Result<Flow> {
        Ok(match workspace::provision(&self.site)? {
            Shelled::Passed => Flow::Go,
            Shelled::Failed(finding) => Flow::Block(Reason::Setup, finding.message),
            Shelled::Cancelled => Flow::Stopped,
        })
    }

    fn code(&mut self) -> Result<Flow> {
        match self.catch_up()? {
            Flow::Back(_, findings) => self.job.brief.findings.extend(findings),
            // Setup would trip over conflict markers in its inputs.
            _ if self.site.worktree.is_merging() => {}
            _ => unless_go!(self.provision()?),
        }
        let agent = self.plan.cast.require_code()?.clone();
        let post = match self.turn(Stage::Code, &agent, None)? {
            Ok(post) => post,
            Err(flow) => return Ok(flow),
        };
        self.job.brief.message = post.message.or(self.job.brief.message.take());
        let Some(question) = post.question else { return Ok(Flow::Go) };
        // What it has done so far is committed if it can be, and stays in the worktree if not.
        let message = self.commit_message()?;
        workspace::commit(&self.site, &mut self.job, &message, true)?;
        Ok(Flow::Block(Reason::Question, question))
    }

    fn commit(&mut self) -> Result<Flow> {
        let message = self.commit_message()?;
        if let Some((reason, finding)) = workspace::commit(&self.site, &mut self.job, &message, true)? {
            return Ok(Flow::Back(reason, vec![finding]));
        }
        self.job.brief.message = None;
        unless_go!(self.catch_up()?);
        let (repo, tip) = (&self.site.project.repo, self.tip()?);
        let tree = repo.tree_of(&tip)?;
        // Once some of its work has landed, going back to the start is a change too.
        let as_at_start = self.job.landed.is_none() && tree == repo.tree_of(&self.job.start)?;
        let passed_before = self.plan.passed.as_ref() == Some(&tree) && self.progress.round == 0;
        if !passed_before && (as_at_start || tree == repo.tree_of(&self.fork(&tip))?) {
            self.progress.step = Step::Code;
            return Ok(Flow::Block(Reason::NoChange, format!("it has no difference from {}", self.job.base)));
        }
        self.job.tip = Some(tip.clone());
        self.progress.judged = Some(tip);
        Ok(Flow::Go)
    }

    fn commit_message(&self) -> Result<String> {
        let (job, brief) = (&self.job, &self.job.brief);
        let sources =
            || text::listed(brief.findings.iter().map(|it| &it.source).collect::<std::collections::BTreeSet<_>>());
        Ok(match (&brief.message, brief.follow_ups.last()) {
            (Some(message), _) => message.clone(),
            _ if self.site.worktree.is_merging() => format!("Merge {} into {}", job.base, job.id.branch()),
            _ if self.tip()? == job.start => job.title(),
            _ if !brief.findings.is_empty() => format!("Address the findings of {}", sources()),
            (None, Some(follow_up)) if follow_up.question.is_none() => text::title(&follow_up.text, 68),
            _ => job.title(),
        })
    }

    fn fork(&self, tip: &Oid) -> Oid {
        let repo = &self.site.project.repo;
        match self.job.base.tip(repo) {
            // A job that starts at the base's tip has that for its merge base.
            Some(base) if base != self.job.start => repo.merge_base(tip, &base).unwrap_or(self.job.start.clone()),
            _ => self.job.start.clone(),
        }
    }

    /// Notes that a stage which must leave `judged` as it is has begun, in case the runner dies.
    fn begin_judging(&mut self) -> Result<Oid> {
        self.progress.judging = true;
        self.save()?;
        self.progress.judged.clone().ok_or_else(|| refusal!("there is no commit to judge"))
    }

    fn checks(&mut self) -> Result<Flow> {
        match self.provision()? {
            // Setup worked before the agent changed its inputs, so this is the agent's to fix.
            Flow::Block(reason, message) if self.progress.round > 0 => {
                return Ok(Flow::Back(reason, vec![Finding::new("setup", message)]));
            }
            other => unless_go!(other),
        }
        let commit = self.begin_judging()?;
        let tree = self.site.project.repo.tree_of(&commit)?;
        if self.plan.from > Some(Step::Checks) && self.job.checked.as_ref() == Some(&tree) {
            return Ok(Flow::Go);
        }
        self.job.checked = None;
        Ok(match self.site.check(&commit)? {
            Checked::Failed(findings) => Flow::Back(Reason::Checks, findings),
            Checked::Cancelled => Flow::Stopped,
            Checked::Nothing => Flow::Go,
            Checked::Passed => {
                self.job.checked = Some(tree);
                Flow::Go
            }
        })
    }

    fn judge(&mut self, stage: Stage, agent: Option<Agent>) -> Result<Flow> {
        let Some(agent) = agent else { return Ok(Flow::Go) };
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
            Ok(post) => post,
            Err(flow) => return Ok(flow),
        };
        let verdict = match (post.question, post.verdict) {
            (Some(question), _) => return Ok(Flow::Block(Reason::Question, question)),
            (None, Err(why)) => {
                return Ok(Flow::Block(Reason::Review, format!("the {stage} agent gave no verdict: {why}")));
            }
            (None, Ok(verdict)) => verdict,
        };
        let summary = verdict.summary.filter(|summary| !summary.trim().is_empty());
        self.site.note(&format!("{stage}: {}", if verdict.passed { "pass" } else { "needs-rework" }))?;
        if verdict.passed {
            if stage == Stage::Review {
                (self.job.reviewed, self.job.brief.review) = (tree, summary);
            }
            return Ok(Flow::Go);
        }
        let mut findings: Vec<_> =
            verdict.findings.into_iter().map(|it| Finding { source: stage.to_string(), ..it }).collect();
        if findings.is_empty() {
            findings.push(Finding::new(stage.to_string(), summary.unwrap_or("it needs rework".to_owned())));
        }
        Ok(Flow::Back(Reason::Review, findings))
    }

    /// One agent's turn: what it left in the outbox, or why the run can't go on.
    fn turn(
        &mut self,
        stage: Stage,
        agent: &Agent,
        change: Option<(&Oid, &Oid)>,
    ) -> Result<std::result::Result<Post, Flow>> {
        let budget = self.site.settings.budget_usd;
        let over_budget =
            || Flow::Block(Reason::Budget, format!("the run has spent its budget of ${:.2}", budget.unwrap_or(0.0)));
        let left = budget.map(|budget| budget - self.record().usage.cost_usd.unwrap_or(0.0));
        if left.is_some_and(|left| left <= 0.0) {
            return Ok(Err(over_budget()));
        }
        let plain = prompt::write(&self.site, &self.job, stage, change)?;
        let applies = stage == Stage::Code && self.job.brief.openspec;
        let applying = agent.applying(self.site.root(), &self.job.id, &plain).filter(|_| applies);
        let dir = self.site.records.join(format!("runs/{}", self.job.runs.len()));
        let file = dir.join(format!("{:02}-{stage}.md", files::children(&dir).len() + 1));
        files::write(&file, applying.as_ref().unwrap_or(&plain))?;
        self.record().rounds = self.record().rounds.max(self.progress.round);
        self.save()?;

        let mut turn = self.site.agent(stage, agent, agent.unattended(left, applying.is_some()), &file)?;
        self.record().usage += turn.usage;
        if stage == Stage::Code {
            self.job.brief.handoff = turn.post.handoff.take().or(self.job.brief.handoff.take());
        }
        let who = format!("the {stage} agent '{}'", agent.name);
        Ok(Err(match turn.outcome {
            Some(Outcome::Done) => return Ok(Ok(turn.post)),
            None => Flow::Stopped,
            Some(Outcome::Failed(why)) => Flow::Block(Reason::Agent, format!("{who} failed: {why}")),
            Some(Outcome::TimedOut(why)) => Flow::Block(Reason::Timeout, format!("{who} was stopped: {why}")),
            Some(Outcome::OverBudget) => over_budget(),
            Some(Outcome::Limit { message, resets }) => Flow::Limited(format!("{who} hit a limit: {message}"), resets),
        }))
    }
}
