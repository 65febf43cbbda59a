//! The policy as Landlock rules, which the kernel enforces with nothing installed.
//!
//! A Landlock rule can only grant, and it grants everything below its path. So a folder that holds
//! something forbidden gets no rule itself, and each of its other entries gets one.

use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access as _, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, PathFd, Ruleset,
    RulesetAttr, RulesetCreated, RulesetCreatedAttr, Scope,
};

use super::accelerator_devices;
use crate::error::{Result, refusal};
use crate::files;
use crate::guard::policy::{Access, Policy, Rule};

/// Before Linux 5.19, no file could be moved to another folder.
const OLDEST: ABI = ABI::V2;
/// This version brought the right to connect to a socket. An older kernel enforces what it knows.
const NEWEST: ABI = ABI::V9;

/// What every program expects to be able to write. The last two are its own output.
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

pub fn restrict_self(policy: &Policy) -> Result<()> {
    let mut ruleset = Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_all(OLDEST))
        .map_err(|_| refusal!("this kernel lacks it, or is older than Linux 5.19"))?
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(AccessFs::from_all(NEWEST))?
        .scope(Scope::from_all(NEWEST))?
        .create()?;

    let read = AccessFs::ReadFile | AccessFs::Execute;
    let connect = BitFlags::from(AccessFs::ResolveUnix);
    let devices = AccessFs::MakeBlock | AccessFs::MakeChar;
    let write = AccessFs::from_write(NEWEST) & !connect & !devices;
    // Tools list the folders above their project, and this right too covers all that is below.
    allow(&mut ruleset, Path::new("/"), AccessFs::ReadDir.into())?;
    for path in granted(policy, |access| access != Access::Hidden) {
        allow(&mut ruleset, &path, read)?;
    }
    for path in granted(policy, |access| access >= Access::Read) {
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
        // A pipe takes no rule, and needs none.
        let _ = allow(&mut ruleset, device, write);
    }
    ruleset.restrict_self()?;
    Ok(())
}

/// An abstract socket has no path that bubblewrap could hide. The desktop's bus may be one.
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

/// Sockets that are forbidden in a writable folder, such as `/tmp`, don't make it less writable.
fn writable(policy: &Policy) -> Vec<PathBuf> {
    let mut rules = policy.rules();
    rules.retain(|rule| rule.access != Access::NoSockets);
    cover(&rules, |access| access == Access::Write)
}

fn granted(policy: &Policy, has_right: fn(Access) -> bool) -> Vec<PathBuf> {
    cover(&policy.rules(), has_right)
}

/// The fewest paths that cover everything with a right, and nothing without it.
fn cover(rules: &[&Rule], has_right: fn(Access) -> bool) -> Vec<PathBuf> {
    let mut pending = Vec::new();
    let mut denied = Vec::new();
    if has_right(Access::Read) {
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
            // The kernel judges a symlink by its target.
            if !has_own_rule && !entry.is_symlink() {
                pending.push(entry);
            }
        }
    }
    paths
}
