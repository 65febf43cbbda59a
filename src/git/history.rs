//! Ancestry queries, reflogs, and the merges and commits that can be made without a worktree.

use std::path::{Path, PathBuf};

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

/// One update of a ref, with the commit that the ref was moved to.
pub struct ReflogEntry {
    pub commit: Oid,
    pub message: String,
}

/// The most entries that are returned from a reflog.
const REFLOG_LIMIT: usize = 1000;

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
    /// Whether `ancestor` is `commit` or one of its ancestors. Returns `false` if `ancestor` has
    /// been pruned.
    pub fn contains(&self, commit: &Oid, ancestor: &Oid) -> Result<bool> {
        if commit == ancestor {
            return Ok(true);
        }
        if !self.has_object(ancestor)? {
            return Ok(false);
        }
        Ok(self.merge_base(commit, ancestor)?.as_ref() == Some(ancestor))
    }

    /// Returns a merge base of two commits, or `None` if they have no history in common.
    pub fn merge_base(&self, one: &Oid, other: &Oid) -> Result<Option<Oid>> {
        if one == other {
            return Ok(Some(one.clone()));
        }
        let Some(mut gix) = self.gix() else {
            return git!(self, "merge-base", one, other).oid_if_any();
        };
        self.commit_cache.install_in(&mut gix);
        let base = gix.merge_base(one.for_gix(), other.for_gix())?;
        Ok(base.map(|base| base.detach().into()))
    }

    /// Counts the commits that are reachable from `tip` but not from `other`.
    pub fn commits_ahead(&self, tip: &Oid, other: &Oid) -> Result<u32> {
        Ok(self.commits(tip, std::slice::from_ref(other))?.len() as u32)
    }

    /// Returns the commits that are reachable from `tip` but not from `others`, in any order.
    pub fn commits(&self, tip: &Oid, others: &[Oid]) -> Result<Vec<Oid>> {
        let gix = match self.gix() {
            Some(gix) if !self.common().join("shallow").exists() => gix,
            _ => return git!(self, "rev-list", tip, "--not").args(others).oids(),
        };
        let hidden = others.iter().map(Oid::for_gix);
        let mut commits = Vec::new();
        for commit in gix.rev_walk([tip.for_gix()]).with_hidden(hidden).all()? {
            commits.push(commit?.id.into());
        }
        Ok(commits)
    }

    /// Drops duplicates, and each commit that is an ancestor of another in the list, like
    /// `git merge-base --independent`. The remaining commits keep their order.
    pub fn independent_commits(&self, commits: Vec<Oid>) -> Result<Vec<Oid>> {
        let mut kept: Vec<Oid> = Vec::new();
        for commit in commits {
            if self.any_contains(&kept, &commit)? {
                continue;
            }
            let mut others = Vec::new();
            for other in kept {
                if !self.contains(&commit, &other)? {
                    others.push(other);
                }
            }
            kept = others;
            kept.push(commit);
        }
        Ok(kept)
    }

    pub fn any_contains(&self, commits: &[Oid], ancestor: &Oid) -> Result<bool> {
        for commit in commits {
            if self.contains(commit, ancestor)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Returns the reflog of a full ref name, newest entry first. It is empty if the ref doesn't
    /// exist or the repository keeps no reflogs.
    pub fn reflog(&self, name: &str) -> Result<Vec<ReflogEntry>> {
        let mut entries = Vec::new();
        if self.find_ref(name)?.is_none() {
            return Ok(entries);
        }
        let Some(gix) = self.gix() else {
            let log = git!(
                self,
                "log",
                "--walk-reflogs",
                "--no-show-signature",
                "--format=%H %gs"
            )
            .args([&format!("-{REFLOG_LIMIT}"), name, "--"])
            .text()?;
            for (commit, message) in log.lines().filter_map(|line| line.split_once(' ')) {
                entries.extend(Oid::parse(commit).map(|commit| ReflogEntry {
                    commit,
                    message: message.to_owned(),
                }));
            }
            return Ok(entries);
        };
        let reference = gix.find_reference(name)?;
        let mut log = reference.log_iter();
        // Skip a malformed line, such as one that a power cut truncated. Git does the same.
        for line in log.all()?.into_iter().flatten().flatten() {
            entries.push(ReflogEntry {
                commit: line.new_oid().into(),
                message: line.message.to_string(),
            });
        }
        entries.reverse();
        entries.truncate(REFLOG_LIMIT);
        Ok(entries)
    }

    /// Returns the reflog of HEAD in the linked worktree that owns `git_dir`, newest entry first.
    pub fn head_reflog(&self, git_dir: &Path) -> Result<Vec<ReflogEntry>> {
        let name = git_dir.file_name().unwrap_or_default();
        self.reflog(&format!("worktrees/{}/HEAD", name.display()))
    }

    /// Returns the paths that differ between two trees. A renamed file appears under both names.
    pub fn changed_paths(&self, from: &Oid, to: &Oid) -> Result<Vec<PathBuf>> {
        git!(self, "diff-tree", "-r", "-z", "--name-only", "--no-renames")
            .arg("--ignore-submodules=none")
            .args([from, to])
            .path_list()
    }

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
        let facts = git!(self, "log", "-1", "--no-show-signature", "--date=raw")
            .arg("--format=%an%n%ae%n%ad%n%B")
            .args([original])
            .arg("--")
            .text()?;
        let mut parts = facts.splitn(4, '\n');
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
