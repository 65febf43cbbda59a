//! Writing the config of a stage's private git directory, which is a copy of the repository's
//! config without its credentials.

use super::PrivateGit;
use super::create::write;
use crate::error::Result;
use crate::git::{self, ConfigEntry, ConfigScope, GitConfig, Worktree};

/// The config keys that are not copied, because they describe the real git directory or would point
/// back to it.
const NOT_COPIED: [&str; 9] = [
    "core.bare",
    "core.repositoryformatversion",
    "core.worktree",
    "extensions.preciousobjects",
    "extensions.refstorage",
    "extensions.relativeworktrees",
    "extensions.submodulepathconfig",
    "extensions.worktreeconfig",
    "lfs.storage",
];

/// The config key that blocks pushes. With an empty value, `pushInsteadOf` matches every URL. Git
/// then fails with "protocol '...' is not supported", which tells the agent why.
const NO_PUSH: &str = "url.only git-agent may push://.pushInsteadOf";

impl PrivateGit<'_> {
    /// Writes the private repository's config. Returns the unfiltered config that applies in the
    /// real worktree.
    pub(super) fn copy_config(&self, worktree: &Worktree) -> Result<GitConfig> {
        let config = GitConfig::read(worktree.git().allow_hooks())?;
        let is_copied = |entry: &&ConfigEntry| {
            entry.scope == ConfigScope::Repository
                && !NOT_COPIED.contains(&entry.key.as_str())
                && !entry.key.ends_with(".pushurl")
        };
        let mut content = git::config_without_credentials(config.iter().filter(is_copied));
        for (key, value) in [
            ("core.repositoryformatversion", "1"),
            ("core.bare", "false"),
            ("core.logAllRefUpdates", "true"),
            // The fsmonitor daemon and background maintenance would be killed when the stage ends.
            ("core.fsmonitor", "false"),
            ("gc.auto", "0"),
            ("maintenance.auto", "false"),
            ("lfs.storage", "lfs"),
            // git-agent signs the commits after copying them back.
            ("commit.gpgSign", "false"),
            ("tag.gpgSign", "false"),
            ("tag.forceSignAnnotated", "false"),
            (NO_PUSH, ""),
        ] {
            content += &git::config_setting(key, value);
        }
        write(&self.git_dir().join("config"), content)?;
        Ok(config)
    }
}
