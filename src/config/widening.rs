//! One more item for `writable`, `readable` or `pass_env`.

use std::fmt;
use std::path::{Path, PathBuf};

use super::{GuardMode, Settings};
use crate::files;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Widening {
    Writable(PathBuf),
    Readable(PathBuf),
    PassEnv(String),
}

impl Widening {
    /// The key in git config that takes it.
    pub fn key(&self) -> &'static str {
        match self {
            Self::Writable(_) => "agent.writable",
            Self::Readable(_) => "agent.readable",
            Self::PassEnv(_) => "agent.passEnv",
        }
    }
}

/// The value as the user would write it.
impl fmt::Display for Widening {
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

impl Settings {
    pub fn widened(&self, widenings: &[Widening]) -> Self {
        let mut settings = self.clone();
        for widening in widenings {
            let list = match widening {
                Widening::Writable(_) => &mut settings.writable,
                Widening::Readable(_) => &mut settings.readable,
                Widening::PassEnv(_) => &mut settings.pass_env,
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

    /// False also if that can't be told yet, for lack of trust.
    pub fn is_guarded(&self) -> bool {
        self.guard.get().is_ok_and(|mode| *mode != GuardMode::Off)
    }
}
