//! The team's file comes with a clone, so what it says about running programs waits for consent.

use std::fmt;
use std::path::{Component, Path};
use std::sync::Arc;

use super::layer::{GuardMode, Layer};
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
}

impl Sensitive {
    pub(super) fn of(file: &Layer, base: &Base, home: &Path) -> Self {
        let agents = file.agents.iter().flat_map(|(name, agent)| {
            [
                line(&format!("agents.{name}.command"), &agent.command),
                line(&format!("agents.{name}.args"), &agent.args),
            ]
        });
        let checks = file
            .check
            .iter()
            .flatten()
            .map(|check| line("check", &Some(&check.run)));
        let lines = [
            line(
                "worktree_dir",
                &file
                    .worktree_dir
                    .as_ref()
                    .filter(|dir| leaves_checkout(home, dir)),
            ),
            line(
                "guard",
                &file.guard.filter(|guard| *guard == GuardMode::Off),
            ),
            line("setup", &file.setup),
            line("teardown", &file.teardown),
            line("wrap", &file.wrap),
        ];
        Self {
            base: base.clone(),
            lines: lines
                .into_iter()
                .chain(checks)
                .chain(agents)
                .flatten()
                .collect(),
        }
    }

    fn hash(&self) -> String {
        text::digest(self.lines.join("\0"))
    }

    pub fn is_trusted(&self, repo: &Repo) -> Result<bool> {
        Ok(self.lines.is_empty() || repo.config()?.all(KEY).contains(&&*self.hash()))
    }

    pub fn trust(&self, repo: &Repo) -> Result<()> {
        if !self.is_trusted(repo)? {
            git!(repo, "config", "--local", "--add", KEY, self.hash()).run()?;
        }
        Ok(())
    }

    pub(super) fn covers(&self, key: &str) -> bool {
        self.lines
            .iter()
            .any(|line| line.starts_with(&format!("{key} = ")))
    }
}

impl fmt::Display for Sensitive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} on '{}' has settings that you have not trusted:",
            super::FILE,
            self.base
        )?;
        self.lines
            .iter()
            .try_for_each(|line| write!(f, "\n    {line}"))
    }
}

impl std::error::Error for Sensitive {}

fn line(key: &str, value: &Option<impl serde::Serialize>) -> Option<String> {
    let value = serde_json::to_string(value.as_ref()?).ok()?;
    (value != "[]").then(|| format!("{key} = {value}"))
}

/// By `..`, an absolute path, a symlink, or into git's own folder.
fn leaves_checkout(home: &Path, dir: &str) -> bool {
    let plain = |part: Component| match part {
        Component::Normal(name) => !name.eq_ignore_ascii_case(".git"),
        other => other == Component::CurDir,
    };
    !Path::new(dir).components().all(plain)
        || Path::new(dir)
            .ancestors()
            .any(|part| home.join(part).is_symlink())
}

/// A setting that can be read only if it may take effect.
#[derive(Clone)]
pub struct Gated<T> {
    pub(super) value: T,
    pub(super) waits_for: Option<Arc<Sensitive>>,
}

impl<T> Gated<T> {
    pub fn get(&self) -> Result<&T> {
        match &self.waits_for {
            Some(sensitive) => Err(Sensitive::clone(sensitive).into()),
            None => Ok(&self.value),
        }
    }
}
