//! Trust for the team's settings file. The file arrives with a clone, so settings in it that run
//! programs or loosen the guard take effect only after the user has trusted them.

use std::fmt;
use std::path::{Component, Path};
use std::sync::Arc;

use super::GuardMode;
use super::layer::Layer;
use super::values::DEFAULT_KEEP;
use crate::error::Result;
use crate::git::{Base, Repo, git};
use crate::text;

/// The git config key that holds the hashes of the trusted settings.
const KEY: &str = "agent.trusted";

/// The settings in one file that need trust. It is also the error for settings that are not trusted
/// yet.
#[derive(Clone, Debug)]
pub struct SensitiveSettings {
    pub base: Base,
    /// One `key = value` line for each setting. The value is JSON, so that no part of it is hidden
    /// from the user, and the hash covers all of it.
    pub lines: Vec<String>,
    /// The keys of the settings in `lines`.
    keys: Vec<String>,
    /// Similar lines for `keep` and `disposable`, which can make saved work be deleted sooner.
    /// Until they are trusted these settings are ignored, and no command is refused.
    pub retention_lines: Vec<String>,
}

impl SensitiveSettings {
    /// Collects the settings in `file` that need trust. The order and format of the lines must
    /// never change, because they determine the hashes that users have already trusted.
    pub(super) fn of(file: &Layer, base: &Base, home: &Path) -> Self {
        let mut found = Self {
            base: base.clone(),
            lines: Vec::new(),
            keys: Vec::new(),
            retention_lines: Vec::new(),
        };
        if let Some(keep) = file.keep
            && keep < DEFAULT_KEEP
        {
            found.retention_lines.push(format!("keep = \"{keep}\""));
        }
        if let Some(patterns) = &file.disposable
            && !patterns.is_empty()
        {
            found
                .retention_lines
                .push(format!("disposable = {}", serde_json::json!(patterns)));
        }
        if let Some(dir) = &file.worktree_dir
            && leaves_checkout(home, dir)
        {
            found.add("worktree_dir", dir.as_str().into());
        }
        if file.guard == Some(GuardMode::Off) {
            found.add("guard", "off".into());
        }
        found.add_list("setup", &file.setup);
        found.add_list("teardown", &file.teardown);
        found.add_list("wrap", &file.wrap);
        for check in file.check.iter().flatten() {
            found.add("check", check.run.as_str().into());
        }
        for (name, agent) in &file.agents {
            found.add_list(&format!("agents.{name}.command"), &agent.command);
            found.add_list(&format!("agents.{name}.args"), &agent.args);
        }
        if let Some(notify) = &file.notify {
            found.add("notify", notify.as_str().into());
        }
        found.add_list("writable", &file.writable);
        found.add_list("readable", &file.readable);
        found.add_list("pass_env", &file.pass_env);
        if let Some(dir) = &file.check_dir {
            found.add("check_dir", dir.as_str().into());
        }
        for (name, agent) in &file.agents {
            found.add_list(&format!("agents.{name}.acp"), &agent.acp);
            // A price of nothing would switch the user's budget off.
            if let Some(price) = agent.price {
                found.add(&format!("agents.{name}.price"), serde_json::json!(price));
            }
        }
        found
    }

    fn add(&mut self, key: &str, value: serde_json::Value) {
        self.keys.push(key.to_owned());
        self.lines.push(format!("{key} = {value}"));
    }

    fn add_list(&mut self, key: &str, list: &Option<Vec<String>>) {
        if let Some(list) = list
            && !list.is_empty()
        {
            self.add(key, list.as_slice().into());
        }
    }

    pub fn is_trusted(&self, repo: &Repo) -> Result<bool> {
        are_trusted(repo, &self.lines)
    }

    /// Returns whether the settings that delete saved work sooner are trusted.
    pub fn is_retention_trusted(&self, repo: &Repo) -> Result<bool> {
        are_trusted(repo, &self.retention_lines)
    }

    /// Trusts these settings, by adding their hashes to the repository's git config.
    pub fn trust(&self, repo: &Repo) -> Result<()> {
        for lines in [&self.lines, &self.retention_lines] {
            if !are_trusted(repo, lines)? {
                git!(repo, "config", "--local", "--add", KEY, hash(lines)).run()?;
            }
        }
        Ok(())
    }

    /// Returns whether `key` is one of the settings that are refused until they are trusted.
    fn covers(&self, key: &str) -> bool {
        self.keys.iter().any(|covered| covered == key)
    }
}

fn hash(lines: &[String]) -> String {
    text::digest(lines.join("\0"))
}

fn are_trusted(repo: &Repo, lines: &[String]) -> Result<bool> {
    Ok(lines.is_empty() || repo.config()?.all(KEY).contains(&&*hash(lines)))
}

impl fmt::Display for SensitiveSettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} on '{}' has settings that you have not trusted:",
            super::FILE,
            self.base
        )?;
        for line in self.lines.iter().chain(&self.retention_lines) {
            write!(f, "\n    {line}")?;
        }
        Ok(())
    }
}

impl std::error::Error for SensitiveSettings {}

/// Returns whether `dir` may lead outside the checkout, through `..`, an absolute path or a
/// symlink, or into a `.git` folder.
fn leaves_checkout(home: &Path, dir: &str) -> bool {
    let is_plain = |part: Component| match part {
        Component::Normal(name) => !name.eq_ignore_ascii_case(".git"),
        other => other == Component::CurDir,
    };
    let dir = super::worktree_dir::expand(home, dir);
    !dir.components().all(is_plain) || dir.ancestors().any(|part| home.join(part).is_symlink())
}

/// Resolves the settings that can need trust, choosing between the user's value and the team's.
pub(super) struct TrustResolver {
    untrusted: Option<Arc<SensitiveSettings>>,
}

impl TrustResolver {
    pub fn new(repo: &Repo, sensitive: &Arc<SensitiveSettings>) -> Result<Self> {
        if sensitive.is_trusted(repo)? {
            return Ok(Self { untrusted: None });
        }
        Ok(Self {
            untrusted: Some(sensitive.clone()),
        })
    }

    /// Returns the user's value, or else the team's, or else the default. The team's value cannot
    /// be read from the result if it needs trust and does not have it.
    pub fn resolve<T>(&self, key: &str, own: Option<T>, team: Option<T>, default: T) -> Gated<T> {
        if let Some(value) = own {
            return Gated::trusted(value);
        }
        let awaiting_trust = self
            .untrusted
            .clone()
            .filter(|untrusted| untrusted.covers(key));
        Gated {
            value: team.unwrap_or(default),
            awaiting_trust,
        }
    }
}

/// A setting whose value can be read only if it is trusted or needs no trust.
#[derive(Clone)]
pub struct Gated<T> {
    pub(super) value: T,
    awaiting_trust: Option<Arc<SensitiveSettings>>,
}

impl<T> Gated<T> {
    pub(super) fn trusted(value: T) -> Self {
        Self {
            value,
            awaiting_trust: None,
        }
    }

    /// Returns an error if the setting is untrusted. A command calls this to fail at the start
    /// instead of partway through.
    pub fn require_trust(&self) -> Result<()> {
        self.get()?;
        Ok(())
    }

    /// Returns the value, or a [`SensitiveSettings`] error if it is untrusted.
    pub fn get(&self) -> Result<&T> {
        match &self.awaiting_trust {
            Some(sensitive) => Err(SensitiveSettings::clone(sensitive).into()),
            None => Ok(&self.value),
        }
    }
}
