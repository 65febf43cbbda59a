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
pub enum EndReason {
    Exited(u8),
    Cancelled,
    TimedOut,
    /// The command printed nothing for longer than its watcher allows.
    IdleTimeout,
    /// The `monitor` callback of [`SupervisedCommand::run`] asked for the command to be terminated.
    StoppedByMonitor,
}

/// Receives the output of a stage's command while it runs.
pub trait OutputWatcher {
    /// Receives one or more lines. They are whole, except for a very long line or an unterminated
    /// last one.
    fn lines(&mut self, stream: Stream, lines: &[u8]);

    /// Called several times a second with the time that the command has run.
    fn tick(&mut self, _elapsed: Duration) {}

    /// Returns how long the command may print nothing before it is terminated.
    fn idle_timeout(&self) -> Duration {
        Duration::MAX
    }
}

/// A stage's command, to be run under a supervisor process.
pub struct SupervisedCommand<'a> {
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

impl SupervisedCommand<'_> {
    /// Runs the command to its end. `monitor` is called once a [`TICK`] with the supervisor's pid,
    /// from which all the command's processes descend. It returns `Break` to terminate them.
    pub fn run(
        self,
        watcher: &mut impl OutputWatcher,
        mut monitor: impl FnMut(u32) -> ControlFlow<()>,
    ) -> Result<EndReason> {
        let (child, mut pipes) = self.start()?;
        let mut stopwatch = Stopwatch::start();
        let mut last_output = Duration::ZERO;
        let mut last_monitored = Duration::ZERO;
        let mut early_end = None;

        while !pipes.is_empty() {
            if read_available(&mut pipes, watcher)? {
                last_output = stopwatch.read();
            } else if child.try_wait()?.is_some() {
                // The supervisor has exited, but the pipe is still open. It was passed to a process
                // that isn't a descendant, such as an ssh master.
                break;
            }
            if early_end.is_none() {
                let elapsed = stopwatch.read();
                watcher.tick(elapsed);
                early_end = self.reason_to_end(elapsed, elapsed - last_output, watcher);
                if early_end.is_none() && elapsed - last_monitored >= TICK {
                    last_monitored = elapsed;
                    if monitor(child.pids()[0]).is_break() {
                        early_end = Some(EndReason::StoppedByMonitor);
                    }
                }
                if early_end.is_some() {
                    super::terminate(&child);
                }
            }
        }
        let code = super::exit_code(child.wait()?.status);
        Ok(early_end.unwrap_or(EndReason::Exited(code)))
    }

    fn start(&self) -> Result<(duct::Handle, Vec<Pipe>)> {
        let (out, out_writer) = std::io::pipe()?;
        let (err, err_writer) = std::io::pipe()?;
        let mut args = vec![OsString::from(supervisor::STAGE_COMMAND), self.input.into()];
        args.extend(self.argv.iter().cloned());
        let child = self
            .env
            .apply(&super::self_command(args)?)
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
        watcher: &impl OutputWatcher,
    ) -> Option<EndReason> {
        if self.cancel.is_requested() {
            Some(EndReason::Cancelled)
        } else if elapsed > self.timeout {
            Some(EndReason::TimedOut)
        } else if silence >= watcher.idle_timeout() {
            Some(EndReason::IdleTimeout)
        } else {
            None
        }
    }
}

/// Waits at most one tick for output, passes it to `watcher`, and drops the pipes that have closed.
/// Returns whether any pipe had output or closed.
fn read_available(pipes: &mut Vec<Pipe>, watcher: &mut impl OutputWatcher) -> Result<bool> {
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
    fn read(&mut self, watcher: &mut impl OutputWatcher) -> Result<()> {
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
                self.flush_to(watcher);
                self.unfinished_line
                    .extend_from_slice(&fresh[line_end + 1..]);
            }
            None => self.unfinished_line.extend_from_slice(fresh),
        }
        if self.closed || self.unfinished_line.len() > LINE_LIMIT {
            self.flush_to(watcher);
        }
        Ok(())
    }

    fn flush_to(&mut self, watcher: &mut impl OutputWatcher) {
        if !self.unfinished_line.is_empty() {
            watcher.lines(self.stream, &self.unfinished_line);
            self.unfinished_line.clear();
        }
    }
}
