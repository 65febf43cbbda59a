//! The user's checkout of the branch that jobs land in, and the conditions that keep a landing from
//! overwriting uncommitted work there.

use super::carried;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::error::{Result, refuse};
use crate::git::{self, Oid, Repo, StatusEntry, Worktree, git};
use crate::job::Job;
use crate::{files, text};

/// The files of a git directory that name a branch which is being rebased or bisected.
const REBASE_OR_BISECT_FILES: [&str; 3] = [
    "rebase-merge/head-name",
    "rebase-apply/head-name",
    "BISECT_START",
];

/// The files of a git directory that show an unfinished operation.
const UNFINISHED_OPERATION_FILES: [&str; 4] = [
    "MERGE_HEAD",
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
    "rebase-apply",
];

/// The worktree that has the landing's target branch checked out, with its uncommitted changes.
pub struct Checkout<'a> {
    repo: &'a Repo,
    pub worktree: Worktree,
    changes: Vec<StatusEntry>,
}

impl<'a> Checkout<'a> {
    /// Returns the checkout of `branch`, or `None` if no worktree has the branch checked out. Fails
    /// if a rebase, bisect, merge, cherry-pick or revert is in progress on the branch.
    pub fn of(repo: &'a Repo, branch: &str) -> Result<Option<Self>> {
        require_no_rebase_or_bisect(repo, branch)?;
        let Some(worktree) = repo.worktree_on(branch)? else {
            if !repo.location.bare && repo.is_on_branch(repo.common(), branch)? {
                refuse!(
                    "'{branch}' is checked out in the main checkout, which cannot be found from \
                     here";
                    "run the command there"
                );
            }
            return Ok(None);
        };
        if UNFINISHED_OPERATION_FILES
            .iter()
            .any(|name| worktree.git_dir().join(name).exists())
        {
            refuse!(
                "a merge, cherry-pick or revert is under way in '{}'", worktree.root().display();
                "finish it, or abort it"
            );
        }
        let changes = worktree.changes_with_fast_path(repo)?;
        Ok(Some(Self {
            repo,
            worktree,
            changes,
        }))
    }

    /// Fails if landing `jobs` would overwrite the user's uncommitted work in any of `paths`.
    pub fn require_no_overwrite(&self, jobs: &[Job], paths: &[PathBuf]) -> Result<()> {
        let mut redundant = BTreeSet::new();
        for job in jobs {
            redundant.extend(self.redundant_proposal_files(job)?);
            let carried = carried::untouched_files(self.repo, &self.worktree, job, paths)?;
            redundant.extend(carried.into_iter().flat_map(|files| files.1));
        }
        let edited: BTreeSet<&Path> = self
            .changes
            .iter()
            .map(|change| change.path.as_path())
            .collect();
        let head = self.repo.head(self.worktree.git_dir())?;
        let mut in_the_way = Vec::new();
        for path in paths {
            // A fast-forward doesn't touch a submodule that is merely at another commit.
            if redundant.contains(path) || self.worktree.nested(path).is_some() {
                continue;
            }
            if has_at_or_under(&edited, path)
                || self.has_untracked_at_or_above(head.as_ref(), path)?
                || self.has_untracked_under(head.as_ref(), path)?
            {
                in_the_way.push(path.display());
            }
        }
        if !in_the_way.is_empty() {
            refuse!(
                "it would overwrite your local changes in {}", text::listed(in_the_way);
                "commit those files, or move them away"
            );
        }
        Ok(())
    }

    /// Returns whether `path`, or one of its ancestors, is an untracked or ignored file or symlink.
    fn has_untracked_at_or_above(&self, head: Option<&Oid>, path: &Path) -> Result<bool> {
        for part in path.ancestors() {
            let metadata = self.worktree.root().join(part).symlink_metadata();
            if metadata.is_ok_and(|metadata| !metadata.is_dir()) {
                return match head {
                    Some(head) => Ok(!self.repo.has_path(head, part)?),
                    None => Ok(true),
                };
            }
        }
        Ok(false)
    }

    /// Returns whether `path` is a folder with untracked or ignored files in it. Those would be
    /// lost if the landing replaced the folder with a file.
    fn has_untracked_under(&self, head: Option<&Oid>, path: &Path) -> Result<bool> {
        let root = self.worktree.root();
        if root.join(path).is_symlink() || !root.join(path).is_dir() {
            return Ok(false);
        }
        for entry in walkdir::WalkDir::new(root.join(path)) {
            let entry = entry?;
            let is_tracked = match head {
                Some(head) => self.repo.has_path(head, entry.path().strip_prefix(root)?)?,
                None => false,
            };
            if !is_tracked && !entry.file_type().is_dir() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Returns the user's untracked files in the job's OpenSpec change, which are redundant if the
    /// job has committed identical copies. Returns no files if any uncommitted file there is
    /// tracked, or differs from the job's proposal commit.
    pub(super) fn redundant_proposal_files(&self, job: &Job) -> Result<Vec<PathBuf>> {
        let Some(proposal) = &job.brief.proposal else {
            return Ok(Vec::new());
        };
        let folder = job.openspec_change().folder();
        let taken = self.repo.entries(proposal, Some(&folder))?;
        let mut redundant = Vec::new();
        for change in self
            .changes
            .iter()
            .filter(|change| change.path.starts_with(&folder))
        {
            let Some(entry) = taken.iter().find(|entry| entry.path == change.path) else {
                return Ok(Vec::new());
            };
            if !change.is_untracked()
                || git!(self.worktree, "hash-object", "--", &change.path).oid()? != entry.oid
            {
                return Ok(Vec::new());
            }
            redundant.push(change.path.clone());
        }
        Ok(redundant)
    }

    /// Deletes `paths` from the checkout, along with any folders that this leaves empty.
    pub(super) fn remove(&self, paths: &[PathBuf]) -> Result<()> {
        let root = self.worktree.root();
        for path in paths {
            files::remove(&root.join(path))?;
            for part in path
                .ancestors()
                .filter(|part| part.components().count() > 1)
            {
                files::remove_parent_if_empty(&root.join(part));
            }
        }
        Ok(())
    }
}

fn has_at_or_under(paths: &BTreeSet<&Path>, path: &Path) -> bool {
    let first_from_there = paths.range::<&Path, _>(path..).next();
    first_from_there.is_some_and(|found| found.starts_with(path))
}

/// Fails if any worktree is rebasing or bisecting `branch`. Such a worktree has a detached HEAD, so
/// the branch doesn't look checked out, but `rebase --abort` would undo a landing.
fn require_no_rebase_or_bisect(repo: &Repo, branch: &str) -> Result<()> {
    let mut worktrees = repo.linked_worktrees()?;
    worktrees.extend(repo.main_worktree());
    for worktree in worktrees {
        for file in REBASE_OR_BISECT_FILES {
            let Some(name) = files::read_line(&worktree.git_dir().join(file))? else {
                continue;
            };
            if name == branch || name == git::branch_ref(branch) {
                refuse!(
                    "'{branch}' is being rebased or bisected in '{}'", worktree.root().display();
                    "finish that first"
                );
            }
        }
    }
    Ok(())
}
