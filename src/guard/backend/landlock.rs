//! Enforcing a policy with Landlock, which is part of the kernel and needs nothing installed.
//!
//! A Landlock rule can only grant access, and it applies to everything below its path. So a folder
//! that contains something forbidden gets no rule itself, and each of its other entries gets one.

use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access as _, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, PathFd, Ruleset,
    RulesetAttr, RulesetCreated, RulesetCreatedAttr, Scope,
};

use super::devices::accelerator_devices;
use crate::error::{Result, refusal};
use crate::files;
use crate::guard::policy::{PathAccess, PathRule, Policy};

/// The oldest usable ABI, from Linux 5.19. With earlier ones, no file can be moved to another
/// folder.
const OLDEST_ABI: ABI = ABI::V2;
/// The ABI that added the right to connect to a socket. An older kernel enforces only the rights
/// that it knows.
const NEWEST_ABI: ABI = ABI::V9;

/// The devices that every program expects to be able to write. The last two are the program's
/// standard output and standard error.
const DEVICES: [&str; 11] = [
    "/dev/full",
    "/dev/null",
    "/dev/ptmx",
    "/dev/pts",
    "/dev/random",
    "/dev/shm",
    "/dev/tty",
    "/dev/urandom",
    "/dev/zero",
    "/proc/self/fd/1",
    "/proc/self/fd/2",
];

/// Applies `policy` to this process, and so to everything that it starts.
pub fn restrict_self(policy: &Policy) -> Result<()> {
    let mut ruleset = Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_all(OLDEST_ABI))
        .map_err(|_| refusal!("this kernel lacks Landlock, or is older than Linux 5.19"))?
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(AccessFs::from_all(NEWEST_ABI))?
        .scope(Scope::from_all(NEWEST_ABI))?
        .create()?;

    let read = AccessFs::ReadFile | AccessFs::Execute;
    let connect = BitFlags::from(AccessFs::ResolveUnix);
    let devices = AccessFs::MakeBlock | AccessFs::MakeChar;
    let write = AccessFs::from_write(NEWEST_ABI) & !connect & !devices;
    // Tools list the folders above their project. The right to list a folder covers everything
    // below it, so every folder has to be listable.
    allow(&mut ruleset, Path::new("/"), AccessFs::ReadDir.into())?;
    for path in granted(policy, |access| access != PathAccess::Hidden) {
        allow(&mut ruleset, &path, read)?;
    }
    for path in granted(policy, |access| access >= PathAccess::Read) {
        allow(&mut ruleset, &path, connect)?;
    }
    for path in writable(policy) {
        allow(&mut ruleset, &path, write)?;
    }
    for device in DEVICES
        .map(PathBuf::from)
        .iter()
        .chain(&accelerator_devices())
    {
        // Landlock rejects a rule for a pipe, and a pipe needs none.
        let _ = allow(&mut ruleset, device, write);
    }
    ruleset.restrict_self()?;
    Ok(())
}

/// Stops this process from connecting to abstract sockets outside the sandbox, such as the desktop
/// bus. An abstract socket has no path, so bubblewrap can't hide it.
pub fn restrict_abstract_sockets() -> Result<()> {
    let ruleset = Ruleset::default().scope(Scope::AbstractUnixSocket)?;
    ruleset.create()?.restrict_self()?;
    Ok(())
}

fn allow(ruleset: &mut RulesetCreated, path: &Path, rights: BitFlags<AccessFs>) -> Result<()> {
    // The path may have gone since its folder was listed.
    if let Ok(opened) = PathFd::new(path) {
        ruleset.add_rule(PathBeneath::new(opened, rights))?;
    }
    Ok(())
}

/// Returns the paths to grant write access to. `NoSockets` rules are ignored, so that a forbidden
/// socket in a writable folder, such as `/tmp`, doesn't make the folder less writable.
fn writable(policy: &Policy) -> Vec<PathBuf> {
    let mut rules = policy.rules();
    rules.retain(|rule| rule.access != PathAccess::NoSockets);
    covering_paths(&rules, |access| access == PathAccess::Write)
}

fn granted(policy: &Policy, has_right: fn(PathAccess) -> bool) -> Vec<PathBuf> {
    covering_paths(&policy.rules(), has_right)
}

/// Returns the fewest paths that cover everything whose access satisfies `has_right`, and nothing
/// else.
fn covering_paths(rules: &[&PathRule], has_right: fn(PathAccess) -> bool) -> Vec<PathBuf> {
    let mut pending = Vec::new();
    let mut denied = Vec::new();
    if has_right(PathAccess::Read) {
        pending.push(PathBuf::from("/"));
    }
    for rule in rules {
        if has_right(rule.access) {
            pending.push(rule.path.clone());
        } else {
            denied.push(rule.path.as_path());
        }
    }

    let mut paths = Vec::new();
    while let Some(path) = pending.pop() {
        if !denied.iter().any(|denied| denied.starts_with(&path)) {
            paths.push(path);
            continue;
        }
        for entry in files::children(&path).unwrap_or_default() {
            let has_own_rule = rules.iter().any(|rule| rule.path == entry);
            // A symlink needs no rule, since the kernel checks the symlink's target.
            if !has_own_rule && !entry.is_symlink() {
                pending.push(entry);
            }
        }
    }
    paths
}
