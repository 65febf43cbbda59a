//! Asking work to stop. Whatever waits looks for that request, and ends with [`Interrupted`].

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::error::Result;

/// How often a waiting thread looks up to see whether it should go on.
pub const TICK: Duration = Duration::from_millis(200);

static SIGNALLED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// A request to stop one piece of work. A signal makes that request of all work in the process.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    /// From here on, Ctrl-C, SIGTERM and a closed terminal cancel everything instead of killing.
    pub fn on_signals() -> Result<()> {
        for signal in stop_signals() {
            signal_hook::flag::register(signal, SIGNALLED.clone())?;
        }
        Ok(())
    }

    pub fn request(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn is_requested(&self) -> bool {
        self.0.load(Ordering::Relaxed) || SIGNALLED.load(Ordering::Relaxed)
    }

    /// Fails with [`Interrupted`] once a stop has been requested.
    pub fn check(&self) -> Result<()> {
        if self.is_requested() {
            return Err(Interrupted.into());
        }
        Ok(())
    }
}

/// The error of work that was asked to stop. Nothing is to blame for it.
#[derive(Debug)]
pub struct Interrupted;

impl fmt::Display for Interrupted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("interrupted")
    }
}

impl std::error::Error for Interrupted {}

/// The signals that mean "stop". Under `nohup`, a hangup is not one of them.
pub fn stop_signals() -> Vec<i32> {
    if ignores_hangups() {
        vec![SIGINT, SIGTERM]
    } else {
        vec![SIGINT, SIGTERM, SIGHUP]
    }
}

fn ignores_hangups() -> bool {
    // Only Linux has this file.
    let Ok(status) = std::fs::read_to_string("/proc/self/status") else {
        return false;
    };
    let Some(mask) = status.lines().find_map(|line| line.strip_prefix("SigIgn:")) else {
        return false;
    };
    let hangup = 1 << (SIGHUP - 1);
    u64::from_str_radix(mask.trim(), 16).is_ok_and(|ignored| ignored & hangup != 0)
}
