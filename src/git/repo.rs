//! A repository: its refs, its configuration and its worktrees.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::{Git, GitConfig, Location, Oid, Worktree, git, heads, roots};
use crate::error::{Result, refusal, refuse};
use crate::files;

const OLDEST_GIT: (u32, u32) = (2, 39);

pub struct Repo {
    pub location: Location,
    gix: OnceLock<Option<gix::ThreadSafeRepository>>,
    config: OnceLock<GitConfig>,
}

impl Repo {
    pub fn discover() -> Result<Self> {
        let location = Location::current()?;
        // Pinning a git directory skips git's `safe.directory` test, so let git make it once.
        if location.common.metadata()?.uid() != rustix::process::geteuid().as_raw() {
            Git::unpinned(location.home())
                .args(["rev-parse", "--git-dir"])
                .run()?;
        }
        Ok(Self {
            location,
            gix: OnceLock::new(),
            config: OnceLock::new(),
        })
    }

    pub fn common(&self) -> &Path {
        &self.location.common
    }

    pub fn home(&self) -> &Path {
        self.location.home()
    }

    /// For commands on refs and objects. Those that touch files go through a [`Worktree`].
    pub fn git(&self) -> Git {
        Git::pinned(self.common(), self.common(), self.home())
    }

    /// None where gix can't read the repository, and git has to.
    pub(super) fn gix(&self) -> Option<gix::Repository> {
        let open = || open_gix(self.common()).filter(|_| !self.location.reftable);
        self.gix
            .get_or_init(open)
            .as_ref()
            .map(gix::ThreadSafeRepository::to_thread_local)
    }

    pub fn config(&self) -> Result<&GitConfig> {
        if let Some(config) = self.config.get() {
            return Ok(config);
        }
        let config = GitConfig::read(self.git())?;
        Ok(self.config.get_or_init(|| config))
    }

    pub fn require_modern_git(&self) -> Result<()> {
        let (major, minor) = OLDEST_GIT;
        let version = git!(self, "version").text()?;
        let mut numbers = version
            .split([' ', '.'])
            .filter_map(|part| part.parse::<u32>().ok());
        if numbers
            .next()
            .zip(numbers.next())
            .is_some_and(|found| found < OLDEST_GIT)
        {
            refuse!("{version} is too old: git-agent needs {major}.{minor} or later"; "install a newer git");
        }
        Ok(())
    }

    pub fn require_identity(&self) -> Result<()> {
        let config = self.config()?;
        let configured = ["user.name", "user.email"]
            .iter()
            .all(|key| config.get(key).is_some_and(|it| !it.is_empty()));
        let known = |role| git!(self, "var", role).run().is_ok();
        if configured || (known("GIT_AUTHOR_IDENT") && known("GIT_COMMITTER_IDENT")) {
            return Ok(());
        }
        refuse!(
            "git has no identity to commit with";
            "git config --global user.name \"Your Name\"\ngit config --global user.email you@example.com"
        )
    }

    /// The object that a full ref or an object id names, with or without `^{...}`.
    pub fn resolve(&self, spec: &str) -> Option<Oid> {
        match self.gix() {
            Some(gix) if spec.starts_with("refs/") && !spec.contains('^') => Some(
                gix.try_find_reference(spec)
                    .ok()??
                    .peel_to_id()
                    .ok()?
                    .detach()
                    .into(),
            ),
            Some(gix) => Some(gix.rev_parse_single(spec).ok()?.detach().into()),
            None => git!(
                self,
                "rev-parse",
                "--verify",
                "-q",
                "--end-of-options",
                spec
            )
            .oid()
            .ok(),
        }
    }

    pub fn branch_tip(&self, branch: &str) -> Option<Oid> {
        self.resolve(&heads(branch))
    }

    pub fn tree_of(&self, commit: &Oid) -> Result<Oid> {
        self.resolve(&format!("{commit}^{{tree}}"))
            .ok_or_else(|| refusal!("commit {commit} is missing"))
    }

    /// The names of the refs under a prefix.
    pub fn refs_under(&self, prefix: &str) -> Result<Vec<String>> {
        Ok(git!(self, "for-each-ref", "--format=%(refname)", prefix)
            .text()?
            .lines()
            .map(String::from)
            .collect())
    }

    /// The branch that a git directory's HEAD names, unless it is detached.
    pub fn head_branch(&self, git_dir: &Path) -> Option<String> {
        let head = if self.location.reftable {
            git!(
                Git::pinned(self.common(), git_dir, git_dir),
                "symbolic-ref",
                "-q",
                "HEAD"
            )
            .text()
            .ok()?
        } else {
            std::fs::read_to_string(git_dir.join("HEAD")).ok()?
        };
        head.trim_start_matches("ref:")
            .trim()
            .strip_prefix("refs/heads/")
            .map(String::from)
    }

    /// The commit that a git directory's HEAD is at, unless its branch is unborn.
    pub fn head(&self, git_dir: &Path) -> Option<Oid> {
        match self.head_branch(git_dir) {
            Some(branch) => self.branch_tip(&branch),
            None if self.location.reftable => git!(
                Git::pinned(self.common(), git_dir, git_dir),
                "rev-parse",
                "--verify",
                "-q",
                "HEAD"
            )
            .oid()
            .ok(),
            None => Oid::parse(std::fs::read(git_dir.join("HEAD")).ok()?),
        }
    }

    pub fn main_worktree(&self) -> Option<Worktree> {
        Some(Worktree::new(
            self.location.main.as_deref()?,
            self.common(),
            self.common(),
        ))
    }

    pub fn current_worktree(&self) -> Option<Worktree> {
        Some(Worktree::new(
            self.location.here.as_deref()?,
            &self.location.git_dir,
            self.common(),
        ))
    }

    /// The linked worktree at `root`, only if it and its git directory point at each other.
    pub fn linked_worktree(&self, root: &Path) -> Option<Worktree> {
        // Git writes both pointers in full, and then there is no need to resolve every folder in them.
        let dot_git = root.join(".git");
        let ours = |git_dir: &PathBuf| {
            git_dir.parent() == Some(&self.common().join("worktrees"))
                && git_dir.join("HEAD").exists()
        };
        if let Some(git_dir) = roots::pointer(&dot_git, "gitdir:").filter(ours)
            && roots::pointer(&git_dir.join("gitdir"), "") == Some(dot_git)
        {
            return Some(Worktree::new(
                &root.components().collect::<PathBuf>(),
                &git_dir,
                self.common(),
            ));
        }
        let worktree = self.worktree_of(&roots::git_dir_at(&root.join(".git"))?)?;
        (worktree.root() == root.canonicalize().ok()?).then_some(worktree)
    }

    /// The linked worktree that belongs to one of this repository's git directories.
    pub fn worktree_of(&self, git_dir: &Path) -> Option<Worktree> {
        let ours = git_dir.parent()? == self.common().join("worktrees");
        Some(Worktree::new(
            &roots::registered_root(git_dir).filter(|_| ours)?,
            git_dir,
            self.common(),
        ))
    }

    /// The git directories of the linked worktrees, whether or not their folders exist.
    pub fn linked_git_dirs(&self) -> Vec<PathBuf> {
        files::children(&self.common().join("worktrees"))
    }

    /// Every worktree that is whole, the main one first.
    pub fn worktrees(&self) -> Vec<Worktree> {
        let linked = self
            .linked_git_dirs()
            .into_iter()
            .filter_map(|git_dir| self.worktree_of(&git_dir));
        self.main_worktree().into_iter().chain(linked).collect()
    }
}

impl Git {
    /// Lets `git!` add to a command that is already under construction.
    pub fn git(self) -> Self {
        self
    }
}

pub(super) fn open_gix(git_dir: &Path) -> Option<gix::ThreadSafeRepository> {
    let mut permissions = gix::open::Permissions::all();
    // A hook's GIT_INDEX_FILE and GIT_WORK_TREE are about some other worktree.
    permissions.env.git_prefix = gix::sec::Permission::Deny;
    let options = gix::open::Options::default()
        .permissions(permissions)
        .open_path_as_is(true);
    gix::ThreadSafeRepository::open_opts(git_dir, options).ok()
}
