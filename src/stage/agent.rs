//! Running one turn of an agent: giving it the prompt, following its output, and working out the
//! outcome from its events, its exit code and its outbox.

use std::path::Path;
use std::time::Duration;

use super::borrowed_settings::BorrowedSettings;
use super::launch::Launch;
use super::log::Log;
use super::{OutboxContents, StageContext, outbox};
use crate::agents::{Agent, Client, End, Invocation, Outcome, Transcript};
use crate::cancel::Interrupted;
use crate::config::Settings;
use crate::error::Result;
use crate::guard::{self, Rights};
use crate::job::Stage;
use crate::process::{Ending, Stream, Watcher};
use crate::text;

/// How long a client may keep running after its final event before it is stopped.
const LINGER: Duration = Duration::from_secs(10);

/// A custom agent emits no events, so its service is assumed to be up once the agent has run for
/// this long.
const SURELY_AT_WORK: Duration = Duration::from_secs(60);

/// The result of one turn of an agent.
pub struct Turn {
    pub outcome: Outcome,
    pub transcript: Transcript,
    pub outbox: OutboxContents,
}

/// A fact that is reported during a turn, as soon as it is known, since the runner may be killed
/// before the turn ends.
pub enum News<'a> {
    /// The id by which the agent's conversation can be resumed.
    Session(&'a str),
    /// The agent's model has answered, so its service is up.
    Answered,
}

impl StageContext<'_> {
    /// Runs one turn of `agent`, with the file `prompt` as its standard input. `tell` is called
    /// during the turn, at most once for each kind of progress.
    pub fn agent(
        &self,
        stage: Stage,
        agent: &Agent,
        invocation: Invocation,
        prompt: &Path,
        tell: &mut dyn FnMut(News),
    ) -> Result<Turn> {
        let mut log = Log::open(self)?;
        log.heading(&format!("{stage}, round {}: {}", self.round, agent.label()));
        let mut listener = Listener {
            log,
            client: agent.client,
            transcript: Transcript::default(),
            tell,
            has_told_session: false,
            has_told_answer: false,
            idle_timeout: self.settings.idle_timeout.0,
            may_be_queued: !self.settings.wrap.get()?.is_empty(),
        };
        let obstacle = self.obstacle_to_sandbox(stage, agent, &invocation, &mut listener.log)?;
        if let Some(why) = obstacle {
            return Ok(Turn {
                outcome: Outcome::Failed(why),
                transcript: listener.transcript,
                outbox: outbox::collect(self)?,
            });
        }
        let borrowed = match invocation.borrowed_settings {
            Some(path) => BorrowedSettings::link(self, Path::new(path))?,
            None => None,
        };
        let launch = Launch {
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
                Outcome::ChangedSettings(launched.changed_settings)
            }
            (Some(exhausted), ..) => Outcome::Exhausted(exhausted.to_string()),
            (None, Outcome::Done | Outcome::Failed(_), Some(words)) if agent.client.is_none() => {
                Outcome::of_unavailable_file(words)
            }
            (None, outcome, _) => outcome,
        };
        if agent.client.is_none() {
            listener.transcript.last_words = listener.log.last_words();
        }
        Ok(Turn {
            outcome,
            transcript: listener.transcript,
            outbox,
        })
    }

    /// Tests whether a sandbox that the user has enabled in the client can start inside the guard,
    /// and returns an explanation if it can't. Without this test, the user would pay for a turn in
    /// which every command fails.
    fn obstacle_to_sandbox(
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
        let launch = Launch {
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
            Ending::Exited(0) => Ok(None),
            Ending::Cancelled => Err(Interrupted.into()),
            _ => Ok(Some(format!(
                "its settings ask for a sandbox of its own, and that cannot start inside the guard \
                 ({backend})\n{}\nTake the sandbox out of its settings, and the guard stands in for \
                 it. Or rely on that sandbox alone: git config agent.guard off",
                text::tail(&log.last_words(), 500)
            ))),
        }
    }
}

/// Reads an agent's output into the transcript and the log, and sets how long the agent may be
/// silent.
struct Listener<'a> {
    log: Log<'a>,
    /// `None` for a custom agent, whose output is plain text.
    client: Option<&'static Client>,
    transcript: Transcript,
    tell: &'a mut dyn FnMut(News),
    has_told_session: bool,
    has_told_answer: bool,
    idle_timeout: Duration,
    /// Whether the client may still be waiting for a node. Under `wrap`, a scheduler can delay its
    /// start, so the idle timeout doesn't apply until its first event.
    may_be_queued: bool,
}

impl Listener<'_> {
    /// Decides the turn's outcome. A failure that the client reported takes precedence over how its
    /// process ended, since every client can exit with 0 after failing.
    fn outcome(&self, ending: Ending, settings: &Settings) -> Outcome {
        let failed = |how: String| {
            let evidence = format!("{how}\n{}", self.log.last_words());
            Outcome::Failed(evidence.trim_end().to_owned())
        };
        let mut stated = self
            .transcript
            .outcome
            .as_ref()
            .or(self.transcript.trouble.as_ref());
        if ending == Ending::TimedOut && stated == Some(&Outcome::Done) && !self.has_finished() {
            stated = None;
        }
        if let (Ending::Exited(code), Some(client), None | Some(Outcome::Failed(_))) =
            (ending, self.client, stated)
            && let Some(status) = (client.status_of_exit)(code)
        {
            return Outcome::of_error(
                Some(status),
                stated
                    .and_then(Outcome::message)
                    .unwrap_or(&self.log.last_words()),
            );
        }
        match (ending, stated) {
            (Ending::Cancelled | Ending::Halted, _) => Outcome::Stopped,
            (Ending::Exited(code @ 1..), Some(Outcome::Done) | None) => {
                failed(format!("it exited with {code}"))
            }
            (_, Some(outcome)) => outcome.clone(),
            (Ending::TimedOut, None) => {
                Outcome::TimedOut(format!("it did not end within {}", settings.timeout))
            }
            (Ending::Silent, None) => {
                Outcome::TimedOut(format!("it was silent for {}", settings.idle_timeout))
            }
            (Ending::Exited(0), None) if self.client.is_none() => Outcome::Done,
            (Ending::Exited(0), None) => failed("it ended without a result".to_owned()),
        }
    }

    /// Whether the client has sent its final event and is not waiting for any command.
    fn has_finished(&self) -> bool {
        self.transcript.outcome.is_some()
            && !self.transcript.is_busy()
            && self
                .client
                .is_some_and(|client| client.end == End::LastEvent)
    }
}

impl Watcher for Listener<'_> {
    fn lines(&mut self, stream: Stream, lines: &[u8]) {
        let Some(client) = self.client else {
            self.log.output(lines);
            return;
        };
        if stream == Stream::Out {
            self.may_be_queued = false;
        }
        for line in lines.split(|&byte| byte == b'\n') {
            self.transcript.read(client, line);
        }
        if let Some(session) = &self.transcript.session
            && !self.has_told_session
        {
            (self.tell)(News::Session(session));
            self.has_told_session = true;
        }
        let readable = std::mem::take(&mut self.transcript.lines);
        if !readable.is_empty() {
            self.log.output(readable.as_bytes());
        }
    }

    fn tick(&mut self, elapsed: Duration) {
        let is_answered =
            self.transcript.was_answered || (self.client.is_none() && elapsed > SURELY_AT_WORK);
        if is_answered && !self.has_told_answer {
            (self.tell)(News::Answered);
            self.has_told_answer = true;
        }
    }

    fn patience(&self) -> Duration {
        if self.transcript.hopeless {
            Duration::ZERO
        } else if self.has_finished() {
            LINGER.min(self.idle_timeout)
        } else if self.client.is_none() || self.may_be_queued || self.transcript.is_busy() {
            Duration::MAX
        } else {
            self.idle_timeout
        }
    }
}
