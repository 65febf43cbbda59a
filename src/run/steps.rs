//! The steps of the loop. Each does its one thing and says where the run goes next.

use std::ops::ControlFlow::{Break, Continue};

use super::{Flow, Run};
use crate::error::{Result, refusal};
use crate::git::Oid;
use crate::job::{Finding, Reason, Stage, Step};
use crate::stage::{Checked, Shelled};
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
            Continue(post) => post,
            Break(flow) => return Ok(flow),
        };
        self.job.brief.message = post.message.or(self.job.brief.message.take());
        let Some(question) = post.question else {
            return Ok(Flow::Go);
        };
        // What it has done so far is committed if it can be, and stays in the worktree if not.
        let message = self.commit_message()?;
        workspace::commit(&self.site, &mut self.job, &message, true)?;
        Ok(Flow::Block(Reason::Question, question))
    }

    fn commit(&mut self) -> Result<Flow> {
        let message = self.commit_message()?;
        if let Some((reason, finding)) =
            workspace::commit(&self.site, &mut self.job, &message, true)?
        {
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
            return Ok(Flow::Block(
                Reason::NoChange,
                format!("it has no difference from {}", self.job.base),
            ));
        }
        self.job.tip = Some(tip.clone());
        self.progress.judged = Some(tip);
        Ok(Flow::Go)
    }

    fn commit_message(&self) -> Result<String> {
        let (job, brief) = (&self.job, &self.job.brief);
        let sources = || {
            text::listed(
                brief
                    .findings
                    .iter()
                    .map(|it| &it.source)
                    .collect::<std::collections::BTreeSet<_>>(),
            )
        };
        Ok(match (&brief.message, brief.follow_ups.last()) {
            (Some(message), _) => message.clone(),
            _ if self.site.worktree.is_merging() => {
                format!("Merge {} into {}", job.base, job.id.branch())
            }
            _ if self.tip()? == job.start => job.title(),
            _ if !brief.findings.is_empty() => format!("Address the findings of {}", sources()),
            (None, Some(follow_up)) if follow_up.question.is_none() => {
                text::title(&follow_up.text, 68)
            }
            _ => job.title(),
        })
    }

    pub(super) fn fork(&self, tip: &Oid) -> Oid {
        let repo = &self.site.project.repo;
        match self.job.base.tip(repo).ok().flatten() {
            // A job that starts at the base's tip has that for its merge base.
            Some(base) if base != self.job.start => repo
                .merge_base(tip, &base)
                .ok()
                .flatten()
                .unwrap_or(self.job.start.clone()),
            _ => self.job.start.clone(),
        }
    }

    /// Notes that a stage which must leave `judged` as it is has begun, in case the runner dies.
    pub(super) fn begin_judging(&mut self) -> Result<Oid> {
        self.progress.judging = true;
        self.save()?;
        self.progress
            .judged
            .clone()
            .ok_or_else(|| refusal!("there is no commit to judge"))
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
}
