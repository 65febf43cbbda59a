//! Gives a job its attempts, and makes a run include a job and its attempts together.

use super::draft::Draft;
use crate::agents::{AgentChoice, Roles};
use crate::error::{Result, refuse};
use crate::job::{ATTEMPT_LIMIT, AttemptSummary, Brief, JobId, JobKey, Phase, Purpose, Transition};
use crate::saved::recover;
use crate::store::{IfRunning, Inbox, Presence, Project};
use crate::worktree::{self, JobTemplate};

/// The jobs that a run includes in addition to the requested jobs.
#[derive(Default)]
pub(super) struct RelatedJobs {
    /// The attempts of the requested jobs. They get the same follow-up as their parent jobs.
    pub attempts: Vec<JobId>,
    /// The parent jobs of the requested attempts. They only wait to choose a winner.
    pub parents: Vec<JobId>,
}

impl RelatedJobs {
    /// Finds the jobs to run along with `ids`. An attempt that has passed is left out, unless there
    /// is a new follow-up for it.
    pub fn of(project: &Project, ids: &[JobId], has_text: bool) -> Result<Self> {
        let store = &project.store;
        let mut related = Self::default();
        for id in ids {
            let Some(job) = store.live(id)? else { continue };
            for attempt in job.open_attempts(store)? {
                let has_follow_up = has_text || !Inbox::of(store, &attempt).unread()?.is_empty();
                if !ids.contains(&attempt.id)
                    && (has_follow_up || attempt.progress.passed().is_none())
                {
                    related.attempts.push(attempt.id);
                }
            }
            if let Some(parent_key) = &job.attempt_of
                && let Some(parent_key) = store.find_by_key(parent_key)?
                && parent_key.is_undecided()
                && !parent_key.is_finished()
                && !ids.contains(&parent_key.id)
                && !related.parents.contains(&parent_key.id)
                && !Presence::Queued.is_present(store, &parent_key.id)?
            {
                related.parents.push(parent_key.id);
            }
        }
        Ok(related)
    }
}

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
