//! The read-only operations: `list`, `show`, `next` and `logs`.

use std::collections::HashMap;
use std::path::PathBuf;

use super::is_nested;
use crate::checks::flakes::{Flake, flakes};
use crate::error::{Result, refuse};
use crate::job::{Job, JobId, OptionalOperation, Project};
use crate::memory::{self, Note, NoteKind};
use crate::stage::PrivateGit;
use crate::status::{self, ChangeSummary, Status};
use crate::{process, workspace};

pub struct ListRequest {
    pub finished_too: bool,
    /// Reads only records, locks and refs, and skips the worktrees and the conflict forecast.
    pub quick: bool,
}

/// Returns the jobs' statuses, sorted by id.
pub fn list(project: &Project, request: &ListRequest) -> Result<Vec<Status>> {
    let mut jobs = project.readable_jobs(project.store.all_live()?);
    if request.finished_too {
        jobs.extend(project.readable_jobs(project.store.all_finished()?));
    }
    jobs.sort_by(|one, other| (&one.id, one.serial).cmp(&(&other.id, other.serial)));
    if request.quick {
        return Ok(status::read_all_quickly(project, jobs));
    }
    Ok(status::read_all(project, jobs))
}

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
    if !job.is_finished() && !is_nested(&project.repo.location) {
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

/// Everything that may need a person's attention, which `next` shows.
pub struct NextReport {
    pub jobs: Vec<Status>,
    /// The findings in the project's memory.
    pub findings: Vec<Note>,
    pub flakes: Vec<Flake>,
    /// The size of the saved work in the trash, if it is large.
    pub saved_bytes: Option<u64>,
    /// For each job that has passed, the size of its change, as in `3 files, +20 -4`.
    pub sizes: HashMap<JobId, String>,
}

pub fn next(project: &Project) -> Result<NextReport> {
    let jobs = status::read_all(project, project.readable_jobs(project.store.all_live()?));
    let mut findings = memory::list(project)?;
    findings.retain(|note| note.kind == NoteKind::Finding);
    let passed: Vec<_> = jobs.iter().filter(|status| status.has_passed()).collect();
    let sizes = process::in_parallel(passed, |status| {
        Some((
            status.id.clone(),
            project
                .warn_on_error(
                    OptionalOperation::ReadStatus(&status.id),
                    ChangeSummary::of(project, status),
                )?
                .size(),
        ))
    });
    Ok(NextReport {
        sizes: sizes.into_iter().flatten().collect(),
        jobs,
        findings,
        flakes: flakes(project)?,
        saved_bytes: workspace::size_if_large(project)?,
    })
}

/// Returns the path of the job's log, or with no job, of the log of the last merge's checks.
pub fn log_file(project: &Project, job: Option<&Job>) -> PathBuf {
    match job {
        Some(job) => project.store.dir_of(job).join("log"),
        None => project.store.path("landing/log"),
    }
}
