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
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, WaitOptions, kill_process, wait};
use signal_hook::consts::{SIGCHLD, SIGTERM};

use crate::error::{Result, WrapErr};

/// The hidden command that makes this program a supervisor.
pub const COMMAND: &str = "__supervise";

/// How long the command gets to end by itself after SIGTERM.
const COMMAND_GRACE: Duration = Duration::from_secs(5);
/// How long whatever it left behind gets.
const ORPHAN_GRACE: Duration = Duration::from_secs(1);

/// Runs `argv` with the file `input` on its standard input, and returns its exit code.
pub fn supervise(input: &Path, argv: &[OsString]) -> Result<u8> {
    super::leave_terminal();
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    let (child_ended, told_to_stop) = (signal_pipe(SIGCHLD)?, signal_pipe(SIGTERM)?);

    let mut command = Command::new(&argv[0]);
    command
        .args(&argv[1..])
        .stdin(Stdio::from(std::fs::File::open(input)?));
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    let child = command
        .spawn()
        .wrap_err_with(|| format!("cannot run '{}'", argv[0].display()))?;
    let mut family = Family {
        command: Pid::from_child(&child),
        code: None,
        child_ended,
        warned: HashSet::new(),
    };

    let stdout = std::io::stdout();
    while family.reap() && family.code.is_none() {
        let mut waits = [
            PollFd::new(&told_to_stop, PollFlags::IN),
            PollFd::new(&stdout, PollFlags::HUP),
            PollFd::new(&family.child_ended, PollFlags::IN),
        ];
        if poll(&mut waits, None).is_ok()
            && waits[..2].iter().any(|wait| !wait.revents().is_empty())
        {
            family.end_command();
        }
    }
    family.sweep();
    // Standard input is the runner's lock. Its time tells later edits from the command's own.
    let now = Timespec {
        tv_sec: 0,
        tv_nsec: rustix::fs::UTIME_NOW,
    };
    let _ = rustix::fs::futimens(
        std::io::stdin(),
        &rustix::fs::Timestamps {
            last_access: now,
            last_modification: now,
        },
    );
    Ok(family.code.unwrap_or(1))
}

fn signal_pipe(signal: i32) -> Result<UnixStream> {
    let (reader, writer) = UnixStream::pair()?;
    reader.set_nonblocking(true)?;
    signal_hook::low_level::pipe::register(signal, writer)?;
    Ok(reader)
}

struct Family {
    command: Pid,
    code: Option<u8>,
    child_ended: UnixStream,
    /// The children that have had their SIGTERM.
    warned: HashSet<Pid>,
}

impl Family {
    /// Collects the children that have ended, and says whether any are left.
    fn reap(&mut self) -> bool {
        let _ = self.child_ended.read(&mut [0; 256]);
        loop {
            match wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) if pid == self.command => {
                    let code = status
                        .exit_status()
                        .or(status.terminating_signal().map(|signal| 128 + signal));
                    self.code = Some(code.unwrap_or(1) as u8);
                }
                Ok(Some(_)) => {}
                Ok(None) => return true,
                Err(_) => return false,
            }
        }
    }

    fn nap(&self) {
        let mut waits = [PollFd::new(&self.child_ended, PollFlags::IN)];
        let _ = poll(
            &mut waits,
            Some(&Timespec {
                tv_sec: 0,
                tv_nsec: 50_000_000,
            }),
        );
    }

    /// Only the command hears of it at first: agent clients end their own tools, and `srun`
    /// cancels its job, but only if the rest of their family is left alone meanwhile.
    fn end_command(&mut self) {
        let _ = kill_process(inside_sandbox(self.command), Signal::TERM);
        let deadline = Instant::now() + COMMAND_GRACE;
        while self.reap() && self.code.is_none() {
            if Instant::now() > deadline {
                let _ = kill_process(self.command, Signal::KILL);
            }
            self.nap();
        }
    }

    /// Ends the orphans a generation at a time: as each dies, its children become ours.
    fn sweep(&mut self) {
        #[cfg(not(target_os = "linux"))]
        let _ = rustix::process::kill_process_group(self.command, Signal::KILL);
        let deadline = Instant::now() + ORPHAN_GRACE;
        while self.reap() {
            let mut reachable = false;
            for pid in children(rustix::process::getpid()) {
                let sent = match Instant::now() > deadline {
                    true => kill_process(pid, Signal::KILL),
                    false if self.warned.insert(pid) => kill_process(pid, Signal::TERM),
                    false => Ok(()),
                };
                reachable |= sent.is_ok();
            }
            // What is left belongs to another user, by way of `sudo` or the like.
            if !reachable && Instant::now() > deadline {
                return;
            }
            self.nap();
        }
    }
}

/// Bubblewrap doesn't pass SIGTERM on, so the signal goes to the program that it runs.
fn inside_sandbox(pid: Pid) -> Pid {
    let name =
        std::fs::read_to_string(format!("/proc/{}/comm", pid.as_raw_nonzero())).unwrap_or_default();
    match children(pid).first() {
        Some(&child) if name == "bwrap\n" => inside_sandbox(child),
        _ => pid,
    }
}

/// The children of a process that has one thread, oldest first.
fn children(parent: Pid) -> Vec<Pid> {
    let list = std::fs::read_to_string(format!(
        "/proc/{0}/task/{0}/children",
        parent.as_raw_nonzero()
    ));
    list.unwrap_or_default()
        .split_whitespace()
        .filter_map(|pid| Pid::from_raw(pid.parse().ok()?))
        .collect()
}
