//! Runs helpers: the programs that git-agent calls for its own work, such as git, `gh` and
//! `openspec`. A helper may run the user's hooks or wait on the network, so it can be cancelled,
//! and during a run it has a timeout.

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

/// How long a helper runs before cancellation or a timeout can end it. Quick calls therefore always
/// finish, including those that clean up after a cancellation.
const GRACE: Duration = Duration::from_secs(2);

/// How many bytes are kept from the end of a helper's standard error.
const STDERR_LIMIT: u64 = 16 * KIB as u64;

/// The conditions that end a helper early: cancellation, and a timeout if it is unattended.
#[derive(Clone, Debug, Default)]
pub struct StopConditions {
    pub cancel: Cancel,
    pub attendance: Attendance,
}

/// Whether a person is waiting for a helper, which decides if it gets a supervisor and a timeout.
#[derive(Clone, Copy, Debug, Default)]
pub enum Attendance {
    /// A person waits for the command, and can press Ctrl-C.
    #[default]
    Attended,
    /// Part of a run. The helper has a supervisor, which also ends it if the runner is killed.
    Unattended { time_limit: Duration },
}

/// A helper's command line, working directory, environment and input.
pub struct Helper {
    /// The arguments that go before the program, such as the command that starts the guard.
    pub launcher: Vec<OsString>,
    pub program: &'static str,
    pub args: Vec<OsString>,
    pub dir: PathBuf,
    pub env: Env,
    pub input: HelperInput,
}

/// A helper's standard input.
pub enum HelperInput {
    Nothing,
    Bytes(Vec<u8>),
    /// An error from opening the file is reported when the helper is run.
    File(std::io::Result<File>),
}

/// The exit code and output of a helper that has finished.
pub struct HelperOutput {
    pub code: u8,
    pub stdout: Vec<u8>,
    stderr: Vec<u8>,
    /// The program and its subcommand, such as `git commit`, for error messages.
    command: String,
}

/// The error returned when a helper is terminated for exceeding its timeout.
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
            input: HelperInput::Nothing,
        }
    }

    /// Builds the bare command, with no supervisor, timeout or standard input.
    pub fn expression(&self) -> duct::Expression {
        let argv = self.argv();
        self.env
            .apply(&duct::cmd(&argv[0], &argv[1..]))
            .dir(&self.dir)
    }

    /// Returns the full command line. The program is looked up on git-agent's own PATH, and not in
    /// the helper's working directory, where an agent may have put a program of the same name.
    fn argv(&self) -> Vec<OsString> {
        let mut found = which::which_all_global(self.program).into_iter().flatten();
        let program = found.find(|program| program.is_absolute());
        let mut argv = self.launcher.clone();
        argv.push(program.map_or(self.program.into(), OsString::from));
        argv.extend(self.args.iter().cloned());
        argv
    }

    /// Runs the helper until it exits. A non-zero exit code is not an error, but cancellation and a
    /// timeout are. The helper keeps the terminal, so that it can ask for a passphrase.
    pub fn run(self, stop_conditions: &StopConditions) -> Result<HelperOutput> {
        let command = self.name();
        let (expression, time_limit) = match stop_conditions.attendance {
            Attendance::Attended => (self.expression(), Duration::MAX),
            Attendance::Unattended { time_limit } => (self.under_supervisor()?, time_limit),
        };
        let expression = match self.input {
            HelperInput::Nothing => expression.stdin_null(),
            HelperInput::Bytes(bytes) => expression.stdin_bytes(bytes),
            HelperInput::File(file) => expression.stdin_file(file?),
        };
        // Standard error goes to a file, because a daemon that a hook leaves behind would keep a
        // pipe open for ever.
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
            if stop_conditions.cancel.is_requested() {
                terminate_or_kill(&child)?;
                return Err(Interrupted.into());
            }
            if elapsed > time_limit {
                terminate_or_kill(&child)?;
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
            // A signal killed the helper. If that was Ctrl-C, this process received it too, so
            // report an interruption and not a failure.
            stop_conditions.cancel.check()?;
        }
        Ok(HelperOutput {
            code,
            stdout: output.stdout,
            stderr: read_tail(stderr)?,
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
        Ok(self.env.apply(&super::self_command(args)?).dir(&self.dir))
    }
}

/// Sends SIGTERM, which lets git remove its lock files, and SIGKILL only if the helper stays alive.
fn terminate_or_kill(child: &duct::Handle) -> Result<()> {
    if child.try_wait()?.is_none() {
        super::terminate(child);
    }
    if child.wait_timeout(supervisor::SHUTDOWN_TIMEOUT)?.is_none() {
        child.kill()?;
    }
    Ok(())
}

fn read_tail(mut file: File) -> Result<Vec<u8>> {
    let start = file.metadata()?.len().saturating_sub(STDERR_LIMIT);
    file.seek(SeekFrom::Start(start))?;
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}

impl HelperOutput {
    pub fn succeeded(&self) -> bool {
        self.code == 0
    }

    pub fn require_success(self) -> Result<Self> {
        if !self.succeeded() {
            return Err(self.failure());
        }
        Ok(self)
    }

    /// Returns the end of what the helper and its hooks printed: standard error, or standard output
    /// if standard error is blank.
    pub fn message(&self) -> String {
        let words = if self.stderr.trim_ascii().is_empty() {
            &self.stdout
        } else {
            &self.stderr
        };
        text::tail(text::printable_bytes(words).trim(), 4 * KIB)
    }

    /// Builds an error that names the command and quotes its message.
    pub fn failure(&self) -> Report {
        let said = self.message();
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
