//! Running an agent's turn: choosing the agent or a fallback, resuming or starting its
//! conversation, and handling its failures.

use jiff::Timestamp;

use super::holdoff::{Admission, Gatekeeper, Holdoff};
use super::prompt;
use super::{Next, Pause, Run, Session};
use crate::agents::{Agent, Cause, Choice, Outcome, Request, Unavailable};
use crate::cancel::Interrupted;
use crate::config::OnLimit;
use crate::error::Result;
use crate::git::Oid;
use crate::job::{Chore, Event, Holdup, Reason, Stage, StageRecord, Usage};
use crate::stage::{News, OutboxContents, Turn};
use crate::status::OwnChange;
use crate::{files, memory, text};

/// How an agent's turn ended.
pub(super) enum TurnEnd {
    /// The agent finished, and left this in its outbox.
    Answered(OutboxContents),
    /// No agent finished the stage. The step should return this result.
    CutShort(Next),
}

impl Run<'_> {
    /// Runs a read-only stage: the agent reads, answers in the outbox, and has its edits undone.
    /// Review, verify, planning and judging all use this. The worktree must be at `commit`. If the
    /// agent asks a question, the result blocks the job.
    pub(super) fn consult(
        &mut self,
        stage: Stage,
        agent: &Agent,
        commit: &Oid,
        changes: &[OwnChange],
    ) -> Result<TurnEnd> {
        let mut end = self.inspect(stage, commit, |run| run.turn(stage, agent, changes))?;
        if let TurnEnd::Answered(outbox) = &mut end
            && let Some(question) = outbox.question.take()
        {
            return Ok(TurnEnd::CutShort(Next::block(Reason::Question, question)));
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
        let roles = &self.terms.roles;
        let mut agents = vec![own];
        if !stage.is_the_code_agents() || roles.choice == Choice::default() {
            agents.extend(
                roles
                    .fallback
                    .iter()
                    .filter(|other| other.label() != own.label()),
            );
        }

        let mut held_off = Vec::new();
        let mut has_tried = false;
        for &agent in &agents {
            if self.night.curfew().is_some() {
                return Ok(TurnEnd::CutShort(Next::Pause(Pause::Ended)));
            }
            if self.budget_left().is_some_and(|left| left <= 0.0) {
                return Ok(TurnEnd::CutShort(self.over_budget()));
            }
            if self.night.refusal_of(&agent.name).is_some() {
                continue;
            }
            let gatekeeper = Gatekeeper::of(
                &self.context.project.store,
                &agent.label(),
                self.night.began,
            );
            loop {
                let trial = match gatekeeper.admit()? {
                    Admission::Free => None,
                    Admission::Trial(lock) => Some(lock),
                    Admission::Refused(holdoff) => {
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
                    trial.as_ref().map(|_| &gatekeeper),
                )?;
                match turn.outcome {
                    Outcome::Unavailable(why) => {
                        self.hold_off(&gatekeeper, agent, why)?;
                        has_tried = true;
                    }
                    Outcome::LoggedOut(message) => {
                        gatekeeper.lift()?;
                        self.night.log_out(&agent.name, message);
                        break;
                    }
                    _ => return self.conclude_turn(stage, agent, turn),
                }
            }
        }
        Ok(TurnEnd::CutShort(
            self.without_an_agent(stage, own, held_off, has_tried),
        ))
    }

    fn hold_off(&self, gatekeeper: &Gatekeeper, agent: &Agent, why: Unavailable) -> Result<()> {
        let message = why.message.clone();
        if gatekeeper.hold_off(why)? {
            self.context.project.emit(Event::Unavailable {
                job: self.job,
                agent: &agent.label(),
                message: &message,
            });
        }
        Ok(())
    }

    /// Decides what to do when no agent can run the stage now: wait for one, or block the job.
    fn without_an_agent(
        &self,
        stage: Stage,
        own: &Agent,
        held_off: Vec<(String, Holdoff)>,
        has_tried: bool,
    ) -> Next {
        let Some((label, first)) = held_off.iter().min_by_key(|(_, holdoff)| holdoff.next_try)
        else {
            let why = self.night.refusal_of(&own.name).unwrap_or_default();
            return Next::block(
                Reason::Login,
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
                    .max(self.night.began)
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
                Cause::Limit => "hit a limit",
                Cause::Outage => "met an outage",
            };
            return Next::block(
                Reason::Limit,
                format!("the {stage} agent '{label}' {what}: {}", first.why.message),
            );
        }
        Next::Pause(Pause::HeldUp(Holdup {
            agents: held_off.iter().map(|(label, _)| label.clone()).collect(),
            cause: first.why.cause,
            until: first.next_try,
            deadline,
            has_tried,
        }))
    }

    fn conclude_turn(&mut self, stage: Stage, agent: &Agent, turn: Turn) -> Result<TurnEnd> {
        let who = format!("the {stage} agent '{}'", agent.name);
        let next = match turn.outcome {
            Outcome::Done => return Ok(TurnEnd::Answered(turn.outbox)),
            Outcome::Stopped => return Err(Interrupted.into()),
            Outcome::TimedOut(why) => {
                Next::block(Reason::Timeout, format!("{who} was stopped: {why}"))
            }
            Outcome::Exhausted(why) => {
                Next::block(Reason::Resources, format!("{who} was stopped: {why}"))
            }
            Outcome::ChangedSettings(paths) => Next::block(
                Reason::Agent,
                format!(
                    "the settings of {who} changed during its turn: {}\nThey also apply outside the \
                     guard, so look at them before you use that client. If you made the change, \
                     run the job again.",
                    text::listed(paths)
                ),
            ),
            Outcome::OverBudget => self.over_budget(),
            failure => Next::block(
                Reason::Agent,
                format!("{who} failed: {}", failure.message().unwrap_or_default()),
            ),
        };
        Ok(TurnEnd::CutShort(next))
    }

    /// Resumes the stage's interrupted conversation if it was with the same agent and about the
    /// same commit, and otherwise starts a new one. `on_trial` is given if this turn is the retry
    /// of an agent that is held off.
    fn resume_or_start(
        &mut self,
        stage: Stage,
        agent: &Agent,
        changes: &[OwnChange],
        on_trial: Option<&Gatekeeper>,
    ) -> Result<Turn> {
        if let Some(session) = Session::last(&self.context.records, stage)?
            && session.is_cut_off
            && session.agent == choice_of(agent)
            && session.commit.as_ref() == changes.first().map(|change| &change.tip)
        {
            let turn = self.take_turn(stage, agent, changes, Some(session), on_trial)?;
            // A failure before any answer from the model means that the client has lost the
            // conversation. Any other outcome stands.
            if turn.transcript.was_answered || !matches!(turn.outcome, Outcome::Failed(_)) {
                return Ok(turn);
            }
            self.context
                .note("the conversation cannot be resumed, so a new one begins")?;
        }
        self.take_turn(stage, agent, changes, None, on_trial)
    }

    /// Runs the agent once, and records its prompt, its session and its usage.
    fn take_turn(
        &mut self,
        stage: Stage,
        agent: &Agent,
        changes: &[OwnChange],
        earlier: Option<Session>,
        on_trial: Option<&Gatekeeper>,
    ) -> Result<Turn> {
        let project = self.context.project;
        let records = self.context.records.clone();
        let mut prompt = prompt::write(&self.context, self.job, stage, changes)?;
        if earlier.is_some() {
            prompt.insert_str(0, include_str!("prompts/resume.md"));
        }
        let counted = earlier
            .as_ref()
            .map_or(Usage::default(), |session| session.counted);
        // OpenSpec's own command finds the change only in the directory where the client starts.
        let openspec = self.job.change();
        let can_apply = stage == Stage::Code
            && self.job.brief.openspec
            && openspec.package.as_os_str().is_empty();
        let invocation = agent.unattended(Request {
            prompt,
            checkout: project.repo.home(),
            worktree: self.context.root(),
            scratch: self.context.scratch()?.folder(),
            notes: memory::folders(project),
            writable: self.context.writable_folders()?,
            is_guarded: self.context.settings.is_guarded(),
            budget_usd: self
                .budget_left()
                .map(|left| left + counted.cost_usd.unwrap_or(0.0)),
            change: can_apply.then_some(&openspec.id),
            resume: earlier.as_ref().map(|session| session.id.as_str()),
        })?;
        let prompts = records.join(format!("runs/{}", self.job.runs.len()));
        let file = prompts.join(format!(
            "{:02}-{stage}.md",
            files::children(&prompts)?.len() + 1
        ));
        files::write(&file, &invocation.prompt)?;
        let round = self.job.state().round();
        self.record().rounds = self.job.state().rounds();
        self.record().stages.push(StageRecord {
            stage,
            round,
            agent: agent.name.clone(),
            model: agent.model.clone(),
            resumed: earlier.is_some(),
        });
        self.save()?;

        let mut session = earlier;
        let mut take_news = |news: News| {
            let noted = match news {
                News::Session(id) => session
                    .insert(Session {
                        id: id.to_owned(),
                        agent: choice_of(agent),
                        commit: changes.first().map(|change| change.tip.clone()),
                        counted,
                        is_cut_off: true,
                    })
                    .save(&records, stage),
                News::Answered => on_trial.map_or(Ok(()), Gatekeeper::lift),
            };
            project.tolerate(Chore::SaveRecord(&self.job.id), noted);
        };
        let mut turn = self
            .context
            .agent(stage, agent, invocation, &file, &mut take_news)?;

        let is_cut_off = matches!(
            turn.outcome,
            Outcome::Stopped | Outcome::Unavailable(_) | Outcome::LoggedOut(_)
        );
        if !is_cut_off && let Some(gatekeeper) = on_trial {
            gatekeeper.lift()?;
        }
        let mut usage = turn.transcript.usage;
        if let (Some(session), Some(client)) = (&mut session, agent.client) {
            usage = session.count(usage, client.cumulative);
            session.is_cut_off = is_cut_off;
            session.save(&records, stage)?;
        }
        self.note_turn(stage, &mut turn, usage);
        self.save()?;
        Ok(turn)
    }

    /// Records a turn's usage and model, and the code agent's handoff notes and summary.
    fn note_turn(&mut self, stage: Stage, turn: &mut Turn, usage: Usage) {
        self.night
            .spend(self.job.family(), usage.cost_usd.unwrap_or(0.0));
        self.record().usage += usage;
        if let Some(record) = self.record().stages.last_mut()
            && turn.transcript.model.is_some()
        {
            record.model = turn.transcript.model.clone();
        }
        if !stage.is_the_code_agents() {
            return;
        }
        let brief = &mut self.job.brief;
        if turn.outbox.handoff.is_some() {
            brief.handoff = turn.outbox.handoff.take();
        }
        let last_words = text::printable(turn.transcript.last_words.trim());
        let said = turn.outbox.summary.take();
        if said.is_some() {
            brief.summary = said.clone();
        } else if turn.transcript.was_answered && !last_words.is_empty() {
            brief.summary = Some(last_words.clone());
        }
        self.last_words = said.or(Some(last_words)).filter(|words| !words.is_empty());
    }

    /// Returns what is left of the job's budget, if it has one. A job's attempts share its budget.
    fn budget_left(&self) -> Option<f64> {
        Some(self.context.settings.budget_usd? - self.night.spent_on(&self.job.family()))
    }

    fn over_budget(&self) -> Next {
        let budget = self.context.settings.budget_usd.unwrap_or(0.0);
        Next::block(
            Reason::Budget,
            format!("the run has spent its budget of ${budget:.2}"),
        )
    }
}

fn choice_of(agent: &Agent) -> Choice {
    Choice {
        agent: Some(agent.name.clone()),
        model: agent.model.clone(),
    }
}
