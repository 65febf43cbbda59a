//! Running an agent's stage: choosing the agent or a fallback, keeping to the run's limits, and
//! handling failures.

use std::sync::Arc;

use jiff::Timestamp;

use super::budget::Budget;
use super::conversation::TurnTerms;
use super::holdoff::{Admission, Holdoff, HoldoffFile};
use super::{Run, RunPause, StepOutcome};
use crate::agents::{
    Agent, AgentChoice, AgentOutcome, Unavailable, UnavailableCause, past_reserve,
};
use crate::cancel::{Interrupted, TICK};
use crate::config::{OnLimit, Reserve};
use crate::error::Result;
use crate::git::Oid;
use crate::history::OwnChange;
use crate::job::{BlockReason, Job, Stage};
use crate::stage::{AgentTurnResult, OutboxContents};
use crate::store::{Event, HoldoffWait, UsageLog};
use crate::text;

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
            if self.runner.login_error(&agent.name).is_some() {
                continue;
            }
            let holdoff_file = self
                .runner
                .holdoff_file(&self.context.project.store, &agent.label());
            loop {
                let runner = self.runner;
                let cancel = self.context.project.cancel();
                let job_budget = self.job_budget();
                job_budget.expect_parallel_turns(self.unfinished_attempts()?);
                let job_share = job_budget.take_share(cancel)?;
                let share = runner.budget.take_share(cancel)?;
                let Some(share) = share.filter(|_| runner.limit_reached().is_none()) else {
                    return Ok(TurnEnd::CutShort(StepOutcome::Pause(RunPause::Ended)));
                };
                let Some(job_share) = job_share else {
                    return Ok(TurnEnd::CutShort(self.over_budget()));
                };
                let retry_lock = match holdoff_file.admit()? {
                    Admission::Free => None,
                    Admission::Retry(lock) => Some(lock),
                    // Another job is finding out whether the trouble is over. That is worth waiting
                    // for even if trouble itself is not.
                    Admission::HeldOff(holdoff)
                        if self.context.settings.on_limit == OnLimit::Stop
                            && holdoff_file.is_unconfirmed(&holdoff) =>
                    {
                        self.context.project.cancel().sleep(TICK)?;
                        continue;
                    }
                    Admission::HeldOff(holdoff) => {
                        held_off.push((agent.label(), holdoff));
                        break;
                    }
                };
                if let Some(why) = self.known_to_be_past_reserve(agent)? {
                    self.hold_off(&holdoff_file, agent, why)?;
                    continue;
                }
                if agent.label() != own.label() {
                    self.context.project.emit(Event::FallingBack {
                        job: &self.job.id,
                        from: &own.label(),
                        to: &agent.label(),
                    });
                }
                let terms = TurnTerms {
                    stage,
                    agent,
                    changes,
                    budget_usd: share.usd.into_iter().chain(job_share.usd).reduce(f64::min),
                    holdoff_under_retry: retry_lock.as_ref().map(|_| &holdoff_file),
                };
                let turn = self.resume_or_start(&terms)?;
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
                    // The next pass finds out whether any budget is left for the turn to go on with.
                    AgentOutcome::OverBudget => {}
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
            AgentOutcome::OverOwnBudget => StepOutcome::block(
                BlockReason::Budget,
                format!("{who} has reached the cost limit that its 'args' set"),
            ),
            AgentOutcome::BrokenOff(cause) => StepOutcome::block(
                BlockReason::Agent,
                format!(
                    "{who} broke off its work {} times, the last because {cause}",
                    BREAKS_LIMIT + 1
                ),
            ),

            failure => StepOutcome::block(
                BlockReason::Agent,
                format!("{who} failed: {}", failure.message().unwrap_or_default()),
            ),
        };
        Ok(TurnEnd::CutShort(next))
    }

    /// Returns a usage limit if the agent's windows, as last reported, leave only the reserve.
    fn known_to_be_past_reserve(&self, agent: &Agent) -> Result<Option<Unavailable>> {
        if !self.reserve().is_set() {
            return Ok(None);
        }
        let windows = UsageLog::read(&self.context.project.store)?.windows_of(&agent.name);
        Ok(past_reserve(&windows, self.reserve()))
    }

    pub(super) fn reserve(&self) -> Reserve {
        self.runner.reserve.unwrap_or(self.context.settings.reserve)
    }

    /// Returns the budget of the job, which its attempts share.
    pub(super) fn job_budget(&self) -> Arc<Budget> {
        self.runner
            .budget_of(self.job.family_key(), self.context.settings.budget_usd)
    }

    /// Counts the attempts that share this one's budget and may still need some of it.
    fn unfinished_attempts(&self) -> Result<usize> {
        let store = &self.context.project.store;
        let Some(parent) = &self.job.attempt_of else {
            return Ok(1);
        };
        let mut count = 0;
        for summary in store
            .find_by_key(parent)?
            .map(|parent| parent.attempts)
            .unwrap_or_default()
        {
            let is_unfinished =
                |attempt: Job| !attempt.progress.is_ready() && attempt.progress.blocked().is_none();
            count += usize::from(store.find_by_key(&summary.job)?.is_some_and(is_unfinished));
        }
        Ok(count)
    }

    fn over_budget(&self) -> StepOutcome {
        let budget = self.context.settings.budget_usd.unwrap_or(0.0);
        StepOutcome::block(
            BlockReason::Budget,
            format!("the run has spent its budget of ${budget:.2}"),
        )
    }
}
