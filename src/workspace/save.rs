//! Saving a worktree as a commit in the shape of a stash, so that `git stash apply` can read it.

use crate::error::Result;
use crate::git::{Oid, Worktree, git};
use crate::job::{Job, Project};

/// Proof that a job's commits, index and files are safe under its refs. Removal asks for one.
pub(super) struct Saved {
    /// Whether it had changes that no commit holds.
    pub uncommitted: bool,
    _made_here: (),
}

pub(super) fn save(project: &Project, job: &Job, worktree: &Worktree) -> Result<Saved> {
    let (repo, id) = (&project.repo, &job.id);
    let tip = repo.branch_tip(&id.branch()).ok().flatten();
    let head = repo
        .head(worktree.git_dir())
        .ok()
        .flatten()
        .or(tip.clone())
        .unwrap_or_else(|| job.start.clone());
    let (snapshot, private) =
        rayon::join(|| worktree.snapshot(repo), || worktree.private_commits());
    let (snapshot, private) = (snapshot?, private?);

    // The index commit's further parents keep alive whatever else the worktree knew of.
    let mut others: Vec<&Oid> = private
        .iter()
        .chain(&tip)
        .chain(&job.tip)
        .filter(|it| **it != head)
        .collect();
    others.sort();
    others.dedup();
    others.retain(|commit| repo.has_object(commit).unwrap_or(true));
    others.insert(0, &head);
    let index = repo.internal_commit(
        &snapshot.index,
        &others,
        &format!("index on {}", id.branch()),
    )?;
    let work = repo.internal_commit(
        &snapshot.files,
        &[&head, &index],
        &format!("WIP on {}", id.branch()),
    )?;

    let branch = tip
        .iter()
        .map(|tip| format!("update {}/branch {tip}\n", job.refs()))
        .collect::<String>();
    let updates = format!("{branch}update {} {work}\n", job.saved_ref());
    // The claim is ours, so a lock on the job's own refs is one that a kill left.
    for name in ["branch.lock", "work.lock"] {
        let _ = std::fs::remove_file(repo.common().join(job.refs()).join(name));
    }
    git!(repo, "update-ref", "--stdin").input(updates).run()?;
    let committed = repo.tree_of(&head)?;
    Ok(Saved {
        uncommitted: snapshot.files != committed || snapshot.index != committed,
        _made_here: (),
    })
}
