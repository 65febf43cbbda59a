//! Tells whether this process was started by a stage or a hook of another git-agent.

use std::path::{Path, PathBuf};

use crate::error::{Result, refuse};
use crate::git::{self, Location};
use crate::stage;
use crate::store::{Presence, Project};

/// Returns whether this process was started by an unattended stage or a hook of a git-agent that
/// is working on the same repository. That git-agent holds locks while it waits for this process,
/// so changing a job from here would deadlock.
pub fn is_nested(location: &Location) -> bool {
    let in_stage = env_path("GIT_AGENT_STAGE").is_some_and(|stage| stage != Path::new("command"));
    let in_this_project = env_path("GIT_AGENT_ROOT").is_none_or(|root| root == location.home());
    let in_hook = env_path(git::HOOK_VARIABLE).is_some_and(|common| common == location.common);
    (in_stage && in_this_project) || in_hook
}

/// Returns whether an agent that works for this project may have started this process. Some clients
/// pass no environment to their MCP servers, so running in the worktree of a queued or running job
/// also counts.
pub fn is_in_a_stage(project: &Project) -> Result<bool> {
    if is_nested(&project.repo.location) || stage::is_inside_stage(project) {
        return Ok(true);
    }
    match project.job_here()? {
        Some(job) => Presence::Queued.is_present(&project.store, &job.id),
        None => Ok(false),
    }
}

fn env_path(name: &str) -> Option<PathBuf> {
    std::env::var_os(name)
        .filter(|value| !value.is_empty())
        .map(PathBuf::from)
}

/// Refuses to go on inside an unattended stage or a hook that git-agent fired. Every operation that
/// changes jobs calls this first.
pub(super) fn require_unnested(project: &Project) -> Result<()> {
    if is_nested(&project.repo.location) {
        refuse!(
            "jobs cannot be changed from inside an unattended stage, \
             or from a hook that git-agent fired";
            "commands that only read, such as list, show and diff, work here"
        );
    }
    Ok(())
}
