//! Running one turn of an agent: giving it the prompt, following its output, and working out the
//! outcome from its events, its exit code and its outbox.

use std::path::Path;
use std::time::Duration;

use super::borrowed_settings::BorrowedSettings;
use super::launch::StageCommand;
use super::log::Log;
use super::{OutboxContents, StageContext, outbox};
use crate::agents::{Agent, AgentOutcome, Client, EndSignal, Invocation, Transcript};
use crate::cancel::Interrupted;
use crate::config::Settings;
use crate::error::Result;
use crate::guard::{self, Rights};
use crate::job::Stage;
use crate::process::{EndReason, OutputWatcher, Stream};
use crate::text;

/// How long a client may keep running after its final event before it is stopped.
const EXIT_GRACE_PERIOD: Duration = Duration::from_secs(10);

/// A custom agent emits no events, so its service is assumed to be up once the agent has run for
/// this long.
const ASSUME_ANSWERED_AFTER: Duration = Duration::from_secs(60);

/// The result of one turn of an agent.
pub struct AgentTurnResult {
    pub outcome: AgentOutcome,
    pub transcript: Transcript,
    pub outbox: OutboxContents,
}

/// A fact that is reported during a turn, as soon as it is known, since the runner may be killed
/// before the turn ends.
pub enum AgentProgress<'a> {
    /// The id by which the agent's conversation can be resumed.
    Session(&'a str),
    /// The agent's model has answered, so its service is up.
    Answered,
}

impl StageContext<'_> {
    /// Runs one turn of `agent`, with the file `prompt` as its standard input. `tell` is called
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
        let mut listener = AgentWatcher {
            log,
            client: agent.client,
            transcript: Transcript::default(),
            on_progress,
            has_reported_session: false,
            has_reported_answer: false,
            idle_timeout: self.settings.idle_timeout.0,
            may_await_node: !self.settings.wrap.get()?.is_empty(),
        };
        let sandbox_error =
            self.client_sandbox_error(stage, agent, &invocation, &mut listener.log)?;
        if let Some(why) = sandbox_error {
            return Ok(AgentTurnResult {
                outcome: AgentOutcome::Failed(why),
                transcript: listener.transcript,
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
            argv: invocation.argv,
            env: &invocation.env,
            input: prompt,
            timeout: self.settings.timeout,
            rights: Rights::Minimal,
            agent: Some(&invocation.footprint),
        };
        let launched = self.launch(launch, &mut listener)?;
        drop(borrowed);
        let outbox = outbox::collect(self)?;
        let outcome = listener.outcome(launched.ending, &self.settings);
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
            listener.transcript.last_message = listener.log.output_tail();
        }
        Ok(AgentTurnResult {
            outcome,
            transcript: listener.transcript,
            outbox,
        })
    }

    /// Tests whether a sandbox that the user has enabled in the client can start inside the guard,
    /// and returns an explanation if it can't. Without this test, the user would pay for a turn in
    /// which every command fails.
    fn client_sandbox_error(
        &self,
        stage: Stage,
        agent: &Agent,
        invocation: &Invocation,
        log: &mut Log,
    ) -> Result<Option<String>> {
        let (Some(trial), Some(backend)) =
            (&invocation.sandbox_trial, guard::backend(&self.settings)?)
        else {
            return Ok(None);
        };
        let launch = StageCommand {
            stage,
            name: &agent.name,
            argv: trial.clone(),
            env: &invocation.env,
            input: Path::new("/dev/null"),
            timeout: self.settings.timeout,
            rights: Rights::Minimal,
            agent: Some(&invocation.footprint),
        };
        match self.launch(launch, log)?.ending {
            EndReason::Exited(0) => Ok(None),
            EndReason::Cancelled => Err(Interrupted.into()),
            _ => Ok(Some(format!(
                "its settings ask for a sandbox of its own, and that cannot start inside the guard \
                 ({backend})\n{}\nTake the sandbox out of its settings, and the guard stands in for \
                 it. Or rely on that sandbox alone: git config agent.guard off",
                text::tail(&log.output_tail(), 500)
            ))),
        }
    }
}

/// Reads an agent's output into the transcript and the log, and sets how long the agent may be
/// silent.
struct AgentWatcher<'a> {
    log: Log<'a>,
    /// `None` for a custom agent, whose output is plain text.
    client: Option<&'static Client>,
    transcript: Transcript,
    on_progress: &'a mut dyn FnMut(AgentProgress),
    has_reported_session: bool,
    has_reported_answer: bool,
    idle_timeout: Duration,
    /// Whether the client may still be waiting for a node. Under `wrap`, a scheduler can delay its
    /// start, so the idle timeout doesn't apply until its first event.
    may_await_node: bool,
}

impl AgentWatcher<'_> {
    /// Decides the turn's outcome. A failure that the client reported takes precedence over how its
    /// process ended, since every client can exit with 0 after failing.
    fn outcome(&self, ending: EndReason, settings: &Settings) -> AgentOutcome {
        let failed = |how: String| {
            let evidence = format!("{how}\n{}", self.log.output_tail());
            AgentOutcome::Failed(evidence.trim_end().to_owned())
        };
        let mut reported = self
            .transcript
            .outcome
            .as_ref()
            .or(self.transcript.retried_error.as_ref());
        if ending == EndReason::TimedOut
            && reported == Some(&AgentOutcome::Done)
            && !self.has_finished()
        {
            reported = None;
        }
        if let (EndReason::Exited(code), Some(client), None | Some(AgentOutcome::Failed(_))) =
            (ending, self.client, reported)
            && let Some(status) = (client.status_of_exit)(code)
        {
            return AgentOutcome::of_error(
                Some(status),
                reported
                    .and_then(AgentOutcome::message)
                    .unwrap_or(&self.log.output_tail()),
            );
        }
        match (ending, reported) {
            (EndReason::Cancelled | EndReason::StoppedByMonitor, _) => AgentOutcome::Stopped,
            (EndReason::Exited(1), Some(AgentOutcome::Done))
                if self.transcript.has_stale_exit_code =>
            {
                AgentOutcome::Done
            }
            (EndReason::Exited(code @ 1..), Some(AgentOutcome::Done) | None) => {
                failed(format!("it exited with {code}"))
            }
            (_, Some(outcome)) => outcome.clone(),
            (EndReason::TimedOut, None) => {
                AgentOutcome::TimedOut(format!("it did not end within {}", settings.timeout))
            }
            (EndReason::IdleTimeout, None) => {
                AgentOutcome::TimedOut(format!("it was silent for {}", settings.idle_timeout))
            }
            (EndReason::Exited(0), None) if self.client.is_none() => AgentOutcome::Done,
            (EndReason::Exited(0), None) => failed("it ended without a result".to_owned()),
        }
    }

    /// Whether the client has sent its final event and is not waiting for any command.
    fn has_finished(&self) -> bool {
        self.transcript.outcome.is_some()
            && !self.transcript.is_busy()
            && self
                .client
                .is_some_and(|client| client.end == EndSignal::LastEvent)
    }
}

impl OutputWatcher for AgentWatcher<'_> {
    fn lines(&mut self, stream: Stream, lines: &[u8]) {
        let Some(client) = self.client else {
            self.log.output(lines);
            return;
        };
        if stream == Stream::Out {
            self.may_await_node = false;
        }
        for line in lines.split(|&byte| byte == b'\n') {
            client.read_line(line, &mut self.transcript);
        }
        if let Some(session) = &self.transcript.session
            && !self.has_reported_session
        {
            (self.on_progress)(AgentProgress::Session(session));
            self.has_reported_session = true;
        }
        let readable = std::mem::take(&mut self.transcript.lines);
        if !readable.is_empty() {
            self.log.output(readable.as_bytes());
        }
    }

    fn tick(&mut self, elapsed: Duration) {
        let is_answered = self.transcript.was_answered
            || (self.client.is_none() && elapsed > ASSUME_ANSWERED_AFTER);
        if is_answered && !self.has_reported_answer {
            (self.on_progress)(AgentProgress::Answered);
            self.has_reported_answer = true;
        }
    }

    fn idle_timeout(&self) -> Duration {
        if self.transcript.should_give_up {
            Duration::ZERO
        } else if self.has_finished() {
            EXIT_GRACE_PERIOD.min(self.idle_timeout)
        } else if self.client.is_none() || self.may_await_node || self.transcript.is_busy() {
            Duration::MAX
        } else {
            self.idle_timeout
        }
    }
}
