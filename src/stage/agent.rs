//! Running one turn of an agent: starting it with its prompt, and collecting its outcome, its usage
//! and its outbox.

use std::ffi::OsString;
use std::path::Path;

use jiff::Timestamp;

use super::agent_watcher::{AgentProgress, AgentWatcher, EventReader};
use super::borrowed_settings::BorrowedSettings;
use super::launch::StageCommand;
use super::log::Log;
use super::{OutboxContents, StageContext, WrapperFailed, outbox};
use crate::agents::{Agent, AgentOutcome, Invocation, Transcript};
use crate::cancel::Interrupted;
use crate::config::Period;
use crate::error::Result;
use crate::guard::{self, Rights};
use crate::job::Stage;
use crate::process::EndReason;
use crate::text;

/// The result of one turn of an agent.
pub struct AgentTurnResult {
    pub outcome: AgentOutcome,
    pub transcript: Transcript,
    pub outbox: OutboxContents,
}

impl StageContext<'_> {
    /// Runs one turn of `agent`, with the file `prompt` as its standard input. `on_progress` is called
    /// during the turn, at most once for each kind of progress.
    pub fn run_agent(
        &self,
        stage: Stage,
        agent: &Agent,
        invocation: Invocation,
        prompt: &Path,
        on_progress: &mut dyn FnMut(AgentProgress),
    ) -> Result<AgentTurnResult> {
        let mut log = Log::open(self)?;
        log.heading(&format!("{stage}, round {}: {}", self.round, agent.label()));
        let mut watcher = AgentWatcher::new(
            log,
            agent.client,
            invocation.meter,
            &self.settings,
            on_progress,
        )?;
        let sandbox_error =
            self.client_sandbox_error(stage, agent, &invocation, &mut watcher.log)?;
        if let Some(outcome) = sandbox_error {
            return Ok(AgentTurnResult {
                outcome,
                transcript: watcher.transcript,
                outbox: outbox::collect(self)?,
            });
        }
        let borrowed = match invocation.borrowed_settings {
            Some(path) => BorrowedSettings::link(self, Path::new(path))?,
            None => None,
        };
        let launch = StageCommand {
            stage,
            name: &agent.name,
            argv: invocation.argv.clone(),
            env: &invocation.env,
            input: prompt,
            timeout: self.settings.timeout,
            rights: Rights::Minimal,
            agent: Some(&invocation.footprint),
        };
        let began = Timestamp::now();
        let launched = self.launch(&launch, &mut watcher)?;
        drop(borrowed);
        let outbox = outbox::collect(self)?;
        let outcome = match launched.wrapper_failure {
            Some(failure) => outage(&failure),
            None => watcher.outcome(launched.ending, &self.settings),
        };
        let outcome = match (launched.exhausted, outcome, &outbox.unavailable) {
            _ if !launched.changed_settings.is_empty() => {
                AgentOutcome::ChangedSettings(launched.changed_settings)
            }
            (Some(exhausted), ..) => AgentOutcome::ResourcesExhausted(exhausted.to_string()),
            (None, AgentOutcome::Done | AgentOutcome::Failed(_), Some(words))
                if agent.client.is_none() =>
            {
                AgentOutcome::of_unavailable_file(words)
            }
            (None, outcome, _) => outcome,
        };
        if agent.client.is_none() {
            watcher.transcript.last_message = watcher.log.output_tail();
            watcher.transcript.usage.cost_usd = outbox.cost_usd;
        }
        watcher.read_own_files();
        if outcome != AgentOutcome::Stopped
            && let Some(query) = agent.subagent_query(&watcher.transcript, began)
        {
            let query = helper_command(stage, "counting its subagents' cost", query, &invocation);
            let mut reader = EventReader {
                client: agent.client,
                transcript: &mut watcher.transcript,
            };
            if !self
                .launch(&query, &mut reader)
                .is_ok_and(|answer| answer.ending == EndReason::Exited(0))
            {
                self.log_message("its subagents' cost could not be read, and is not counted")?;
            }
        }
        Ok(AgentTurnResult {
            outcome,
            transcript: watcher.transcript,
            outbox,
        })
    }

    /// Tests whether a sandbox that the user has enabled in the client can start inside the guard,
    /// and returns the turn's outcome if it can't. Without this test, the user would pay for a turn in
    /// which every command fails.
    fn client_sandbox_error(
        &self,
        stage: Stage,
        agent: &Agent,
        invocation: &Invocation,
        log: &mut Log,
    ) -> Result<Option<AgentOutcome>> {
        let (Some(trial), Some(backend)) =
            (&invocation.sandbox_trial, guard::backend(&self.settings)?)
        else {
            return Ok(None);
        };
        let launch = StageCommand {
            timeout: self.settings.timeout,
            ..helper_command(stage, &agent.name, trial.clone(), invocation)
        };
        let launched = self.launch(&launch, log)?;
        if let Some(failure) = &launched.wrapper_failure {
            return Ok(Some(outage(failure)));
        }
        match launched.ending {
            EndReason::Exited(0) => Ok(None),
            EndReason::Cancelled => Err(Interrupted.into()),
            _ => Ok(Some(AgentOutcome::Failed(format!(
                "its settings ask for a sandbox of its own, and that cannot start inside the guard \
                 ({backend})\n{}\nRemove the sandbox from the agent's settings, and rely on the \
                 guard. Or rely on that sandbox alone: git config agent.guard off",
                text::tail(&log.output_tail(), 500)
            )))),
        }
    }
}

fn outage(failure: &WrapperFailed) -> AgentOutcome {
    AgentOutcome::of_error(Some(503), &failure.to_string())
}

/// Returns a short command that runs with the same rights and environment as the agent's turn.
fn helper_command<'a>(
    stage: Stage,
    name: &'a str,
    argv: Vec<OsString>,
    invocation: &'a Invocation,
) -> StageCommand<'a> {
    StageCommand {
        stage,
        name,
        argv,
        env: &invocation.env,
        input: Path::new("/dev/null"),
        timeout: Period::minutes(10),
        rights: Rights::Minimal,
        agent: Some(&invocation.footprint),
    }
}
