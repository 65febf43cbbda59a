//! `run`: having agents work on jobs until they pass.

mod attend;
mod detach;
mod draft;
mod select;

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

pub use self::attend::{AttendRequest, Program, attend};
pub use self::detach::{RUNNER_COMMAND, serve_detached};
use self::draft::{Draft, Instructions};
use super::add::warn_of_shared_requirements;
use super::{Each, Origin, Selection, after_removal, require_unnested};
use crate::cancel::Cancel;
use crate::error::{Report, Result, refuse};
use crate::job::{Event, Job, JobId, Phase, Project, StepName};
use crate::run::{self, Plan};
use crate::schedule::{self, Entry};
use crate::stage::guard;
use crate::status::{self, Status, Surveyor};
use crate::{forge, gate, process, workspace};

pub struct RunRequest {
    /// All are the jobs that need nobody's decision to go on.
    pub jobs: Selection,
    /// The task of a new job, or a follow-up or an answer for one that has a task.
    pub text: Option<String>,
    pub origin: Origin,
    pub rounds: Option<u32>,
    pub from: Option<StepName>,
    pub schedule: schedule::Options,
    pub detach: bool,
}

pub struct Ran {
    pub outcome: RunOutcome,
    /// Why some of the jobs could not be made.
    pub failures: Vec<Report>,
}

pub enum RunOutcome {
    NothingToRun,
    /// A runner in the background holds these jobs.
    Detached(Vec<JobId>),
    /// The jobs as the run has left them, oldest first.
    Ended(Vec<Status>),
}

impl RunOutcome {
    pub fn job_count(&self) -> usize {
        match self {
            Self::NothingToRun => 0,
            Self::Detached(ids) => ids.len(),
            Self::Ended(jobs) => jobs.len(),
        }
    }
}

/// All that a runner needs to know about jobs that exist.
#[derive(Serialize, Deserialize)]
struct Orders {
    ids: Vec<JobId>,
    run: run::Options,
    schedule: schedule::Options,
}

impl RunRequest {
    /// To run one job that exists as it is, in the background.
    pub fn detached(id: JobId, text: Option<String>) -> Self {
        Self {
            jobs: Selection::These(vec![id]),
            text,
            origin: Origin::default(),
            rounds: None,
            from: None,
            schedule: schedule::Options::default(),
            detach: true,
        }
    }
}

pub fn run(project: &Project, request: RunRequest) -> Result<Ran> {
    require_unnested(project)?;
    if request.schedule.pull_requests {
        forge::require_program()?;
    }
    let ids = match &request.jobs {
        Selection::All => select::all(project, request.schedule)?,
        Selection::These(ids) => ids.clone(),
    };
    if ids.is_empty() {
        return Ok(Ran {
            outcome: RunOutcome::NothingToRun,
            failures: Vec::new(),
        });
    }
    let options = run::Options {
        choice: request.origin.choice.clone(),
        rounds: request.rounds,
        from: request.from,
    };
    let instructions = Instructions {
        text: request.text,
        origin: &request.origin,
        from: request.from,
        needs_task: true,
    };
    let mut planned = Vec::new();
    for draft in draft::draft(project, &ids, &instructions)? {
        let plan = Plan::new(project, &draft.job, &options)?;
        require_runnable(project, &draft, &options)?;
        planned.push((draft, plan));
    }
    project.repo.require_identity()?;
    forewarn(project, &planned, request.schedule)?;

    let Each {
        done: planned,
        failures,
    } = Each::of(process::in_parallel(planned, |(draft, plan)| {
        let project = project.unattended(project.cancel(), plan.settings.timeout);
        Ok((draft.save(&project)?, plan))
    }))?;
    warn_of_shared_requirements(project, planned.iter().map(|(draft, _)| &draft.job))?;
    let outcome = if planned.is_empty() {
        RunOutcome::Ended(Vec::new())
    } else if request.detach {
        // This lets go of the claims, which the runner takes again.
        let ids: Vec<_> = planned.into_iter().map(|(draft, _)| draft.job.id).collect();
        detach::start(
            project,
            &Orders {
                ids: ids.clone(),
                run: options,
                schedule: request.schedule,
            },
        )?;
        RunOutcome::Detached(ids)
    } else {
        let entries = hold(project, planned, request.schedule)?;
        RunOutcome::Ended(work_through(project, entries, request.schedule)?)
    };
    Ok(Ran { outcome, failures })
}

/// Refuses a job that a run would do no good.
fn require_runnable(project: &Project, draft: &Draft, options: &run::Options) -> Result<()> {
    let job = &draft.job;
    // An agent may have been stopped in the middle of a rebase, which is for it to finish.
    if draft.is_new || matches!(job.state().phase(), Phase::Underway(_) | Phase::Blocked(_)) {
        return Ok(());
    }
    let worktree = project.require_on_branch(job)?;
    if job.state().is_ready()
        && options.from.is_none()
        && job.state().reverted_by().is_none()
        && Surveyor::new(project).job_has_landed(job)?
        && !worktree.is_dirty(&project.repo)?
    {
        refuse!(
            "job '{}' has landed", job.id;
            "give it more to do with -m, or clean it up with 'git agent gc'"
        );
    }
    Ok(())
}

/// Says once what the run will go without.
fn forewarn(
    project: &Project,
    planned: &[(Draft, Plan)],
    schedule: schedule::Options,
) -> Result<()> {
    let mut unguarded = None;
    let mut lacks_checks = false;
    let mut bases = HashSet::new();
    let mut leaks = Vec::new();
    for (Draft { job, .. }, plan) in planned {
        unguarded = unguarded.or(guard::absence(&plan.settings)?);
        lacks_checks |= plan.settings.checks.get()?.is_empty() && job.brief.checks.is_empty();
        if bases.insert((&job.base, &job.brief.checks)) {
            leaks.extend(gate::leaks(project, &plan.settings, job)?);
        }
    }
    leaks.sort();
    leaks.dedup();
    for leak in &leaks {
        project.emit(Event::Leak(leak));
    }
    if let Some(why) = unguarded {
        project.emit(Event::Unguarded(why));
    }
    if schedule.merge && lacks_checks {
        project.emit(Event::NoChecks);
    }
    Ok(())
}

/// From here on the jobs are `queued`, and a signal stops them.
fn hold(
    project: &Project,
    planned: Vec<(Draft, Plan)>,
    schedule: schedule::Options,
) -> Result<Vec<Entry>> {
    Cancel::on_signals()?;
    let mut entries = Vec::new();
    for (draft, plan) in planned {
        entries.push(Entry::new(project, draft.claim, draft.job, plan, schedule)?);
    }
    Ok(entries)
}

fn work_through(
    project: &Project,
    entries: Vec<Entry>,
    schedule: schedule::Options,
) -> Result<Vec<Status>> {
    let done = workspace::watching_config(project, || schedule::run(project, entries, schedule))?;
    if schedule.merge {
        after_removal(project);
    }
    let mut jobs: Vec<Job> = Vec::new();
    for job in done {
        // Cleanup, or a `drop` that stopped it, has changed the record since.
        jobs.push(
            project
                .store
                .dependency(&job.as_dependency())?
                .unwrap_or(job),
        );
    }
    jobs.sort_by_key(|job| job.created);
    Ok(status::survey_quickly(project, jobs))
}
