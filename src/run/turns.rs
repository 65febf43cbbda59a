//! Running an agent's turn: choosing the agent or a fallback, resuming or starting its
//! conversation, and handling its failures.

use jiff::Timestamp;

use super::holdoff::{Admission, Holdoff, HoldoffFile};
use super::{Run, RunPause, Session, StepOutcome, prompt};
use crate::agents::{
    Agent, AgentChoice, AgentOutcome, TurnRequest, Unavailable, UnavailableCause, Usage,
};
use crate::cancel::Interrupted;
use crate::config::OnLimit;
use crate::error::Result;
use crate::git::Oid;
use crate::history::OwnChange;
use crate::job::{BlockReason, Stage, StageRecord};
use crate::stage::{AgentProgress, AgentTurnResult, OutboxContents};
use crate::store::{Event, HoldoffWait, OptionalOperation};
use crate::{files, text};

/// How often one stage goes on after its client has broken a turn off.
const BREAKS_LIMIT: u32 = 3;

/// How an agent's turn ended.
pub enum TurnEnd {
    /// The agent finished, and left this in its outbox.
    Answered(OutboxContents),
    /// No agent finished the stage. The step should return this result.
    CutShort(StepOutcome),
}

impl Run<'_> {
    /// Runs a read-only stage: the agent reads, answers in the outbox, and has its edits undone.
    /// Review, verify, planning and judging all use this. The worktree must be at `commit`. If the
    /// agent asks a question, the result blocks the job.
    pub fn read_only_turn(
        &mut self,
        stage: Stage,
        agent: &Agent,
        commit: &Oid,
        changes: &[OwnChange],
    ) -> Result<TurnEnd> {
        let mut end = self.run_read_only(stage, commit, |run| run.turn(stage, agent, changes))?;
        if let TurnEnd::Answered(outbox) = &mut end
            && let Some(question) = outbox.question.take()
        {
            return Ok(TurnEnd::CutShort(StepOutcome::block(
                BlockReason::Question,
                question,
            )));
        }
        Ok(end)
    }

    /// Runs a stage with the agent `own`, or with the first available fallback if `own` is held off
    /// or logged out. `changes` are the changes that the agent is to judge.
    pub(super) fn turn(
        &mut self,
        stage: Stage,
        own: &Agent,
        changes: &[OwnChange],
    ) -> Result<TurnEnd> {
        let roles = &self.config.roles;
        let mut agents = vec![own];
        if !stage.uses_code_agent() || roles.choice == AgentChoice::default() {
            agents.extend(
                roles
                    .fallback
                    .iter()
                    .filter(|other| other.label() != own.label()),
            );
        }

        let mut held_off = Vec::new();
        let mut has_tried = false;
        let mut breaks = 0;
        for &agent in &agents {
            if self.runner.limit_reached().is_some() {
                return Ok(TurnEnd::CutShort(StepOutcome::Pause(RunPause::Ended)));
            }
            if self.budget_left().is_some_and(|left| left <= 0.0) {
                return Ok(TurnEnd::CutShort(self.over_budget()));
            }
            if self.runner.login_error(&agent.name).is_some() {
                continue;
            }
            let holdoff_file = HoldoffFile::of(
                &self.context.project.store,
                &agent.label(),
                self.runner.began,
            );
            loop {
                let retry_lock = match holdoff_file.admit()? {
                    Admission::Free => None,
                    Admission::Retry(lock) => Some(lock),
                    Admission::HeldOff(holdoff) => {
                        held_off.push((agent.label(), holdoff));
                        break;
                    }
                };
                if agent.label() != own.label() {
                    self.context.project.emit(Event::FallingBack {
                        job: &self.job.id,
                        from: &own.label(),
                        to: &agent.label(),
                    });
                }
                let turn = self.resume_or_start(
                    stage,
                    agent,
                    changes,
                    retry_lock.as_ref().map(|_| &holdoff_file),
                )?;
                match turn.outcome {
                    AgentOutcome::Unavailable(why) => {
                        self.hold_off(&holdoff_file, agent, why)?;
                        has_tried = true;
                    }
                    AgentOutcome::LoggedOut(message) => {
                        holdoff_file.lift()?;
                        self.runner.note_login_refused(&agent.name, message);
                        break;
                    }
                    AgentOutcome::BrokenOff(cause) if breaks < BREAKS_LIMIT => {
                        breaks += 1;
                        self.context
                            .project
                            .emit(Event::BrokenOff(&self.job.id, cause));
                    }
                    _ => return self.interpret_turn(stage, agent, turn),
                }
            }
        }
        Ok(TurnEnd::CutShort(
            self.wait_or_block(stage, own, held_off, has_tried),
        ))
    }

    fn hold_off(&self, holdoff_file: &HoldoffFile, agent: &Agent, why: Unavailable) -> Result<()> {
        let message = why.message.clone();
        if holdoff_file.hold_off(why)? {
            self.context.project.emit(Event::Unavailable {
                job: self.job,
                agent: &agent.label(),
                message: &message,
            });
        }
        Ok(())
    }

    /// Decides what to do when no agent can run the stage now: wait for one, or block the job.
    fn wait_or_block(
        &self,
        stage: Stage,
        own: &Agent,
        held_off: Vec<(String, Holdoff)>,
        has_hit_failure: bool,
    ) -> StepOutcome {
        let Some((label, first)) = held_off.iter().min_by_key(|(_, holdoff)| holdoff.next_try)
        else {
            let why = self.runner.login_error(&own.name).unwrap_or_default();
            return StepOutcome::block(
                BlockReason::Login,
                format!(
                    "the {stage} agent '{}' failed: its key or login was refused: {why}",
                    own.name
                ),
            );
        };
        let settings = &self.context.settings;
        let mut deadlines = Vec::new();
        for (_, holdoff) in &held_off {
            deadlines.push(match holdoff.why.until {
                Some(_) => None,
                None => holdoff
                    .since
                    .max(self.runner.began)
                    .checked_add(settings.max_wait.0)
                    .ok(),
            });
        }
        // If any of the holdoffs has a stated end time, wait for it, and ignore `max_wait`.
        let deadline = deadlines
            .into_iter()
            .collect::<Option<Vec<_>>>()
            .and_then(|all| all.into_iter().max());
        if settings.on_limit == OnLimit::Stop
            || deadline.is_some_and(|deadline| deadline <= Timestamp::now())
        {
            let what = match first.why.cause {
                UnavailableCause::Limit => "hit a limit",
                UnavailableCause::Outage => "met an outage",
            };
            return StepOutcome::block(
                BlockReason::Limit,
                format!("the {stage} agent '{label}' {what}: {}", first.why.message),
            );
        }
        StepOutcome::Pause(RunPause::AgentsHeldOff(HoldoffWait {
            agents: held_off.iter().map(|(label, _)| label.clone()).collect(),
            cause: first.why.cause,
            until: first.next_try,
            deadline,
            has_hit_failure,
        }))
    }

    fn interpret_turn(
        &mut self,
        stage: Stage,
        agent: &Agent,
        turn: AgentTurnResult,
    ) -> Result<TurnEnd> {
        let who = format!("the {stage} agent '{}'", agent.name);
        let next = match turn.outcome {
            AgentOutcome::Done => return Ok(TurnEnd::Answered(turn.outbox)),
            AgentOutcome::Stopped => return Err(Interrupted.into()),
            AgentOutcome::TimedOut(why) => {
                StepOutcome::block(BlockReason::Timeout, format!("{who} was stopped: {why}"))
            }
            AgentOutcome::ResourcesExhausted(why) => {
                StepOutcome::block(BlockReason::Resources, format!("{who} was stopped: {why}"))
            }
            AgentOutcome::ChangedSettings(paths) => StepOutcome::block(
                BlockReason::Agent,
                format!(
                    "the settings of {who} changed during its turn: {}\nThey also apply outside the \
                     guard, so look at them before you use that client. If you made the change, \
                     run the job again.",
                    text::listed(paths)
                ),
            ),
            AgentOutcome::BrokenOff(cause) => StepOutcome::block(
                BlockReason::Agent,
                format!(
                    "{who} broke off its work {} times, the last because {cause}",
                    BREAKS_LIMIT + 1
                ),
            ),
            AgentOutcome::OverBudget => self.over_budget(),
            failure => StepOutcome::block(
                BlockReason::Agent,
                format!("{who} failed: {}", failure.message().unwrap_or_default()),
            ),
        };
        Ok(TurnEnd::CutShort(next))
    }

    /// Resumes the stage's interrupted conversation if it was with the same agent and about the
    /// same commit, and otherwise starts a new one. `holdoff_under_retry` is given if this turn is the retry
    /// of an agent that is held off.
    fn resume_or_start(
        &mut self,
        stage: Stage,
        agent: &Agent,
        changes: &[OwnChange],
        holdoff_under_retry: Option<&HoldoffFile>,
    ) -> Result<AgentTurnResult> {
        if let Some(session) = Session::last(&self.context.records_dir, stage)?
            && session.is_cut_off
            && session.agent == choice_of(agent)
            && session.commit.as_ref() == changes.first().map(|change| &change.tip)
        {
            let turn = self.take_turn(stage, agent, changes, Some(session), holdoff_under_retry)?;
            // A failure before any answer from the model means that the client has lost the
            // conversation. Any other outcome stands.
            if turn.transcript.was_answered || !matches!(turn.outcome, AgentOutcome::Failed(_)) {
                return Ok(turn);
            }
            self.context
                .log_message("the conversation cannot be resumed, so a new one begins")?;
        }
        self.take_turn(stage, agent, changes, None, holdoff_under_retry)
    }

    /// Runs the agent once, and records its prompt, its session and its usage.
    fn take_turn(
        &mut self,
        stage: Stage,
        agent: &Agent,
        changes: &[OwnChange],
        earlier: Option<Session>,
        holdoff_under_retry: Option<&HoldoffFile>,
    ) -> Result<AgentTurnResult> {
        let project = self.context.project;
        let records = self.context.records_dir.clone();
        let mut prompt = prompt::render(&self.context, self.job, stage, changes)?;
        let last_break = self.last_break.take();
        if earlier.is_some() || last_break.is_some() {
            prompt.insert_str(0, &prompt::resume_preamble(last_break)?);
        }
        let counted = earlier
            .as_ref()
            .map_or(Usage::default(), |session| session.counted);
        // OpenSpec's own command finds the change only in the directory where the client starts.
        let openspec = self.job.openspec_change();
        let can_apply = stage == Stage::Code
            && self.job.brief.openspec
            && openspec.package.as_os_str().is_empty();
        let invocation = agent.unattended_invocation(TurnRequest {
            prompt,
            checkout: project.repo.home(),
            worktree: self.context.root(),
            scratch: self.context.scratch()?.folder(),
            memory_folders: project.memory().folders(),
            writable: self.context.writable_folders()?,
            is_guarded: self.context.settings.is_guarded(),
            budget_usd: self
                .budget_left()
                .map(|left| left + counted.cost_usd.unwrap_or(0.0)),
            change: can_apply.then_some(openspec.id.as_str()),
            resume: earlier.as_ref().map(|session| session.id.as_str()),
        })?;
        let prompts = records.join(format!("runs/{}", self.job.runs.len()));
        let file = prompts.join(format!(
            "{:02}-{stage}.md",
            files::children(&prompts)?.len() + 1
        ));
        files::write(&file, &invocation.prompt)?;
        let round = self.job.progress.round();
        self.run_record().rounds = self.job.progress.rounds();
        self.run_record().stages.push(StageRecord {
            stage,
            round,
            agent: agent.name.clone(),
            model: agent.model.clone(),
            resumed: earlier.is_some(),
        });
        self.save()?;

        let mut session = earlier;
        let mut on_event = |progress: AgentProgress| {
            let noted = match progress {
                AgentProgress::Session(id) => session
                    .insert(Session {
                        id: id.to_owned(),
                        agent: choice_of(agent),
                        commit: changes.first().map(|change| change.tip.clone()),
                        counted,
                        is_cut_off: true,
                    })
                    .save(&records, stage),
                AgentProgress::Answered => holdoff_under_retry.map_or(Ok(()), HoldoffFile::lift),
            };
            project.warn_on_error(OptionalOperation::SaveRecord(&self.job.id), noted);
        };
        let mut turn = self
            .context
            .run_agent(stage, agent, invocation, &file, &mut on_event)?;

        let is_unanswered = matches!(
            turn.outcome,
            AgentOutcome::Stopped | AgentOutcome::Unavailable(_) | AgentOutcome::LoggedOut(_)
        );
        if !is_unanswered && let Some(holdoff_file) = holdoff_under_retry {
            holdoff_file.lift()?;
        }
        if let AgentOutcome::BrokenOff(cause) = turn.outcome {
            self.last_break = Some(cause);
        }
        let mut usage = turn.transcript.usage;
        if let (Some(session), Some(client)) = (&mut session, agent.client) {
            usage = session.count_new_usage(usage, client.cumulative);
            session.is_cut_off = turn.outcome.can_resume();
            session.save(&records, stage)?;
        }
        self.record_turn(stage, &mut turn, usage);
        self.save()?;
        Ok(turn)
    }

    /// Records a turn's usage and model, and the code agent's handoff notes and summary.
    fn record_turn(&mut self, stage: Stage, turn: &mut AgentTurnResult, usage: Usage) {
        self.runner
            .spend(self.job.family_key(), usage.cost_usd.unwrap_or(0.0));
        self.run_record().usage += usage;
        if let Some(record) = self.run_record().stages.last_mut()
            && turn.transcript.model.is_some()
        {
            record.model = turn.transcript.model.clone();
        }
        if !stage.uses_code_agent() {
            return;
        }
        let brief = &mut self.job.brief;
        let worktree = format!("{}/", self.context.root().display());
        let refused = turn.transcript.refused_tools.iter();
        brief.record_refusals(refused.map(|call| call.replace(&worktree, "")));
        if turn.outbox.handoff.is_some() {
            brief.handoff = turn.outbox.handoff.take();
        }
        let last_words = text::printable(turn.transcript.last_message.trim());
        let said = turn.outbox.summary.take();
        if said.is_some() {
            brief.summary = said.clone();
        } else if turn.transcript.was_answered && !last_words.is_empty() {
            brief.summary = Some(last_words.clone());
        }
        self.last_agent_message = said.or(Some(last_words)).filter(|words| !words.is_empty());
    }

    /// Returns what is left of the job's budget, if it has one. A job's attempts share its budget.
    fn budget_left(&self) -> Option<f64> {
        Some(self.context.settings.budget_usd? - self.runner.spent_on(&self.job.family_key()))
    }

    fn over_budget(&self) -> StepOutcome {
        let budget = self.context.settings.budget_usd.unwrap_or(0.0);
        StepOutcome::block(
            BlockReason::Budget,
            format!("the run has spent its budget of ${budget:.2}"),
        )
    }
}

fn choice_of(agent: &Agent) -> AgentChoice {
    AgentChoice {
        agent: Some(agent.name.clone()),
        model: agent.model.clone(),
    }
}
