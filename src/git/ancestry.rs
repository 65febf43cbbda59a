//! Questions about ancestry and reflogs.

use std::path::{Path, PathBuf};

use super::{Oid, Repo, git};
use crate::error::Result;

/// One update of a ref, with the commit that the ref was moved to.
pub struct ReflogEntry {
    pub commit: Oid,
    pub message: String,
}

/// The most entries that are returned from a reflog.
const REFLOG_LIMIT: usize = 1000;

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
}
