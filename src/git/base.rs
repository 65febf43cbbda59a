//! The base: the branch or commit that work starts from and lands on.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::git;
use super::{Git, GitConfig, Oid, Repo, branch_ref};
use crate::error::{Report, Result, refusal, refuse};

/// The branch or commit that work starts from and lands on.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Base {
    Branch(String),
    /// A remote-tracking branch. Work starts from the remote's branch, and lands on the local
    /// branch of the same name.
    Remote {
        remote: String,
        branch: String,
    },
    /// A tag or a commit. Work can start from it, but can't land on it.
    Fixed {
        name: String,
        commit: Oid,
    },
}

impl Base {
    /// Resolves a name that the user gave. A local branch takes precedence over any other
    /// revision of the same name.
    pub fn parse(repo: &Repo, name: &str) -> Result<Self> {
        if repo.has_branch(name)? {
            return Ok(Self::Branch(name.to_owned()));
        }
        let Some(commit) = rev_parse(repo)
            .arg("--end-of-options")
            .arg(format!("{name}^{{commit}}"))
            .oid_if_any()?
        else {
            return Err(no_such_base(repo, name)?);
        };
        let full_name = rev_parse(repo)
            .args(["--symbolic-full-name", "--end-of-options", name])
            .text_if_any()?
            .unwrap_or_default();
        if let Some(branch) = full_name.strip_prefix("refs/heads/") {
            return Ok(Self::Branch(branch.to_owned()));
        }
        for remote in repo.config()?.remotes() {
            if let Some(branch) = full_name.strip_prefix(&format!("refs/remotes/{remote}/")) {
                return Ok(Self::Remote {
                    remote: remote.to_owned(),
                    branch: branch.to_owned(),
                });
            }
        }
        // The meaning of a name such as `HEAD~2` changes over time, so use the commit's id.
        let name = if full_name.starts_with("refs/") {
            name
        } else {
            commit.short()
        };
        Ok(Self::Fixed {
            name: name.to_owned(),
            commit,
        })
    }

    /// Returns the branch that is checked out in the worktree that owns `git_dir`, or the commit
    /// if HEAD is detached.
    pub fn checked_out(repo: &Repo, git_dir: &std::path::Path) -> Result<Self> {
        if let Some(branch) = repo.head_branch(git_dir)? {
            return Ok(Self::Branch(branch));
        }
        let commit = repo
            .head(git_dir)?
            .ok_or_else(|| refusal!("HEAD names no commit"))?;
        Ok(Self::Fixed {
            name: commit.short().to_owned(),
            commit,
        })
    }

    /// Returns the local branch that work lands on, or `None` for a fixed base.
    pub fn branch(&self) -> Option<&str> {
        match self {
            Self::Branch(branch) | Self::Remote { branch, .. } => Some(branch),
            Self::Fixed { .. } => None,
        }
    }

    /// Returns the remote of a remote base, or the remote that a local base branch tracks.
    pub fn remote<'a>(&'a self, config: &'a GitConfig) -> Option<&'a str> {
        match self {
            Self::Remote { remote, .. } => Some(remote),
            Self::Branch(branch) => config.get(&format!("branch.{branch}.remote")),
            Self::Fixed { .. } => None,
        }
    }

    /// Returns the base's full ref name, or `None` for a fixed base.
    pub fn reference(&self) -> Option<String> {
        match self {
            Self::Branch(branch) => Some(branch_ref(branch)),
            Self::Remote { .. } => Some(format!("refs/remotes/{self}")),
            Self::Fixed { .. } => None,
        }
    }

    /// Returns the commit that the base is at, or `None` if its branch is deleted or unborn.
    pub fn tip(&self, repo: &Repo) -> Result<Option<Oid>> {
        match self {
            Self::Branch(branch) => repo.branch_tip(branch),
            Self::Remote { .. } => repo.find_ref(&format!("refs/remotes/{self}")),
            Self::Fixed { commit, .. } => Ok(Some(commit.clone())),
        }
    }

    pub fn require_tip(&self, repo: &Repo) -> Result<Oid> {
        if let Some(tip) = self.tip(repo)? {
            return Ok(tip);
        }
        if repo.head_branch(&repo.location.git_dir)?.as_deref() == self.branch() {
            refuse!(
                "the branch '{self}' has no commits yet";
                "a job starts from a commit: make the first one"
            );
        }
        refuse!(
            "the base '{self}' no longer exists";
            "bring it back, or have 'git agent doctor --fix' give the job another"
        )
    }

    /// Fetches a remote base, and does nothing for any other kind. No local branch moves, and
    /// git doesn't prompt for a password.
    pub fn fetch(&self, repo: &Repo) -> Result<()> {
        let Self::Remote { remote, branch } = self else {
            return Ok(());
        };
        git!(
            repo,
            "fetch",
            "--quiet",
            "--no-tags",
            "--no-write-fetch-head"
        )
        .args(["--no-recurse-submodules", "--refmap=", "--", remote])
        .arg(format!("+{}:refs/remotes/{self}", branch_ref(branch)))
        .env("GIT_TERMINAL_PROMPT", "0")
        .run()
    }
}

/// Builds a `git rev-parse` for the user's current worktree, so that per-worktree names such as
/// HEAD resolve there.
fn rev_parse(repo: &Repo) -> Git {
    let git = match repo.current_worktree() {
        Some(here) => here.git(),
        None => repo.git(),
    };
    git.args(["rev-parse", "--verify", "-q"])
}

fn no_such_base(repo: &Repo, name: &str) -> Result<Report> {
    for remote in repo.config()?.remotes() {
        if repo
            .find_ref(&format!("refs/remotes/{remote}/{name}"))?
            .is_some()
        {
            return Ok(refusal!(
                "there is no local branch '{name}'";
                "to follow the remote's, use '{remote}/{name}'"
            ));
        }
    }
    Ok(refusal!(
        "the base '{name}' is not a branch or a commit";
        "'git branch --all' lists the branches"
    ))
}

impl fmt::Display for Base {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Branch(name) | Self::Fixed { name, .. } => f.write_str(name),
            Self::Remote { remote, branch } => write!(f, "{remote}/{branch}"),
        }
    }
}
