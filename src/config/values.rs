//! The types of the settings' values. Each is validated as it is deserialised.

use std::fmt;
use std::time::Duration;

use jiff::{SignedDuration, Span, SpanRelativeTo};
use serde::{Deserialize, Serialize};

use crate::text;

const DAY: u64 = 24 * 60 * 60;

/// A shell command that a job must pass: one `[[check]]` in the settings.
#[derive(Clone, Deserialize, Serialize)]
pub struct Check {
    name: Option<String>,
    pub run: String,
    #[serde(skip_serializing)]
    pub timeout: Option<Period>,
    /// Whether the check may edit files, as a formatter does. A job's run commits those edits.
    #[serde(default)]
    pub fix: bool,
}

impl Check {
    pub fn of_command(run: &str) -> Self {
        Self {
            name: None,
            run: run.to_owned(),
            timeout: None,
            fix: false,
        }
    }

    /// Returns a short name for display. It is not unique: two checks may have the same name.
    pub fn name(&self) -> String {
        let lines = self
            .name
            .as_ref()
            .unwrap_or(&self.run)
            .lines()
            .map(str::trim);
        let lines: Vec<_> = lines
            .filter(|line| !line.is_empty() && !line.starts_with('#'))
            .collect();
        text::title(&lines.join("; "), 60)
    }

    pub fn id(&self) -> CheckId {
        CheckId(text::digest(&self.run)[..12].to_owned())
    }
}

/// Identifies a check by a hash of its whole command.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CheckId(String);

crate::text::display_as_serialized!(CheckId);

/// What a run does when an agent hits a usage limit or an outage.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OnLimit {
    Wait,
    Stop,
}

/// Whether a job's worktree and branch are removed after it lands.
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

/// An amount in US dollars. Deserialising accepts only a finite amount above zero.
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

/// What a model costs, in dollars for a million tokens.
#[derive(Clone, Copy, Deserialize, Serialize)]
#[serde(
    deny_unknown_fields,
    expecting = "a price such as { input = 1.25, output = 10 }"
)]
pub struct Price {
    pub input: Rate,
    pub output: Rate,
    /// For input that was read from the provider's cache. Without it, `input` applies.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cached: Option<Rate>,
}

/// Dollars for a million tokens. It may be zero, as for a local model.
#[derive(Clone, Copy, Deserialize, Serialize)]
#[serde(try_from = "f64")]
pub struct Rate(f64);

impl Rate {
    pub fn cost_of(self, tokens: u64) -> f64 {
        self.0 * tokens as f64 / 1e6
    }
}

impl TryFrom<f64> for Rate {
    type Error = &'static str;

    fn try_from(dollars: f64) -> Result<Self, Self::Error> {
        if !dollars.is_finite() || dollars < 0.0 {
            return Err("expected dollars for a million tokens, zero or more");
        }
        Ok(Self(dollars))
    }
}

/// The share of a subscription's windows that runs leave for the user, written like `25%`.
#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct Reserve {
    percent: u8,
}

impl Reserve {
    pub fn is_set(self) -> bool {
        self.percent > 0
    }

    pub fn is_reached_at(self, used_percent: f64) -> bool {
        self.is_set() && used_percent >= f64::from(100 - self.percent)
    }
}

impl std::str::FromStr for Reserve {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.trim().strip_suffix('%').map(str::parse) {
            Some(Ok(percent @ 0..100)) => Ok(Self { percent }),
            _ => Err(r#"expected a share from "0%" to "99%""#),
        }
    }
}

impl TryFrom<String> for Reserve {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<Reserve> for String {
    fn from(reserve: Reserve) -> Self {
        reserve.to_string()
    }
}

impl fmt::Display for Reserve {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}%", self.percent)
    }
}

/// Text that is added to a prompt. Deserialising refuses more than [`Self::LIMIT`] bytes.
#[derive(Clone, Deserialize, Serialize)]
#[serde(try_from = "String")]
pub struct Instruction(String);

impl Instruction {
    const LIMIT: usize = 16 * text::KIB;
}

impl TryFrom<String> for Instruction {
    type Error = &'static str;

    fn try_from(words: String) -> Result<Self, Self::Error> {
        if words.len() > Self::LIMIT {
            return Err("expected at most 16 KiB of instructions");
        }
        Ok(Self(text::printable(&words).trim().to_owned()))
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

impl std::str::FromStr for Period {
    type Err = &'static str;
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.to_owned().try_into()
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

/// A kind of flag: a fact about a job's own change that a person should see. `docs/flags.md`
/// describes each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum FlagName {
    BaseTests,
    TestsWeakened,
    Shortcut,
    Untested,
    Protected,
    Dependencies,
    Deletes,
    Secret,
    Large,
    Reverts,
    Unfinished,
    CheckEdits,
}

crate::text::display_as_serialized!(FlagName);

/// The `hold` setting: which flags keep a job from landing until a person approves it.
#[derive(Clone, Deserialize)]
#[serde(
    untagged,
    expecting = "expected true, false or a list of the flags base-tests, tests-weakened, \
 shortcut, untested, protected, dependencies, deletes, secret, large, reverts, unfinished and check-edits"
)]
pub enum Hold {
    All(bool),
    These(Vec<FlagName>),
}

impl Hold {
    /// Returns whether this flag holds a job. `reverts` always does, whatever the setting, because
    /// landing such a job would lose someone's change.
    pub fn covers(&self, flag: FlagName) -> bool {
        flag == FlagName::Reverts
            || match self {
                Self::All(all) => *all,
                Self::These(flags) => flags.contains(&flag),
            }
    }
}

pub(super) const DEFAULT_KEEP: Period = Period::days(30);
