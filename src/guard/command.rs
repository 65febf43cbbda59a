//! The description of a command from which its policy is built.

use std::path::{Path, PathBuf};

use super::Scratch;
use crate::agents::Footprint;
use crate::config::Settings;
use crate::git::GitConfig;
use crate::store::Project;

/// How much of the user's own access a command keeps.
#[derive(Clone, Copy, PartialEq)]
pub enum Rights {
    /// No extra access. This is for agents, checks and hooks.
    Minimal,
    /// Access to the sockets of Docker and other container engines. This is for `setup` and
    /// `teardown`.
    Containers,
    /// Containers, plus reading the checkout and using the user's credentials. This is for `setup`
    /// and `teardown` on a tree that holds no agent's unlanded work.
    UserCredentials,
}

/// A command that is about to run in a worktree, with everything needed to build its policy.
pub struct GuardedCommand<'a> {
    pub project: &'a Project,
    pub settings: &'a Settings,
    /// The top of the worktree.
    pub root: &'a Path,
    /// The git config that applies in the worktree.
    pub config: &'a GitConfig,
    pub scratch: &'a Scratch,
    /// The folders outside the worktree that belong to this worktree alone, such as its git
    /// directory.
    pub own_folders: Vec<PathBuf>,
    /// The user's active virtualenv, which may lie in the checkout.
    pub virtualenv: Option<PathBuf>,
    pub rights: Rights,
    /// The files and variables that the command needs, if it is an agent.
    pub agent: Option<&'a Footprint>,
    /// Whether `wrap` may take the command to another machine.
    pub is_wrapped: bool,
}
