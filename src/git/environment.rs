//! The environment of child processes. When git-agent runs from a hook or an alias, git gives it
//! variables that refer to one worktree and one commit. A child that works in another worktree must
//! not inherit those variables.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use crate::process::Env;

/// Set to the common git directory for each pinned git command. If the command runs a hook that
/// calls git-agent, that git-agent can tell which repository the hook was triggered in.
pub const HOOK_VARIABLE: &str = "GIT_AGENT_HOOK";

/// The variables that `git rev-parse --local-env-vars` lists, without the two that carry `git -c`
/// settings, plus those that would change what a pathspec, a ref or a reflog entry means.
const REPOSITORY_VARIABLES: &[&str] = &[
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_DIR",
    "GIT_GLOB_PATHSPECS",
    "GIT_GRAFT_FILE",
    "GIT_ICASE_PATHSPECS",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_INTERNAL_SUPER_PREFIX",
    "GIT_LITERAL_PATHSPECS",
    "GIT_NAMESPACE",
    "GIT_NOGLOB_PATHSPECS",
    "GIT_NO_REPLACE_OBJECTS",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_QUARANTINE_PATH",
    "GIT_REFLOG_ACTION",
    "GIT_REPLACE_REF_BASE",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

/// The variables that git sets for a commit hook. They apply only to the commit being made.
const COMMIT_VARIABLES: &[&str] = &[
    "GIT_AUTHOR_NAME",
    "GIT_AUTHOR_EMAIL",
    "GIT_AUTHOR_DATE",
    "GIT_EDITOR",
];

/// Returns this process's environment, without the variables that tie git to one worktree or
/// commit.
pub fn environment() -> Env {
    static CLEARED: LazyLock<Env> = LazyLock::new(cleared_environment);
    CLEARED.clone()
}

fn cleared_environment() -> Env {
    let mut env = Env::inherited();
    let in_commit_hook =
        env.get("GIT_INDEX_FILE").is_some() && env.get("GIT_AUTHOR_DATE").is_some();
    if in_commit_hook {
        for name in COMMIT_VARIABLES {
            env.remove(name);
        }
    }
    for name in REPOSITORY_VARIABLES {
        env.remove(name);
    }
    env
}

/// Adds a config setting for every git that runs under `env`, as `git -c` would.
pub fn add_config(env: &mut Env, key: &str, value: impl AsRef<OsStr>) {
    let count: usize = match env.get("GIT_CONFIG_COUNT") {
        Some(count) => count.to_string_lossy().parse().unwrap_or(0),
        None => 0,
    };
    env.set(format!("GIT_CONFIG_KEY_{count}"), key);
    env.set(format!("GIT_CONFIG_VALUE_{count}"), value);
    env.set("GIT_CONFIG_COUNT", (count + 1).to_string());
}

/// Resolves a path that the user typed. Git runs an alias at the top of the worktree, and passes
/// the user's original folder in `GIT_PREFIX`.
pub fn resolve_user_path(path: &Path) -> PathBuf {
    match std::env::var_os("GIT_PREFIX").map(PathBuf::from) {
        Some(prefix) if prefix.is_dir() => prefix.join(path),
        _ => path.to_owned(),
    }
}
