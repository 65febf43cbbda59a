//! `pick`: lets a person choose which of a job's attempts wins.

use super::selection::with_attempts;
use super::sweep::start_sweeper;
use crate::attempts;
use crate::error::{Result, refuse};
use crate::history::HistoryReader;
use crate::job::{Job, JobId, Purpose, Transition};
use crate::saved::recover;
use crate::stage::{StageContext, require_unnested};
use crate::status::{self, Status};
use crate::store::Project;

/// Has the parent job take over the work of the attempt `id`, and returns the parent's new status.
pub fn pick(project: &Project, id: &JobId) -> Result<Status> {
    require_unnested(project)?;
    let attempt = project.store.require_any(id)?;
    let Some(parent) = &attempt.attempt_of else {
        refuse!(
            "job '{id}' is not an attempt";
            "'git agent show {id}' lists its attempts, if it has any"
        );
    };
    let mut ids = with_attempts(project, std::slice::from_ref(&parent.id))?;
    if !attempt.is_finished() && !ids.contains(id) {
        ids.push(id.clone());
    }
    let claims = recover::claim_all(project, &ids)?;
    let mut job = project.store.require_live(&parent.id)?;
    require_pickable(project, &job, &attempt)?;

    for other in &mut job.attempts {
        if other.job == attempt.key() {
            other.why = Some("you picked it".to_owned());
        } else if other.chosen {
            other.why = Some("you picked another in its place".to_owned());
        }
    }
    job.choose_attempt(&attempt.key(), &job.open_attempts(&project.store)?);
    // Save the choice first. If this command is killed halfway, the next run finishes the takeover.
    job.progress
        .apply(Transition::PurposeChanged(Purpose::Choose))?;
    claims[0].save(&job)?;
    attempts::take_over(
        &StageContext::of_job(project, &claims[0], &job)?,
        &claims[0],
        &mut job,
        &claims[1..],
    )?;
    start_sweeper(project);
    status::of(project, job)
}

fn require_pickable(project: &Project, job: &Job, attempt: &Job) -> Result<()> {
    let (id, repo) = (&job.id, &project.repo);
    if !job.attempts.iter().any(|own| own.job == attempt.key()) {
        refuse!(
            "'{}' is not one of the attempts that job '{id}' has now", attempt.id;
            "'git agent show {id}' lists them"
        );
    }
    if attempt.is_finished() && repo.find_ref(&attempt.saved_ref())?.is_none() {
        refuse!("the saved work of '{}' has expired", attempt.id);
    }
    if job.landing.last().is_some() || HistoryReader::new(project).job_has_landed(job)? {
        refuse!(
            "job '{id}' has landed, so its work cannot be replaced";
            "'git agent revert {id}' undoes it"
        );
    }
    if project.remote_branch_of(job)?.is_some() {
        refuse!("job '{id}' is pushed, and replacing its work would need a forced push");
    }
    if project.require_on_branch(job)?.is_dirty(repo)? {
        refuse!(
            "job '{id}' has uncommitted changes";
            "commit them there, and they are saved with its old work"
        );
    }
    Ok(())
}
