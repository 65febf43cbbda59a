//! `run`: has agents work on jobs until the jobs pass.

mod attempts;
mod detach;
mod draft;
mod interactive;
mod queue;
mod select;
mod warnings;

use self::detach::DetachedRequest;
pub use self::detach::{RUNNER_COMMAND, serve_detached};
use self::draft::{Draft, DraftRequest};
pub use self::interactive::{InteractiveRequest, Program, run_interactive};
use self::queue::{enqueue, run_queue};
use self::warnings::{has_budget, warn_of_loose_limits, warn_of_missing_safeguards};
use super::add::warn_of_shared_requirements;
use super::{JobNames, NewJobOptions, PerJob, init, selection};
use crate::agents::{Agent, AgentChoice};
use crate::attempts::RelatedJobs;
use crate::error::{Report, Result, refuse};
use crate::history::HistoryReader;
use crate::job::{Job, JobId, Phase, Purpose, StepName, Transition};
use crate::run::{self, RunConfig};
use crate::stage::require_unnested;
use crate::status::Status;
use crate::store::Claim;
use crate::store::Project;
use crate::{config, forge, process, schedule, text};

pub struct RunRequest {
    pub jobs: Targets,
    pub mode: RunMode,
    /// The task of a new job, or a follow-up or an answer for a job that already has a task.
    pub text: Option<String>,
    pub job_options: NewJobOptions,
    /// Overrides the limit on rounds.
    pub rounds: Option<u32>,
    /// The step to start from.
    pub from: Option<StepName>,
    pub schedule: schedule::SchedulerOptions,
    pub detach: bool,
}

/// The jobs to run.
pub enum Targets {
    /// Every job that can go on without a decision from a person.
    All,
    Named(JobNames),
}

/// What the jobs are to do.
pub enum RunMode {
    /// Each job carries on with its existing purpose. A new job writes code.
    Normal,
    /// Each job writes a plan.
    Plan,
    /// Each job gets one attempt for each of these agents.
    Attempts(Vec<AgentChoice>),
}

pub struct RunReport {
    pub outcome: RunOutcome,
    /// The errors for the jobs that could not be created or saved, or that `--all` passed over.
    pub failures: Vec<Report>,
}

pub enum RunOutcome {
    NothingToRun,
    /// A background runner has queued these jobs.
    Detached(Vec<JobId>),
    /// The jobs' statuses at the end of the run, oldest job first.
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

impl RunRequest {
    /// Returns a request to run the jobs in the background, with the default options.
    pub fn detached(names: JobNames, text: Option<String>) -> Self {
        Self {
            jobs: Targets::Named(names),
            mode: RunMode::Normal,
            text,
            job_options: NewJobOptions::default(),
            rounds: None,
            from: None,
            schedule: schedule::SchedulerOptions::default(),
            detach: true,
        }
    }

    /// Returns the request of `run --all --detach`.
    pub fn all_detached() -> Self {
        Self {
            jobs: Targets::All,
            ..Self::detached(JobNames::FromTask, None)
        }
    }
}

/// Validates every job, creates or updates them, and runs them in this process or a detached one.
pub fn run(project: &Project, request: RunRequest) -> Result<RunReport> {
    require_unnested(project)?;
    if request.schedule.pull_requests {
        forge::require_program()?;
    }
    let selected = match request.jobs {
        Targets::All => select::all(project, request.schedule)?,
        Targets::Named(_) => Vec::new(),
    };
    let capacity = Claim::capacity(selected.len());
    if selected.len() > capacity && !request.detach {
        return run_in_batches(project, request, selected.chunks(capacity));
    }
    run_batch(project, &request, &selected)
}

/// Runs more jobs than the limit on open files lets one process claim. The batches share one budget.
fn run_in_batches<'a>(
    project: &Project,
    mut request: RunRequest,
    batches: impl Iterator<Item = &'a [JobId]>,
) -> Result<RunReport> {
    let mut ended = Vec::new();
    let mut failures = Vec::new();
    for batch in batches.take_while(|_| project.cancel().check().is_ok()) {
        let began = jiff::Timestamp::now();
        let report = run_batch(project, &request, batch)?;
        failures.extend(report.failures);
        let RunOutcome::Ended(statuses) = report.outcome else {
            continue;
        };
        if let Some(budget) = &mut request.schedule.budget_usd {
            let jobs = statuses
                .iter()
                .filter(|status| status.job.attempt_of.is_none());
            let runs = jobs
                .flat_map(|status| &status.job.runs)
                .filter(|run| run.started >= began);
            *budget -= runs.filter_map(|run| run.usage.cost_usd).sum::<f64>();
        }
        ended.extend(statuses);
    }
    Ok(RunReport {
        outcome: RunOutcome::Ended(ended),
        failures,
    })
}

/// Runs the request's named jobs, or for `--all` the jobs in `selected`.
fn run_batch(project: &Project, request: &RunRequest, selected: &[JobId]) -> Result<RunReport> {
    let drafts = draft_all(project, request, selected)?;
    if drafts.is_empty() {
        return Ok(RunReport {
            outcome: RunOutcome::NothingToRun,
            failures: Vec::new(),
        });
    }
    let options = run::JobRunOptions {
        choice: request.job_options.choice.clone(),
        rounds: request.rounds,
        from: request.from,
    };
    let mut planned = Vec::new();
    let mut passed_over = Vec::new();
    for draft in drafts {
        match configure(project, &draft, &options, request.schedule) {
            Ok(run_config) => planned.push((draft, run_config)),
            Err(error) if matches!(request.jobs, Targets::All) => {
                passed_over.push((draft.job.id, error))
            }
            Err(error) => return Err(error),
        }
    }
    // If no job can run, the cause is most likely the project's and not one job's.
    if planned.is_empty() {
        return Err(passed_over.remove(0).1);
    }
    project.repo.require_identity()?;
    warn_of_missing_safeguards(project, &planned, request.schedule)?;

    let PerJob {
        done: mut planned,
        mut failures,
    } = PerJob::of(process::in_parallel(planned, |(draft, run_config)| {
        let project = project.unattended(project.cancel(), run_config.settings.timeout);
        let mut draft = draft.save(&project)?;
        let names = project
            .store
            .attach(&draft.job, &request.job_options.attachments)?;
        let follow_up = draft.job.brief.follow_ups.last_mut();
        if let Some(follow_up) = follow_up.filter(|_| request.text.is_some() && !names.is_empty()) {
            follow_up.mention_attachments(&names);
            draft.claim.save(&draft.job)?;
        }
        Ok((draft, run_config))
    }))?;
    warn_of_shared_requirements(project, planned.iter().map(|(draft, _)| &draft.job))?;
    let new_jobs = planned.iter().filter(|(draft, _)| draft.is_new);
    request
        .job_options
        .note_work_left_out(project, new_jobs.map(|(draft, _)| &draft.job))?;
    let mut new_attempts = Vec::new();
    for (draft, _) in &planned {
        new_attempts.extend(attempts::create_missing(project, draft)?);
    }
    for attempt in new_attempts {
        let run_config = configure(project, &attempt, &options, request.schedule)?;
        planned.push((attempt, run_config));
    }
    warn_of_loose_limits(project, &planned, request.schedule);
    let outcome = if planned.is_empty() {
        RunOutcome::Ended(Vec::new())
    } else if request.detach {
        // Dropping the drafts releases their claims, which the background runner then takes.
        let ids: Vec<_> = planned.into_iter().map(|(draft, _)| draft.job.id).collect();
        detach::start(
            project,
            &DetachedRequest {
                ids: ids.clone(),
                run: options,
                schedule: request.schedule,
            },
        )?;
        RunOutcome::Detached(ids)
    } else {
        for (draft, _) in &planned {
            project.store.mark_reported(&draft.job.id)?;
        }
        let entries = enqueue(project, planned, request.schedule)?;
        RunOutcome::Ended(run_queue(project, entries, request.schedule)?)
    };
    for (id, error) in passed_over {
        failures.push(error.wrap_err(format!("skipping '{id}'")));
    }
    Ok(RunReport { outcome, failures })
}

/// Claims the jobs of the run, and applies the request to their records without saving them.
fn draft_all(project: &Project, request: &RunRequest, selected: &[JobId]) -> Result<Vec<Draft>> {
    let mut names = match &request.jobs {
        Targets::All => JobNames::Given(selected.to_vec()),
        Targets::Named(names) => names.clone(),
    };
    let mut related = RelatedJobs::default();
    if let JobNames::Given(ids) = &mut names {
        related = RelatedJobs::of(project, ids, request.text.is_some())?;
        // `--all` has already decided for each attempt whether to run it.
        if let Targets::All = request.jobs {
            related.attempts.clear();
        }
        ids.extend(related.attempts.iter().chain(&related.parents).cloned());
    }
    let claims = match (&request.jobs, &names) {
        (Targets::All, JobNames::Given(ids)) => selection::claim_available(project, ids)?,
        _ => names.claim(project, request.text.as_deref())?,
    };
    let (parents, claims): (Vec<_>, Vec<_>) = claims
        .into_iter()
        .partition(|claim| related.parents.contains(&claim.id));
    let draft_request = DraftRequest {
        text: request.text.clone(),
        job_options: &request.job_options,
        from: request.from,
        is_for_an_agent: true,
    };
    let mut drafts = draft::draft(project, claims, &draft_request)?;
    for draft in drafts
        .iter_mut()
        .filter(|draft| !related.attempts.contains(&draft.job.id))
    {
        match &request.mode {
            RunMode::Normal => {}

            RunMode::Plan if draft.is_new => draft
                .job
                .progress
                .apply(Transition::PurposeChanged(Purpose::Plan))?,
            RunMode::Plan if draft.job.is_plan() => {}
            RunMode::Plan => {
                refuse!(
                    "job '{}' already exists, and is not a plan", draft.job.id;
                    "choose another id"
                )
            }
            RunMode::Attempts(choices) => attempts::assign(project, draft, choices)?,
        }
    }
    for claim in parents {
        drafts.push(Draft {
            job: project.store.require_live(&claim.id)?,
            claim,
            is_new: false,
        });
    }
    Ok(drafts)
}

/// Resolves a job's configuration, and fails for anything that would stop its run later.
fn configure(
    project: &Project,
    draft: &Draft,
    options: &run::JobRunOptions,
    schedule: schedule::SchedulerOptions,
) -> Result<RunConfig> {
    let run_config = RunConfig::new(project, &draft.job, options)?;
    require_runnable(project, draft, options)?;
    if has_budget(&run_config, schedule) {
        run_config.roles.all().try_for_each(Agent::require_cost)?;
    }
    if schedule.merge || schedule.pull_requests {
        require_no_missed_checks(project, &draft.job)?;
    }
    Ok(run_config)
}

/// Refuses a job that can't usefully run: one that is off its branch, or that has landed and has
/// nothing new to do.
fn require_runnable(project: &Project, draft: &Draft, options: &run::JobRunOptions) -> Result<()> {
    let job = &draft.job;
    // A stopped agent may have left a rebase half done, and so the worktree off its branch. That is
    // allowed, since the agent is to finish the rebase.
    if draft.is_new || matches!(job.progress.phase(), Phase::Underway(_) | Phase::Blocked(_)) {
        return Ok(());
    }
    let worktree = project.require_on_branch(job)?;
    if job.progress.is_ready()
        && options.from.is_none()
        && job.landing.reverted_by().is_none()
        && !job.brief.has_open_follow_up()
        && HistoryReader::new(project).job_has_landed(job)?
        && !worktree.is_dirty(&project.repo)?
    {
        refuse!(
            "job '{}' has landed", job.id;
            "give it more to do with -m, or clean it up with 'git agent gc'"
        );
    }
    Ok(())
}

/// Refuses to land or publish jobs unattended if no checks are set up, although `init` would find
/// some in the project.
fn require_no_missed_checks(project: &Project, job: &Job) -> Result<()> {
    if job.brief.checks.is_empty()
        && let Some(starter) = init::missed_checks(project, &job.base)?
    {
        let commands = text::listed(starter.checks().map(|check| format!("'{check}'")));
        let remedy = if project.repo.home().join(config::FILE).exists() {
            format!("add a [[check]] to {} on '{}'", config::FILE, job.base)
        } else {
            "'git agent init' sets up those checks".to_owned()
        };
        refuse!(
                "no checks are set up, so nothing would test the work, though the project has {commands}";
                "{remedy}\nto do without checks: git config agent.check true");
    }
    Ok(())
}
