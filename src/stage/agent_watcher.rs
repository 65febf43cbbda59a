//! Follows an agent's output during its turn, decides when to end the turn, and works out the
//! outcome from its events and its exit code.

use std::time::Duration;

use super::log::Log;
use crate::agents::{AgentOutcome, Client, EndSignal, Meter, Transcript};
use crate::config::Settings;
use crate::error::Result;
use crate::process::{EndReason, OutputWatcher, Stream};

/// How long a client may keep running after its final event before it is stopped.
const EXIT_GRACE_PERIOD: Duration = Duration::from_secs(10);

/// A custom agent emits no events, so its service is assumed to be up once the agent has run for
/// this long.
const ASSUME_ANSWERED_AFTER: Duration = Duration::from_secs(60);

/// A fact that is reported during a turn, as soon as it is known, since the runner may be killed
/// before the turn ends.
pub enum AgentProgress<'a> {
    /// The id by which the agent's conversation can be resumed.
    Session(&'a str),
    /// The agent's model has answered, so its service is up.
    Answered,
}

/// Reads a client's events into the transcript of a turn that has ended.
pub(super) struct EventReader<'a> {
    pub client: Option<&'static Client>,
    pub transcript: &'a mut Transcript,
}

impl OutputWatcher for EventReader<'_> {
    fn lines(&mut self, _stream: Stream, lines: &[u8]) {
        if let Some(client) = self.client {
            for line in lines.split(|&byte| byte == b'\n') {
                client.read_line(line, self.transcript);
            }
        }
    }
}

/// Reads an agent's output into the transcript and the log, and sets how long the agent may be
/// silent.
pub(super) struct AgentWatcher<'a> {
    pub log: Log<'a>,
    /// `None` for a custom agent, whose output is plain text.
    client: Option<&'static Client>,
    pub transcript: Transcript,
    meter: Meter,
    /// The limit of the run for which the turn is being ended.
    cut_off: Option<AgentOutcome>,
    on_progress: &'a mut dyn FnMut(AgentProgress),
    has_reported_session: bool,
    has_reported_answer: bool,
    idle_timeout: Duration,
    /// Whether the client may still be waiting for a node. Under `wrap`, a scheduler can delay its
    /// start, so the idle timeout doesn't apply until its first event.
    may_await_node: bool,
}

impl<'a> AgentWatcher<'a> {
    pub fn new(
        log: Log<'a>,
        client: Option<&'static Client>,
        meter: Meter,
        settings: &Settings,
        on_progress: &'a mut dyn FnMut(AgentProgress),
    ) -> Result<Self> {
        Ok(Self {
            log,
            client,
            transcript: Transcript::default(),
            meter,
            cut_off: None,
            on_progress,
            has_reported_session: false,
            has_reported_answer: false,
            idle_timeout: settings.idle_timeout.0,
            may_await_node: !settings.wrap.get()?.is_empty(),
        })
    }

    /// Decides the turn's outcome. A failure that the client reported takes precedence over how its
    /// process ended, since every client can exit with 0 after failing.
    pub fn outcome(&self, ending: EndReason, settings: &Settings) -> AgentOutcome {
        if let Some(limit) = &self.cut_off
            && ending == EndReason::IdleTimeout
            && !(self.has_finished() && self.transcript.outcome == Some(AgentOutcome::Done))
        {
            return limit.clone();
        }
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

    pub fn read_own_files(&mut self) {
        if let Some(client) = self.client {
            (client.read_own_files)(&mut self.transcript);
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
            // A short tool call may be over by the next tick.
            if self.cut_off.is_none() {
                self.cut_off = self.meter.limit_reached(&self.transcript);
            }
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
        self.read_own_files();
        if self.cut_off.is_none() {
            self.cut_off = self.meter.limit_reached(&self.transcript);
        }
        let is_answered = self.transcript.was_answered
            || (self.client.is_none() && elapsed > ASSUME_ANSWERED_AFTER);
        if is_answered && !self.has_reported_answer {
            (self.on_progress)(AgentProgress::Answered);
            self.has_reported_answer = true;
        }
    }

    fn idle_timeout(&self) -> Duration {
        if self.transcript.should_give_up || self.cut_off.is_some() {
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
