//! Spawning, signals and sweeping descendants.

mod supervised;
pub mod supervisor;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

pub use self::supervised::{Ending, Stream, Supervised, Watcher};
use crate::error::Result;

/// How often a waiting thread looks up to see whether it should go on.
pub const TICK: Duration = Duration::from_millis(200);

/// A child's whole environment.
#[derive(Clone, Default)]
pub struct Env(BTreeMap<OsString, OsString>);

impl Env {
    pub fn inherited(except: &[&str]) -> Self {
        Self(
            std::env::vars_os()
                .filter(|(name, _)| !except.iter().any(|word| name == word))
                .collect(),
        )
    }

    pub fn set(&mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) {
        self.0.insert(name.as_ref().into(), value.as_ref().into());
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(OsStr::new(name))?.to_str()
    }

    pub fn apply(&self, command: &duct::Expression) -> duct::Expression {
        command.full_env(&self.0)
    }
}

static SIGNALLED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// A request to stop, from one party or, by a signal, to the whole process.
#[derive(Clone, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    /// From here on, Ctrl-C, SIGTERM and a closed terminal cancel everything instead of killing.
    pub fn on_signals() -> Result<()> {
        for signal in [SIGINT, SIGTERM, SIGHUP] {
            // `nohup` asks for a hangup to be ignored.
            if signal != SIGHUP || !ignores_hangups() {
                signal_hook::flag::register(signal, SIGNALLED.clone())?;
            }
        }
        Ok(())
    }

    pub fn request(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn requested(&self) -> bool {
        self.0.load(Ordering::Relaxed) || SIGNALLED.load(Ordering::Relaxed)
    }
}

fn ignores_hangups() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status
        .lines()
        .find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    mask.is_some_and(|mask| mask >> (SIGHUP - 1) & 1 == 1)
}

/// This program, also after an upgrade has replaced its file.
pub fn myself(args: impl IntoIterator<Item = impl Into<OsString>>) -> Result<duct::Expression> {
    let program = if cfg!(target_os = "linux") {
        PathBuf::from("/proc/self/exe")
    } else {
        std::env::current_exe()?
    };
    Ok(duct::cmd(program, args)
        .unchecked()
        .before_spawn(|command| {
            std::os::unix::process::CommandExt::arg0(command, "git-agent");
            Ok(())
        }))
}

/// Lets go of the terminal, so that neither Ctrl-C nor its closing reaches this process.
pub fn leave_terminal() {
    // It fails only for a group leader, which a child that git-agent spawned never is.
    let _ = rustix::process::setsid();
}

/// Runs a command on the user's terminal. Ctrl-C is that command's to handle.
pub fn foreground(command: &duct::Expression) -> Result<u8> {
    signal_hook::flag::register(SIGINT, Arc::default())?;
    Ok(exit_code(command.unchecked().run()?.status))
}

/// An exit status as a shell would give it.
pub fn exit_code(status: ExitStatus) -> u8 {
    status
        .code()
        .or(status.signal().map(|signal| 128 + signal))
        .unwrap_or(1) as u8
}

/// Raises the limit on open files to `wanted`, as far as the system allows.
pub fn allow_open_files(wanted: u64) {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    if current.is_some_and(|current| current < wanted) {
        let current = Some(maximum.map_or(wanted, |maximum| maximum.min(wanted)));
        let _ = setrlimit(Resource::Nofile, Rlimit { current, maximum });
    }
}

/// Applies `work` to each item, on up to `threads` threads, and keeps the order. It is for work
/// that waits on locks and children, which must stay off the pool that copies and scans files.
pub fn in_parallel<T: Send, R: Send>(
    items: Vec<T>,
    threads: usize,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    let threads = threads.min(items.len());
    if threads <= 1 {
        return items.into_iter().map(work).collect();
    }
    let queue = std::sync::Mutex::new(items.into_iter().enumerate());
    let next = || queue.lock().ok()?.next();
    let drain = || {
        std::iter::from_fn(next)
            .map(|(at, item)| (at, work(item)))
            .collect::<Vec<_>>()
    };
    let mut results: Vec<_> = std::thread::scope(|scope| {
        let workers: Vec<_> = (0..threads).map(|_| scope.spawn(drain)).collect();
        workers
            .into_iter()
            .flat_map(|worker| worker.join().expect("a worker panicked"))
            .collect()
    });
    results.sort_by_key(|(at, _)| *at);
    results.into_iter().map(|(_, result)| result).collect()
}

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}
