//! Starts and monitors other programs, and terminates the processes that they leave behind.

mod helper;
mod open_files;
mod stage_command;
mod stopwatch;
pub mod supervisor;
mod threads;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::ExitStatus;
use std::sync::Arc;

use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::SIGINT;

pub use self::helper::{Attendance, Helper, HelperInput, HelperOutput, StopConditions, TimedOut};
pub use self::open_files::raise_open_file_limit;
pub use self::stage_command::{EndReason, OutputWatcher, Stream, SupervisedCommand};
pub use self::threads::{cores, in_parallel, lock};
use crate::error::Result;

/// The complete environment of a child process. Nothing else is inherited.
#[derive(Clone, Default)]
pub struct Env(BTreeMap<OsString, OsString>);

impl Env {
    pub fn inherited() -> Self {
        Self(std::env::vars_os().collect())
    }

    pub fn set(&mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) {
        self.0.insert(name.as_ref().into(), value.as_ref().into());
    }

    pub fn remove(&mut self, name: &str) {
        self.0.remove(OsStr::new(name));
    }

    pub fn get(&self, name: &str) -> Option<&OsStr> {
        self.0.get(OsStr::new(name)).map(OsString::as_os_str)
    }

    pub fn entries(&self) -> impl Iterator<Item = (&OsStr, &OsStr)> {
        self.0
            .iter()
            .map(|(name, value)| (name.as_os_str(), value.as_os_str()))
    }

    /// Removes relative entries such as `.` from PATH. They would find programs in whichever folder
    /// the child runs in.
    pub fn drop_relative_path_entries(&mut self) -> Result<()> {
        if let Some(path) = self.get("PATH") {
            let absolute = std::env::split_paths(path).filter(|entry| entry.is_absolute());
            self.set("PATH", std::env::join_paths(absolute)?);
        }
        Ok(())
    }

    pub fn apply(&self, command: &duct::Expression) -> duct::Expression {
        command.full_env(&self.0)
    }
}

/// Returns a path to git-agent's own executable. On Linux the path works even after an upgrade has
/// replaced the file.
pub fn own_program() -> Result<PathBuf> {
    if cfg!(target_os = "linux") {
        Ok(PathBuf::from("/proc/self/exe"))
    } else {
        Ok(std::env::current_exe()?)
    }
}

/// Builds a command that runs git-agent itself. A non-zero exit code is not an error.
pub fn self_command(
    args: impl IntoIterator<Item = impl Into<OsString>>,
) -> Result<duct::Expression> {
    Ok(duct::cmd(own_program()?, args)
        .unchecked()
        .before_spawn(|command| {
            command.arg0("git-agent");
            Ok(())
        }))
}

/// Detaches this process from the terminal, so that neither Ctrl-C nor a hangup reaches it.
pub fn detach_from_terminal() {
    // `setsid` fails only for a process group leader, which a child of git-agent never is.
    let _ = rustix::process::setsid();
}

/// Runs a command on the user's terminal, and returns its exit code. Ctrl-C is left for the command
/// to handle, and doesn't kill this process.
pub fn foreground(command: &duct::Expression) -> Result<u8> {
    signal_hook::flag::register(SIGINT, Arc::default())?;
    Ok(exit_code(command.unchecked().run()?.status))
}

/// Converts an exit status to the code that a shell would report: 128 plus the signal, if killed.
pub fn exit_code(status: ExitStatus) -> u8 {
    match (status.code(), status.signal()) {
        (Some(code), _) => code as u8,
        (None, Some(signal)) => 128 + signal as u8,
        (None, None) => 1,
    }
}

/// Sends SIGTERM to a child. The child must not have been reaped yet, or its pid could have been
/// reused by another process.
fn terminate(child: &duct::Handle) {
    for pid in child.pids() {
        if let Some(pid) = Pid::from_raw(pid as i32) {
            // The child may be exiting at this moment, so an error is ignored.
            let _ = kill_process(pid, Signal::TERM);
        }
    }
}
