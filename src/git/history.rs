//! How commits relate, and the merges and commits that need no worktree.

use std::path::PathBuf;

use gix::bstr::ByteSlice;

use super::{Git, Oid, Repo, git};
use crate::error::{Result, refuse};

/// The result of merging two commits in memory.
pub enum Merge {
    Clean { tree: Oid },
    Conflict { paths: Vec<String> },
}

impl Merge {
    pub fn conflicts(self) -> Option<Vec<String>> {
        match self {
            Self::Clean { .. } => None,
            Self::Conflict { paths } => Some(paths),
        }
    }

    pub fn is_clean_and_gives(&self, wanted: &Oid) -> bool {
        matches!(self, Self::Clean { tree } if tree == wanted)
    }
}

impl Repo {
    /// Whether `ancestor` is `commit` or comes before it. A pruned commit comes before none.
    pub fn contains(&self, commit: &Oid, ancestor: &Oid) -> Result<bool> {
        if commit == ancestor {
            return Ok(true);
        }
        if !self.has_object(ancestor)? {
            return Ok(false);
        }
        Ok(self.merge_base(commit, ancestor)?.as_ref() == Some(ancestor))
    }

    /// None if the two have no history in common.
    pub fn merge_base(&self, one: &Oid, other: &Oid) -> Result<Option<Oid>> {
        if one == other {
            return Ok(Some(one.clone()));
        }
        let Some(gix) = self.gix() else {
            return git!(self, "merge-base", one, other).oid_if_any();
        };
        let base = gix.merge_base(one.for_gix(), other.for_gix())?;
        Ok(base.map(|base| base.detach().into()))
    }

    /// How many commits `tip` has that `other` lacks.
    pub fn commits_ahead(&self, tip: &Oid, other: &Oid) -> Result<u32> {
        let gix = match self.gix() {
            Some(gix) if !self.common().join("shallow").exists() => gix,
            _ => {
                let count = git!(self, "rev-list", "--count", format!("{other}..{tip}")).text()?;
                return Ok(count.parse()?);
            }
        };
        let mut count = 0;
        for commit in gix
            .rev_walk([tip.for_gix()])
            .with_hidden([other.for_gix()])
            .all()?
        {
            commit?;
            count += 1;
        }
        Ok(count)
    }

    /// The paths that differ between two trees. A rename counts under both of its names.
    pub fn changed_paths(&self, from: &Oid, to: &Oid) -> Result<Vec<PathBuf>> {
        git!(self, "diff-tree", "-r", "-z", "--name-only", "--no-renames")
            .arg("--ignore-submodules=none")
            .args([from, to])
            .path_list()
    }

    /// Merges each pair in memory, through one git process. Each must have a merge base.
    pub fn merges(&self, pairs: &[(&Oid, &Oid)]) -> Result<Vec<Merge>> {
        if pairs.is_empty() {
            return Ok(Vec::new());
        }
        let input: String = pairs
            .iter()
            .map(|(ours, theirs)| format!("{ours} {theirs}\n"))
            .collect();
        let output = git!(
            self,
            "merge-tree",
            "--stdin",
            "--name-only",
            "--no-messages",
            "-z"
        )
        .input(input)
        .bytes()?;
        let mut fields = output.split(|&byte| byte == 0);
        let mut merges = Vec::new();
        for _ in pairs {
            let status = fields.next();
            let Some(tree) = fields.next().and_then(Oid::parse) else {
                refuse!("git merge-tree stopped early");
            };
            let paths = fields.by_ref().take_while(|field| !field.is_empty());
            let paths = paths.map(|path| path.to_str_lossy().into_owned()).collect();
            // Unlike an exit code, 1 means clean here.
            if status == Some(b"1") {
                merges.push(Merge::Clean { tree });
            } else {
                merges.push(Merge::Conflict { paths });
            }
        }
        Ok(merges)
    }

    pub fn merge(&self, ours: &Oid, theirs: &Oid) -> Result<Merge> {
        Ok(self.merges(&[(ours, theirs)])?.remove(0))
    }

    /// A commit for git-agent's own books. It needs no identity, hook or signer, so a broken one
    /// can't keep work from being saved.
    pub fn internal_commit(&self, tree: &Oid, parents: &[&Oid], message: &str) -> Result<Oid> {
        self.commit_tree(tree, parents, message)
            .arg("--no-gpg-sign")
            .env("GIT_AUTHOR_NAME", "git-agent")
            .env("GIT_AUTHOR_EMAIL", "")
            .env("GIT_COMMITTER_NAME", "git-agent")
            .env("GIT_COMMITTER_EMAIL", "")
            .oid()
    }

    /// A commit for the user's history, in their name and signed if they sign.
    pub fn user_commit(&self, tree: &Oid, parents: &[&Oid], message: &str) -> Result<Oid> {
        let signs = self.config()?.is_true("commit.gpgSign");
        self.commit_tree(tree, parents, message)
            .arg_if(signs, "-S")
            .oid()
    }

    fn commit_tree(&self, tree: &Oid, parents: &[&Oid], message: &str) -> Git {
        let mut command = git!(self, "commit-tree", "-m", message, tree);
        for parent in parents {
            command = command.arg("-p").arg(parent);
        }
        command
    }
}
