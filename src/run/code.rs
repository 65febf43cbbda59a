//! The code, commit and catch-up steps, which produce the commit that is then checked. Also the
//! wrapper that undoes the edits of a read-only stage.

use std::collections::BTreeSet;
use std::ops::ControlFlow::{self, Break, Continue};

use super::catch_up::CatchUpOutcome;
use super::turns::TurnEnd;
use super::{Run, StepOutcome};
use crate::config::Check;
use crate::error::Result;
use crate::git::{Hooks, Oid};
use crate::history::{self, CommitMessage, HistoryReader, OwnChange};
use crate::job::{BlockReason, Finding, FindingSource, ReadOnlyStage, Stage, Transition};
use crate::stage::Completion;
use crate::text::KIB;
use crate::worktree::{self, CommitOutcome};
use crate::{checks, flags, provision, text};

impl Run<'_> {
    pub fn code(&mut self) -> Result<StepOutcome> {
        // The job's message described work that has landed, so what follows needs one of its own.
        let tip = self.tip()?;
        if self
            .job
            .landing
            .last()
            .is_some_and(|landed| landed.tip == tip)
        {
            self.job.brief.job_message = None;
        }
        match self.catch_up()? {
            CatchUpOutcome::AsFarAsPossible => {}
            CatchUpOutcome::NeedsAgent(_, finding) => self
                .job
                .progress
                .apply(Transition::ConflictFound(finding))?,
            CatchUpOutcome::NeedsPerson(why) => {
                return Ok(StepOutcome::block(BlockReason::Conflict, why));
            }
        }
        // Skip `setup` during a merge, because its input files may contain conflict markers.
        if !self.context.worktree.is_merging()
            && let Completion::Failed(finding) = provision::provision(&self.context, self.job)?
        {
            return Ok(StepOutcome::block(BlockReason::Setup, finding.message));
        }
        let run_config = self.config;
        let tip_before_turn = self.tip()?;
        worktree::record_tip_before_turn(&self.context, self.job)?;
        let turn = self.turn(Stage::Code, run_config.roles.require_code()?, &[]);
        self.clear_stale_locks()?;
        let outbox = match turn? {
            TurnEnd::Answered(outbox) => outbox,
            TurnEnd::CutShort(next) => return Ok(next),
        };
        worktree::run_hooks_on_agent_commits(&self.context, self.job)?;
        self.job
            .brief
            .record_messages(outbox.commit_message, outbox.job_message);
        self.job.brief.record_replies(outbox.replies);
        let Some(question) = outbox.question else {
            self.job.brief.finish_follow_ups();
            self.remember_failed_checks();
            if self.has_failed_own_checks() && self.context.is_clean_at(&tip_before_turn)? {
                return Ok(StepOutcome::Apply(Transition::LeftUnchanged));
            }
            return Ok(StepOutcome::Apply(Transition::Coded));
        };
        // The agent's work so far is committed if possible. Otherwise it stays in the worktree.
        let _ = self.commit_worktree()?;
        Ok(StepOutcome::block(BlockReason::Question, question))
    }

    /// Returns whether a check has failed on the job's own commit, and not on its base or in a merge.
    fn has_failed_own_checks(&self) -> bool {
        let mut findings = self.job.progress.findings().iter();
        findings.any(|finding| finding.check().is_some() && finding.circumstance.is_none())
    }

    /// Keeps the end of each failure of a check that the agent has just worked on.
    fn remember_failed_checks(&mut self) {
        let failures = self
            .job
            .progress
            .findings()
            .iter()
            .filter(|finding| finding.check().is_some());
        self.job
            .brief
            .record_earlier_findings(failures.map(|finding| Finding {
                message: text::tail(&finding.message, 500),
                ..finding.clone()
            }));
    }

    pub fn commit(&mut self) -> Result<StepOutcome> {
        if let Break(next) = self.commit_and_catch_up()? {
            return Ok(next);
        }
        self.submit_tip()
    }

    /// Catches up a job that was already ready, with `passed` as the tree that passed. The job
    /// stays ready if it has landed meanwhile, or if its tree and its checks are unchanged.
    pub fn catch_up_when_ready(&mut self, passed: &Oid) -> Result<StepOutcome> {
        let repo = self.repo();
        let is_dirty = self.context.worktree.is_dirty(repo)?;
        let has_landed =
            !is_dirty && HistoryReader::new(self.context.project).job_has_landed(self.job)?;
        if has_landed {
            let tip = self.tip()?;
            HistoryReader::new(self.context.project).note_landed(self.job, &tip)?;
        } else if let Break(next) = self.commit_and_catch_up()? {
            return Ok(next);
        }
        let commit = self.tip()?;
        let tree = repo.tree_of(&commit)?;
        if tree != *passed {
            return self.submit_tip();
        }
        self.job.tip = Some(commit.clone());
        if !has_landed {
            self.refresh_settings();
            let settings = &self.context.settings;
            if !flags::has_full_assessment(settings, self.job, &tree) {
                return Ok(StepOutcome::Apply(Transition::EvidenceOutdated));
            }
            // Recompute the flags: the same tree may now come from different commits, and the
            // protected paths may have changed.
            let assessment = flags::flags_of(self.context.project, settings, self.job, &commit)?;
            self.job.evidence.assessment = Some(assessment);
        }
        Ok(StepOutcome::Apply(Transition::Committed { commit, tree }))
    }

    fn commit_and_catch_up(&mut self) -> Result<ControlFlow<StepOutcome>> {
        if let CommitOutcome::Refused(reason, finding) = self.commit_worktree()? {
            return Ok(Break(self.send_back(reason, vec![finding])));
        }
        self.job.brief.commit_message = None;
        match self.catch_up()? {
            CatchUpOutcome::NeedsAgent(reason, finding) => {
                Ok(Break(self.send_back(reason, vec![finding])))
            }
            CatchUpOutcome::NeedsPerson(why) => {
                Ok(Break(StepOutcome::block(BlockReason::Conflict, why)))
            }
            CatchUpOutcome::AsFarAsPossible => Ok(Continue(())),
        }
    }

    /// Runs the fixers and passes the branch's tip on to the checks. Blocks the job if it changes
    /// nothing, and sends it back if its agent committed something that git-agent would refuse.
    fn submit_tip(&mut self) -> Result<StepOutcome> {
        let repo = self.repo();
        let commit = self.tip()?;
        let tree = repo.tree_of(&commit)?;
        // Once some of the job's work has landed, returning to the starting tree is a change too.
        let start = &self.job.start;
        let is_as_at_start = self.job.landing.last().is_none()
            && repo.has_object(start)?
            && tree == repo.tree_of(start)?;
        let own = worktree::refresh_own_change(&self.context, self.job)?;
        // Carried work was handed over unfinished. It goes on as it is only if a person runs the checks.
        let has_coded = self.job.runs.last().is_some_and(|run| run.rounds > 0);
        let is_as_carried =
            has_coded && worktree::is_only_carried_work(repo, self.job, &own.upstream, &tree)?;
        if is_as_carried || is_as_at_start || tree == repo.tree_of(&own.upstream)? {
            let mut detail = if is_as_carried {
                "its agent has added nothing to the work that you carried over".to_owned()
            } else {
                format!("it has no difference from {}", self.job.base)
            };
            if let Some(words) = &self.last_agent_message {
                detail += &format!("\nIts agent said: {words}");
            }
            return Ok(StepOutcome::block(BlockReason::NoChange, detail));
        }
        if self.has_only_ticked_tasks(&own)? {
            return Ok(StepOutcome::block(
                BlockReason::NoChange,
                "it has ticked tasks, and changed nothing else".to_owned(),
            ));
        }
        if let Some((reason, finding)) =
            worktree::forbidden_in_commits(&self.context, self.job, &own)?
        {
            return Ok(self.send_back(reason, vec![finding]));
        }
        let change = self.job.openspec_change();
        if self.job.brief.openspec
            && let Err(outdated) = change.require_current(repo, self.context.root(), &commit)
        {
            let finding = Finding::new(FindingSource::OpenSpec, outdated.to_string());
            return Ok(self.send_back(BlockReason::Conflict, vec![finding]));
        }
        self.refresh_settings();
        if let CommitOutcome::Refused(reason, finding) = self.apply_fixers()? {
            return Ok(self.send_back(reason, vec![finding]));
        }
        let commit = self.tip()?;
        let tree = repo.tree_of(&commit)?;
        self.job.tip = Some(commit.clone());
        Ok(StepOutcome::Apply(Transition::Committed { commit, tree }))
    }

    /// Returns whether an OpenSpec job has changed nothing but its task lists, apart from adding
    /// the proposal that it was given.
    fn has_only_ticked_tasks(&self, own: &OwnChange) -> Result<bool> {
        if !self.job.brief.openspec || self.job.landing.last().is_some() {
            return Ok(false);
        }
        let repo = self.repo();
        let change = self.job.openspec_change();
        for edit in repo.edits(&own.upstream, &own.tip)? {
            let is_as_proposed = match &self.job.brief.proposal {
                Some(proposal) if repo.has_object(proposal)? => {
                    edit.path.starts_with(change.folder())
                        && repo.object_at(proposal, &edit.path)? == edit.new.map(|new| new.oid)
                }
                _ => false,
            };
            if !change.is_task_list(&edit.path)? && !is_as_proposed {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Runs the checks that have `fix = true`, and commits their edits.
    fn apply_fixers(&mut self) -> Result<CommitOutcome> {
        let fixers: Vec<_> = self
            .context
            .settings
            .checks
            .get()?
            .iter()
            .filter(|check| check.fix)
            .map(Check::name)
            .collect();
        if fixers.is_empty() {
            return Ok(CommitOutcome::Clean);
        }
        // A failure of `setup` is reported later, by the checks step.
        if let Completion::Failed(_) = provision::provision(&self.context, self.job)? {
            return Ok(CommitOutcome::Clean);
        }
        checks::run_fixers(&self.context)?;
        worktree::commit(
            &self.context,
            self.job,
            CommitMessage::Routine(&format!("Apply the fixes of {}", text::listed(fixers))),
            Hooks::Run,
        )
    }

    /// Reloads the base's settings, so that the job must pass the base's current checks. If the new
    /// settings can't be used yet, the run keeps its old ones, and passing those checks doesn't
    /// make the job verified.
    pub(super) fn refresh_settings(&mut self) {
        if let Ok(settings) = self.context.project.reloaded().settings(&self.job.base)
            && checks::require_usable(&settings).is_ok()
        {
            self.context.settings = settings;
        }
    }

    fn commit_worktree(&mut self) -> Result<CommitOutcome> {
        let given = self.job.brief.commit_message.clone();
        let routine = self.routine_message()?;
        let from_request = self.message_from_request()?;
        let message = match (&given, &routine) {
            (Some(given), _) => CommitMessage::Given(given),
            (None, Some(routine)) => CommitMessage::Routine(routine),
            (None, None) => CommitMessage::Generated(&from_request),
        };
        worktree::commit(&self.context, self.job, message, Hooks::Run)
    }

    /// Generates the message for a commit that answers findings or a comment on a line.
    fn routine_message(&self) -> Result<Option<String>> {
        if self.tip()? == self.job.start {
            return Ok(None);
        }
        let findings = self.job.progress.findings().iter();
        let sources: BTreeSet<_> = findings.map(|finding| finding.source.to_string()).collect();
        if !sources.is_empty() {
            return Ok(Some(format!(
                "Address the findings of {}",
                text::listed(sources)
            )));
        }
        let last = self.job.brief.follow_ups.last();
        if last.is_some_and(|follow_up| follow_up.origin.is_some() && follow_up.file.is_none()) {
            return Ok(Some("Address a comment on the pull request".to_owned()));
        }
        let commented = last.and_then(|follow_up| follow_up.file.as_ref());
        Ok(commented.map(|path| format!("Address a comment on {}", text::title(path, KIB))))
    }

    /// Generates a commit message from what the user last asked for.
    fn message_from_request(&self) -> Result<String> {
        let job = &self.job;
        Ok(match job.brief.follow_ups.last() {
            Some(follow_up) if follow_up.question.is_none() && self.tip()? != job.start => {
                history::message_from(&job.id, &follow_up.text)
            }
            _ => history::message_from_task(job),
        })
    }

    pub(super) fn own_change(&self, commit: &Oid) -> Result<OwnChange> {
        HistoryReader::new(self.context.project).own_change(self.job, commit)
    }

    /// Runs a read-only stage on `commit`, and then undoes any edits that the stage made. The stage
    /// is recorded first, so that the next runner undoes the edits if this one dies.
    pub(super) fn run_read_only<T>(
        &mut self,
        stage: Stage,
        commit: &Oid,
        look: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        self.apply(Transition::ReadOnlyStageBegan(ReadOnlyStage {
            stage,
            commit: commit.clone(),
        }))?;
        let seen = look(self);
        self.context.undo_edits(stage, commit)?;
        self.job.progress.apply(Transition::ReadOnlyStageEnded)?;
        seen
    }
}
