//! One function a verb: a typed request in, a typed outcome out, and events on the way. The
//! commands and the board both call these, and nothing here words or prints anything.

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

pub use self::add::{AddRequest, Origin, add};
pub use self::approve::{Approved, approve};
pub use self::diff::{Scope, diff};
pub use self::doctor::{Caution, Diagnosis, DoctorRequest, Fault, doctor, try_checks};
pub use self::drop::{Dropped, drop, drop_job};
pub use self::gc::{Collected, GcRequest, gc};
pub use self::issues::{Issues, add_issues};
pub use self::look::{ListRequest, Morning, find, list, log_file, next, show};
pub use self::merge::{MergeRequest, Merged, Preview, clean_up, merge, preview_merge};
pub use self::pick::pick;
pub use self::plan::add_plan;
pub use self::push::{PushRequest, push};
pub use self::restore::{Restored, restore};
pub use self::revert::revert;
pub use self::review::{Extent, Preamble, Reviewed, review, to_review};
pub use self::run::{
    AttendRequest, Program, RUNNER_COMMAND, RunOutcome, RunRequest, Targets, Work, attend, run,
    serve_detached,
};
pub use self::setup::{InitRequest, Initialised, Written, checks_to_offer, init, trust};
pub use self::stop::{Stopped, stop};
pub use self::tell::{Place, TellRequest, Told, tell};
pub use self::wait::wait;
use crate::checks::{self, Expiry};
use crate::error::{Report, Result, refuse};
use crate::git::{self, Location};
use crate::job::{Chore, Claim, JobId, Listener, Presence, Project};
use crate::{stage, workspace};

/// The jobs that a verb is to act on.
#[derive(Clone)]
pub enum Selection {
    /// Each verb has its own idea of which jobs that takes.
    All,
    These(Vec<JobId>),
}

/// The ids of jobs that may be yet to be made.
#[derive(Clone)]
pub enum Names {
    Given(Vec<JobId>),
    /// One new job, named for the first words of its task.
    FromTask,
}

impl Names {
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

/// These live jobs, and after them the attempts that go with them.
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

/// What a verb did for each of several jobs, and why it failed for the rest.
pub struct Each<T> {
    pub done: Vec<T>,
    pub failures: Vec<Report>,
}

impl<T> Each<T> {
    /// If there was only one job, its failure is the verb's own.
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

/// Opens the project that the current folder is in.
pub fn open(listener: Listener) -> Result<Project> {
    let project = Project::open(listener)?;
    let (version, config) = rayon::join(
        || project.repo.require_modern_git(),
        || project.repo.config(),
    );
    version?;
    config?;
    settle(&project)?;
    Ok(project)
}

/// For a caller that lives on: the project as a new command would find it now.
pub fn reopen(project: &Project) -> Result<Project> {
    let project = project.reloaded();
    settle(&project)?;
    Ok(project)
}

/// Finishes what a killed command left half done, and takes in the worktrees made by hand.
fn settle(project: &Project) -> Result<()> {
    if is_nested(&project.repo.location) {
        return Ok(());
    }
    workspace::recover_all(project)?;
    workspace::adopt_all(project)?;
    project.tolerate(Chore::StartSweeper, workspace::sweep_if_due(project));
    Ok(())
}

/// Whether a git-agent at work on this same repository is waiting for this process. It holds locks
/// that a change would wait on for ever.
pub fn is_nested(location: &Location) -> bool {
    let in_stage = variable("GIT_AGENT_STAGE").is_some_and(|stage| stage != Path::new("command"));
    let in_this_project = variable("GIT_AGENT_ROOT").is_none_or(|root| root == location.home());
    let in_hook = variable(git::HOOK_VARIABLE).is_some_and(|common| common == location.common);
    (in_stage && in_this_project) || in_hook
}

/// Whether an agent that works for this project may have started this process. Some clients hand
/// their servers no environment, so where it runs counts too.
pub fn is_in_a_stage(project: &Project) -> Result<bool> {
    if is_nested(&project.repo.location) || stage::is_in_session(project) {
        return Ok(true);
    }
    match project.job_here()? {
        Some(job) => Presence::Held.is_there(&project.store, &job.id),
        None => Ok(false),
    }
}

fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name)
        .filter(|value| !value.is_empty())
        .map(PathBuf::from)
}

/// Every verb that changes jobs begins with this.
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

/// The work of the sweeper, which runs in the background.
pub fn sweep(project: &Project) -> Result<()> {
    crate::process::leave_terminal();
    let _ = rustix::process::nice(19);
    // Broken settings are for the commands that need them to report.
    let _ = checks::expire_pool(project, Expiry::Idle);
    workspace::sweep(project)
}

/// Hands the slow part of removal to the sweeper.
fn after_removal(project: &Project) -> Option<duct::Handle> {
    project.tolerate(Chore::StartSweeper, workspace::start_sweeper(project))
}
