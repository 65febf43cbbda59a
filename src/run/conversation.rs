//! One turn of one agent: resuming or starting its conversation, and recording what it did and used.

use super::holdoff::HoldoffFile;
use super::{Run, Session, prompt};
use crate::agents::{Agent, AgentChoice, AgentOutcome, Meter, Transcript, TurnRequest, Usage};
use crate::error::Result;
use crate::history::OwnChange;
use crate::job::{Stage, StageRecord};
use crate::stage::{AgentProgress, AgentTurnResult};
use crate::store::{Event, OptionalOperation, UsageLog};
use crate::{files, text};

/// Who takes a turn, about what, and within which limits.
#[derive(Clone, Copy)]
pub(super) struct TurnTerms<'a> {
    pub stage: Stage,
    pub agent: &'a Agent,
    /// The changes that the agent is to judge.
    pub changes: &'a [OwnChange],
    pub budget_usd: Option<f64>,
    /// The agent's holdoff, if this turn is to find out whether that is over.
    pub holdoff_under_retry: Option<&'a HoldoffFile>,
}

impl Run<'_> {
    /// Resumes the stage's interrupted conversation if it was with the same agent and about the
    /// same commit, and otherwise starts a new one.
    pub(super) fn resume_or_start(&mut self, terms: &TurnTerms) -> Result<AgentTurnResult> {
        let TurnTerms {
            stage,
            agent,
            changes,
            ..
        } = *terms;
        if let Some(session) = Session::last(&self.context.records_dir, stage)?
            && session.is_cut_off
            && session.agent == choice_of(agent)
            && session.commit.as_ref() == changes.first().map(|change| &change.tip)
        {
            let turn = self.take_turn(terms, Some(session))?;
            // A failure before any answer from the model means that the client has lost the
            // conversation. Any other outcome stands.
            if turn.transcript.was_answered || !matches!(turn.outcome, AgentOutcome::Failed(_)) {
                return Ok(turn);
            }
            self.context
                .log_message("the conversation cannot be resumed, so a new one begins")?;
        }
        self.take_turn(terms, None)
    }

    /// Runs the agent once, and records its prompt, its session and its usage.
    fn take_turn(
        &mut self,
        terms: &TurnTerms,
        earlier: Option<Session>,
    ) -> Result<AgentTurnResult> {
        let TurnTerms {
            stage,
            agent,
            changes,
            holdoff_under_retry,
            ..
        } = *terms;
        let project = self.context.project;
        let records = self.context.records_dir.clone();
        let mut prompt = prompt::render(&self.context, self.job, stage, changes)?;
        if earlier.is_some() || self.last_break.is_some() {
            prompt.insert_str(0, &prompt::resume_preamble(self.last_break)?);
        }
        let counted = earlier
            .as_ref()
            .map_or(Usage::default(), |session| session.counted);
        let meter = Meter::new(agent, counted, terms.budget_usd, self.reserve());
        // OpenSpec's own command finds the change only in the directory where the client starts.
        let openspec = self.job.openspec_change();
        let can_apply = stage == Stage::Code
            && self.job.brief.openspec
            && openspec.package.as_os_str().is_empty();
        let mut readable = project.memory().folders();
        readable.extend(
            Some(project.store.attachments_folder(self.job)).filter(|folder| folder.exists()),
        );
        let invocation = agent.unattended_invocation(TurnRequest {
            prompt,
            checkout: project.repo.home(),
            worktree: self.context.root(),
            scratch: self.context.scratch()?.folder(),
            readable,
            writable: self.context.writable_folders()?,
            is_guarded: self.context.settings.is_guarded(),
            meter,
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
            cost_usd: None,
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
        } else if turn.transcript.was_answered {
            self.last_break = None;
        }
        if let Some(session) = &mut session {
            session.record_totals(turn.transcript.usage);
            session.is_cut_off = turn.outcome.can_resume();
            session.save(&records, stage)?;
        }
        if turn.outcome == AgentOutcome::OverBudget && !meter.is_budget_spent(&turn.transcript) {
            turn.outcome = AgentOutcome::OverOwnBudget;
        }
        self.record_usage(agent, &turn.transcript, meter.usage(&turn.transcript));
        self.record_report(stage, &mut turn);
        self.save()?;
        Ok(turn)
    }

    fn record_usage(&mut self, agent: &Agent, transcript: &Transcript, usage: Usage) {
        let project = self.context.project;
        let usd = usage.cost_usd.unwrap_or(0.0);
        self.runner.budget.spend(usd);
        self.job_budget().spend(usd);
        self.run_record().usage += usage;
        if let Some(record) = self.run_record().stages.last_mut() {
            record.model = transcript.model.clone().or(record.model.take());
            record.cost_usd = usage.cost_usd;
        }
        let logged = UsageLog::add(&project.store, &agent.name, usage, &transcript.windows);
        project.warn_on_error(OptionalOperation::SaveRecord(&self.job.id), logged);

        // A client that can report windows has none when it runs on an API key.
        if self.reserve().is_set()
            && agent.reports_windows()
            && transcript.was_answered
            && transcript.windows.is_empty()
            && self.runner.note_no_windows(&agent.name)
        {
            project.emit(Event::NoWindows(&agent.name));
        }
    }

    /// Records the code agent's handoff notes, its summary and the tools that it was refused.
    fn record_report(&mut self, stage: Stage, turn: &mut AgentTurnResult) {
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
}

fn choice_of(agent: &Agent) -> AgentChoice {
    AgentChoice {
        agent: Some(agent.name.clone()),
        model: agent.model.clone(),
    }
}
