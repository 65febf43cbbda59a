//! Applies a `run` request to jobs in memory, so that every job is validated before any is changed.

use crate::error::{Report, Result, refusal, refuse};
use crate::history::{self, HistoryReader};
use crate::job::{Job, JobId, JobKey, StepName, TASK_LIMIT, Transition};
use crate::ops::NewJobOptions;
use crate::ops::selection::ids_of;
use crate::schedule;
use crate::store::{Claim, Event, Project};
use crate::text::{self, KIB};
use crate::worktree::{self, JobTemplate};

/// The parts of a request that are applied to each job's record.
pub(super) struct DraftRequest<'a> {
    /// The task of a new job, or a follow-up or an answer for a job that already has a task.
    pub text: Option<String>,
    pub job_options: &'a NewJobOptions,
    pub from: Option<StepName>,
    /// Whether an agent is to work on the jobs. If so, unread follow-ups are added to each job's
    /// record, and a new job must have a task.
    pub is_for_an_agent: bool,
}

/// A claimed job with the request applied to its record. The record isn't saved yet.
pub(super) struct Draft {
    pub claim: Claim,
    pub job: Job,
    pub is_new: bool,
}

/// Returns a draft for each claimed job, whether the job exists or is new. Nothing is saved.
pub(super) fn draft(
    project: &Project,
    claims: Vec<Claim>,
    request: &DraftRequest,
) -> Result<Vec<Draft>> {
    let job_options = request.job_options;
    let after = schedule::resolve_dependencies(project, &ids_of(&claims), &job_options.after)?;
    let mut template = None;
    let mut drafts = Vec::new();
    for claim in claims {
        if let Some(mut job) = project.store.live(&claim.id)? {
            apply_request(project, &mut job, request, &after)?;
            drafts.push(Draft {
                claim,
                job,
                is_new: false,
            });
            continue;
        }
        let template = match &template {
            Some(made) => made,
            None => template.insert(job_options.template(
                project,
                request.text.clone(),
                after.clone(),
            )?),
        };
        let job = template.draft(project, &claim.id)?;
        if request.is_for_an_agent && !job.brief.has_task() {
            return Err(no_such_job(project, &claim.id)?);
        }
        JobTemplate::require_available(project, &job)?;
        if request.text.is_some()
            && job.serial > 1
            && let Ok(Some(earlier)) = project.store.newest(&job.id)
            && earlier.landing.last().is_some()
        {
            project.emit(Event::IdReused(&earlier));
        }
        drafts.push(Draft {
            claim,
            job,
            is_new: true,
        });
    }
    Ok(drafts)
}

/// Applies the request to an existing job's record: its base, dependencies, checks and follow-up.
fn apply_request(
    project: &Project,
    job: &mut Job,
    request: &DraftRequest,
    after: &[JobKey],
) -> Result<()> {
    let worktree = project.require_worktree(job)?;
    let reader = HistoryReader::new(project);
    let job_options = request.job_options;
    if job_options.carry {
        refuse!(
            "job '{}' already exists, and --carry is for a new one", job.id;
            "choose another id"
        );
    }
    // Record which commits came from the old base and dependencies before replacing those.
    if (job_options.base.is_some() || !after.is_empty())
        && let Some(tip) = job.last_commit(&project.repo)?
    {
        reader.note_taken(job, &tip)?;
    }
    if let Some(name) = &job_options.base {
        let base = project.base(Some(name))?;
        if base != job.base {
            job.base = base;
            job.bound_for = None;
        }
    }
    if !after.is_empty() {
        let dropped = history::lost_dependencies(&reader, job)?;
        job.after
            .retain(|old| !dropped.iter().any(|lost| lost.id == old.id));
    }
    for check in &job_options.checks {
        if !job.brief.checks.contains(check) {
            job.brief.checks.push(check.clone());
        }
    }
    job.brief.openspec |= job.openspec_change().exists(worktree.root());
    for dependency in after {
        job.after.retain(|old| old.id != dependency.id);
        job.after.push(dependency.clone());
    }
    let skips_code = request.from.is_some_and(|from| from != StepName::Code);
    if request.is_for_an_agent && !skips_code && job.read_inbox(&project.store)? {
        job.progress.apply(Transition::FollowUpAdded)?;
    }
    let Some(text) = &request.text else {
        return Ok(());
    };
    if job.brief.has_task() && skips_code {
        refuse!(
            "a follow-up is for the code stage, and --from skips that stage";
            "leave out one or the other"
        );
    }
    job.tell(text.clone())?;
    if job.brief.size() > TASK_LIMIT {
        refuse!(
            "the task of job '{}' and its follow-ups would pass the limit of {} KiB",
            job.id,
            TASK_LIMIT / KIB
        );
    }
    Ok(())
}

impl Draft {
    /// Creates the job if it is new, and otherwise saves its updated record.
    pub fn save(mut self, project: &Project) -> Result<Self> {
        if self.is_new {
            self.job = worktree::create(project, &self.claim, self.job)?;
        } else {
            worktree::refresh_proposal(project, &self.claim, &mut self.job)?;
            self.claim.save(&self.job)?;
        }
        Ok(self)
    }
}

fn no_such_job(project: &Project, id: &JobId) -> Result<Report> {
    if project.store.newest(id)?.is_some() {
        return Ok(refusal!("job '{id}' is finished"; "'git agent restore {id}' brings it back"));
    }
    let mut hint = format!("to create it, give it a task: git agent run {id} -m '<task>'");
    let ids = project.store.live_ids()?;
    if let Some(meant) = text::nearest(id.as_str(), ids.iter().map(JobId::as_str)) {
        hint = format!("did you mean '{meant}'?\n{hint}");
    }
    Ok(refusal!("there is no job '{id}'"; "{hint}"))
}
