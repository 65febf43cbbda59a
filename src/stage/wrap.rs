//! Running a command under the `wrap` setting, and telling a failure of the wrapper, such as a
//! scheduler that refuses or cancels the command, from a failure of the command.
//!
//! An exit code can't tell those apart. So a shell inside the wrapper prints a marker once the
//! wrapper has done its part, and a failure without the marker is the wrapper's.

use std::ffi::OsString;
use std::fmt;
use std::path::Path;
use std::time::Duration;

use gix::bstr::ByteSlice;

use super::StageContext;
use crate::error::Result;
use crate::files;
use crate::process::{EndReason, OutputWatcher, Stream};
use crate::text::{self, KIB};

const MARKER: &str = "git-agent: the wrapper has run the command";

/// Prints the marker, which is `$0`, and becomes the command, so that signals reach the command.
const MARK_START: &str = r#"echo "$0" >&2; exec "$@""#;

/// Prints the marker when the command has ended. Slurm cancels a step by sending SIGTERM to all its
/// processes, which leaves no shell to print it. The test is for a command that died first.
const MARK_END: &str = r#""$@"; code=$?; [ $code = 143 ] || echo "$0" >&2; exit $code"#;

/// The exit codes for a wrapper that can't be started at all, which no wait will cure.
const CANNOT_RUN: [u8; 2] = [126, 127];

/// The error for a command that the wrapper refused or cancelled. It holds the end of the output.
#[derive(Debug)]
pub struct WrapperFailed(String);

impl fmt::Display for WrapperFailed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "'wrap' refused or cancelled the command: {}", self.0)
    }
}

impl std::error::Error for WrapperFailed {}

impl StageContext<'_> {
    /// Returns the command prefix from the `wrap` setting. The wrapper runs outside the guard.
    pub(super) fn wrap_prefix(&self) -> Result<Vec<OsString>> {
        let words = self.settings.wrap.get()?;
        let mut argv: Vec<_> = words.iter().map(OsString::from).collect();
        let Some(program) = argv.first_mut() else {
            return Ok(argv);
        };
        // The program is resolved from the main checkout and on the user's own PATH, so that a job
        // can't substitute its own.
        if let Ok(found) =
            which::which_in(&program, std::env::var_os("PATH"), self.project.repo.home())
        {
            *program = found.into();
        }

        let srun = words
            .iter()
            .position(|word| files::name(Path::new(word)) == "srun");
        if let Some(srun) = srun {
            // Inside an allocation, `srun` would otherwise start a copy of the stage for each task.
            // Under `SLURM_EXPORT_ENV=NONE`, it would drop the stage's environment.
            let options = ["--nodes=1", "--ntasks=1", "--export=ALL"];
            argv.splice(srun + 1..srun + 1, options.map(OsString::from));
        }
        let script = if srun.is_some() { MARK_END } else { MARK_START };
        argv.extend(["/bin/sh", "-c", script, MARKER].map(OsString::from));
        Ok(argv)
    }
}

/// Passes a command's output on to another watcher, without the marker.
pub(super) struct MarkerWatcher<'a, W> {
    inner: &'a mut W,
    is_marker_due: bool,
    last_lines: String,
}

impl<'a, W> MarkerWatcher<'a, W> {
    pub fn new(inner: &'a mut W, is_wrapped: bool) -> Self {
        Self {
            inner,
            is_marker_due: is_wrapped,
            last_lines: String::new(),
        }
    }

    pub fn wrapper_failure(self, ending: EndReason) -> Option<WrapperFailed> {
        let EndReason::Exited(code @ 1..) = ending else {
            return None;
        };
        if !self.is_marker_due || CANNOT_RUN.contains(&code) {
            return None;
        }
        Some(WrapperFailed(match self.last_lines.trim().lines().last() {
            Some(line) => line.to_owned(),
            None => format!("it exited with {code}"),
        }))
    }
}

impl<W: OutputWatcher> OutputWatcher for MarkerWatcher<'_, W> {
    fn lines(&mut self, stream: Stream, lines: &[u8]) {
        if !self.is_marker_due {
            return self.inner.lines(stream, lines);
        }
        if stream == Stream::Err {
            self.last_lines = text::tail(&text::printable_bytes(lines), KIB);
        }
        self.is_marker_due = !lines.contains_str(MARKER);
        let rest = lines.replace(format!("{MARKER}\n"), "");
        if !rest.is_empty() {
            self.inner.lines(stream, &rest);
        }
    }

    fn tick(&mut self, elapsed: Duration) {
        self.inner.tick(elapsed);
    }

    fn idle_timeout(&self) -> Duration {
        self.inner.idle_timeout()
    }
}
