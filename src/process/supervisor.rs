//! The supervisor: a small process between a runner and each command, which ensures that nothing
//! the command starts outlives it.
//!
//! The supervisor is a subreaper, so it inherits every orphaned descendant, even one that called
//! `setsid`. It detects the runner's death when its own output pipe breaks, which happens even
//! after SIGKILL. It signals its own children, whose pids can't be reused until it reaps them.

use std::collections::HashSet;
use std::ffi::OsString;
use std::io::Read;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, WaitOptions, kill_process, wait};
use signal_hook::consts::{SIGCHLD, SIGTERM};

use crate::cancel;
use crate::error::{Result, WrapErr};

/// The hidden subcommand that runs git-agent as the supervisor of a stage's command.
pub const STAGE_COMMAND: &str = "__supervise";
/// The hidden subcommand that runs git-agent as the supervisor of a helper.
pub const HELPER_COMMAND: &str = "__supervise-helper";

/// How long the command has to exit after SIGTERM, before it gets SIGKILL.
const COMMAND_GRACE: Duration = Duration::from_secs(5);
/// How long the command's orphans have to exit after SIGTERM, before they get SIGKILL.
const ORPHAN_GRACE: Duration = Duration::from_secs(1);
/// An upper bound on the time that a supervisor takes to exit after SIGTERM.
pub(super) const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(10);

/// Runs a stage's command detached from the terminal, with the file `input` as its standard input.
/// Terminates every process that the command leaves behind, then returns the command's exit code.
pub fn supervise_stage(input: &Path, program: &OsString, args: &[OsString]) -> Result<u8> {
    super::detach_from_terminal();
    let mut command = Command::new(program);
    command
        .args(args)
        .stdin(std::fs::File::open(input)?)
        .process_group(0);
    let mut family = ProcessTree::start(command, &[SIGTERM])?;
    family.wait_for_command();
    family.end_orphans();

    Ok(family.exit_code())
}

/// Runs a helper, and returns its exit code. If the helper exits by itself, its orphans keep
/// running, since daemons such as gpg-agent and an ssh master are meant to outlive it.
pub fn supervise_helper(program: &OsString, args: &[OsString]) -> Result<u8> {
    let mut command = Command::new(program);
    command.args(args);
    let mut family = ProcessTree::start(command, &cancel::stop_signals())?;
    family.wait_for_command();
    if family.was_stopped() {
        family.end_orphans();
    }
    Ok(family.exit_code())
}

/// Returns a socket that becomes readable when one of `signals` arrives.
fn signal_socket(signals: &[i32]) -> Result<UnixStream> {
    let (reader, writer) = UnixStream::pair()?;
    reader.set_nonblocking(true)?;
    for &signal in signals {
        signal_hook::low_level::pipe::register(signal, writer.try_clone()?)?;
    }
    Ok(reader)
}

/// The command and all its descendants.
struct ProcessTree {
    command: Pid,
    /// The command's exit status, or `None` until it has been reaped.
    status: Option<ExitStatus>,
    /// Becomes readable on SIGCHLD.
    child_ended: UnixStream,
    /// Becomes readable on a stop signal.
    stop_signal: UnixStream,
    has_children: bool,
}

impl ProcessTree {
    fn start(mut command: Command, stop_signals: &[i32]) -> Result<Self> {
        #[cfg(target_os = "linux")]
        rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
        let child_ended = signal_socket(&[SIGCHLD])?;
        let stop_signal = signal_socket(stop_signals)?;
        let child = command
            .spawn()
            .wrap_err_with(|| format!("cannot run '{}'", command.get_program().display()))?;
        Ok(Self {
            command: Pid::from_child(&child),
            status: None,
            child_ended,
            stop_signal,
            has_children: true,
        })
    }

    fn exit_code(&self) -> u8 {
        self.status.map_or(1, super::exit_code)
    }

    fn command_is_running(&self) -> bool {
        self.status.is_none() && self.has_children
    }

    /// Waits for the command to exit. Terminates it if a stop signal arrives or the runner dies.
    fn wait_for_command(&mut self) {
        let stdout = std::io::stdout();
        while self.command_is_running() {
            let mut waits = [
                PollFd::new(&self.stop_signal, PollFlags::IN),
                PollFd::new(&stdout, PollFlags::HUP),
                PollFd::new(&self.child_ended, PollFlags::IN),
            ];
            // A signal may interrupt `poll`. The error can be ignored, since the signal also makes
            // its socket readable.
            let _ = poll(&mut waits, None);
            self.reap();
            if self.command_is_running() && self.was_stopped() {
                self.end_command();
            }
        }
    }

    /// Whether a stop signal has arrived, or the runner has died.
    fn was_stopped(&self) -> bool {
        let stdout = std::io::stdout();
        let mut waits = [
            PollFd::new(&self.stop_signal, PollFlags::IN),
            PollFd::new(&stdout, PollFlags::HUP),
        ];
        poll(&mut waits, Some(&Timespec::default())).is_ok_and(|ready| ready > 0)
    }

    /// Reaps every child that has exited, without blocking, and records the command's status.
    fn reap(&mut self) {
        let _ = self.child_ended.read(&mut [0; 256]);
        loop {
            match wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) if pid == self.command => {
                    self.status = Some(ExitStatus::from_raw(status.as_raw()));
                }
                Ok(Some(_orphan)) => {}
                Ok(None) => return,
                Err(_) => {
                    self.has_children = false;
                    return;
                }
            }
        }
    }

    fn wait_briefly_and_reap(&mut self) {
        let mut waits = [PollFd::new(&self.child_ended, PollFlags::IN)];
        let _ = poll(
            &mut waits,
            Some(&Timespec {
                tv_sec: 0,
                tv_nsec: 50_000_000,
            }),
        );
        self.reap();
    }

    /// Sends SIGTERM to the command alone, and SIGKILL after a grace period. Agent clients stop
    /// their own tools, and `srun` cancels its Slurm job, but only if their descendants are not
    /// signalled at the same time.
    fn end_command(&mut self) {
        let _ = kill_process(inside_sandbox(self.command), Signal::TERM);
        let deadline = Instant::now() + COMMAND_GRACE;
        while self.command_is_running() {
            if Instant::now() > deadline {
                let _ = kill_process(self.command, Signal::KILL);
            }
            self.wait_briefly_and_reap();
        }
    }

    /// Terminates the orphans one generation at a time. As each orphan dies, the supervisor
    /// inherits its children.
    fn end_orphans(&mut self) {
        #[cfg(not(target_os = "linux"))]
        let _ = rustix::process::kill_process_group(self.command, Signal::KILL);
        let me = rustix::process::getpid();
        let deadline = Instant::now() + ORPHAN_GRACE;
        let mut asked = HashSet::new();
        while self.has_children && Instant::now() < deadline {
            for orphan in children(me) {
                if asked.insert(orphan) {
                    let _ = kill_process(orphan, Signal::TERM);
                }
            }
            self.wait_briefly_and_reap();
        }
        while self.has_children {
            let mut killed = 0;
            for orphan in children(me) {
                if kill_process(orphan, Signal::KILL).is_ok() {
                    killed += 1;
                }
            }
            if killed == 0 {
                // The remaining processes can't be signalled. They belong to another user, for
                // example through `sudo`.
                return;
            }
            self.wait_briefly_and_reap();
        }
    }
}

/// Returns the process that should get SIGTERM in place of `pid`. Bubblewrap doesn't forward the
/// signal, so for bubblewrap this is the program that it runs.
fn inside_sandbox(pid: Pid) -> Pid {
    let name = std::fs::read_to_string(format!("/proc/{}/comm", pid.as_raw_nonzero()));
    let is_sandbox = name.is_ok_and(|name| name == "bwrap\n");
    match children(pid).first() {
        Some(&child) if is_sandbox => inside_sandbox(child),
        _ => pid,
    }
}

/// Lists the children of a single-threaded process, oldest first. The list is empty except on
/// Linux.
fn children(parent: Pid) -> Vec<Pid> {
    let file = format!("/proc/{0}/task/{0}/children", parent.as_raw_nonzero());
    let list = std::fs::read_to_string(file).unwrap_or_default();
    list.split_whitespace()
        .filter_map(|pid| Pid::from_raw(pid.parse().ok()?))
        .collect()
}
