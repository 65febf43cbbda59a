//! The clock for timeouts, which leaves out the time that the process spends suspended.

use std::time::{Duration, Instant};

use crate::cancel::TICK;

/// A longer gap between two readings means that the process or the machine was suspended.
const LONGEST_GAP: Duration = Duration::from_secs(2);

/// Measures the time that this process is not suspended. It must be read about once a [`TICK`].
pub struct Stopwatch {
    counted: Duration,
    last_reading: Instant,
}

impl Stopwatch {
    pub fn start() -> Self {
        Self {
            counted: Duration::ZERO,
            last_reading: Instant::now(),
        }
    }

    pub fn read(&mut self) -> Duration {
        let now = Instant::now();
        let gap = now - self.last_reading;
        self.last_reading = now;
        self.counted += if gap > LONGEST_GAP { TICK } else { gap };
        self.counted
    }
}
