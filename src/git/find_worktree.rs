//! Finds a repository's worktrees: by folder, by git directory or by branch.

use std::path::{Path, PathBuf};

use super::{Location, Repo, Worktree, discover};
use crate::error::Result;
use crate::files;

impl Repo {
    fn worktree(&self, root: &Path, git_dir: &Path) -> Worktree {
        Worktree::new(self, root, git_dir, self.common())
    }

    pub fn main_worktree(&self) -> Option<Worktree> {
        Some(self.worktree(self.location.main.as_deref()?, self.common()))
    }

    pub fn current_worktree(&self) -> Option<Worktree> {
        Some(self.worktree(self.location.here.as_deref()?, &self.location.git_dir))
    }

    /// Returns the linked worktree at `root`, if it and its git directory point at each other.
    pub fn linked_worktree(&self, root: &Path) -> Option<Worktree> {
        let dot_git = root.join(".git");
        // Fast path: git normally writes both pointers as real, absolute paths, so they can be
        // compared without resolving symlinks.
        if let Some(git_dir) = discover::read_path_file(&dot_git, "gitdir:")
            && self.is_linked_git_dir(&git_dir)
            && git_dir.join("HEAD").exists()
            && discover::read_path_file(&git_dir.join("gitdir"), "").as_ref() == Some(&dot_git)
        {
            return Some(self.worktree(&root.components().collect::<PathBuf>(), &git_dir));
        }
        let worktree = self.worktree_of(&discover::git_dir_at(&dot_git)?)?;
        if worktree.root() != root.canonicalize().ok()? {
            return None;
        }
        Some(worktree)
    }

    /// Returns the linked worktree that owns `git_dir`. Returns `None` if `git_dir` isn't a linked
    /// git directory of this repository, or the worktree doesn't point back at it.
    pub fn worktree_of(&self, git_dir: &Path) -> Option<Worktree> {
        if !self.is_linked_git_dir(git_dir) {
            return None;
        }
        Some(self.worktree(&discover::registered_root(git_dir)?, git_dir))
    }

    fn is_linked_git_dir(&self, dir: &Path) -> bool {
        let parents = ["worktrees", Location::POOL].map(|name| self.common().join(name));
        parents.iter().any(|parent| dir.parent() == Some(parent))
    }

    /// Lists the git directories of the linked worktrees, whether or not their folders exist.
    pub fn linked_git_dirs(&self) -> Result<Vec<PathBuf>> {
        files::children(&self.common().join("worktrees"))
    }

    /// Lists the linked worktrees whose folder and git directory still point at each other.
    pub fn linked_worktrees(&self) -> Result<Vec<Worktree>> {
        let git_dirs = self.linked_git_dirs()?;
        Ok(git_dirs
            .iter()
            .filter_map(|git_dir| self.worktree_of(git_dir))
            .collect())
    }

    /// Returns the worktree that has `branch` checked out, if there is one.
    pub fn worktree_on(&self, branch: &str) -> Result<Option<Worktree>> {
        if let Some(main) = self.main_worktree()
            && self.is_on_branch(main.git_dir(), branch)?
        {
            return Ok(Some(main));
        }
        for git_dir in self.linked_git_dirs()? {
            if self.is_on_branch(&git_dir, branch)?
                && let Some(worktree) = self.worktree_of(&git_dir)
            {
                return Ok(Some(worktree));
            }
        }
        Ok(None)
    }
}
