//! Which jobs an operation acts on.

use crate::error::Result;
use crate::job::JobId;
use crate::saved::recover;
use crate::store::{Claim, Event, IfRunning, OptionalOperation, Project, SkipReason};
use crate::worktree;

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
    pub fn claim(&self, project: &Project, task: Option<&str>) -> Result<Vec<Claim>> {
        match self {
            Self::Given(ids) => recover::claim_all(project, ids),
            Self::FromTask => Ok(vec![worktree::claim_free_id(
                project,
                &JobId::from_task(task.unwrap_or_default()),
            )?]),
        }
    }
}

pub(super) fn ids_of(claims: &[Claim]) -> Vec<JobId> {
    claims.iter().map(|claim| claim.id.clone()).collect()
}

/// Returns the ids of the given live jobs, followed by those of any attempts that the jobs have
/// yet to choose between.
pub(super) fn with_attempts(project: &Project, ids: &[JobId]) -> Result<Vec<JobId>> {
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

pub(super) fn require_all_live(project: &Project, ids: &[JobId]) -> Result<()> {
    for id in ids {
        project.store.require_live(id)?;
    }
    Ok(())
}

/// Claims the jobs of `--all`, and passes over any that a runner has taken since they were selected
/// or that the limit on open files leaves no room for. The claims are in the order of `ids`.
pub(super) fn claim_available(project: &Project, ids: &[JobId]) -> Result<Vec<Claim>> {
    let (ids, too_many) = ids.split_at(ids.len().min(Claim::capacity(ids.len())));
    for id in too_many {
        project.emit(Event::Skipped(id, SkipReason::TooManyOpenFiles));
    }
    // Every command takes claims in this order, so that no two can each wait for the other.
    let mut sorted: Vec<_> = ids.iter().enumerate().collect();
    sorted.sort_by_key(|(_, id)| id.case_folded());
    let mut claims = Vec::new();
    for (position, id) in sorted {
        match recover::claim(project, id, IfRunning::Refuse) {
            Ok(claim) if project.store.live_dir(id).exists() => claims.push((position, claim)),
            Ok(_) => {}
            Err(error) => {
                project.cancel().check()?;
                project.emit(Event::Failed(OptionalOperation::Take(id), &error));
            }
        }
    }
    claims.sort_by_key(|(position, _)| *position);
    Ok(claims.into_iter().map(|(_, claim)| claim).collect())
}
