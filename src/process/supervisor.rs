//! The small process that stands between a runner and each command, so that nothing the command
//! starts outlives it.
//!
//! As a subreaper it inherits every orphan below it, `setsid` or not. It learns of the runner's
//! death from its own output pipe breaking, which SIGKILL can't hide. And it signals its own
//! children, whose pids can't pass to a stranger before it reaps them.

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

use crate::error::{Result, WrapErr};
use crate::{cancel, files};

/// The hidden command that makes this program the supervisor of a stage's command.
pub const STAGE_COMMAND: &str = "__supervise";
/// The same for a helper.
pub const HELPER_COMMAND: &str = "__supervise-helper";

/// How long the command gets to end by itself after SIGTERM.
const COMMAND_GRACE: Duration = Duration::from_secs(5);
/// How long whatever it left behind gets.
const ORPHAN_GRACE: Duration = Duration::from_secs(1);
/// A supervisor that was told to stop is done well within this time.
pub(super) const LONGEST_ENDING: Duration = Duration::from_secs(10);

/// Runs a stage's command apart from the terminal, with the file `input` on its standard input,
/// and returns its exit code. Nothing that it started is left.
pub fn supervise_stage(input: &Path, program: &OsString, args: &[OsString]) -> Result<u8> {
    super::leave_terminal();
    let mut command = Command::new(program);
    command
        .args(args)
        .stdin(std::fs::File::open(input)?)
        .process_group(0);
    let mut family = Family::start(command, &[SIGTERM])?;
    family.wait_for_command();
    family.end_orphans();
    note_end_of_stage();
    Ok(family.exit_code())
}

/// Runs a helper, and returns its exit code. If the helper ends by itself, what it left stays:
/// gpg-agent and an ssh master are meant to.
pub fn supervise_helper(program: &OsString, args: &[OsString]) -> Result<u8> {
    let mut command = Command::new(program);
    command.args(args);
    let mut family = Family::start(command, &cancel::stop_signals())?;
    family.wait_for_command();
    if family.was_stopped() {
        family.end_orphans();
    }
    Ok(family.exit_code())
}

/// Standard input is the runner's lock. Its time tells later edits from the command's own.
fn note_end_of_stage() {
    // Without the time, the command's edits are taken for a person's, and kept.
    let _ = files::touch(std::io::stdin());
}

/// A socket that has something to read once one of `signals` has come.
fn signal_socket(signals: &[i32]) -> Result<UnixStream> {
    let (reader, writer) = UnixStream::pair()?;
    reader.set_nonblocking(true)?;
    for &signal in signals {
        signal_hook::low_level::pipe::register(signal, writer.try_clone()?)?;
    }
    Ok(reader)
}

/// The command and all its descendants.
struct Family {
    command: Pid,
    /// How the command ended, once it has.
    status: Option<ExitStatus>,
    child_ended: UnixStream,
    told_to_stop: UnixStream,
    has_children: bool,
}

impl Family {
    fn start(mut command: Command, stop_signals: &[i32]) -> Result<Self> {
        #[cfg(target_os = "linux")]
        rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
        let child_ended = signal_socket(&[SIGCHLD])?;
        let told_to_stop = signal_socket(stop_signals)?;
        let child = command
            .spawn()
            .wrap_err_with(|| format!("cannot run '{}'", command.get_program().display()))?;
        Ok(Self {
            command: Pid::from_child(&child),
            status: None,
            child_ended,
            told_to_stop,
            has_children: true,
        })
    }

    fn exit_code(&self) -> u8 {
        self.status.map_or(1, super::exit_code)
    }

    fn command_is_running(&self) -> bool {
        self.status.is_none() && self.has_children
    }

    /// Returns when the command has ended, by itself or because the supervisor was stopped.
    fn wait_for_command(&mut self) {
        let stdout = std::io::stdout();
        while self.command_is_running() {
            let mut waits = [
                PollFd::new(&self.told_to_stop, PollFlags::IN),
                PollFd::new(&stdout, PollFlags::HUP),
                PollFd::new(&self.child_ended, PollFlags::IN),
            ];
            // A signal interrupts the wait, and its socket tells of it.
            let _ = poll(&mut waits, None);
            self.reap();
            if self.command_is_running() && self.was_stopped() {
                self.end_command();
            }
        }
    }

    /// Whether a signal has said to stop, or the runner has died.
    fn was_stopped(&self) -> bool {
        let stdout = std::io::stdout();
        let mut waits = [
            PollFd::new(&self.told_to_stop, PollFlags::IN),
            PollFd::new(&stdout, PollFlags::HUP),
        ];
        poll(&mut waits, Some(&Timespec::default())).is_ok_and(|ready| ready > 0)
    }

    /// Collects the children that have ended.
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

    fn nap_and_reap(&mut self) {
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

    /// Only the command gets the signal: agent clients end their own tools, and `srun` cancels
    /// its job, but only if the rest of their family is left alone meanwhile.
    fn end_command(&mut self) {
        let _ = kill_process(inside_sandbox(self.command), Signal::TERM);
        let deadline = Instant::now() + COMMAND_GRACE;
        while self.command_is_running() {
            if Instant::now() > deadline {
                let _ = kill_process(self.command, Signal::KILL);
            }
            self.nap_and_reap();
        }
    }

    /// Ends the orphans a generation at a time: as each dies, its children become ours.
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
            self.nap_and_reap();
        }
        while self.has_children {
            let mut killed = 0;
            for orphan in children(me) {
                if kill_process(orphan, Signal::KILL).is_ok() {
                    killed += 1;
                }
            }
            if killed == 0 {
                // What is left belongs to another user, by way of `sudo` or the like.
                return;
            }
            self.nap_and_reap();
        }
    }
}

/// Bubblewrap doesn't pass SIGTERM on, so the signal goes to the program that it runs.
fn inside_sandbox(pid: Pid) -> Pid {
    let name = std::fs::read_to_string(format!("/proc/{}/comm", pid.as_raw_nonzero()));
    let is_sandbox = name.is_ok_and(|name| name == "bwrap\n");
    match children(pid).first() {
        Some(&child) if is_sandbox => inside_sandbox(child),
        _ => pid,
    }
}

/// The children of a process that has one thread, oldest first. Only Linux tells.
fn children(parent: Pid) -> Vec<Pid> {
    let file = format!("/proc/{0}/task/{0}/children", parent.as_raw_nonzero());
    let list = std::fs::read_to_string(file).unwrap_or_default();
    list.split_whitespace()
        .filter_map(|pid| Pid::from_raw(pid.parse().ok()?))
        .collect()
}
