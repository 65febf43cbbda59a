//! JSON-RPC with an agent's process, one message a line on its standard input and output.

use std::ffi::OsString;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, SyncSender};

use serde_json::{Value, json};

use crate::cancel::TICK;
use crate::error::{Result, refusal, refuse};
use crate::process;
use crate::text::{self, MIB};

const MESSAGE_LIMIT: usize = 16 * MIB;

/// How many lines that aren't messages are passed over. Agents and their launchers print banners.
const STRAY_LINES_LIMIT: usize = 100;

pub(super) struct Connection {
    agent: Child,
    outgoing: Sender<Value>,
    incoming: Receiver<Result<Value>>,
}

impl Connection {
    /// Starts the agent. Each direction has a thread, so that an agent which stops reading or
    /// writing can't keep the bridge from noticing a signal.
    pub fn start(program: &OsString, args: &[OsString]) -> Result<Self> {
        let mut agent = Command::new(program)
            .args(args)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .map_err(|why| refusal!("cannot run '{}': {why}", program.display()))?;
        let mut input = agent.stdin.take().expect("it is piped");
        let output = agent.stdout.take().expect("it is piped");

        let (outgoing, to_write) = mpsc::channel::<Value>();
        std::thread::spawn(move || {
            to_write
                .iter()
                .try_for_each(|message| input.write_all(format!("{message}\n").as_bytes()))
        });
        let (received, incoming) = mpsc::sync_channel(1);
        std::thread::spawn(move || {
            if let Err(error) = read_messages(output, &received) {
                let _ = received.send(Err(error));
            }
        });
        Ok(Self {
            agent,
            outgoing,
            incoming,
        })
    }

    /// Sends a request, a notification or a response. If the agent has gone, `receive` says so.
    pub fn send(&self, mut message: Value) {
        message["jsonrpc"] = json!("2.0");
        let _ = self.outgoing.send(message);
    }

    /// Waits a moment for the next message.
    pub fn receive(&mut self) -> Result<Option<Value>> {
        match self.incoming.recv_timeout(TICK) {
            Ok(message) => return message.map(Some),
            Err(RecvTimeoutError::Disconnected) => std::thread::sleep(TICK),
            Err(RecvTimeoutError::Timeout) => {}
        }
        // The output is no sign of life, since a process that the agent started may hold it open.
        match (self.agent.try_wait()?, self.incoming.try_recv()) {
            (_, Ok(message)) => message.map(Some),
            (Some(status), _) => refuse!(
                "it exited with {} before it had answered",
                process::exit_code(status)
            ),
            (None, _) => Ok(None),
        }
    }

    /// Closes the agent's input, and gives it a second to save its session and exit. The stage's
    /// supervisor ends whatever is left.
    pub fn close(mut self) {
        drop((self.outgoing, self.incoming));
        let began = std::time::Instant::now();
        while began.elapsed().as_secs() < 1 && matches!(self.agent.try_wait(), Ok(None)) {
            std::thread::sleep(TICK);
        }
    }
}

fn read_messages(output: ChildStdout, received: &SyncSender<Result<Value>>) -> Result<()> {
    let mut reader = BufReader::new(output);
    let mut stray_lines = 0;
    loop {
        let mut line = Vec::new();
        match reader
            .by_ref()
            .take(MESSAGE_LIMIT as u64)
            .read_until(b'\n', &mut line)?
        {
            0 => return Ok(()),
            MESSAGE_LIMIT => refuse!("it sent a message of more than {} MiB", MESSAGE_LIMIT / MIB),
            _ => {}
        }
        match serde_json::from_slice::<Value>(&line) {
            Ok(message) if message["jsonrpc"] == "2.0" => {
                if received.send(Ok(message)).is_err() {
                    return Ok(());
                }
            }
            _ if line.trim_ascii().is_empty() => {}
            _ => {
                let shown = text::title(&text::printable_bytes(&line), 200);
                stray_lines += 1;
                if stray_lines > STRAY_LINES_LIMIT {
                    refuse!("it does not speak the Agent Client Protocol, and printed: {shown}");
                }
                writeln!(std::io::stderr(), "not a message of the protocol: {shown}")?;
            }
        }
    }
}
