//! The user's hooks: whether there are any, and turning them off.
//!
//! A hook runs at the top of its worktree, where it may call a script that an agent has edited. So
//! hooks are off for git-agent's own commands in a linked worktree, unless the caller allows them.

use std::path::PathBuf;

use super::{Git, GitConfig, Repo, add_config};
use crate::error::Result;
use crate::files;
use crate::process::Env;

/// Whether the user's `pre-commit`, `pre-merge-commit` and `commit-msg` hooks judge a commit.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Hooks {
    #[default]
    Run,
    Skip,
}

impl Git {
    pub fn hooks(self, hooks: Hooks) -> Self {
        self.arg_if(hooks == Hooks::Skip, "--no-verify")
    }
}

impl Repo {
    /// False only where it is sure, so that a git process can be spared.
    pub fn may_have_hook(&self, name: &str) -> Result<bool> {
        Ok(self.has_configured_hooks()? || self.common().join("hooks").join(name).exists())
    }

    /// What is in the repository's hooks folder, without git's samples.
    pub fn hook_files(&self) -> Result<Vec<PathBuf>> {
        let mut hooks = files::children(&self.common().join("hooks"))?;
        hooks.retain(|hook| hook.extension().is_none_or(|ending| ending != "sample"));
        Ok(hooks)
    }

    /// Whether a commit or a merge may run a hook or a merge driver.
    pub fn may_run_users_programs(&self) -> Result<bool> {
        Ok(self.has_configured_hooks()?
            || !self.config()?.subsections("merge", "driver").is_empty()
            || !self.hook_files()?.is_empty())
    }

    fn has_configured_hooks(&self) -> Result<bool> {
        let mut keys = self.config()?.entries().map(|(key, _)| key);
        Ok(keys.any(|key| key == "core.hookspath" || key.starts_with("hook.")))
    }
}

/// This also reaches the gits that git starts in submodules.
pub(super) fn turn_hooks_off(env: &mut Env, config: &GitConfig) {
    add_config(env, "core.hooksPath", "/dev/null");
    add_config(env, "core.fsmonitor", "false");
    // Since git 2.54, hooks can also be defined in the config.
    for name in config.subsections("hook", "event") {
        add_config(env, &format!("hook.{name}.enabled"), "false");
    }
}
