//! Cooperative cancellation. Code that waits polls a [`Cancel`], and returns [`Interrupted`] once
//! cancellation is requested.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::error::Result;

/// How often a waiting thread checks for cancellation.
pub const TICK: Duration = Duration::from_millis(200);

static SIGNALLED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// A cancellation token for one piece of work, which its clones share. After
/// [`Cancel::on_signals`], a stop signal cancels every token in the process.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    /// Installs signal handlers, so that Ctrl-C, SIGTERM and a closed terminal cancel all work
    /// instead of killing the process.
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

    /// Sleeps, but fails with [`Interrupted`] as soon as a stop has been requested.
    pub fn sleep(&self, length: Duration) -> Result<()> {
        let began = Instant::now();
        while began.elapsed() < length {
            self.check()?;
            std::thread::sleep(TICK);
        }
        Ok(())
    }

    /// Fails with [`Interrupted`] once a stop has been requested.
    pub fn check(&self) -> Result<()> {
        if self.is_requested() {
            return Err(Interrupted.into());
        }
        Ok(())
    }
}

/// The error that cancelled work returns. It doesn't mean that the work failed.
#[derive(Debug)]
pub struct Interrupted;

impl fmt::Display for Interrupted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("interrupted")
    }
}

impl std::error::Error for Interrupted {}

/// Returns the signals that request a stop. SIGHUP is left out if it is ignored, as under `nohup`.
pub fn stop_signals() -> Vec<i32> {
    if ignores_hangups() {
        vec![SIGINT, SIGTERM]
    } else {
        vec![SIGINT, SIGTERM, SIGHUP]
    }
}

/// Only Linux shows a process what it ignores, in `/proc`. But on every system a child inherits that,
/// so a shell that survives its own SIGHUP gives the answer.
fn ignores_hangups() -> bool {
    duct::cmd!("/bin/sh", "-c", "kill -HUP $$")
        .stdin_null()
        .run()
        .is_ok()
}
