//! The three back ends that enforce a policy, and the hidden commands that enter one of them.

mod bubblewrap;
#[cfg(target_os = "linux")]
mod landlock;
mod probe;
mod process;
mod seatbelt;

use std::convert::Infallible;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::{Deserialize, Serialize};

pub use self::probe::strongest;
use super::policy::Policy;
use crate::config::GuardMode;
use crate::error::{Result, WrapErr, refusal};
use crate::files;

/// The hidden command that enters the guard, and then replaces itself with the stage's command.
pub const ENTER_COMMAND: &str = "__guard";
/// The hidden command that bubblewrap starts inside the sandbox, to apply the remaining limits.
pub const INSIDE_COMMAND: &str = "__guard-inside";

/// Name prefixes of the devices in `/dev` for graphics cards, accelerators and virtual machines.
const ACCELERATORS: [&str; 6] = ["accel", "dri", "dxg", "kfd", "kvm", "nvidia"];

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

/// Applies the instructions in `file` to this process, and replaces it with the command.
pub fn enter(file: &Path, program: &OsStr, args: &[OsString]) -> Result<Infallible> {
    let instructions: PolicyFile = files::read_json(file)?
        .ok_or_else(|| refusal!("the guard's policy '{}' is missing", file.display()))?;
    let PolicyFile { policy, backend } = instructions;
    let backend = match backend {
        BackendChoice::Proved(backend) => backend,
        BackendChoice::WhereItRuns(mode) => strongest(mode)?,
    };
    let withheld = policy.withheld.clone();
    process::limit_file_size(&policy.limits)?;
    process::maximise_oom_score();
    let mut command = match backend {
        Backend::Bubblewrap(bwrap) => bubblewrap::command(&bwrap, &policy, program)?,
        Backend::Seatbelt => {
            process::limit_tasks(policy.limits.users_tasks)?;
            seatbelt::command(&policy.with_lookups(), program)
        }
        Backend::Landlock => {
            process::limit_tasks(policy.limits.users_tasks)?;
            #[cfg(target_os = "linux")]
            landlock::restrict_self(&policy.with_lookups())?;
            process::drop_capabilities()?;
            Command::new(program)
        }
    };
    for name in withheld {
        command.env_remove(name);
    }
    exec(command.args(args))
}

/// Finishes the work of [`enter`] inside bubblewrap, and replaces this process with the command.
/// `tasks` is the limit on processes, or `none`.
pub fn finish_entering(tasks: &OsStr, program: &OsStr, args: &[OsString]) -> Result<Infallible> {
    // The limit is set in the sandbox's user namespace, so it counts only the sandbox's processes.
    process::limit_tasks(tasks.to_string_lossy().parse().ok())?;
    #[cfg(target_os = "linux")]
    landlock::restrict_abstract_sockets()?;
    process::drop_capabilities()?;
    exec(Command::new(program).args(args))
}

fn exec(command: &mut Command) -> Result<Infallible> {
    Err(command.exec())
        .wrap_err_with(|| format!("cannot run '{}'", command.get_program().display()))
}

fn accelerator_devices() -> Vec<PathBuf> {
    let mut devices = files::children(Path::new("/dev")).unwrap_or_default();
    devices.retain(|device| {
        let name = files::name(device);
        ACCELERATORS.iter().any(|start| name.starts_with(start))
    });
    devices
}
