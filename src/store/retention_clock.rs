//! A monotonic clock, stored on disk, by which saved work ages. The system clock can be wrong by
//! years, so this clock counts only time that has surely passed: the system's uptime, plus at most
//! a day for each interval that uptime doesn't cover.

use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Store;
use crate::error::Result;
use crate::files;

const FILE: &str = "odometer";
const DAY: f64 = 24.0 * 60.0 * 60.0;

/// A reading of the clock by which saved work ages.
#[derive(Serialize, Deserialize)]
pub struct RetentionClock {
    /// The seconds counted since the first reading.
    seconds: f64,
    /// The system clock at this reading.
    clock: Timestamp,
    /// The boot id and uptime at this reading. Available only on Linux.
    boot: Option<Boot>,
}

#[derive(Serialize, Deserialize)]
struct Boot {
    id: String,
    uptime: f64,
}

/// Returns an id that changes at every boot, or `None` if the system provides none.
pub fn boot_id() -> Option<String> {
    if cfg!(target_os = "macos") {
        return duct::cmd!("/usr/sbin/sysctl", "-n", "kern.bootsessionuuid")
            .read()
            .ok();
    }
    files::read_line(Path::new("/proc/sys/kernel/random/boot_id")).ok()?
}

impl Boot {
    fn now() -> Option<Self> {
        let uptime = files::read_line(Path::new("/proc/uptime")).ok()??;
        Some(Self {
            id: boot_id()?,
            uptime: uptime.split(' ').next()?.parse().ok()?,
        })
    }
}

impl RetentionClock {
    /// Returns the saved reading, advanced to now. If a power cut has emptied the file, the count
    /// restarts at zero, which only keeps saved work for longer.
    pub fn read(store: &Store) -> Result<Self> {
        let mut now = Self {
            seconds: 0.0,
            clock: Timestamp::now(),
            boot: Boot::now(),
        };
        if let Some(last) = files::read_json_if_intact::<Self>(&store.path(FILE))? {
            now.seconds = last.seconds + now.seconds_since(&last);
        }
        Ok(now)
    }

    fn seconds_since(&self, last: &Self) -> f64 {
        let by_clock = self.clock.duration_since(last.clock).as_secs_f64();
        match (&self.boot, &last.boot) {
            (Some(now), Some(then)) if now.id == then.id => (now.uptime - then.uptime).max(0.0),
            (Some(now), _) => by_clock.clamp(0.0, now.uptime + DAY),
            (None, _) => by_clock.clamp(0.0, DAY),
        }
    }

    pub fn save(&self, store: &Store) -> Result<()> {
        files::write_json(&store.path(FILE), self)
    }

    pub fn elapsed(&self) -> Duration {
        Duration::try_from_secs_f64(self.seconds).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(day: i64, boot: Option<(&str, f64)>) -> RetentionClock {
        RetentionClock {
            seconds: 0.0,
            clock: Timestamp::from_second(day * 86_400).unwrap(),
            boot: boot.map(|(id, days)| Boot {
                id: id.to_owned(),
                uptime: days * DAY,
            }),
        }
    }

    #[test]
    fn a_jump_of_the_clock_counts_for_a_day_at_most() {
        let last = at(100, Some(("a", 1.0)));
        let days = |now: RetentionClock| now.seconds_since(&last) / DAY;
        assert_eq!(days(at(9000, Some(("a", 3.0)))), 2.0);
        assert_eq!(days(at(5, Some(("a", 3.0)))), 2.0);
        assert_eq!(days(at(103, Some(("b", 2.5)))), 3.0);
        assert_eq!(days(at(9000, Some(("b", 2.0)))), 3.0);
        assert_eq!(days(at(5, Some(("b", 2.0)))), 0.0);
        assert_eq!(days(at(9000, None)), 1.0);
    }
}
