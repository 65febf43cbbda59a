//! The settings from one source, validated but not yet merged with other sources. `.ithyno.toml`
//! and git config both become a [`Layer`], so a value is valid in one exactly when it is valid in
//! the other.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};

use super::values::{
    Check, Cleanup, Dollars, GuardMode, Hold, Instruction, OnLimit, Period, Price, Reserve,
};

/// The settings from one source. A field is `None` if that source does not set it.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Layer {
    pub base: Option<String>,
    pub worktree_dir: Option<String>,
    pub check_dir: Option<String>,
    pub jobs: Option<NonZeroU32>,
    pub rounds: Option<NonZeroU32>,
    pub timeout: Option<Period>,
    pub idle_timeout: Option<Period>,
    pub on_limit: Option<OnLimit>,
    pub budget_usd: Option<Dollars>,
    pub reserve: Option<Reserve>,
    pub cleanup: Option<Cleanup>,
    pub guard: Option<GuardMode>,
    pub writable: Option<Vec<String>>,
    pub readable: Option<Vec<String>>,
    pub pass_env: Option<Vec<String>>,
    pub keep: Option<Period>,
    pub disposable: Option<Vec<String>>,
    pub setup: Option<Vec<String>>,
    pub setup_inputs: Option<Vec<String>>,
    pub teardown: Option<Vec<String>>,
    pub wrap: Option<Vec<String>>,
    pub check: Option<Vec<Check>>,
    pub hold: Option<Hold>,
    pub tests: Option<Vec<String>>,
    pub protected: Option<Vec<String>>,
    pub warm: Option<Vec<String>>,
    pub cross_checks: Option<bool>,
    pub retries: Option<u32>,
    pub max_wait: Option<Period>,
    pub notify: Option<String>,
    pub roles: RoleNames,
    pub instructions: Instructions,
    pub agents: BTreeMap<String, AgentEntry>,
}

/// The `[roles]` table: the name of the agent for each stage, and the agents to fall back on.
#[derive(Clone, Default, Deserialize)]
pub struct RoleNames {
    pub code: Option<String>,
    pub review: Option<String>,
    pub verify: Option<String>,
    pub fallback: Option<Vec<String>>,
}

/// The `[instructions]` table: the project's own words for the prompt of each stage.
#[derive(Clone, Default, Deserialize)]
pub struct Instructions {
    pub code: Option<Instruction>,
    pub review: Option<Instruction>,
    pub verify: Option<Instruction>,
}

/// One `[agents.<name>]` table.
#[derive(Clone, Default, Deserialize, Serialize)]
pub struct AgentEntry {
    pub command: Option<Vec<String>>,
    pub args: Option<Vec<String>>,
    pub client: Option<String>,
    pub model: Option<String>,
    pub price: Option<Price>,
    pub acp: Option<Vec<String>>,
}

/// How a setting's value is written in git config, which has only strings where TOML has types.
#[derive(Clone, Copy)]
pub(super) enum GitConfigFormat {
    Text,
    Number,
    /// A list, with one config value for each item. An empty value clears the items before it.
    List,
    /// A list of words: either one value that is split as a shell would, or one value per word.
    Words,
    /// A list of shell commands, each of which becomes a `[[check]]`.
    Checks,
    Boolean,
    /// A boolean or a list of names. One value may hold several names, between commas or spaces.
    BooleanOrNames,
    /// The inside of a TOML inline table, as in `input = 1, output = 5`.
    Table,
}

/// Each setting's key in the file, its name after `agent.` in git config, and its format there.
pub(super) const KEYS: &[(&str, &str, GitConfigFormat)] = &[
    ("base", "base", GitConfigFormat::Text),
    ("worktree_dir", "worktreeDir", GitConfigFormat::Text),
    ("check_dir", "checkDir", GitConfigFormat::Text),
    ("jobs", "jobs", GitConfigFormat::Number),
    ("rounds", "rounds", GitConfigFormat::Number),
    ("timeout", "timeout", GitConfigFormat::Text),
    ("idle_timeout", "idleTimeout", GitConfigFormat::Text),
    ("on_limit", "onLimit", GitConfigFormat::Text),
    ("budget_usd", "budgetUsd", GitConfigFormat::Number),
    ("reserve", "reserve", GitConfigFormat::Text),
    ("cleanup", "cleanup", GitConfigFormat::Text),
    ("guard", "guard", GitConfigFormat::Text),
    ("writable", "writable", GitConfigFormat::List),
    ("readable", "readable", GitConfigFormat::List),
    ("pass_env", "passEnv", GitConfigFormat::List),
    ("keep", "keep", GitConfigFormat::Text),
    ("disposable", "disposable", GitConfigFormat::List),
    ("setup", "setup", GitConfigFormat::List),
    ("setup_inputs", "setupInputs", GitConfigFormat::List),
    ("teardown", "teardown", GitConfigFormat::List),
    ("wrap", "wrap", GitConfigFormat::Words),
    ("check", "check", GitConfigFormat::Checks),
    ("hold", "hold", GitConfigFormat::BooleanOrNames),
    ("tests", "tests", GitConfigFormat::List),
    ("protected", "protected", GitConfigFormat::List),
    ("warm", "warm", GitConfigFormat::List),
    ("cross_checks", "crossChecks", GitConfigFormat::Boolean),
    ("retries", "retries", GitConfigFormat::Number),
    ("max_wait", "maxWait", GitConfigFormat::Text),
    ("notify", "notify", GitConfigFormat::Text),
    ("roles.fallback", "fallback", GitConfigFormat::Words),
    ("roles.code", "code", GitConfigFormat::Text),
    ("roles.review", "review", GitConfigFormat::Text),
    ("roles.verify", "verify", GitConfigFormat::Text),
    (
        "instructions.code",
        "instructions.code",
        GitConfigFormat::Text,
    ),
    (
        "instructions.review",
        "instructions.review",
        GitConfigFormat::Text,
    ),
    (
        "instructions.verify",
        "instructions.verify",
        GitConfigFormat::Text,
    ),
];
