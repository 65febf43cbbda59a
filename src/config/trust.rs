//! The team's file comes with a clone, so what it says about running programs waits for consent.

use std::fmt;
use std::path::{Component, Path};
use std::sync::Arc;

use super::layer::Layer;
use super::{DEFAULT_KEEP, GuardMode};
use crate::error::Result;
use crate::git::{Base, Repo, git};
use crate::text;

const KEY: &str = "agent.trusted";

/// The settings of one file that need trust. As an error, it says that they don't have it yet.
#[derive(Clone, Debug)]
pub struct Sensitive {
    pub base: Base,
    /// One `key = value` for each setting. JSON leaves nothing hidden, and the hash covers it all.
    pub lines: Vec<String>,
    /// The same for the settings that let saved work go sooner. Until they are trusted they are
    /// passed over, and nothing is refused.
    pub hasty: Vec<String>,
}

impl Sensitive {
    /// The order and the spelling of the lines make the hash that people have trusted, so they
    /// must never change.
    pub(super) fn of(file: &Layer, base: &Base, home: &Path) -> Self {
        let mut found = Self {
            base: base.clone(),
            lines: Vec::new(),
            hasty: Vec::new(),
        };
        if let Some(keep) = file.keep
            && keep < DEFAULT_KEEP
        {
            found.hasty.push(format!("keep = \"{keep}\""));
        }
        if let Some(patterns) = &file.disposable
            && !patterns.is_empty()
        {
            found
                .hasty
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
        found
    }

    fn add(&mut self, key: &str, value: serde_json::Value) {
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

    pub fn may_hasten(&self, repo: &Repo) -> Result<bool> {
        are_trusted(repo, &self.hasty)
    }

    pub fn trust(&self, repo: &Repo) -> Result<()> {
        for lines in [&self.lines, &self.hasty] {
            if !are_trusted(repo, lines)? {
                git!(repo, "config", "--local", "--add", KEY, hash(lines)).run()?;
            }
        }
        Ok(())
    }

    fn covers(&self, key: &str) -> bool {
        self.lines
            .iter()
            .any(|line| line.starts_with(&format!("{key} = ")))
    }
}

fn hash(lines: &[String]) -> String {
    text::digest(lines.join("\0"))
}

fn are_trusted(repo: &Repo, lines: &[String]) -> Result<bool> {
    Ok(lines.is_empty() || repo.config()?.all(KEY).contains(&&*hash(lines)))
}

impl fmt::Display for Sensitive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} on '{}' has settings that you have not trusted:",
            super::FILE,
            self.base
        )?;
        for line in self.lines.iter().chain(&self.hasty) {
            write!(f, "\n    {line}")?;
        }
        Ok(())
    }
}

impl std::error::Error for Sensitive {}

/// Whether a folder is outside the checkout, by `..`, an absolute path or a symlink, or is in
/// git's own folder.
fn leaves_checkout(home: &Path, dir: &str) -> bool {
    let is_plain = |part: Component| match part {
        Component::Normal(name) => !name.eq_ignore_ascii_case(".git"),
        other => other == Component::CurDir,
    };
    let dir = Path::new(dir);
    !dir.components().all(is_plain) || dir.ancestors().any(|part| home.join(part).is_symlink())
}

/// Chooses between the person's value and the team's, for the settings that need trust.
pub(super) struct Picker {
    untrusted: Option<Arc<Sensitive>>,
}

impl Picker {
    pub fn new(repo: &Repo, sensitive: &Arc<Sensitive>) -> Result<Self> {
        if sensitive.is_trusted(repo)? {
            return Ok(Self { untrusted: None });
        }
        Ok(Self {
            untrusted: Some(sensitive.clone()),
        })
    }

    pub fn pick<T>(&self, key: &str, own: Option<T>, team: Option<T>, default: T) -> Gated<T> {
        if let Some(value) = own {
            return Gated::trusted(value);
        }
        let waits_for = self
            .untrusted
            .clone()
            .filter(|untrusted| untrusted.covers(key));
        Gated {
            value: team.unwrap_or(default),
            waits_for,
        }
    }
}

/// A setting that can be read only if it may take effect.
#[derive(Clone)]
pub struct Gated<T> {
    pub(super) value: T,
    waits_for: Option<Arc<Sensitive>>,
}

impl<T> Gated<T> {
    pub(super) fn trusted(value: T) -> Self {
        Self {
            value,
            waits_for: None,
        }
    }

    /// For refusing at the start what would be refused later on.
    pub fn require_trust(&self) -> Result<()> {
        self.get()?;
        Ok(())
    }

    pub fn get(&self) -> Result<&T> {
        match &self.waits_for {
            Some(sensitive) => Err(Sensitive::clone(sensitive).into()),
            None => Ok(&self.value),
        }
    }
}
