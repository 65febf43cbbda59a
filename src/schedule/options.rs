//! The options that apply to a run as a whole.

use jiff::civil::Time;
use jiff::{Timestamp, ZonedDateTime};
use serde::{Deserialize, Serialize};

use crate::config::{Dollars, Period, Reserve};
use crate::error::Result;

/// The command-line options that apply to the run as a whole.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct SchedulerOptions {
    /// How many jobs may run at once. It overrides the setting `jobs`.
    pub slots: Option<u32>,
    /// Whether jobs that become ready are to land.
    pub merge: bool,
    /// Whether jobs that become ready are to be pushed, each with a pull request.
    pub pull_requests: bool,
    /// What all the run's agents may spend together.
    pub budget_usd: Option<f64>,
    /// After this time, no agent's stage starts.
    pub until: Option<Timestamp>,
    /// The share of a subscription's windows to leave. It overrides the setting `reserve`.
    pub reserve: Option<Reserve>,
}

/// Parses an amount of dollars, with or without a leading `$`.
pub fn parse_budget(word: &str) -> Result<f64, &'static str> {
    let amount: f64 = word
        .trim_start_matches('$')
        .parse()
        .map_err(|_| "expected an amount of dollars")?;
    Ok(Dollars::try_from(amount)?.0)
}

/// Parses a deadline: either a time of day such as `07:00`, meaning its next occurrence in local
/// time, or a duration from now such as `90m`.
pub fn parse_until(word: &str) -> Result<Timestamp, &'static str> {
    let now = ZonedDateTime::now();
    let until = match (Time::strptime("%H:%M", word), word.parse::<Period>()) {
        (Ok(time), _) => {
            let day = if time > now.time() {
                Ok(now.date())
            } else {
                now.date().tomorrow()
            };
            day.and_then(|day| {
                day.to_datetime(time)
                    .to_zoned_datetime(now.time_zone().clone())
            })
            .ok()
            .map(|moment| moment.timestamp())
        }
        (_, Ok(length)) if !word.contains(':') => now.timestamp().checked_add(length.0).ok(),
        _ => None,
    };
    until.ok_or("expected a time of day such as 07:00, or a length of time such as 90m")
}
