//! Variations of the guard's settings: allowing more, turning the guard off, and saving the
//! settings for later use.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Gated, GuardMode, Settings};
use crate::error::Result;
use crate::files;

/// One more entry for the `writable`, `readable` or `pass_env` setting.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum GuardAllowance {
    Writable(PathBuf),
    Readable(PathBuf),
    PassEnv(String),
}

impl GuardAllowance {
    /// Returns the git config key that this entry is added to.
    pub fn key(&self) -> &'static str {
        match self {
            Self::Writable(_) => "agent.writable",
            Self::Readable(_) => "agent.readable",
            Self::PassEnv(_) => "agent.passEnv",
        }
    }
}

/// Formats the value as the user would write it, with `~` for the home folder.
impl fmt::Display for GuardAllowance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::PassEnv(name) => f.write_str(name),
            Self::Writable(path) | Self::Readable(path) => match path.strip_prefix(files::home()) {
                Ok(in_home) => Path::new("~").join(in_home).display().fmt(f),
                Err(_) => path.display().fmt(f),
            },
        }
    }
}

/// A copy of a project's guard settings, stored so that a check worktree can be torn down even
/// after the project is gone.
#[derive(Serialize, Deserialize)]
pub struct GuardSettings {
    guard: GuardMode,
    writable: Vec<String>,
    readable: Vec<String>,
    pass_env: Vec<String>,
}

impl Settings {
    /// Returns a copy of the guard settings, without the paths that are relative to the checkout.
    pub fn guard_settings(&self) -> Result<GuardSettings> {
        let absolute = |paths: &Vec<String>| {
            let paths = paths
                .iter()
                .filter(|path| files::expand_home(path).is_absolute());
            paths.cloned().collect()
        };
        Ok(GuardSettings {
            guard: *self.guard.get()?,
            writable: absolute(self.writable.get()?),
            readable: absolute(self.readable.get()?),
            pass_env: self.pass_env.get()?.clone(),
        })
    }

    /// Returns these settings with the guard settings replaced by `other`, which counts as trusted.
    pub fn with_guard_settings(&self, other: GuardSettings) -> Self {
        Self {
            guard: Gated::trusted(other.guard),
            writable: Gated::trusted(other.writable),
            readable: Gated::trusted(other.readable),
            pass_env: Gated::trusted(other.pass_env),
            ..self.clone()
        }
    }

    /// Returns these settings with each widening added to its list.
    pub fn with_allowances(&self, widenings: &[GuardAllowance]) -> Self {
        let mut settings = self.clone();
        for widening in widenings {
            let list = match widening {
                GuardAllowance::Writable(_) => &mut settings.writable,
                GuardAllowance::Readable(_) => &mut settings.readable,
                GuardAllowance::PassEnv(_) => &mut settings.pass_env,
            };
            list.value.push(widening.to_string());
        }
        settings
    }

    pub fn without_guard(&self) -> Self {
        let mut settings = self.clone();
        settings.guard.value = GuardMode::Off;
        settings
    }

    /// Returns whether the guard is enabled. Returns `false` if the `guard` setting is untrusted.
    pub fn is_guarded(&self) -> bool {
        self.guard.get().is_ok_and(|mode| *mode != GuardMode::Off)
    }
}
