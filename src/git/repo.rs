//! A repository: its refs, its configuration and its worktrees.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use super::commit_cache::CommitCache;
use super::tree_cache::TreeCache;
use super::{Git, GitConfig, Location, Oid, branch_ref, git};
use crate::error::{Result, WrapErr, refuse};
use crate::files;
use crate::process::StopConditions;

const OLDEST_GIT: (u32, u32) = (2, 39);

/// A handle on a repository. Clones share the cached configuration and the gix handle.
#[derive(Clone)]
pub struct Repo {
    pub location: Location,
    /// The cancellation and timeout for every git command of this repository, and of the worktrees
    /// obtained from it.
    pub stop_conditions: StopConditions,
    gix: Arc<OnceLock<Option<gix::ThreadSafeRepository>>>,
    pub(super) commit_cache: CommitCache,
    pub(super) tree_cache: TreeCache,
    config: Arc<OnceLock<GitConfig>>,
}

impl Repo {
    pub fn discover() -> Result<Self> {
        let location = Location::current()?;
        // Setting `GIT_DIR` skips git's `safe.directory` check. So if another user owns the
        // repository, run git once without it.
        if location.common.metadata()?.uid() != rustix::process::geteuid().as_raw() {
            Git::unpinned(location.home())
                .args(["rev-parse", "--git-dir"])
                .run()?;
        }
        Ok(Self {
            location,
            stop_conditions: StopConditions::default(),
            gix: Arc::default(),
            commit_cache: CommitCache::new(),
            tree_cache: TreeCache::default(),
            config: Arc::default(),
        })
    }

    /// Returns a handle on the same repository that will read the configuration again.
    pub fn reloaded(&self) -> Self {
        Self {
            config: Arc::default(),
            ..self.clone()
        }
    }

    /// Returns the git directory that all worktrees share.
    pub fn common(&self) -> &Path {
        &self.location.common
    }

    /// Returns the folder that jobs go under, which is usually the main checkout.
    pub fn home(&self) -> &Path {
        self.location.home()
    }

    /// Starts a git command on refs and objects. Commands that touch files go through a
    /// [`Worktree`].
    pub fn git(&self) -> Git {
        Git::pinned(
            self.common(),
            self.common(),
            self.home(),
            &self.stop_conditions,
        )
    }

    fn git_in(&self, git_dir: &Path) -> Git {
        Git::pinned(self.common(), git_dir, git_dir, &self.stop_conditions)
    }

    /// Starts a git command on `git_dir` with hooks off. Use it for a worktree that has no folder,
    /// or whose folder git doesn't know of.
    pub fn git_without_hooks(&self, git_dir: &Path) -> Git {
        self.git_in(git_dir).without_hooks(self)
    }

    /// Returns `None` if gix can't read the repository, in which case the caller must run git.
    pub(super) fn gix(&self) -> Option<gix::Repository> {
        if self.location.reftable {
            return None;
        }
        let shared = self.gix.get_or_init(|| open_gix(self.common()));
        Some(shared.as_ref()?.to_thread_local())
    }

    pub fn config(&self) -> Result<&GitConfig> {
        if let Some(config) = self.config.get() {
            return Ok(config);
        }
        let config = GitConfig::read(self.git())?;
        Ok(self.config.get_or_init(|| config))
    }

    pub fn require_modern_git(&self) -> Result<()> {
        let version = git!(self, "version").text()?;
        let numbers: Vec<u32> = version
            .split([' ', '.'])
            .filter_map(|part| part.parse().ok())
            .collect();
        if let [major, minor, ..] = numbers[..]
            && (major, minor) < OLDEST_GIT
        {
            refuse!(
                "{version} is too old: git-agent needs {}.{} or later", OLDEST_GIT.0, OLDEST_GIT.1;
                "install a newer git"
            );
        }
        Ok(())
    }

    pub fn require_identity(&self) -> Result<()> {
        let config = self.config()?;
        let is_set = |key| config.get(key).is_some_and(|value| !value.is_empty());
        if is_set("user.name") && is_set("user.email") {
            return Ok(());
        }
        for role in ["GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"] {
            if !git!(self, "var", role).output()?.succeeded() {
                refuse!(
                    "git has no identity to commit with";
                    "git config --global user.name \"Your Name\"\n\
                     git config --global user.email you@example.com"
                );
            }
        }
        Ok(())
    }

    /// Resolves a full ref name to an object id. Returns `None` if there is no such ref.
    pub fn find_ref(&self, name: &str) -> Result<Option<Oid>> {
        let Some(gix) = self.gix() else {
            return git!(
                self,
                "rev-parse",
                "--verify",
                "-q",
                "--end-of-options",
                name
            )
            .oid_if_any();
        };
        let Ok(valid_name) = <&gix::refs::PartialNameRef>::try_from(name) else {
            return Ok(None);
        };
        let context = || format!("cannot read the ref '{name}'");
        let Some(mut reference) = gix.try_find_reference(valid_name).wrap_err_with(context)? else {
            return Ok(None);
        };
        Ok(Some(
            reference
                .peel_to_id()
                .wrap_err_with(context)?
                .detach()
                .into(),
        ))
    }

    pub fn branch_tip(&self, branch: &str) -> Result<Option<Oid>> {
        self.find_ref(&branch_ref(branch))
    }

    pub fn has_branch(&self, branch: &str) -> Result<bool> {
        Ok(self.branch_tip(branch)?.is_some())
    }

    /// Returns the full names of the refs under `prefix`, sorted.
    pub fn refs_under(&self, prefix: &str) -> Result<Vec<String>> {
        let names = git!(self, "for-each-ref", "--format=%(refname)", prefix).text()?;
        Ok(names.lines().map(String::from).collect())
    }

    /// Returns the branch that HEAD names in `git_dir`, or `None` if HEAD is detached or missing.
    pub fn head_branch(&self, git_dir: &Path) -> Result<Option<String>> {
        let head = if self.location.reftable && git_dir.join("HEAD").exists() {
            self.git_in(git_dir)
                .args(["symbolic-ref", "-q", "HEAD"])
                .text_if_any()?
        } else {
            files::read_line(&git_dir.join("HEAD"))?
        };
        let Some(head) = head else { return Ok(None) };
        let target = head.trim_start_matches("ref:").trim();
        Ok(target.strip_prefix("refs/heads/").map(String::from))
    }

    pub fn is_on_branch(&self, git_dir: &Path, branch: &str) -> Result<bool> {
        Ok(self.head_branch(git_dir)?.as_deref() == Some(branch))
    }

    /// Returns the commit that HEAD is at in `git_dir`, or `None` if its branch is unborn.
    pub fn head(&self, git_dir: &Path) -> Result<Option<Oid>> {
        if let Some(branch) = self.head_branch(git_dir)? {
            return self.branch_tip(&branch);
        }
        if self.location.reftable {
            return self
                .git_in(git_dir)
                .args(["rev-parse", "--verify", "-q", "HEAD"])
                .oid_if_any();
        }
        Ok(files::read(&git_dir.join("HEAD"))?.and_then(Oid::parse))
    }
}

pub(super) fn open_gix(git_dir: &Path) -> Option<gix::ThreadSafeRepository> {
    let mut permissions = gix::open::Permissions::all();
    // Ignore the `GIT_*` variables. In a hook, `GIT_INDEX_FILE` and `GIT_WORK_TREE` may refer to
    // another worktree.
    permissions.env.git_prefix = gix::sec::Permission::Deny;
    let options = gix::open::Options::default()
        .permissions(permissions)
        .open_path_as_is(true);
    gix::ThreadSafeRepository::open_opts(git_dir, options).ok()
}
