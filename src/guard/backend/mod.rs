//! The three ways to enforce a policy, and the choice between them.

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

/// The hidden command that enters the guard, and then becomes the stage's command.
pub const ENTER_COMMAND: &str = "__guard";
/// The hidden command that bubblewrap starts, to finish entering from the inside.
pub const INSIDE_COMMAND: &str = "__guard-inside";

/// The devices of graphics cards, accelerators and virtual machines, by the starts of their names.
const ACCELERATORS: [&str; 6] = ["accel", "dri", "dxg", "kfd", "kvm", "nvidia"];

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Backend {
    /// With the path of `bwrap`, since a stage's own PATH may lead into its worktree.
    Bubblewrap(PathBuf),
    Landlock,
    Seatbelt,
}

impl Backend {
    /// Whether it holds every row of the table in `docs/safety.md`.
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

/// What [`ENTER_COMMAND`] reads from its file.
#[derive(Serialize, Deserialize)]
pub struct Instructions {
    pub policy: Policy,
    pub backend: Choice,
}

#[derive(Serialize, Deserialize)]
pub enum Choice {
    Proved(Backend),
    /// Under `wrap` the stage runs on another machine, where the guard is chosen and proved.
    WhereItRuns(GuardMode),
}

/// Applies the instructions in `file` to this process, and replaces it with the command.
pub fn enter(file: &Path, program: &OsStr, args: &[OsString]) -> Result<Infallible> {
    let instructions: Instructions = files::read_json(file)?
        .ok_or_else(|| refusal!("the guard's policy '{}' is missing", file.display()))?;
    let Instructions { policy, backend } = instructions;
    let backend = match backend {
        Choice::Proved(backend) => backend,
        Choice::WhereItRuns(mode) => strongest(mode)?,
    };
    let withheld = policy.withheld.clone();
    process::limit_file_size(&policy.limits)?;
    process::volunteer_for_oom_killer();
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

/// The second half of [`enter`] under bubblewrap. `tasks` is the limit on processes, or `none`.
pub fn finish_entering(tasks: &OsStr, program: &OsStr, args: &[OsString]) -> Result<Infallible> {
    // Set in the sandbox's user namespace, this limit counts the sandbox's processes alone.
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
