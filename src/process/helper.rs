//! The programs that git-agent calls for its own work: git, `gh` and `openspec`. They may run the
//! user's hooks or wait on a network, so each can be stopped, and in a run has a time limit.

use std::ffi::OsString;
use std::fmt;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::stopwatch::Stopwatch;
use super::{Env, supervisor};
use crate::cancel::{Cancel, Interrupted, TICK};
use crate::error::{Report, Result, WrapErr, refusal};
use crate::text::{self, KIB};

/// No helper is ended sooner than this. So a stop cuts off no quick call, and the calls that tidy
/// up after a stop still work.
const GRACE: Duration = Duration::from_secs(2);

/// How much of the end of a helper's complaints is kept.
const STDERR_LIMIT: u64 = 16 * KIB as u64;

/// What may end a helper early.
#[derive(Clone, Debug, Default)]
pub struct Oversight {
    pub cancel: Cancel,
    pub attendance: Attendance,
}

#[derive(Clone, Copy, Debug, Default)]
pub enum Attendance {
    /// A person waits for the command, and can press Ctrl-C.
    #[default]
    Attended,
    /// Part of a run. The helper has a supervisor, which also ends it if the runner is killed.
    Unattended { time_limit: Duration },
}

pub struct Helper {
    /// The words that go in front of the program, such as those that start the guard.
    pub launcher: Vec<OsString>,
    pub program: &'static str,
    pub args: Vec<OsString>,
    pub dir: PathBuf,
    pub env: Env,
    pub input: Input,
}

pub enum Input {
    Nothing,
    Bytes(Vec<u8>),
    File(std::io::Result<File>),
}

pub struct Output {
    pub code: u8,
    pub stdout: Vec<u8>,
    stderr: Vec<u8>,
    /// As in `git commit`.
    command: String,
}

/// The error of a helper that was ended at its time limit.
#[derive(Debug)]
pub struct TimedOut {
    command: String,
    limit: Duration,
}

impl Helper {
    pub fn new(program: &'static str, dir: &Path, env: Env) -> Self {
        Self {
            launcher: Vec::new(),
            program,
            args: Vec::new(),
            dir: dir.to_owned(),
            env,
            input: Input::Nothing,
        }
    }

    /// The program alone, with nobody watching over it.
    pub fn expression(&self) -> duct::Expression {
        let argv = self.argv();
        self.env
            .apply(&duct::cmd(&argv[0], &argv[1..]))
            .dir(&self.dir)
    }

    /// The program is looked for on git-agent's own PATH, and never in the folder that it runs in,
    /// where an agent may have put one of that name.
    fn argv(&self) -> Vec<OsString> {
        let mut found = which::which_all_global(self.program).into_iter().flatten();
        let program = found.find(|program| program.is_absolute());
        let mut argv = self.launcher.clone();
        argv.push(program.map_or(self.program.into(), OsString::from));
        argv.extend(self.args.iter().cloned());
        argv
    }

    /// Runs it to its end, whatever its exit code. It keeps the terminal, to ask for a passphrase.
    pub fn run(self, oversight: &Oversight) -> Result<Output> {
        let command = self.name();
        let (expression, time_limit) = match oversight.attendance {
            Attendance::Attended => (self.expression(), Duration::MAX),
            Attendance::Unattended { time_limit } => (self.under_supervisor()?, time_limit),
        };
        let expression = match self.input {
            Input::Nothing => expression.stdin_null(),
            Input::Bytes(bytes) => expression.stdin_bytes(bytes),
            Input::File(file) => expression.stdin_file(file?),
        };
        // A file, because a daemon that a hook leaves behind would hold a pipe open for ever.
        let stderr = tempfile::tempfile().wrap_err("cannot make a temporary file")?;
        let child = expression
            .unchecked()
            .stdout_capture()
            .stderr_file(stderr.try_clone()?)
            .start()
            .wrap_err_with(|| format!("cannot run {} in '{}'", self.program, self.dir.display()))?;

        let mut stopwatch = Stopwatch::start();
        while child.wait_timeout(TICK)?.is_none() {
            let elapsed = stopwatch.read();
            if elapsed < GRACE {
                continue;
            }
            if oversight.cancel.is_requested() {
                end(&child)?;
                return Err(Interrupted.into());
            }
            if elapsed > time_limit {
                end(&child)?;
                return Err(TimedOut {
                    command,
                    limit: time_limit,
                }
                .into());
            }
        }
        let output = child.into_output()?;
        let code = super::exit_code(output.status);
        if code > 128 {
            // Ctrl-C reaches the helper as well as this process.
            oversight.cancel.check()?;
        }
        Ok(Output {
            code,
            stdout: output.stdout,
            stderr: read_end(stderr)?,
            command,
        })
    }

    fn name(&self) -> String {
        match self.args.first() {
            Some(subcommand) => format!("{} {}", self.program, subcommand.display()),
            None => self.program.to_owned(),
        }
    }

    fn under_supervisor(&self) -> Result<duct::Expression> {
        let mut args = vec![OsString::from(supervisor::HELPER_COMMAND)];
        args.extend(self.argv());
        Ok(self.env.apply(&super::myself(args)?).dir(&self.dir))
    }
}

/// Git needs SIGTERM to remove its locks, so SIGKILL is only for a helper that ignores that.
fn end(child: &duct::Handle) -> Result<()> {
    if child.try_wait()?.is_none() {
        super::terminate(child);
    }
    if child.wait_timeout(supervisor::LONGEST_ENDING)?.is_none() {
        child.kill()?;
    }
    Ok(())
}

fn read_end(mut file: File) -> Result<Vec<u8>> {
    let start = file.metadata()?.len().saturating_sub(STDERR_LIMIT);
    file.seek(SeekFrom::Start(start))?;
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}

impl Output {
    pub fn succeeded(&self) -> bool {
        self.code == 0
    }

    pub fn require_success(self) -> Result<Self> {
        if !self.succeeded() {
            return Err(self.failure());
        }
        Ok(self)
    }

    /// What the helper and its hooks said.
    pub fn said(&self) -> String {
        let words = if self.stderr.trim_ascii().is_empty() {
            &self.stdout
        } else {
            &self.stderr
        };
        text::tail(text::printable_bytes(words).trim(), 4 * KIB)
    }

    pub fn failure(&self) -> Report {
        let said = self.said();
        match said
            .trim_start_matches("fatal: ")
            .trim_start_matches("error: ")
        {
            "" => refusal!("{} failed with exit code {}", self.command, self.code),
            said => refusal!("{} failed: {said}", self.command),
        }
    }
}

impl fmt::Display for TimedOut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let limit = jiff::SignedDuration::try_from(self.limit).unwrap_or(jiff::SignedDuration::MAX);
        write!(
            f,
            "{}, or a program that it ran, did not end within {limit:#}",
            self.command
        )
    }
}

impl std::error::Error for TimedOut {}
