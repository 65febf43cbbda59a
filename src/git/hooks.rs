//! Detects and disables the user's programs that git runs: hooks, merge drivers and filters.
//!
//! These programs run at the top of a worktree, where they may call a script that an agent has
//! edited. So when git-agent runs git in a linked worktree, hooks are turned off and filters run in
//! the guard, unless the caller allows hooks.

use std::path::PathBuf;

use super::{Git, GitConfig, Repo, add_config};
use crate::error::Result;
use crate::process::Env;
use crate::{files, text};

/// Whether the user's `pre-commit`, `pre-merge-commit` and `commit-msg` hooks run for a commit.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Hooks {
    #[default]
    Run,
    Skip,
}

impl Git {
    /// Turns off the repository's hooks for this command, and runs its filters in the guard.
    pub(super) fn without_hooks(mut self, repo: &Repo) -> Self {
        let repo = repo.clone();
        self.disable_hooks = Some(Box::new(move |env| {
            // Git runs in the worktree, so a relative PATH entry would let it find Git LFS and
            // other programs among the worktree's files.
            env.drop_relative_path_entries()?;
            turn_hooks_off(env, repo.config()?);
            guard_filters(env, repo.config()?)
        }));
        self
    }

    /// Adds `--no-verify` if the hooks are to be skipped.
    pub fn hooks(self, hooks: Hooks) -> Self {
        self.arg_if(hooks == Hooks::Skip, "--no-verify")
    }
}

impl Repo {
    /// Returns `false` only if the hook is certainly absent, so the caller can skip running git.
    pub fn may_have_hook(&self, name: &str) -> Result<bool> {
        Ok(self.has_configured_hooks()? || self.common().join("hooks").join(name).exists())
    }

    /// Lists the files in the repository's hooks folder, except git's samples.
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

/// The hidden git-agent subcommand that runs a filter in the guard.
pub const FILTER_COMMAND: &str = "__filter";

/// Overrides each configured filter in `env`, so that it runs in the guard. Git LFS is exempt: it
/// runs no code from the worktree, and needs the user's credentials to download.
fn guard_filters(env: &mut Env, config: &GitConfig) -> Result<()> {
    for (key, command) in config.entries() {
        let Some((name, kind)) = key
            .strip_prefix("filter.")
            .and_then(|key| key.rsplit_once('.'))
        else {
            continue;
        };
        let (script, argument) = match kind {
            _ if name == "lfs" || command.is_empty() => continue,
            // Git replaces `%f` with the quoted path, which would break inside the quoted script.
            // So the path is passed to the script as an argument.
            "clean" | "smudge" => (command.replace("%f", "\"$1\""), "%f"),
            "process" => (command.to_owned(), ""),
            _ => continue,
        };
        let program = text::shell_quoted_path(&std::env::current_exe()?);
        let script = text::shell_quoted(&script);
        add_config(
            env,
            key,
            format!("{program} {FILTER_COMMAND} {script} {argument}"),
        );
    }
    Ok(())
}

/// Turns off hooks and fsmonitor through `env`, which also covers the git processes that git
/// starts in submodules.
fn turn_hooks_off(env: &mut Env, config: &GitConfig) {
    add_config(env, "core.hooksPath", "/dev/null");
    add_config(env, "core.fsmonitor", "false");
    // Since git 2.54, hooks can also be defined in the config.
    for name in config.subsections("hook", "event") {
        add_config(env, &format!("hook.{name}.enabled"), "false");
    }
}
