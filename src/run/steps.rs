//! The steps that make a commit and check it.

use std::collections::BTreeSet;

use super::catch_up::CaughtUp;
use super::turns::TurnEnd;
use super::{Next, Run};
use crate::error::Result;
use crate::gate::{self, Checked};
use crate::git::{Hooks, Oid};
use crate::job::{Inspection, Reason, Stage, StepName, Transition};
use crate::stage::Completion;
use crate::status::{self, Surveyor};
use crate::text;
use crate::workspace::{self, Committed};

impl Run<'_> {
    pub(super) fn code(&mut self) -> Result<Next> {
        if let CaughtUp::Obstructed(_, finding) = self.catch_up()? {
            self.job.apply(Transition::AlsoFound(finding));
        }
        // Setup would trip over conflict markers in its inputs.
        if !self.context.worktree.is_merging()
            && let Completion::Failed(finding) = gate::provision(&self.context)?
        {
            return Ok(Next::block(Reason::Setup, finding.message));
        }
        let plan = self.plan;
        let outbox = match self.turn(Stage::Code, plan.roles.require_code()?, None)? {
            TurnEnd::Answered(outbox) => outbox,
            TurnEnd::CutShort(next) => return Ok(next),
        };
        if outbox.message.is_some() {
            self.job.brief.message = outbox.message;
        }
        self.clear_stale_locks()?;
        let Some(question) = outbox.question else {
            return Ok(Next::Apply(Transition::Coded));
        };
        // What it has done so far is committed if it can be, and stays in the worktree if not.
        let _ = self.commit_worktree()?;
        Ok(Next::block(Reason::Question, question))
    }

    pub(super) fn commit(&mut self) -> Result<Next> {
        if let Some(next) = self.commit_and_catch_up()? {
            return Ok(next);
        }
        self.offer_tip()
    }

    /// A job that was ready may have landed meanwhile, or have nothing to catch up with.
    pub(super) fn catch_up_when_ready(&mut self, passed: &Oid) -> Result<Next> {
        let repo = self.repo();
        let is_dirty = self.context.worktree.is_dirty(repo)?;
        if !is_dirty && Surveyor::new(self.context.project).job_has_landed(self.job)? {
            let tip = self.tip()?;
            status::note_landed(repo, self.job, &tip)?;
        } else if let Some(next) = self.commit_and_catch_up()? {
            return Ok(next);
        }
        let commit = self.tip()?;
        let tree = repo.tree_of(&commit)?;
        if tree != *passed {
            return self.offer_tip();
        }
        self.job.tip = Some(commit.clone());
        Ok(Next::Apply(Transition::Committed { commit, tree }))
    }

    /// Returns the way back to the agent, if something is in the way.
    fn commit_and_catch_up(&mut self) -> Result<Option<Next>> {
        if let Committed::Not(reason, finding) = self.commit_worktree()? {
            return Ok(Some(self.send_back(reason, vec![finding])));
        }
        self.job.brief.message = None;
        match self.catch_up()? {
            CaughtUp::Obstructed(reason, finding) => {
                Ok(Some(self.send_back(reason, vec![finding])))
            }
            CaughtUp::AsFarAsPossible => Ok(None),
        }
    }

    /// Hands the branch's last commit on to be judged, if it changes anything.
    fn offer_tip(&mut self) -> Result<Next> {
        let repo = self.repo();
        let commit = self.tip()?;
        let tree = repo.tree_of(&commit)?;
        // Once some of its work has landed, going back to the start is a change too.
        let is_as_at_start =
            self.job.state().landed().is_none() && tree == repo.tree_of(&self.job.start)?;
        if is_as_at_start || tree == repo.tree_of(&self.fork(&commit)?)? {
            let detail = format!("it has no difference from {}", self.job.base);
            return Ok(Next::block(Reason::NoChange, detail));
        }
        self.job.tip = Some(commit.clone());
        Ok(Next::Apply(Transition::Committed { commit, tree }))
    }

    fn commit_worktree(&mut self) -> Result<Committed> {
        let message = self.commit_message()?;
        workspace::commit(&self.context, self.job, &message, Hooks::Run)
    }

    fn commit_message(&self) -> Result<String> {
        let job = &self.job;
        if let Some(message) = &job.brief.message {
            return Ok(message.clone());
        }
        if self.context.worktree.is_merging() {
            return Ok(format!("Merge {} into {}", job.base, job.id.branch()));
        }
        if self.tip()? == job.start {
            return Ok(job.title());
        }
        let sources: BTreeSet<_> = job
            .state()
            .findings()
            .iter()
            .map(|finding| &finding.source)
            .collect();
        if !sources.is_empty() {
            return Ok(format!("Address the findings of {}", text::listed(sources)));
        }
        match job.brief.follow_ups.last() {
            Some(follow_up) if follow_up.question.is_none() => Ok(text::title(&follow_up.text, 68)),
            _ => Ok(job.title()),
        }
    }

    /// Where the job's history leaves its base's.
    pub(super) fn fork(&self, tip: &Oid) -> Result<Oid> {
        let fork = match self.job.base.tip(self.repo())? {
            Some(base) => self.repo().merge_base(tip, &base)?,
            None => None,
        };
        Ok(fork.unwrap_or(self.job.start.clone()))
    }

    pub(super) fn checks(&mut self, commit: &Oid) -> Result<Next> {
        let tree = self.repo().tree_of(commit)?;
        let may_skip = self.plan.from > Some(StepName::Checks);
        if may_skip && self.job.state().checked() == Some(&tree) {
            return Ok(Next::Apply(Transition::StepPassed { tree }));
        }
        match self.inspect(Stage::Check, commit, |run| {
            gate::check(&run.context, commit)
        })? {
            Checked::NoChecks => {}
            Checked::Passed => self
                .job
                .apply(Transition::ChecksPassed { tree: tree.clone() }),
            Checked::Failed(findings) => return Ok(self.send_back(Reason::Checks, findings)),
            // Setup worked before the agent changed its inputs, so this is the agent's to fix.
            Checked::SetupFailed(finding) if self.job.state().rounds() > 0 => {
                return Ok(self.send_back(Reason::Setup, vec![finding]));
            }
            Checked::SetupFailed(finding) => {
                return Ok(Next::block(Reason::Setup, finding.message));
            }
        }
        Ok(Next::Apply(Transition::StepPassed { tree }))
    }

    /// Runs a stage that may only look at `commit`, and undoes its edits. If the runner dies
    /// meanwhile, the record tells the next one to.
    pub(super) fn inspect<T>(
        &mut self,
        stage: Stage,
        commit: &Oid,
        look: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        self.apply(Transition::InspectionBegan(Inspection {
            stage,
            commit: commit.clone(),
        }))?;
        let seen = look(self);
        self.context.undo_edits(stage, commit)?;
        self.job.apply(Transition::InspectionEnded);
        seen
    }
}
