//! Saving a worktree as a commit in the shape of a stash, so that `git stash apply` can read it.

use std::collections::BTreeSet;

use crate::error::Result;
use crate::git::{self, Oid, Worktree, git};
use crate::job::Job;
use crate::store::Project;

/// Proof that a job's commits, index and files are saved under its refs. Removal requires this
/// value, and only [`save`] can create it.
pub(super) struct Saved {
    branch_tip: Option<Oid>,
    has_uncommitted_changes: bool,
}

impl Saved {
    pub fn branch_tip(&self) -> Option<&Oid> {
        self.branch_tip.as_ref()
    }

    pub fn has_uncommitted_changes(&self) -> bool {
        self.has_uncommitted_changes
    }
}

pub(super) fn save(project: &Project, job: &Job, worktree: &Worktree) -> Result<Saved> {
    let repo = &project.repo;
    let branch = job.id.branch();
    let branch_tip = repo.branch_tip(&branch)?;
    let head = repo
        .head(worktree.git_dir())?
        .or(branch_tip.clone())
        .unwrap_or(job.start.clone());
    let (snapshot, private) =
        rayon::join(|| worktree.snapshot(repo), || worktree.private_commits());
    let snapshot = snapshot?;

    // Every other commit that the worktree refers to becomes an extra parent of the index commit,
    // which keeps it from being garbage-collected.
    let mut others = BTreeSet::from_iter(private?);
    others.extend(branch_tip.clone());
    if let Some(seen) = &job.tip
        && repo.has_object(seen)?
    {
        others.insert(seen.clone());
    }
    others.remove(&head);
    let mut parents = vec![&head];
    parents.extend(&others);
    let index = repo.internal_commit(&snapshot.index, &parents, &format!("index on {branch}"))?;
    let work = repo.internal_commit(
        &snapshot.files,
        &[&head, &index],
        &format!("WIP on {branch}"),
    )?;

    let mut updates = format!("update {} {work}\n", job.saved_ref());
    if let Some(tip) = &branch_tip {
        updates += &format!("update {} {tip}\n", job.saved_branch_ref());
    }
    let refs = [job.saved_ref(), job.saved_branch_ref()];
    git::clear_stale_locks(&refs.map(|name| repo.common().join(name)))?;
    git!(repo, "update-ref", "--stdin").input(updates).run()?;

    let committed = repo.tree_of(&head)?;
    let has_uncommitted_changes = snapshot.files != committed || snapshot.index != committed;
    Ok(Saved {
        branch_tip,
        has_uncommitted_changes,
    })
}
