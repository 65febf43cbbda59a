//! `show`: finds the job that a command is about, and reads its status.

use crate::error::{Result, refuse};
use crate::job::{Job, JobId};
use crate::stage::{Caller, PrivateGit};
use crate::status::{self, Status};
use crate::store::Project;

/// Returns the job `id`, or with no id, the job whose worktree contains the current folder.
pub fn find(project: &Project, id: Option<&JobId>) -> Result<Job> {
    let job = match id {
        Some(id) => Some(project.store.require_any(id)?),
        None => project.job_here()?,
    };
    let Some(job) = job else {
        refuse!(
            "no job was named, and this is not a job's worktree";
            "'git agent list' shows the jobs"
        );
    };
    if !job.is_finished() && !Caller::of(&project.repo.location).is_nested() {
        // Pick up any commits that a running agent has made since its runner last synced them. If
        // that fails because the agent's git is mid-operation, show the job as last synced.
        let _ = PrivateGit::of_job(project, &job).sync_running_stage();
    }
    Ok(job)
}

/// Returns the job's status, including its conflicts with the other live jobs.
pub fn show(project: &Project, job: Job) -> Result<Status> {
    let mut jobs = Vec::new();
    if !job.is_finished() {
        jobs = project.store.all_live()?.jobs;
        jobs.retain(|other| other.id != job.id);
    }
    jobs.insert(0, job);
    Ok(status::read_all(project, jobs).swap_remove(0))
}
