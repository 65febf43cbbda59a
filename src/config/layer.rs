//! One source of settings, checked but not yet resolved. `.ithyno.toml` and git config both
//! become a [`Layer`], so a value is valid in one exactly when it is valid in the other.

use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroU32;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use toml::de::{DeTable, DeValue};

use crate::error::{Refusal, Result, refusal, refuse};
use crate::git::GitConfig;
use crate::text;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Layer {
    pub base: Option<String>,
    pub worktree_dir: Option<String>,
    pub jobs: Option<NonZeroU32>,
    pub rounds: Option<NonZeroU32>,
    pub timeout: Option<Period>,
    pub idle_timeout: Option<Period>,
    pub on_limit: Option<OnLimit>,
    pub budget_usd: Option<Dollars>,
    pub cleanup: Option<Cleanup>,
    pub guard: Option<GuardMode>,
    pub keep: Option<Period>,
    pub disposable: Option<Vec<String>>,
    pub setup: Option<Vec<String>>,
    pub setup_inputs: Option<Vec<String>>,
    pub teardown: Option<Vec<String>>,
    pub wrap: Option<Vec<String>>,
    pub check: Option<Vec<Check>>,
    pub roles: Roles,
    pub agents: BTreeMap<String, AgentEntry>,
}

#[derive(Clone, Default, Deserialize)]
pub struct Roles {
    pub code: Option<String>,
    pub review: Option<String>,
    pub verify: Option<String>,
}

#[derive(Clone, Default, Deserialize, Serialize)]
pub struct AgentEntry {
    pub command: Option<Vec<String>>,
    pub args: Option<Vec<String>>,
}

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
        (amount.is_finite() && amount > 0.0)
            .then_some(Self(amount))
            .ok_or("expected an amount above zero")
    }
}

/// A length of time, written like `90s`, `4h` or `30d`.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct Period(pub Duration);

impl TryFrom<String> for Period {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let length = text.trim().parse::<jiff::Span>().and_then(|span| {
            Duration::try_from(span.to_duration(jiff::SpanRelativeTo::days_are_24_hours())?)
        });
        length
            .map(Self)
            .map_err(|_| "expected a length of time such as \"90s\", \"20m\", \"4h\" or \"30d\"")
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.as_secs() {
            days if days > 0 && days % 86_400 == 0 => write!(f, "{}d", days / 86_400),
            _ => write!(
                f,
                "{:#}",
                jiff::SignedDuration::try_from(self.0).unwrap_or(jiff::SignedDuration::MAX)
            ),
        }
    }
}

/// How git config spells a value that the file gives a type.
#[derive(Clone, Copy)]
enum Spelling {
    Text,
    Number,
    /// One value for each item. An empty value clears the items before it.
    List,
    /// One value that is split as a shell would, or one value for each word.
    Words,
    Checks,
}

/// Each key of the file, and its name after `agent.` in git config.
const KEYS: &[(&str, &str, Spelling)] = &[
    ("base", "base", Spelling::Text),
    ("worktree_dir", "worktreeDir", Spelling::Text),
    ("jobs", "jobs", Spelling::Number),
    ("rounds", "rounds", Spelling::Number),
    ("timeout", "timeout", Spelling::Text),
    ("idle_timeout", "idleTimeout", Spelling::Text),
    ("on_limit", "onLimit", Spelling::Text),
    ("budget_usd", "budgetUsd", Spelling::Number),
    ("cleanup", "cleanup", Spelling::Text),
    ("guard", "guard", Spelling::Text),
    ("keep", "keep", Spelling::Text),
    ("disposable", "disposable", Spelling::List),
    ("setup", "setup", Spelling::List),
    ("setup_inputs", "setupInputs", Spelling::List),
    ("teardown", "teardown", Spelling::List),
    ("wrap", "wrap", Spelling::Words),
    ("check", "check", Spelling::Checks),
    ("roles.code", "code", Spelling::Text),
    ("roles.review", "review", Spelling::Text),
    ("roles.verify", "verify", Spelling::Text),
];

impl Layer {
    /// Parses the team's file, which errors call `name`.
    pub fn from_file(content: &str, name: &str) -> Result<Self> {
        let line_at = |offset: usize| {
            content[..content.floor_char_boundary(offset)]
                .matches('\n')
                .count()
        };
        let explain = |error: toml::de::Error| {
            let line = line_at(error.span().map_or(0, |span| span.start));
            let source = text::head(content.lines().nth(line).unwrap_or_default().trim(), 200);
            let message = format!(
                "{name}, line {}: {}\n    {source}",
                line + 1,
                error.message().trim_end()
            );
            // What a web page or a word processor puts in, and the eye can't tell apart.
            let lookalike = source
                .chars()
                .find(|&c| (c.is_whitespace() && !c.is_ascii()) || "“”‘’".contains(c));
            Refusal::report(
                message,
                lookalike.map(|c| {
                    format!(
                        "it has U+{:04X} in place of a plain space or quote",
                        c as u32
                    )
                }),
            )
        };
        if let Some((offset, key, known)) =
            unknown_key(DeTable::parse(content).map_err(explain)?.get_ref(), "")
        {
            let place = format!("{name}, line {}: unknown key '{key}'", line_at(offset) + 1);
            let distance =
                |candidate: &&&str| strsim::damerau_levenshtein(&key.to_lowercase(), candidate);
            if !known.contains(&"base") && known_keys("").contains(&&*key) {
                refuse!("{place} in this table"; "move it above the first line that starts with '['");
            }
            refuse!("{place}"; "the nearest valid key is '{}'", known.iter().min_by_key(distance).unwrap_or(&""));
        }
        toml::from_str(content).map_err(explain)
    }

    pub fn from_git(config: &GitConfig) -> Result<Self> {
        let mut all = toml::Table::new();
        for (key, _) in config.entries() {
            let Some(name) = key.strip_prefix("agent.").filter(|name| *name != "trusted") else {
                continue;
            };
            let known = KEYS
                .iter()
                .find(|(_, spelled, _)| spelled.eq_ignore_ascii_case(name));
            let (path, spelling) = match (known, name.rsplit_once('.')) {
                (Some((path, _, spelling)), _) => (path.split('.').collect(), *spelling),
                (None, Some((agent, field @ ("command" | "args")))) => {
                    (vec!["agents", agent, field], Spelling::Words)
                }
                // Another tool may use the section too, so only a likely slip is an error.
                _ => match text::nearest(name, KEYS.iter().map(|(_, spelled, _)| *spelled)) {
                    Some(meant) => {
                        refuse!("unknown key '{key}' in git config"; "did you mean 'agent.{meant}'?")
                    }
                    None => continue,
                },
            };
            let bad = |why: &str| refusal!("bad value for '{key}' in git config: {why}"; "'git config --show-origin --get-all {key}' says where it is set");
            let value = spelling
                .read(&config.all(key))
                .ok_or_else(|| bad("a quote is not closed"))?;
            insert(&mut all, &path, value);
            all.clone()
                .try_into::<Self>()
                .map_err(|error| bad(error.message()))?;
        }
        Ok(all.try_into()?)
    }
}

impl Spelling {
    fn read(self, values: &[&str]) -> Option<toml::Value> {
        let last = *values.last()?;
        let items = values.rsplit(|value| value.is_empty()).next()?;
        let check = |run: &&str| toml::Table::from_iter([("run".to_owned(), (*run).into())]);
        Some(match self {
            Self::Text => last.into(),
            Self::Number => (last.parse::<i64>().map(Into::into))
                .unwrap_or_else(|_| last.parse::<f64>().map_or_else(|_| last.into(), Into::into)),
            Self::Words if items.len() == 1 => shlex::split(last)?.into(),
            Self::List | Self::Words => items.to_vec().into(),
            Self::Checks => items.iter().map(check).collect::<Vec<_>>().into(),
        })
    }
}

fn insert(table: &mut toml::Table, path: &[&str], value: toml::Value) {
    if let [key] = path {
        table.insert((*key).to_owned(), value);
    } else if let toml::Value::Table(inner) =
        table.entry(path[0]).or_insert(toml::Table::new().into())
    {
        insert(inner, &path[1..], value);
    }
}

fn known_keys(table: &str) -> Vec<&'static str> {
    match table {
        "" => KEYS
            .iter()
            .filter_map(|(key, ..)| key.split('.').next())
            .chain(["agents"])
            .collect(),
        "check" => vec!["name", "run", "timeout"],
        "roles" => vec!["code", "review", "verify"],
        "agents.*" => vec!["command", "args"],
        _ => Vec::new(),
    }
}

/// The first key that doesn't belong: where it is, and the keys that would.
fn unknown_key(table: &DeTable, name: &str) -> Option<(usize, String, Vec<&'static str>)> {
    let known = known_keys(name);
    table.iter().find_map(|(key, value)| {
        if !known.is_empty() && !known.contains(&&**key.get_ref()) {
            return Some((key.span().start, key.get_ref().to_string(), known.clone()));
        }
        let inner = if name == "agents" {
            "agents.*"
        } else {
            key.get_ref()
        };
        match value.get_ref() {
            DeValue::Array(items) => items
                .iter()
                .find_map(|item| unknown_key(item.get_ref().as_table()?, inner)),
            other => unknown_key(other.as_table()?, inner),
        }
    })
}
