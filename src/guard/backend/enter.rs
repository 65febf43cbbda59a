//! The hidden subcommands that apply a policy to their own process, and then run the guarded
//! command.

use std::convert::Infallible;
use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use super::{Backend, BackendChoice, PolicyFile, bubblewrap, process, seatbelt, strongest};
use crate::error::{Result, WrapErr, refusal};
use crate::files;

/// Applies the instructions in `file` to this process, and replaces it with the command.
pub fn enter(file: &Path, program: &OsStr, args: &[OsString]) -> Result<Infallible> {
    let request: PolicyFile = files::read_json(file)?
        .ok_or_else(|| refusal!("the guard's policy '{}' is missing", file.display()))?;
    let PolicyFile { policy, backend } = request;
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
            super::landlock::restrict_self(&policy.with_lookups())?;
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
    super::landlock::restrict_abstract_sockets()?;
    process::drop_capabilities()?;
    exec(Command::new(program).args(args))
}

fn exec(command: &mut Command) -> Result<Infallible> {
    Err(command.exec())
        .wrap_err_with(|| format!("cannot run '{}'", command.get_program().display()))
}
