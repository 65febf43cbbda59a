//! Enforcing a policy with bubblewrap. The whole filesystem is mounted read-only, and each rule
//! becomes a mount on top of that.

use std::ffi::OsStr;
use std::fs::File;
use std::os::fd::IntoRawFd;
use std::path::Path;
use std::process::Command;

use rustix::io::{FdFlags, fcntl_setfd};

use super::INSIDE_COMMAND;
use super::devices::accelerator_devices;
use crate::error::Result;
use crate::guard::policy::{PathAccess, Policy};

/// Builds the `bwrap` command that runs `program` in the sandbox.
pub fn command(bwrap: &Path, policy: &Policy, program: &OsStr) -> Result<Command> {
    let mut command = Command::new(bwrap);
    command.args(["--ro-bind", "/", "/"]).args([
        "--unshare-pid",
        "--unshare-ipc",
        "--die-with-parent",
    ]);
    for mount in mounts(policy) {
        command
            .arg(mount.option)
            .args(mount.source)
            .arg(mount.target);
    }
    for rule in policy.rules() {
        if rule.access < PathAccess::Read && rule.path.is_dir() {
            command.arg("--remount-ro").arg(&rule.path);
        }
    }
    for device in accelerator_devices() {
        command.arg("--dev-bind-try").args([&device, &device]);
    }
    command.arg("--chdir").arg(std::env::current_dir()?);

    // git-agent's own executable may be hidden in the sandbox, so it is passed as an open file
    // descriptor.
    let myself = File::open("/proc/self/exe")?;
    fcntl_setfd(&myself, FdFlags::empty())?;
    let tasks = policy.limits.own_tasks;
    command
        .args(["--", &format!("/proc/self/fd/{}", myself.into_raw_fd())])
        .arg(INSIDE_COMMAND)
        .arg(tasks.map_or("none".to_owned(), |tasks| tasks.to_string()))
        .arg(program);
    Ok(command)
}

/// One `bwrap` option that mounts or creates something at `target`.
struct MountOption<'a> {
    option: &'static str,
    source: Option<&'a Path>,
    target: &'a Path,
}

/// Returns the policy's mounts in the order in which to apply them: a folder before its contents.
fn mounts(policy: &Policy) -> Vec<MountOption<'_>> {
    let mut mounts = Vec::new();
    let mut add = |option, source, target| {
        mounts.push(MountOption {
            option,
            source,
            target,
        });
    };
    for rule in policy.rules() {
        let path = rule.path.as_path();
        match rule.access {
            PathAccess::Write if path.starts_with("/dev") => add("--dev-bind", Some(path), path),
            PathAccess::Write => add("--bind", Some(path), path),
            PathAccess::Read => add("--ro-bind", Some(path), path),
            PathAccess::Hidden | PathAccess::NoSockets if path.is_dir() => {
                add("--tmpfs", None, path)
            }
            PathAccess::Hidden | PathAccess::NoSockets => {
                add("--ro-bind", Some(Path::new("/dev/null")), path)
            }
        }
    }
    for mount in &policy.mounts {
        let option = if mount.is_writable {
            "--bind"
        } else {
            "--ro-bind-try"
        };
        add(option, Some(&mount.source), &mount.target);
    }
    for link in &policy.links {
        add("--symlink", Some(&link.target), &link.path);
    }
    add("--dev", None, Path::new("/dev"));
    add("--proc", None, Path::new("/proc"));
    mounts.sort_by_key(|mount| mount.target);
    mounts
}
