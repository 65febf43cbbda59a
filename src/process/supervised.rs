//! The runner's side of a supervised command: start it, read all that it prints in bounded
//! memory, and end it when its time is up.

use std::ffi::OsString;
use std::io::{PipeReader, Read};
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, kill_process};

use super::{Cancel, Env, TICK, supervisor};
use crate::error::Result;
use crate::files::Lock;
use crate::text::{KIB, MIB};

/// A longer line is handed over in pieces.
const LINE_LIMIT: usize = MIB;

#[derive(Clone, Copy, PartialEq)]
pub enum Stream {
    Out,
    Err,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Exited(u8),
    Cancelled,
    TimedOut,
    /// It was silent for longer than its watcher allows.
    Silent,
}

pub trait Watcher {
    /// Takes one or more whole lines.
    fn lines(&mut self, stream: Stream, lines: &[u8]);

    /// How long the command may go on saying nothing, if there is a limit.
    fn patience(&self) -> Option<Duration> {
        None
    }
}

pub struct Supervised<'a> {
    pub argv: Vec<OsString>,
    pub dir: &'a Path,
    pub env: &'a Env,
    pub input: &'a Path,
    /// Stays held until all that the command started is gone, even if the runner is killed.
    pub lock: &'a Lock,
    pub timeout: Option<Duration>,
    pub cancel: &'a Cancel,
}

impl Supervised<'_> {
    pub fn run(self, watcher: &mut impl Watcher) -> Result<Ending> {
        let ((out, out_writer), (err, err_writer)) = (std::io::pipe()?, std::io::pipe()?);
        let args = [supervisor::COMMAND.into(), self.input.into()]
            .into_iter()
            .chain(self.argv);
        let child = (self.env.apply(&super::myself(args)?).dir(self.dir))
            .stdin_file(self.lock.as_stdin()?)
            .stdout_file(out_writer)
            .stderr_file(err_writer)
            .start()?;
        let mut pipes = vec![Pipe::new(Stream::Out, out), Pipe::new(Stream::Err, err)];
        let (started, mut heard) = (Instant::now(), Instant::now());
        let mut cut_short = None;

        while !pipes.is_empty() {
            let mut waits: Vec<_> = pipes
                .iter()
                .map(|pipe| PollFd::new(&pipe.reader, PollFlags::IN))
                .collect();
            let _ = poll(&mut waits, Some(&Timespec::try_from(TICK)?));
            let ready: Vec<_> = waits
                .iter()
                .map(|wait| !wait.revents().is_empty())
                .collect();
            if ready.contains(&true) {
                heard = Instant::now();
                let mut ready = ready.into_iter();
                pipes.retain_mut(|pipe| ready.next() != Some(true) || pipe.pump(watcher));
            } else if child.try_wait()?.is_some() {
                // Something outside the family, such as an ssh master, was handed the pipe.
                break;
            }
            if cut_short.is_none() {
                cut_short = if self.cancel.requested() {
                    Some(Ending::Cancelled)
                } else if self
                    .timeout
                    .is_some_and(|timeout| started.elapsed() > timeout)
                {
                    Some(Ending::TimedOut)
                } else {
                    watcher
                        .patience()
                        .filter(|&patience| heard.elapsed() >= patience)
                        .map(|_| Ending::Silent)
                };
                // The supervisor hasn't been reaped, so its pid is still its own.
                if let Some(pid) = cut_short.and(Pid::from_raw(child.pids()[0] as i32)) {
                    let _ = kill_process(pid, Signal::TERM);
                }
            }
        }
        let code = super::exit_code(child.wait()?.status);
        Ok(cut_short.unwrap_or(Ending::Exited(code)))
    }
}

struct Pipe {
    stream: Stream,
    reader: PipeReader,
    unfinished: Vec<u8>,
}

impl Pipe {
    fn new(stream: Stream, reader: PipeReader) -> Self {
        Self {
            stream,
            reader,
            unfinished: Vec::new(),
        }
    }

    /// Reads once, passes on the lines that are now whole, and says whether the pipe is still open.
    fn pump(&mut self, watcher: &mut impl Watcher) -> bool {
        let mut buffer = [0; 64 * KIB];
        let count = match self.reader.read(&mut buffer) {
            Err(error) if error.kind() == std::io::ErrorKind::Interrupted => return true,
            other => other.unwrap_or(0),
        };
        let fresh = &buffer[..count];
        let line_end = gix::bstr::ByteSlice::rfind_byte(fresh, b'\n').map(|at| at + 1);
        let flush = count == 0 || self.unfinished.len() + count > LINE_LIMIT;
        let (whole, rest) = fresh.split_at(line_end.unwrap_or(if flush { count } else { 0 }));
        self.unfinished.extend_from_slice(whole);
        if (line_end.is_some() || flush) && !self.unfinished.is_empty() {
            watcher.lines(self.stream, &self.unfinished);
            self.unfinished.clear();
        }
        self.unfinished.extend_from_slice(rest);
        count > 0
    }
}
