//! What work starts from and lands in.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Oid, Repo, git, heads};
use crate::error::{Result, refusal, refuse};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Base {
    Branch(String),
    /// Followed on the remote, and landed in the local branch of the same name.
    Remote {
        remote: String,
        branch: String,
    },
    /// A tag or a commit, which nothing can land in.
    Fixed {
        name: String,
        commit: Oid,
    },
}

impl Base {
    pub fn parse(repo: &Repo, name: &str) -> Result<Self> {
        if repo.branch_tip(name).is_some() {
            return Ok(Self::Branch(name.to_owned()));
        }
        // HEAD and its like mean what they mean where the user stands.
        let here = || {
            repo.current_worktree()
                .map_or_else(|| repo.git(), |here| here.git())
        };
        let parse = || git!(here(), "rev-parse", "--verify", "-q");
        let remotes = repo.config()?.remotes();
        let Ok(commit) = git!(parse(), "--end-of-options", format!("{name}^{{commit}}")).oid()
        else {
            match remotes.iter().find(|remote| {
                repo.resolve(&format!("refs/remotes/{remote}/{name}"))
                    .is_some()
            }) {
                Some(remote) => {
                    refuse!("there is no local branch '{name}'"; "to follow the remote's, use '{remote}/{name}'")
                }
                None => {
                    refuse!("the base '{name}' is not a branch or a commit"; "'git branch --all' lists the branches")
                }
            }
        };
        let full = git!(parse(), "--symbolic-full-name", "--end-of-options", name)
            .text()
            .unwrap_or_default();
        let on_remote = |remote: &&str| {
            let branch = full.strip_prefix(&format!("refs/remotes/{remote}/"))?;
            Some(Self::Remote {
                remote: (*remote).to_owned(),
                branch: branch.to_owned(),
            })
        };
        let name = if full.starts_with("refs/") {
            name
        } else {
            commit.short()
        }
        .to_owned();
        let local = full
            .strip_prefix("refs/heads/")
            .map(|branch| Self::Branch(branch.to_owned()));
        Ok(local
            .or_else(|| remotes.iter().find_map(on_remote))
            .unwrap_or(Self::Fixed { name, commit }))
    }

    /// Whatever is checked out in the worktree that has this git directory.
    pub fn checked_out(repo: &Repo, git_dir: &std::path::Path) -> Result<Self> {
        if let Some(branch) = repo.head_branch(git_dir) {
            return Ok(Self::Branch(branch));
        }
        let commit = repo
            .head(git_dir)
            .ok_or_else(|| refusal!("HEAD names no commit"))?;
        Ok(Self::Fixed {
            name: commit.short().to_owned(),
            commit,
        })
    }

    /// The local branch that work lands in.
    pub fn branch(&self) -> Option<&str> {
        match self {
            Self::Branch(branch) | Self::Remote { branch, .. } => Some(branch),
            Self::Fixed { .. } => None,
        }
    }

    pub fn tip(&self, repo: &Repo) -> Option<Oid> {
        match self {
            Self::Branch(branch) => repo.branch_tip(branch),
            Self::Remote { .. } => repo.resolve(&format!("refs/remotes/{self}")),
            Self::Fixed { commit, .. } => Some(commit.clone()),
        }
    }

    pub fn require_tip(&self, repo: &Repo) -> Result<Oid> {
        self.tip(repo).ok_or_else(|| match repo.head_branch(&repo.location.git_dir).as_deref() == self.branch() {
            true => refusal!("the branch '{self}' has no commits yet"; "a job starts from a commit: make the first one"),
            false => refusal!("the base '{self}' no longer exists"; "bring it back, or have 'git agent doctor --fix' give the job another"),
        })
    }

    /// Brings a remote base up to date. No local branch moves, and nobody is asked for a password.
    pub fn fetch(&self, repo: &Repo) -> Result<()> {
        let Self::Remote { remote, branch } = self else {
            return Ok(());
        };
        let fetch = git!(
            repo,
            "fetch",
            "--quiet",
            "--no-tags",
            "--no-write-fetch-head",
            "--no-recurse-submodules"
        );
        let refspec = format!("+{}:refs/remotes/{self}", heads(branch));
        git!(fetch, "--refmap=", "--", remote, refspec)
            .env("GIT_TERMINAL_PROMPT", "0")
            .run()
            .map(drop)
    }
}

impl fmt::Display for Base {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Branch(name) | Self::Fixed { name, .. } => f.write_str(name),
            Self::Remote { remote, branch } => write!(f, "{remote}/{branch}"),
        }
    }
}
