//! The windows of a subscription, such as five hours and a week, in each of which usage is limited.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Unavailable, UnavailableCause};
use crate::config::Reserve;

/// How much of one window is used, as a client last reported it.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct UsageWindow {
    pub minutes: u64,
    pub used_percent: f64,
    pub resets_at: Timestamp,
}

impl fmt::Display for UsageWindow {
    /// Writes the window's name, as in `5-hour window`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.minutes {
            minutes if minutes.is_multiple_of(24 * 60) => {
                write!(f, "{}-day window", minutes / (24 * 60))
            }
            minutes if minutes.is_multiple_of(60) => write!(f, "{}-hour window", minutes / 60),
            minutes => write!(f, "{minutes}-minute window"),
        }
    }
}

/// Returns a usage limit if any window has no more than the reserve left. It lasts until all such
/// windows have reset.
pub fn past_reserve(windows: &[UsageWindow], reserve: Reserve) -> Option<Unavailable> {
    let window = windows
        .iter()
        .filter(|window| reserve.is_reached_at(window.used_percent))
        .max_by_key(|window| window.resets_at)?;
    (window.resets_at > Timestamp::now()).then(|| Unavailable {
        cause: UnavailableCause::Limit,
        message: format!(
            "{:.0}% of its {window} is used, and {reserve} is reserved for you",
            window.used_percent
        ),
        until: Some(window.resets_at),
    })
}
