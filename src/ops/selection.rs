//! Which jobs an operation acts on.

use crate::error::Result;
use crate::job::JobId;
use crate::saved::recover;
use crate::store::{Claim, Project};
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
