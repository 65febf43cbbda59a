//! Merges and commits that are made in the object store, without a worktree.

use gix::bstr::ByteSlice;

use super::{Git, Oid, Repo, git};
use crate::error::{Result, refuse};

/// The result of merging two commits in memory.
pub enum MergeResult {
    Clean {
        tree: Oid,
    },
    /// The merge conflicted in `paths`, and `tree` contains the conflict markers.
    Conflict {
        tree: Oid,
        paths: Vec<String>,
    },
}

impl MergeResult {
    /// Returns the conflicted paths, or `None` if the merge was clean.
    pub fn conflicts(self) -> Option<Vec<String>> {
        match self {
            Self::Clean { .. } => None,
            Self::Conflict { paths, .. } => Some(paths),
        }
    }

    pub fn into_tree(self) -> Oid {
        match self {
            Self::Clean { tree } | Self::Conflict { tree, .. } => tree,
        }
    }

    pub fn is_clean_with_tree(&self, wanted: &Oid) -> bool {
        matches!(self, Self::Clean { tree } if tree == wanted)
    }
}

impl Repo {
    /// Merges each pair of commits in memory, using one git process for all of them. Each pair must
    /// have a merge base.
    pub fn merge_pairs(&self, pairs: &[(&Oid, &Oid)]) -> Result<Vec<MergeResult>> {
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
            // In this output 1 means a clean merge, the opposite of git's exit code.
            if status == Some(b"1") {
                merges.push(MergeResult::Clean { tree });
            } else {
                merges.push(MergeResult::Conflict { tree, paths });
            }
        }
        Ok(merges)
    }

    /// Merges two commits in memory. No ref or worktree changes.
    pub fn merge(&self, ours: &Oid, theirs: &Oid) -> Result<MergeResult> {
        Ok(self.merge_pairs(&[(ours, theirs)])?.remove(0))
    }

    /// Applies the difference between `from` and `to` to `onto`, as a three-way merge in memory.
    /// Only the trees of the three commits matter, so their histories may be unrelated.
    pub fn apply_change(&self, from: &Oid, to: &Oid, onto: &Oid) -> Result<MergeResult> {
        let [from, to, onto] = [self.tree_of(from)?, self.tree_of(to)?, self.tree_of(onto)?];
        if from == onto {
            return Ok(MergeResult::Clean { tree: to });
        }
        // Git before 2.40 has no option to set the merge base, so build a small history whose only
        // merge base has the tree of `from`.
        let root = self.internal_commit(&from, &[], "before")?;
        let ours = self.internal_commit(&onto, &[&root], "ours")?;
        let theirs = self.internal_commit(&to, &[&root], "theirs")?;
        self.merge(&ours, &theirs)
    }

    /// Creates a commit for git-agent's own bookkeeping. It uses no identity, hook or signer of the
    /// user's, so a broken one can't prevent work from being saved.
    pub fn internal_commit(&self, tree: &Oid, parents: &[&Oid], message: &str) -> Result<Oid> {
        self.commit_tree(tree, parents, message)
            .arg("--no-gpg-sign")
            .env("GIT_AUTHOR_NAME", "git-agent")
            .env("GIT_AUTHOR_EMAIL", "")
            .env("GIT_COMMITTER_NAME", "git-agent")
            .env("GIT_COMMITTER_EMAIL", "")
            .oid()
    }

    /// Creates a commit for the user's history, with the user's identity. It is signed if
    /// `commit.gpgSign` is set.
    pub fn user_commit(&self, tree: &Oid, parents: &[&Oid], message: &str) -> Result<Oid> {
        let signs = self.config()?.is_true("commit.gpgSign");
        self.commit_tree(tree, parents, message)
            .arg_if(signs, "-S")
            .oid()
    }

    /// Creates a commit like [`Self::user_commit`], but with the author and message of `original`.
    pub fn copy_commit(&self, original: &Oid, tree: &Oid, parents: &[&Oid]) -> Result<Oid> {
        let fields = git!(self, "log", "-1", "--no-show-signature", "--date=raw")
            .arg("--format=%an%n%ae%n%ad%n%B")
            .args([original])
            .arg("--")
            .text()?;
        let mut parts = fields.splitn(4, '\n');
        let mut next = || parts.next().unwrap_or_default();
        let (name, email, date, message) = (next(), next(), next(), next());
        self.commit_tree(tree, parents, message)
            .arg_if(self.config()?.is_true("commit.gpgSign"), "-S")
            .env("GIT_AUTHOR_NAME", name)
            .env("GIT_AUTHOR_EMAIL", email)
            .env("GIT_AUTHOR_DATE", date)
            .oid()
    }

    fn commit_tree(&self, tree: &Oid, parents: &[&Oid], message: &str) -> Git {
        let mut command =
            git!(self, "commit-tree", tree).input(format!("{}\n", message.trim_end()));
        for parent in parents {
            command = command.arg("-p").arg(parent);
        }
        command
    }
}
