//! The limits that back ends put on a stage's first process, which all of its descendants inherit.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::error::Result;
use crate::guard::policy::ResourceLimits;

pub fn limit_file_size(limits: &ResourceLimits) -> Result<()> {
    lower(Resource::Fsize, limits.file_size)
}

pub fn limit_tasks(limit: Option<u64>) -> Result<()> {
    lower(Resource::Nproc, limit)
}

fn lower(resource: Resource, limit: Option<u64>) -> Result<()> {
    let Some(limit) = limit else { return Ok(()) };
    let limit = Some(limit.min(getrlimit(resource).current.unwrap_or(u64::MAX)));
    let (current, maximum) = (limit, limit);
    Ok(setrlimit(resource, Rlimit { current, maximum })?)
}

/// Asks Linux to kill this stage before any of the user's programs when memory runs out.
pub fn maximise_oom_score() {
    // Other systems have no such file.
    let _ = std::fs::write("/proc/self/oom_score_adj", "1000");
}

/// Drops capabilities, with which a stage running as root could undo the guard's mounts. Those that
/// package managers and `su` need are kept.
#[cfg(target_os = "linux")]
pub fn drop_capabilities() -> Result<()> {
    use rustix::thread::{CapabilitySet, capabilities, set_capabilities, set_no_new_privs};

    let kept = CapabilitySet::CHOWN
        | CapabilitySet::DAC_OVERRIDE
        | CapabilitySet::FOWNER
        | CapabilitySet::FSETID
        | CapabilitySet::KILL
        | CapabilitySet::NET_BIND_SERVICE
        | CapabilitySet::SETFCAP
        | CapabilitySet::SETGID
        | CapabilitySet::SETUID;
    // With `no_new_privs` set, executing a program can't bring a capability back.
    set_no_new_privs(true)?;
    let mut sets = capabilities(None)?;
    sets.effective &= kept;
    sets.permitted &= kept;
    sets.inheritable &= kept;
    Ok(set_capabilities(None, sets)?)
}

#[cfg(not(target_os = "linux"))]
pub fn drop_capabilities() -> Result<()> {
    Ok(())
}
