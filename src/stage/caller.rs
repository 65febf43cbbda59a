//! Tells who started this process: the user, or something that another git-agent is running.

use std::path::PathBuf;

use crate::error::{Result, refuse};
use crate::git::{self, Location};
use crate::job::Stage;
use crate::store::{Presence, Project};

#[derive(PartialEq)]
pub enum Caller {
    User,
    /// A command or an agent that the user has opened in this job, with `run --` or `run -i`.
    Session {
        job: String,
    },
    /// An unattended stage of this project.
    Stage,
    /// A hook that git-agent's own git has fired in this repository.
    Hook,
}

impl Caller {
    pub fn of(location: &Location) -> Self {
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
        let path = |name| variable(name).map(PathBuf::from);
        if path(git::HOOK_VARIABLE).is_some_and(|common| common == location.common) {
            return Self::Hook;
        }
        // A stage of another project, such as a test suite that uses git-agent, is a user here.
        let is_this_project = path("GIT_AGENT_ROOT").is_none_or(|root| root == location.home());
        match variable("GIT_AGENT_STAGE") {
            Some(stage) if is_this_project && stage == *Stage::Command.to_string() => {
                Self::Session {
                    job: std::env::var("GIT_AGENT_ID").unwrap_or_default(),
                }
            }
            Some(_) if is_this_project => Self::Stage,
            _ => Self::User,
        }
    }

    /// Like [`Self::of`], for an MCP server. Some clients pass no environment to their servers, so
    /// being in the worktree of a job that a runner has also counts as being in a stage.
    pub fn of_mcp_server(project: &Project) -> Result<Self> {
        if let Some(job) = project.job_here()?
            && Presence::Queued.is_present(&project.store, &job.id)?
        {
            return Ok(Self::Stage);
        }
        Ok(Self::of(&project.repo.location))
    }

    /// Returns whether another git-agent holds locks while it waits for this process. If so,
    /// changing a job from here would deadlock.
    pub fn is_nested(&self) -> bool {
        matches!(self, Self::Stage | Self::Hook)
    }
}

/// Refuses to go on inside an unattended stage or a hook that git-agent fired. Every operation that
/// changes jobs calls this first.
pub fn require_unnested(project: &Project) -> Result<()> {
    if Caller::of(&project.repo.location).is_nested() {
        refuse!(
            "jobs cannot be changed from inside an unattended stage, \
             or from a hook that git-agent fired";
            "commands that only read, such as list, show and diff, work here"
        );
    }
    Ok(())
}

/// Refuses to go on unless the user started this process in a shell of their own. Approvals call
/// this, since a command in a job's session may have been issued by an agent.
pub fn require_user(project: &Project) -> Result<()> {
    if Caller::of(&project.repo.location) != Caller::User {
        refuse!(
            "nothing can be approved from inside a job's session";
            "do it in a shell of your own"
        );
    }
    Ok(())
}
