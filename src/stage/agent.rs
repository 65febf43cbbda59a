//! One turn of an agent: the prompt goes in, and the true outcome comes out.

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use super::log::Log;
use super::{Launch, OutboxContents, StageContext, outbox};
use crate::agents::{Agent, Client, Outcome, Transcript};
use crate::config::Settings;
use crate::error::Result;
use crate::job::{Stage, Usage};
use crate::process::{Ending, Stream, Watcher};

/// How long a client may stay on after its last event.
const LINGER: Duration = Duration::from_secs(10);

pub struct Turn {
    pub outcome: Outcome,
    pub usage: Usage,
    pub outbox: OutboxContents,
}

impl StageContext<'_> {
    pub fn agent(
        &self,
        stage: Stage,
        agent: &Agent,
        argv: Vec<OsString>,
        prompt: &Path,
    ) -> Result<Turn> {
        let mut log = Log::open(self)?;
        log.heading(&format!("{stage}, round {}: {}", self.round, agent.name));
        let mut listener = Listener {
            log,
            client: agent.client,
            transcript: Transcript::default(),
            idle_timeout: self.settings.idle_timeout.0,
            may_be_queued: !self.settings.wrap.get()?.is_empty(),
        };
        let launch = Launch {
            stage,
            name: &agent.name,
            argv,
            input: prompt,
            timeout: self.settings.timeout,
        };
        let ending = self.launch(launch, &mut listener)?;
        Ok(Turn {
            outcome: listener.outcome(ending, &self.settings),
            usage: listener.transcript.usage,
            outbox: outbox::collect(self)?,
        })
    }
}

struct Listener<'a> {
    log: Log<'a>,
    /// None for a custom agent, whose output is plain text.
    client: Option<&'static Client>,
    transcript: Transcript,
    idle_timeout: Duration,
    /// Under `wrap`, a scheduler may keep the client waiting for a node until its first event.
    may_be_queued: bool,
}

impl Listener<'_> {
    /// What the client said counts for more than how it ended, since all can exit 0 after failing.
    fn outcome(&self, ending: Ending, settings: &Settings) -> Outcome {
        let failed = |how: String| {
            let evidence = format!("{how}\n{}", self.log.last_words());
            Outcome::Failed(evidence.trim_end().to_owned())
        };
        let stated = self
            .transcript
            .outcome
            .as_ref()
            .or(self.transcript.trouble.as_ref());
        match (ending, stated) {
            (Ending::Cancelled, _) => Outcome::Stopped,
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
        let readable = std::mem::take(&mut self.transcript.lines);
        if !readable.is_empty() {
            self.log.output(readable.as_bytes());
        }
    }

    fn patience(&self) -> Duration {
        if self.transcript.hopeless {
            Duration::ZERO
        } else if self.transcript.outcome.is_some() {
            LINGER.min(self.idle_timeout)
        } else if self.client.is_none() || self.may_be_queued {
            Duration::MAX
        } else {
            self.idle_timeout
        }
    }
}
