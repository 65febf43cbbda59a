//! `diff`: a job's whole change.

use crate::error::{Result, refuse};
use crate::git::{Git, Oid};
use crate::job::{Job, Project};
use crate::status::Surveyor;

#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    Own,
    WithDependencies,
}

/// The `git diff` that shows it, for the caller to add options to and to run.
pub fn diff(project: &Project, job: &Job, scope: Scope) -> Result<Git> {
    let repo = &project.repo;
    let worktree = project.worktree_of(job)?;
    let head = match &worktree {
        Some(worktree) => repo.head(worktree.git_dir())?,
        None => job.last_commit(repo)?,
    };
    let head = match head {
        Some(head) if repo.has_object(&head)? => head,
        _ => refuse!(
            "the work of job '{}' is gone: its branch was deleted, or it has expired",
            job.id
        ),
    };
    let (git, work) = match &worktree {
        Some(worktree) => (worktree.git(), worktree.snapshot(repo)?.files),
        None if job.is_finished() => (
            repo.git(),
            repo.find_ref(&job.saved_ref())?.unwrap_or(head.clone()),
        ),
        None => (repo.git(), head.clone()),
    };
    Ok(git
        .arg("diff")
        .arg(fork(project, job, &head, scope)?)
        .arg(work))
}

/// Once a job has landed, its merge base with the base is its own last commit, and of no use.
fn fork(project: &Project, job: &Job, head: &Oid, scope: Scope) -> Result<Oid> {
    if let Some(landed) = job.state().landed()
        && landed.tip == *head
    {
        return Ok(landed.fork.clone());
    }
    let surveyor = Surveyor::new(project);
    if surveyor.has_landed(job, head)? {
        return Ok(job.start.clone());
    }
    let own = surveyor.own_change(job, head)?;
    // The work of a dependency that has yet to land would land with it, and so is shown.
    if scope == Scope::WithDependencies
        && own.is_plain()
        && !job.after.is_empty()
        && let Some(facts) = surveyor.facts(job, head)?
        && let Some(fork) = &facts.fork
    {
        return Ok(fork.clone());
    }
    Ok(own.ground)
}
