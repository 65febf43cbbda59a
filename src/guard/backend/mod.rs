//! The three back ends that enforce a policy, and the hidden commands that enter one of them.

mod bubblewrap;
mod devices;
mod enter;
#[cfg(target_os = "linux")]
mod landlock;
mod probe;
mod process;
mod seatbelt;

use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use self::enter::{enter, finish_entering};
pub use self::probe::strongest;
use super::policy::Policy;
use crate::config::GuardMode;

/// The hidden command that enters the guard, and then replaces itself with the stage's command.
pub const ENTER_COMMAND: &str = "__guard";
/// The hidden command that bubblewrap starts inside the sandbox, to apply the remaining limits.
pub const INSIDE_COMMAND: &str = "__guard-inside";

/// A sandboxing mechanism that can enforce a policy.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Backend {
    /// Holds the absolute path of `bwrap`, since a stage's own PATH may lead into its worktree.
    Bubblewrap(PathBuf),
    Landlock,
    /// macOS's `sandbox-exec`.
    Seatbelt,
}

impl Backend {
    /// Whether this back end prevents everything in the table in `docs/safety.md`.
    pub fn is_complete(&self) -> bool {
        matches!(self, Self::Bubblewrap(_))
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Bubblewrap(_) => "bubblewrap",
            Self::Landlock => "Landlock",
            Self::Seatbelt => "sandbox-exec",
        })
    }
}

/// The contents of the policy file that [`ENTER_COMMAND`] reads.
#[derive(Serialize, Deserialize)]
pub struct PolicyFile {
    pub policy: Policy,
    pub backend: BackendChoice,
}

/// Which back end to enter.
#[derive(Serialize, Deserialize)]
pub enum BackendChoice {
    /// This back end, which was chosen on this machine.
    Proved(Backend),
    /// Under `wrap` the stage may run on another machine, so the back end is chosen and probed
    /// there.
    WhereItRuns(GuardMode),
}

pub(super) fn enter_prefix(program: PathBuf, policy_file: &Path) -> Vec<OsString> {
    vec![program.into(), ENTER_COMMAND.into(), policy_file.into()]
}
