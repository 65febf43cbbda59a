//! One turn of an agent: the prompt goes in, and the true outcome comes out.

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use super::log::Log;
use super::{Launch, Post, Site, outbox};
use crate::agents::{Agent, Client, Outcome, Transcript};
use crate::error::Result;
use crate::job::{Stage, Usage};
use crate::process::{Ending, Stream, Watcher};

/// How long a client may stay on after its last event.
const LINGER: Duration = Duration::from_secs(10);

pub struct Turn {
    /// None if the run was stopped.
    pub outcome: Option<Outcome>,
    pub usage: Usage,
    pub post: Post,
}

impl Site<'_> {
    pub fn agent(
        &self,
        stage: Stage,
        agent: &Agent,
        argv: Vec<OsString>,
        prompt: &Path,
    ) -> Result<Turn> {
        let (timeout, idle) = (self.settings.timeout, self.settings.idle_timeout);
        let mut listener = Listener {
            log: Log::open(self)?,
            client: agent.client,
            transcript: Transcript::default(),
            idle: idle.0,
            // A scheduler may keep the client waiting for a node.
            under_way: self.settings.wrap.get()?.is_empty(),
        };
        listener.log.heading(&format!(
            "{stage}, round {}: {}",
            self.round.max(1),
            agent.name
        ));
        let launch = Launch {
            stage,
            what: &agent.name,
            argv,
            input: prompt,
            timeout: timeout.0,
        };
        let ending = self.launch(launch, &mut listener)?;

        let Listener {
            log, transcript, ..
        } = listener;
        let failed = |how: &str| {
            Outcome::Failed(format!("{how}\n{}", log.last_words()).trim_end().to_owned())
        };
        let outcome = match (ending, transcript.outcome, transcript.trouble) {
            (Ending::Cancelled, ..) => None,
            (Ending::Exited(code @ 1..), Some(Outcome::Done), _) => {
                Some(failed(&format!("it exited with {code}")))
            }
            (_, Some(outcome), _) | (_, None, Some(outcome)) => Some(outcome),
            (Ending::TimedOut, ..) => Some(Outcome::TimedOut(format!(
                "it did not end within {timeout}"
            ))),
            (Ending::Silent, ..) => Some(Outcome::TimedOut(format!("it was silent for {idle}"))),
            (Ending::Exited(0), ..) if agent.client.is_none() => Some(Outcome::Done),
            (Ending::Exited(0), ..) => Some(failed("it ended without a result")),
            (Ending::Exited(code), ..) => Some(failed(&format!("it exited with {code}"))),
        };
        Ok(Turn {
            outcome,
            usage: transcript.usage,
            post: outbox::collect(self)?,
        })
    }
}

struct Listener<'a> {
    log: Log<'a>,
    client: Option<&'static Client>,
    transcript: Transcript,
    idle: Duration,
    under_way: bool,
}

impl Watcher for Listener<'_> {
    fn lines(&mut self, stream: Stream, lines: &[u8]) {
        let Some(client) = self.client else {
            return self.log.output(lines);
        };
        self.under_way |= stream == Stream::Out;
        lines
            .split(|&byte| byte == b'\n')
            .for_each(|line| self.transcript.read(client, line));
        if !self.transcript.lines.is_empty() {
            self.log
                .output(std::mem::take(&mut self.transcript.lines).as_bytes());
        }
    }

    fn patience(&self) -> Duration {
        if self.transcript.hopeless {
            Duration::ZERO
        } else if self.transcript.outcome.is_some() {
            LINGER.min(self.idle)
        } else if self.client.is_some() && self.under_way {
            self.idle
        } else {
            Duration::MAX
        }
    }
}
