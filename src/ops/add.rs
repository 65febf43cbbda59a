//! `add`: creates jobs and provisions their worktrees.

use std::path::PathBuf;

use super::selection::ids_of;
use super::{JobNames, PerJob};
use crate::agents::{self, AgentChoice};
use crate::error::Result;
use crate::job::{Brief, Job, JobId, JobKey};
use crate::stage::require_unnested;
use crate::store::Attachment;
use crate::store::{Claim, Event, OptionalOperation, Project};
use crate::worktree::{self, JobTemplate};
use crate::{flags, process, provision, schedule};

pub struct AddRequest {
    pub names: JobNames,
    pub task: Option<String>,
    pub job_options: NewJobOptions,
}

/// The options that a new job is created with.
#[derive(Clone, Default)]
pub struct NewJobOptions {
    pub base: Option<String>,
    /// The jobs that the new job depends on.
    pub after: Vec<JobId>,
    /// The agent and model to use.
    pub choice: AgentChoice,
    /// Commands that only this job has to pass.
    pub checks: Vec<String>,
    /// The number of the issue that the job is to resolve.
    pub issue: Option<u64>,
    /// Whether an agent asked for the job, and so may well work in its worktree.
    pub for_an_agent: bool,
    /// Whether the job starts with a copy of the uncommitted work in the user's checkout.
    pub carry: bool,
    pub attachments: Vec<Attachment>,
}

/// A newly created job and its worktree. If `setup` failed, the job still exists, and is blocked.
pub struct Added {
    pub job: Job,
    pub path: PathBuf,
}

/// Creates and provisions the jobs in parallel, after validating all of them.
pub fn add(project: &Project, request: AddRequest) -> Result<PerJob<Added>> {
    require_unnested(project)?;
    let claims = request.names.claim(project, request.task.as_deref())?;
    let after =
        schedule::resolve_dependencies(project, &ids_of(&claims), &request.job_options.after)?;
    let template = request.job_options.template(project, request.task, after)?;
    let mut drafts = Vec::new();
    for claim in &claims {
        let draft = template.draft(project, &claim.id)?;
        JobTemplate::require_available(project, &draft)?;
        drafts.push((claim, draft));
    }
    let added = PerJob::of(process::in_parallel(drafts, |(claim, draft)| {
        add_one(project, claim, draft, &request.job_options)
    }))?;
    request
        .job_options
        .note_work_left_out(project, added.done.iter().map(|added| &added.job))?;
    warn_of_shared_requirements(project, added.done.iter().map(|added| &added.job))?;
    Ok(added)
}

fn add_one(project: &Project, claim: &Claim, draft: Job, options: &NewJobOptions) -> Result<Added> {
    let mut job = worktree::create(project, claim, draft)?;
    project.store.attach(&job, &options.attachments)?;
    provision::provision_job(project, claim, &mut job)?;
    let path = project.require_worktree(&job)?.root().to_owned();
    Ok(Added { job, path })
}

impl NewJobOptions {
    /// Tells the user if any of the new jobs has a task of theirs, and lacks their uncommitted work.
    pub(super) fn note_work_left_out<'a>(
        &self,
        project: &Project,
        mut new_jobs: impl Iterator<Item = &'a Job>,
    ) -> Result<()> {
        if !self.carry
            && self.issue.is_none()
            && new_jobs.any(|job| job.brief.task.is_some())
            && let Some(checkout) = worktree::users_checkout(project)?
            && checkout.is_dirty(&project.repo)?
        {
            project.emit(Event::UncommittedWorkLeftOut);
        }
        Ok(())
    }

    /// Resolves the base, validates the agent's name, and returns the template for new jobs.
    pub(super) fn template(
        &self,
        project: &Project,
        task: Option<String>,
        after: Vec<JobKey>,
    ) -> Result<JobTemplate> {
        let base = project.base(self.base.as_deref())?;
        if let Some(name) = &self.choice.agent {
            agents::check_known(&*project.settings(&base)?, name)?;
        }

        let brief = Brief {
            task,
            carried: self
                .carry
                .then(|| worktree::record_uncommitted(project, &flags::credential_file_names()?))
                .transpose()?,
            agent: self.choice.agent.clone(),
            model: self.choice.model.clone(),
            checks: self.checks.clone(),
            issue: self.issue,
            had_session: self.for_an_agent,
            ..Brief::default()
        };
        JobTemplate::new(project, base, brief, after)
    }
}

/// Warns if one of `jobs` changes the same OpenSpec requirement as another live job. Once
/// one is archived, the other has to be rewritten.
pub(super) fn warn_of_shared_requirements<'a>(
    project: &Project,
    jobs: impl IntoIterator<Item = &'a Job>,
) -> Result<()> {
    let given_ids: Vec<_> = jobs
        .into_iter()
        .filter(|job| job.brief.openspec)
        .map(|job| &job.id)
        .collect();
    if given_ids.is_empty() {
        return Ok(());
    }
    let mut changes = Vec::new();
    for job in project
        .store
        .all_live()?
        .jobs
        .into_iter()
        .filter(|job| job.attempt_of.is_none())
    {
        let Some(worktree) = project.worktree_of(&job)? else {
            continue;
        };
        let touched = job.openspec_change().touched_requirements(worktree.root());
        if let Some(touched) =
            project.warn_on_error(OptionalOperation::ReadStatus(&job.id), touched)
        {
            changes.push((job.id, touched));
        }
    }
    for (position, (other, theirs)) in changes.iter().enumerate() {
        for (one, ours) in &changes[..position] {
            if !given_ids.contains(&one) && !given_ids.contains(&other) {
                continue;
            }
            for requirement in ours.intersection(theirs) {
                project.emit(Event::SharedRequirement {
                    one,
                    other,
                    requirement,
                });
            }
        }
    }
    Ok(())
}
