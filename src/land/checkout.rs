//! The user's checkout of the branch that jobs land in. Nothing of theirs in it may change.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::error::{Result, refuse};
use crate::git::{self, Change, Oid, Worktree, git};
use crate::job::{Job, Project};
use crate::{files, openspec, text};

pub(super) struct Checkout {
    pub worktree: Worktree,
    changes: Vec<Change>,
}

impl Checkout {
    /// The worktree that has `branch` checked out, if any does.
    pub fn of(project: &Project, branch: &str) -> Result<Option<Self>> {
        let (repo, worktrees) = (&project.repo, project.repo.worktrees());
        for worktree in &worktrees {
            // A branch that is being rebased looks detached, and `rebase --abort` would undo a landing.
            let names_it = |file: &&str| {
                let name =
                    std::fs::read_to_string(worktree.git_dir().join(file)).unwrap_or_default();
                [branch, &git::heads(branch)].contains(&name.trim())
            };
            if [
                "rebase-merge/head-name",
                "rebase-apply/head-name",
                "BISECT_START",
            ]
            .iter()
            .any(names_it)
            {
                refuse!("'{branch}' is being rebased or bisected in '{}'", worktree.root().display(); "finish that first");
            }
        }
        let has_it =
            |git_dir: &Path| repo.head_branch(git_dir).ok().flatten().as_deref() == Some(branch);
        let Some(worktree) = worktrees.into_iter().find(|it| has_it(it.git_dir())) else {
            if !repo.location.bare && has_it(repo.common()) {
                refuse!("'{branch}' is checked out in the main checkout, which cannot be found from here"; "run the command there");
            }
            return Ok(None);
        };
        if [
            "MERGE_HEAD",
            "CHERRY_PICK_HEAD",
            "REVERT_HEAD",
            "rebase-apply",
        ]
        .iter()
        .any(|it| worktree.git_dir().join(it).exists())
        {
            refuse!("a merge, cherry-pick or revert is under way in '{}'", worktree.root().display(); "finish it, or abort it");
        }
        let changes = if worktree.is_dirty(repo)? {
            worktree.changes()?
        } else {
            Vec::new()
        };
        Ok(Some(Self { worktree, changes }))
    }

    /// Refuses to let `jobs` change a path where the user has something that no commit holds.
    pub fn check(&self, project: &Project, jobs: &[Job], paths: &[PathBuf]) -> Result<()> {
        let spare = jobs
            .iter()
            .map(|job| self.spare_proposal(project, job))
            .collect::<Result<Vec<_>>>()?
            .concat();
        let root = self.worktree.root();
        let head = project.repo.head(self.worktree.git_dir()).ok().flatten();
        let tracked = |path: &Path| {
            head.as_ref()
                .is_some_and(|head| project.repo.has_path(head, path).unwrap_or(false))
        };
        let changed: BTreeSet<&Path> = self.changes.iter().map(|change| &*change.path).collect();
        let in_the_way = |path: &&Path| {
            // A submodule that is merely at another commit is not touched by a fast-forward.
            let edited = changed
                .range::<&Path, _>(*path..)
                .next()
                .is_some_and(|it| it.starts_with(path));
            let is_file = |path: &Path| {
                root.join(path)
                    .symlink_metadata()
                    .is_ok_and(|it| !it.is_dir())
            };
            let untracked = path.ancestors().any(|part| is_file(part) && !tracked(part));
            (edited || untracked)
                && !spare.iter().any(|it| it == path)
                && Worktree::of_any_repository(&root.join(path)).is_none()
        };
        let blocking: Vec<_> = paths
            .iter()
            .map(PathBuf::as_path)
            .filter(in_the_way)
            .collect();
        if !blocking.is_empty() {
            refuse!(
                "it would overwrite what you have in {}", text::listed(blocking.iter().map(|path| path.display()));
                "commit those files, or move them away"
            );
        }
        Ok(())
    }

    /// The user's untracked copy of the job's OpenSpec change, if it is just what the job took in.
    pub fn spare_proposal(&self, project: &Project, job: &Job) -> Result<Vec<PathBuf>> {
        let Some(proposal) = &job.brief.proposal else {
            return Ok(Vec::new());
        };
        let folder = openspec::folder(&job.id);
        let own: Vec<_> = self
            .changes
            .iter()
            .filter(|change| change.path.starts_with(&folder))
            .collect();
        let taken = project.repo.entries(proposal, Some(&folder))?;
        let unedited = |change: &&Change| {
            let blob = git!(self.worktree, "hash-object", "--", &change.path)
                .oid()
                .ok();
            change.is_untracked()
                && taken
                    .iter()
                    .any(|it| it.path == change.path && Some(&it.oid) == blob.as_ref())
        };
        Ok(if own.iter().all(unedited) {
            own.iter().map(|change| change.path.clone()).collect()
        } else {
            Vec::new()
        })
    }

    /// Deletes spare files, and the folders that this leaves empty.
    pub fn remove(&self, paths: &[PathBuf]) -> Result<()> {
        for path in paths {
            files::remove(&self.worktree.root().join(path))?;
            let folders = path
                .ancestors()
                .skip(1)
                .filter(|dir| dir.parent().is_some());
            let _ = folders
                .map(|dir| self.worktree.root().join(dir))
                .try_for_each(std::fs::remove_dir);
        }
        Ok(())
    }
}

/// Writes those of a proposal's files that are missing from a checkout.
pub(super) fn put_back(worktree: &Worktree, proposal: &Oid, paths: &[PathBuf]) -> Result<()> {
    let missing: Vec<_> = paths
        .iter()
        .filter(|path| !files::occupied(&worktree.root().join(path)))
        .collect();
    if !missing.is_empty() {
        git!(
            worktree,
            "restore",
            "--quiet",
            "--worktree",
            "--overlay",
            "--source",
            proposal
        )
        .paths(missing)
        .run()?;
    }
    Ok(())
}
