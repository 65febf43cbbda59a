//! Access to git, with no knowledge of jobs. It finds the repository and its worktrees, reads refs
//! and objects through gix where it can, and spawns `git` for everything else.

mod all_refs;
mod ancestry;
mod base;
mod command;
mod commit_cache;
mod config;
mod discover;
mod edits;
mod environment;
mod fast_status;
mod find_worktree;
mod hooks;
mod line_diff;
mod log;
mod merge;
mod objects;
mod oid;
mod repo;
mod snapshot;
mod stale_locks;
mod tree_cache;
mod worktree;

pub use self::all_refs::RefTarget;
pub use self::base::Base;
pub(crate) use self::command::git;
pub use self::command::{Git, nul_joined, oid_lines, trace_with};
pub use self::config::{
    ConfigEntry, ConfigScope, GitConfig, config_setting, config_without_credentials, is_secret_key,
    parse_bool,
};
pub use self::discover::{Location, is_checkout, private_git_dir, read_path_file};
pub use self::edits::{FileEdit, FileVersion};
pub use self::environment::{HOOK_VARIABLE, add_config, environment, resolve_user_path};
pub use self::hooks::{FILTER_COMMAND, Hooks};
pub use self::line_diff::{FileTexts, TEXT_LIMIT, hunk_start, significant_lines};
pub use self::log::{Commit, FileStat};
pub use self::merge::MergeResult;
pub use self::objects::TreeEntry;
pub use self::oid::Oid;
pub use self::repo::Repo;
pub use self::stale_locks::clear_stale_locks;
pub use self::worktree::{LIST_IGNORED, OWN_EXCLUDES, StatusEntry, Submodule, Worktree};

/// Returns the full ref name of a branch, which a tag of the same name can't shadow.
pub fn branch_ref(branch: &str) -> String {
    format!("refs/heads/{branch}")
}
