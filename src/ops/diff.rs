//! `diff`: shows a job's whole change, including its uncommitted edits.

use crate::error::{Result, refuse};
use crate::git::{Git, Oid};
use crate::history::HistoryReader;
use crate::job::Job;
use crate::store::Project;

/// Whether a diff includes the work of the job's dependencies that have yet to land.
#[derive(Clone, Copy, PartialEq)]
pub enum DiffScope {
    Own,
    WithDependencies,
}

/// Returns the `git diff` command for the job's change. The caller adds options and runs it.
pub fn diff(project: &Project, job: &Job, scope: DiffScope) -> Result<Git> {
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
        .arg(diff_start(project, job, &head, scope)?)
        .arg(work))
}

/// Returns the commit that the diff starts from. The work of a dependency that has yet to land
/// would land with the job, so it is included unless only the job's own change was asked for.
fn diff_start(project: &Project, job: &Job, head: &Oid, scope: DiffScope) -> Result<Oid> {
    let reader = HistoryReader::new(project);
    if scope == DiffScope::WithDependencies
        && !job.after.is_empty()
        && !reader.has_landed(job, head)?
        && reader.own_change(job, head)?.can_merge_directly()
        && let Some(comparison) = reader.compare_with_base(job, head)?
        && let Some(fork) = &comparison.fork
    {
        return Ok(fork.clone());
    }
    Ok(HistoryReader::new(project).own_range(job, head)?.0)
}
