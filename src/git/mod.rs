//! Access to git, with no knowledge of jobs. It finds the repository and its worktrees, reads refs
//! and objects through gix where it can, and spawns `git` for everything else.

mod all_refs;
mod base;
mod command;
mod commit_cache;
mod config;
mod edits;
mod environment;
mod history;
mod hooks;
mod lines;
mod locks;
mod log;
mod objects;
mod oid;
mod repo;
mod roots;
mod scan;
mod snapshot;
mod worktree;

pub use self::all_refs::RefTarget;
pub use self::base::Base;
pub(crate) use self::command::git;
pub use self::command::{Git, lines_of, nul_joined, trace_with};
pub use self::config::{
    ConfigEntry, GitConfig, Scope, boolean, config_setting, config_without_credentials,
    is_secret_key,
};
pub use self::edits::{Edit, Version};
pub use self::environment::{HOOK_VARIABLE, add_config, as_typed, environment};
pub use self::history::Merge;
pub use self::hooks::{FILTER_COMMAND, Hooks};
pub use self::lines::{TEXT_LIMIT, Texts, telling_lines};
pub use self::locks::clear_stale_locks;
pub use self::log::{Commit, FileStat};
pub use self::objects::TreeEntry;
pub use self::oid::Oid;
pub use self::repo::Repo;
pub use self::roots::{Location, is_checkout, pointer, private_git_dir};
pub use self::worktree::{Change, LIST_IGNORED, OWN_EXCLUDES, Submodule, Worktree};

/// Returns the full ref name of a branch, which a tag of the same name can't shadow.
pub fn heads(branch: &str) -> String {
    format!("refs/heads/{branch}")
}
