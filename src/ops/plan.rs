//! `add --plan`, and `approve` for a plan: create all of the plan's jobs, or none of them.

use super::NewJobOptions;
use super::add::{Added, warn_of_shared_requirements};
use super::sweep::start_sweeper;
use crate::error::{Result, refuse};
use crate::job::{Job, JobId, Plan};
use crate::saved::recover;
use crate::stage::require_unnested;
use crate::store::{Attachment, Claim, Inbox, OptionalOperation, PlanBatch, Project};
use crate::worktree::JobTemplate;
use crate::{plans, process, provision, schedule};

pub fn add_plan(project: &Project, plan: &Plan, job_options: &NewJobOptions) -> Result<Vec<Added>> {
    require_unnested(project)?;
    let ids = ids_in(plan);
    let template = job_options.template(
        project,
        None,
        schedule::resolve_dependencies(project, &ids, &job_options.after)?,
    )?;
    let lock = plans::lock_batch(project)?;
    let claims = claim(project, plan, &template, &ids)?;
    let batch = PlanBatch {
        jobs: plans::draft_plan(project, plan, &template)?,
        planner: None,
    };
    create(project, &batch, &claims)?;
    drop(lock);
    provision(project, &claims, &job_options.attachments)
}

/// Creates the jobs of the plan that the job `id` wrote. If `shown` is given, it is the text that a
/// person has just read, and a plan that differs from it is refused.
pub fn approve_plan(project: &Project, id: &JobId, shown: Option<&str>) -> Result<Vec<Added>> {
    let lock = plans::lock_batch(project)?;
    let read = project.store.require_live(id)?;
    let plan = require_plan(project, &read)?;
    let template = plans::job_template_of(project, &read)?;
    let mut ids = ids_in(&plan);
    ids.push(id.clone());
    let claims = claim(project, &plan, &template, &ids)?;

    let planner = project.store.require_live(id)?;
    require_plan(project, &planner)?;
    let now = planner.brief.plan.as_deref();
    let is_as_shown = shown.is_none() || shown == now;
    if !is_as_shown || now != read.brief.plan.as_deref() {
        refuse!(
            "the plan of job '{id}' has changed meanwhile";
            "read it again: git agent show {id}"
        );
    }
    let attachments = project.store.attachments(&planner)?;
    let batch = PlanBatch {
        jobs: plans::draft_plan(project, &plan, &template)?,
        planner: Some(id.clone()),
    };
    create(project, &batch, &claims)?;
    drop(lock);
    provision(project, &claims[..batch.jobs.len()], &attachments)
}

/// Returns the job's plan. Refuses if there is none, or if the job has an unread follow-up.
pub(super) fn require_plan(project: &Project, planner: &Job) -> Result<Plan> {
    let id = &planner.id;
    match planner.plan()? {
        Some(plan) if Inbox::of(&project.store, planner).unread()?.is_empty() => Ok(plan),
        _ => {
            refuse!(
                "job '{id}' has no finished plan";
                "'git agent run {id}' has its agent write one"
            )
        }
    }
}

fn ids_in(plan: &Plan) -> Vec<JobId> {
    plan.jobs
        .iter()
        .map(|job| job.id.get_ref().clone())
        .collect()
}

fn claim(
    project: &Project,
    plan: &Plan,
    template: &JobTemplate,
    ids: &[JobId],
) -> Result<Vec<Claim>> {
    // Validate before claiming, so that an id that is in use gives an error with its line in the
    // plan, instead of a wait for that job's claim.
    plans::draft_plan(project, plan, template)?;
    recover::claim_all(project, ids)
}

/// Gives every new job the attachments, and provisions those that have no dependencies, if the disk
/// has room. The others are provisioned when they start, which saves time and space in a large plan.
fn provision(
    project: &Project,
    claims: &[Claim],
    attachments: &[Attachment],
) -> Result<Vec<Added>> {
    let jobs = claims
        .iter()
        .map(|claim| project.store.require_live(&claim.id))
        .collect::<Result<Vec<_>>>()?;
    let first_to_start: Vec<_> = jobs.iter().filter(|job| job.after.is_empty()).collect();
    // If the includes can't be read, provisioning reports that.
    let has_room = plans::has_room_for_includes(project, &first_to_start).unwrap_or(true);
    let results = process::in_parallel(claims.iter().zip(jobs).collect(), |(claim, mut job)| {
        project.store.attach(&job, attachments)?;
        if has_room && job.after.is_empty() {
            project.warn_on_error(
                OptionalOperation::Provision(&claim.id),
                provision::provision_job(project, claim, &mut job),
            );
        }
        let path = project.require_worktree(&job)?.root().to_owned();
        Ok(Added { job, path })
    });
    let added = results.into_iter().collect::<Result<Vec<_>>>()?;
    warn_of_shared_requirements(project, added.iter().map(|added| &added.job))?;
    Ok(added)
}

/// Creates the jobs. The sweeper then deletes the planner's worktree, or after a failure, the
/// worktrees that were rolled back.
fn create(project: &Project, batch: &PlanBatch, claims: &[Claim]) -> Result<()> {
    let created = plans::create_batch(project, batch, claims);
    if created.is_err() || batch.planner.is_some() {
        start_sweeper(project);
    }
    created
}
