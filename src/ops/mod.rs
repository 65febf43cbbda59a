//! The operations behind the commands. Each is a function that takes a typed request, emits events
//! as it works, and returns a typed outcome. The command line, the board and the MCP server all
//! call these functions, and do the formatting and printing themselves.

mod add;
mod approve;
mod diff;
mod doctor;
mod drop;
mod gc;
mod issues;
mod look;
mod merge;
mod pick;
mod plan;
mod push;
mod restore;
mod revert;
mod review;
mod run;
mod setup;
mod stop;
mod tell;
mod wait;

use std::path::{Path, PathBuf};

pub use self::add::{AddRequest, NewJobOptions, add};
pub use self::approve::{Approved, approve};
pub use self::diff::{DiffScope, diff};
pub use self::doctor::{Caution, Diagnosis, DoctorRequest, Fault, doctor, try_checks};
pub use self::drop::{Dropped, drop, drop_job};
pub use self::gc::{Collected, GcRequest, gc};
pub use self::issues::{Issues, add_issues};
pub use self::look::{ListRequest, NextReport, find, list, log_file, next, show};
pub use self::merge::{MergeRequest, Merged, Preview, clean_up, merge, preview_merge};
pub use self::pick::pick;
pub use self::plan::add_plan;
pub use self::push::{PushRequest, push};
pub use self::restore::{Restored, restore};
pub use self::revert::revert;
pub use self::review::{Extent, Preamble, Reviewed, review, to_review};
pub use self::run::{
    InteractiveRequest, Program, RUNNER_COMMAND, RunMode, RunOutcome, RunRequest, Targets, run,
    run_interactive, serve_detached,
};
pub use self::setup::{InitRequest, Initialised, Written, checks_to_offer, init, trust};
pub use self::stop::{Stopped, stop};
pub use self::tell::{FileLine, FollowUpDelivery, TellRequest, tell};
pub use self::wait::wait;
use crate::checks::{self, Expiry};
use crate::error::{Report, Result, refuse};
use crate::git::{self, Location};
use crate::job::{Claim, EventListener, JobId, OptionalOperation, Presence, Project};
use crate::{stage, workspace};

/// The jobs that an operation is to act on.
#[derive(Clone)]
pub enum Selection {
    /// Every job that the operation applies to. Each operation defines which jobs those are.
    All,
    These(Vec<JobId>),
}

/// The ids for an operation that may have to create its jobs.
#[derive(Clone)]
pub enum JobNames {
    Given(Vec<JobId>),
    /// One new job, whose id is made from the first words of its task.
    FromTask,
}

impl JobNames {
    fn claim(&self, project: &Project, task: Option<&str>) -> Result<Vec<Claim>> {
        match self {
            Self::Given(ids) => workspace::claim_all(project, ids),
            Self::FromTask => Ok(vec![workspace::claim_free_id(
                project,
                &JobId::from_task(task.unwrap_or_default()),
            )?]),
        }
    }
}

fn ids_of(claims: &[Claim]) -> Vec<JobId> {
    claims.iter().map(|claim| claim.id.clone()).collect()
}

/// Returns the ids of the given live jobs, followed by those of any attempts that the jobs have
/// yet to choose between.
fn with_attempts(project: &Project, ids: &[JobId]) -> Result<Vec<JobId>> {
    let mut all = ids.to_vec();
    for id in ids {
        for attempt in project
            .store
            .require_live(id)?
            .open_attempts(&project.store)?
        {
            if !all.contains(&attempt.id) {
                all.push(attempt.id);
            }
        }
    }
    Ok(all)
}

/// The outcome of an operation on several jobs: the results for the jobs where it succeeded, and
/// the errors for the rest.
pub struct PerJob<T> {
    pub done: Vec<T>,
    pub failures: Vec<Report>,
}

impl<T> PerJob<T> {
    /// Separates successes from failures. If the only job failed, returns that job's error instead.
    fn of(results: Vec<Result<T>>) -> Result<Self> {
        let mut each = Self {
            done: Vec::new(),
            failures: Vec::new(),
        };
        for result in results {
            match result {
                Ok(done) => each.done.push(done),
                Err(error) => each.failures.push(error),
            }
        }
        if each.done.is_empty() && each.failures.len() == 1 {
            return Err(each.failures.remove(0));
        }
        Ok(each)
    }
}

/// Opens the project that contains the current folder, and recovers from any killed command.
pub fn open(listener: EventListener) -> Result<Project> {
    let project = Project::open(listener)?;
    let (version, config) = rayon::join(
        || project.repo.require_modern_git(),
        || project.repo.config(),
    );
    version?;
    config?;
    recover_and_adopt(&project)?;
    Ok(project)
}

/// Reloads the project, so that a long-running caller sees it as a new command would.
pub fn reopen(project: &Project) -> Result<Project> {
    let project = project.reloaded();
    recover_and_adopt(&project)?;
    Ok(project)
}

/// Finishes what a killed command left half done, adopts worktrees that were made by hand, and
/// starts the sweeper if it is due. Does nothing in a process nested inside another git-agent.
fn recover_and_adopt(project: &Project) -> Result<()> {
    if is_nested(&project.repo.location) {
        return Ok(());
    }
    workspace::recover_all(project)?;
    workspace::adopt_all(project)?;
    project.warn_on_error(
        OptionalOperation::StartSweeper,
        workspace::sweep_if_due(project),
    );
    Ok(())
}

/// Returns whether this process was started by an unattended stage or a hook of a git-agent that
/// is working on the same repository. That git-agent holds locks while it waits for this process,
/// so changing a job from here would deadlock.
pub fn is_nested(location: &Location) -> bool {
    let in_stage = env_path("GIT_AGENT_STAGE").is_some_and(|stage| stage != Path::new("command"));
    let in_this_project = env_path("GIT_AGENT_ROOT").is_none_or(|root| root == location.home());
    let in_hook = env_path(git::HOOK_VARIABLE).is_some_and(|common| common == location.common);
    (in_stage && in_this_project) || in_hook
}

/// Returns whether an agent that works for this project may have started this process. Some clients
/// pass no environment to their MCP servers, so running in the worktree of a queued or running job
/// also counts.
pub fn is_in_a_stage(project: &Project) -> Result<bool> {
    if is_nested(&project.repo.location) || stage::is_inside_stage(project) {
        return Ok(true);
    }
    match project.job_here()? {
        Some(job) => Presence::Queued.is_present(&project.store, &job.id),
        None => Ok(false),
    }
}

fn env_path(name: &str) -> Option<PathBuf> {
    std::env::var_os(name)
        .filter(|value| !value.is_empty())
        .map(PathBuf::from)
}

/// Refuses to go on inside an unattended stage or a hook that git-agent fired. Every operation that
/// changes jobs calls this first.
fn require_unnested(project: &Project) -> Result<()> {
    if is_nested(&project.repo.location) {
        refuse!(
            "jobs cannot be changed from inside an unattended stage, \
             or from a hook that git-agent fired";
            "commands that only read, such as list, show and diff, work here"
        );
    }
    Ok(())
}

fn require_all_live(project: &Project, ids: &[JobId]) -> Result<()> {
    for id in ids {
        project.store.require_live(id)?;
    }
    Ok(())
}

/// Runs the sweeper, a low-priority background process that expires idle check worktrees and
/// old saved work, and deletes garbage.
pub fn sweep(project: &Project) -> Result<()> {
    crate::process::detach_from_terminal();
    let _ = rustix::process::nice(19);
    // Errors are ignored. Invalid settings are reported by the commands that need those settings.
    let _ = checks::expire_pool(project, Expiry::Idle);
    workspace::sweep(project)
}

/// Starts the sweeper, which does the slow part of removing worktrees in the background.
fn start_sweeper(project: &Project) -> Option<duct::Handle> {
    project.warn_on_error(
        OptionalOperation::StartSweeper,
        workspace::start_sweeper(project),
    )
}
