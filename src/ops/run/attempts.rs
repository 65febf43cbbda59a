//! Gives a job its attempts, and makes a run include a job and its attempts together.

use super::draft::Draft;
use crate::agents::{AgentChoice, Roles};
use crate::error::{Result, refuse};
use crate::job::{ATTEMPT_LIMIT, AttemptSummary, Brief, JobKey, Phase, Purpose, Transition};
use crate::saved::recover;
use crate::store::{IfRunning, Project};
use crate::worktree::{self, JobTemplate};

/// Adds one attempt to the draft for each of `choices`. If the job has interrupted attempts, it
/// resumes those instead, and none is added.
pub(super) fn assign(project: &Project, draft: &mut Draft, choices: &[AgentChoice]) -> Result<()> {
    require_attemptable(project, draft)?;
    let job = &mut draft.job;
    let open = job.open_attempts(&project.store)?;
    if open
        .iter()
        .any(|attempt| matches!(attempt.progress.phase(), Phase::Underway(_)))
    {
        return Ok(());
    }
    if open.len() + choices.len() > ATTEMPT_LIMIT as usize {
        refuse!(
            "job '{}' would have more than the limit of {ATTEMPT_LIMIT} attempts",
            job.id
        );
    }
    job.attempts
        .retain(|old| open.iter().any(|attempt| attempt.key() == old.job));
    let mut number = 0;
    for choice in choices {
        let choice = choice.clone().or(job.agent_choice());
        Roles::new(
            &*project.settings(&job.base)?,
            project.repo.home(),
            choice.clone(),
        )?
        .require_code()?;
        // The claim on the parent job keeps other runs from picking the same attempt numbers.
        let id = loop {
            number += 1;
            let id = format!("{}.{number}", job.id).parse()?;
            if worktree::claim_if_free(project, &id)?.is_some() {
                break id;
            }
        };
        job.attempts
            .push(AttemptSummary::new(JobKey { id, serial: 1 }, choice));
    }
    // The parent job's run needs an agent too. The winning attempt's agent replaces this one later.
    job.brief.agent = job
        .attempts
        .first()
        .and_then(|first| first.choice.agent.clone());
    job.progress
        .apply(Transition::PurposeChanged(Purpose::Choose))?;
    Ok(())
}

fn require_attemptable(project: &Project, draft: &Draft) -> Result<()> {
    let (job, id) = (&draft.job, &draft.job.id);
    if job.is_plan() || job.attempt_of.is_some() {
        refuse!("job '{id}' is a plan or an attempt, and cannot have attempts");
    }
    if !job.brief.has_task() {
        refuse!("job '{id}' has no task to attempt"; "give it one with -m");
    }
    if draft.is_new {
        return Ok(());
    }
    if job.landing.last().is_some() || project.remote_branch_of(job)?.is_some() {
        refuse!(
            "job '{id}' has landed or is pushed, so it cannot have attempts";
            "give the task to a new job"
        );
    }
    if project.require_on_branch(job)?.is_dirty(&project.repo)? {
        refuse!(
            "job '{id}' has uncommitted changes, which its attempts would lack";
            "commit them there first"
        );
    }
    Ok(())
}

/// Creates the attempts that a saved job lists but that don't exist yet. This also completes the
/// work of a command that was killed while creating them.
pub(super) fn create_missing(project: &Project, draft: &Draft) -> Result<Vec<Draft>> {
    let draft = &draft.job;
    let mut created = Vec::new();
    if !draft.is_undecided() {
        return Ok(created);
    }
    for attempt in draft
        .attempts
        .iter()
        .filter(|attempt| attempt.outcome.is_none())
    {
        if project.store.find_by_key(&attempt.job)?.is_some() {
            continue;
        }
        let claim = recover::claim(project, &attempt.job.id, IfRunning::Refuse)?;
        let mut job = JobTemplate::new(project, draft.base.clone(), Brief::default(), Vec::new())?
            .draft(project, &claim.id)?;
        JobTemplate::require_available(project, &job)?;
        job.become_attempt_of(draft, attempt.choice.clone());
        job.tip = draft
            .last_commit(&project.repo)?
            .filter(|tip| *tip != job.start);
        created.push(
            Draft {
                claim,
                job,
                is_new: true,
            }
            .save(project)?,
        );
    }
    Ok(created)
}
