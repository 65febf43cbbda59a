//! Which jobs `run --all` takes.

use crate::error::Result;
use crate::job::{Flag, Job, JobId, Project, Reason, Standing};
use crate::status::{self, State, Status};
use crate::workspace;

/// Why a job that would have run is left alone.
pub enum Skip {
    InUse,
    Edited,
    OffBranch,
    NoWorktree,
}

/// With `ready_too`, for `--merge`, it also takes the jobs that only need landing.
pub fn select_all(
    project: &Project,
    ready_too: bool,
    skipped: impl Fn(&JobId, Skip),
) -> Result<Vec<JobId>> {
    let wanted = |status: &Status| match status.state {
        State::Open | State::Interrupted => status.job.brief.has_task(),
        State::Blocked => {
            status.job.brief.has_task()
                && matches!(status.reason, Some(Reason::Limit | Reason::Dependency))
        }
        State::Ready => ready_too,
        _ => false,
    };
    let mut ids = Vec::new();
    for status in status::survey(project, project.store.all_live().jobs)?
        .into_iter()
        .filter(wanted)
    {
        match status {
            Status { path: None, .. } => skipped(&status.id, Skip::NoWorktree),
            _ if Flag::Visited.is_up(&project.store, &status.id) => {
                skipped(&status.id, Skip::InUse)
            }
            Status {
                on_branch: Some(false),
                ..
            } => skipped(&status.id, Skip::OffBranch),
            Status {
                dirty: Some(true), ..
            } if !left_by_run(project, &status.job)? => skipped(&status.id, Skip::Edited),
            _ => ids.push(status.id),
        }
    }
    Ok(ids)
}

/// Whether the uncommitted edits in a job are its agent's.
fn left_by_run(project: &Project, job: &Job) -> Result<bool> {
    Ok(
        match (
            job.progress().and_then(|progress| progress.left.as_ref()),
            &job.standing,
        ) {
            (Some(left), _) => {
                project
                    .require_worktree(job)?
                    .snapshot(&project.repo)?
                    .files
                    == *left
            }
            // A runner that was killed had no chance to take note.
            (None, Standing::Underway(_)) => {
                !workspace::edited_since_last_stage(project, job, &project.require_worktree(job)?)?
            }
            (None, _) => false,
        },
    )
}
