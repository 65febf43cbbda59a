//! Runs a stage's command under a supervisor, as seen from the runner. It starts the command, reads
//! all its output in bounded memory, and terminates it on a timeout or cancellation.

use std::ffi::OsString;
use std::io::{ErrorKind, PipeReader, Read};
use std::ops::ControlFlow;
use std::path::Path;
use std::time::Duration;

use gix::bstr::ByteSlice;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

use super::stopwatch::Stopwatch;
use super::{Env, supervisor};
use crate::cancel::{Cancel, TICK};
use crate::error::Result;
use crate::files::Lock;
use crate::text::{KIB, MIB};

/// A line longer than this many bytes is passed to the watcher in pieces.
const LINE_LIMIT: usize = MIB;

/// Standard output or standard error.
#[derive(Clone, Copy, PartialEq)]
pub enum Stream {
    Out,
    Err,
}

/// Why a stage's command ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Exited(u8),
    Cancelled,
    TimedOut,
    /// The command printed nothing for longer than its watcher allows.
    Silent,
    /// The `monitor` callback of [`Supervised::run`] asked for the command to be terminated.
    Halted,
}

/// Receives the output of a stage's command while it runs.
pub trait Watcher {
    /// Receives one or more lines. They are whole, except for a very long line or an unterminated
    /// last one.
    fn lines(&mut self, stream: Stream, lines: &[u8]);

    /// Called several times a second with the time that the command has run.
    fn tick(&mut self, _elapsed: Duration) {}

    /// Returns how long the command may print nothing before it is terminated.
    fn patience(&self) -> Duration {
        Duration::MAX
    }
}

/// A stage's command, to be run under a supervisor process.
pub struct Supervised<'a> {
    pub argv: Vec<OsString>,
    pub dir: &'a Path,
    pub env: &'a Env,
    /// The file that becomes the command's standard input.
    pub input: &'a Path,
    /// A lock that stays held until every process that the command started has exited, even if the
    /// runner is killed.
    pub lock: &'a Lock,
    pub timeout: Duration,
    pub cancel: &'a Cancel,
}

impl Supervised<'_> {
    /// Runs the command to its end. `monitor` is called once a [`TICK`] with the supervisor's pid,
    /// from which all the command's processes descend. It returns `Break` to terminate them.
    pub fn run(
        self,
        watcher: &mut impl Watcher,
        mut monitor: impl FnMut(u32) -> ControlFlow<()>,
    ) -> Result<Ending> {
        let (child, mut pipes) = self.start()?;
        let mut stopwatch = Stopwatch::start();
        let mut last_heard = Duration::ZERO;
        let mut last_monitored = Duration::ZERO;
        let mut cut_short = None;

        while !pipes.is_empty() {
            if read_what_has_come(&mut pipes, watcher)? {
                last_heard = stopwatch.read();
            } else if child.try_wait()?.is_some() {
                // The supervisor has exited, but the pipe is still open. It was passed to a process
                // that isn't a descendant, such as an ssh master.
                break;
            }
            if cut_short.is_none() {
                let elapsed = stopwatch.read();
                watcher.tick(elapsed);
                cut_short = self.reason_to_end(elapsed, elapsed - last_heard, watcher);
                if cut_short.is_none() && elapsed - last_monitored >= TICK {
                    last_monitored = elapsed;
                    if monitor(child.pids()[0]).is_break() {
                        cut_short = Some(Ending::Halted);
                    }
                }
                if cut_short.is_some() {
                    super::terminate(&child);
                }
            }
        }
        let code = super::exit_code(child.wait()?.status);
        Ok(cut_short.unwrap_or(Ending::Exited(code)))
    }

    fn start(&self) -> Result<(duct::Handle, Vec<Pipe>)> {
        let (out, out_writer) = std::io::pipe()?;
        let (err, err_writer) = std::io::pipe()?;
        let mut args = vec![OsString::from(supervisor::STAGE_COMMAND), self.input.into()];
        args.extend(self.argv.iter().cloned());
        let child = self
            .env
            .apply(&super::myself(args)?)
            .dir(self.dir)
            .stdin_file(self.lock.as_stdin()?)
            .stdout_file(out_writer)
            .stderr_file(err_writer)
            .start()?;
        Ok((
            child,
            vec![Pipe::new(Stream::Out, out), Pipe::new(Stream::Err, err)],
        ))
    }

    fn reason_to_end(
        &self,
        elapsed: Duration,
        silence: Duration,
        watcher: &impl Watcher,
    ) -> Option<Ending> {
        if self.cancel.is_requested() {
            Some(Ending::Cancelled)
        } else if elapsed > self.timeout {
            Some(Ending::TimedOut)
        } else if silence >= watcher.patience() {
            Some(Ending::Silent)
        } else {
            None
        }
    }
}

/// Waits at most one tick for output, passes it to `watcher`, and drops the pipes that have closed.
/// Returns whether any pipe had output or closed.
fn read_what_has_come(pipes: &mut Vec<Pipe>, watcher: &mut impl Watcher) -> Result<bool> {
    let mut waits: Vec<_> = pipes
        .iter()
        .map(|pipe| PollFd::new(&pipe.reader, PollFlags::IN))
        .collect();
    let tick = Timespec::try_from(TICK)?;
    while let Err(error) = poll(&mut waits, Some(&tick)) {
        if error != Errno::INTR {
            return Err(error.into());
        }
    }
    let readable: Vec<bool> = waits
        .iter()
        .map(|wait| !wait.revents().is_empty())
        .collect();
    for (pipe, &is_readable) in pipes.iter_mut().zip(&readable) {
        if is_readable {
            pipe.read(watcher)?;
        }
    }
    pipes.retain(|pipe| !pipe.closed);
    Ok(readable.contains(&true))
}

struct Pipe {
    stream: Stream,
    reader: PipeReader,
    unfinished_line: Vec<u8>,
    closed: bool,
}

impl Pipe {
    fn new(stream: Stream, reader: PipeReader) -> Self {
        Self {
            stream,
            reader,
            unfinished_line: Vec::new(),
            closed: false,
        }
    }

    /// Reads from the pipe once, and passes each completed line to `watcher`.
    fn read(&mut self, watcher: &mut impl Watcher) -> Result<()> {
        let mut buffer = [0; 64 * KIB];
        let count = match self.reader.read(&mut buffer) {
            Err(error) if error.kind() == ErrorKind::Interrupted => return Ok(()),
            other => other?,
        };
        self.closed = count == 0;
        let fresh = &buffer[..count];
        match fresh.rfind_byte(b'\n') {
            Some(line_end) => {
                self.unfinished_line.extend_from_slice(&fresh[..=line_end]);
                self.hand_over(watcher);
                self.unfinished_line
                    .extend_from_slice(&fresh[line_end + 1..]);
            }
            None => self.unfinished_line.extend_from_slice(fresh),
        }
        if self.closed || self.unfinished_line.len() > LINE_LIMIT {
            self.hand_over(watcher);
        }
        Ok(())
    }

    fn hand_over(&mut self, watcher: &mut impl Watcher) {
        if !self.unfinished_line.is_empty() {
            watcher.lines(self.stream, &self.unfinished_line);
            self.unfinished_line.clear();
        }
    }
}
