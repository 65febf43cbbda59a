//! The kinds of value that settings have. Each is checked as it is read.

use std::fmt;
use std::time::Duration;

use jiff::{SignedDuration, Span, SpanRelativeTo};
use serde::{Deserialize, Serialize};

use crate::text;

const DAY: u64 = 24 * 60 * 60;

#[derive(Clone, Deserialize, Serialize)]
pub struct Check {
    name: Option<String>,
    pub run: String,
    #[serde(skip_serializing)]
    pub timeout: Option<Period>,
}

impl Check {
    pub fn name(&self) -> String {
        text::title(self.name.as_ref().unwrap_or(&self.run), 60)
    }
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OnLimit {
    Wait,
    Stop,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Cleanup {
    Ask,
    Always,
    Never,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum GuardMode {
    Auto,
    On,
    Off,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "f64")]
pub struct Dollars(pub f64);

impl TryFrom<f64> for Dollars {
    type Error = &'static str;

    fn try_from(amount: f64) -> Result<Self, Self::Error> {
        if !amount.is_finite() || amount <= 0.0 {
            return Err("expected an amount above zero");
        }
        Ok(Self(amount))
    }
}

/// A length of time, written like `90s`, `4h` or `30d`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct Period(pub Duration);

impl Period {
    pub const fn minutes(count: u64) -> Self {
        Self(Duration::from_secs(60 * count))
    }

    pub const fn days(count: u64) -> Self {
        Self(Duration::from_secs(DAY * count))
    }

    fn parse(text: &str) -> Result<Self, jiff::Error> {
        let span: Span = text.trim().parse()?;
        let length = span.to_duration(SpanRelativeTo::days_are_24_hours())?;
        Ok(Self(length.try_into()?))
    }
}

impl TryFrom<String> for Period {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::parse(&text)
            .map_err(|_| r#"expected a length of time such as "90s", "20m", "4h" or "30d""#)
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seconds = self.0.as_secs();
        if seconds > 0 && seconds.is_multiple_of(DAY) {
            return write!(f, "{}d", seconds / DAY);
        }
        let length = SignedDuration::try_from(self.0).unwrap_or(SignedDuration::MAX);
        write!(f, "{length:#}")
    }
}
