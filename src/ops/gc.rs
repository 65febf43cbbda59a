//! `gc`: cleaning up landed jobs, and letting go of old saved work.

use std::time::Duration;

use super::{after_removal, require_unnested};
use crate::checks::{self, Expiry, PoolSize};
use crate::error::Result;
use crate::job::{Chore, Claim, JobId, Presence, Project};
use crate::{files, status, workspace};

/// How long the sweeper is given before it is left to finish in the background.
const PATIENCE: Duration = Duration::from_secs(2);

pub struct GcRequest {
    /// Expires all saved work and check worktrees, whatever their age.
    pub now: bool,
    pub dry_run: bool,
}

/// What went or would go, each with its size in bytes.
#[derive(Default)]
pub struct Collected {
    pub expired: Vec<(JobId, u64)>,
    pub cleaned_up: Vec<(JobId, u64)>,
    /// The landed jobs that could not be cleaned up. An event has said why.
    pub stuck: Vec<JobId>,
    pub pool: PoolSize,
}

pub fn gc(project: &Project, request: &GcRequest) -> Result<Collected> {
    if !request.dry_run {
        require_unnested(project)?;
    }
    let mut collected = Collected::default();
    let keep = if request.now {
        Duration::ZERO
    } else {
        project.own_settings()?.keep.0
    };
    // Before any cleanup: what this very command removes must still be restorable after it.
    let expired = workspace::expired(project, keep)?;
    for job in &expired {
        collected
            .expired
            .push((job.id.clone(), workspace::footprint(project, job)));
    }
    let expiry = if request.now {
        Expiry::Now
    } else {
        Expiry::Idle
    };
    collected.pool = checks::pool_size(project, expiry)?;
    if request.dry_run {
        collected.cleaned_up = landed_jobs(project)?;
        return Ok(collected);
    }
    workspace::expire(project, &expired)?;
    workspace::expire_check_edits(project, keep)?;
    checks::expire_pool(project, expiry)?;

    for (id, size) in landed_jobs(project)? {
        // It may have been taken up again since the survey.
        let Some(claim) = claim_if_landed(project, &id)? else {
            continue;
        };
        match project.tolerate(Chore::Cleanup(&id), workspace::clean_up(project, &claim)) {
            Some(_) => collected.cleaned_up.push((id, size)),
            None => collected.stuck.push(id),
        }
    }
    if let Some(sweeper) = after_removal(project) {
        sweeper.wait_timeout(PATIENCE)?;
    }
    Ok(collected)
}

fn landed_jobs(project: &Project) -> Result<Vec<(JobId, u64)>> {
    let jobs = project.readable(project.store.all_live()?);
    let mut landed = Vec::new();
    for status in status::survey(project, jobs) {
        if status.state.has_landed() && !Presence::Visited.is_there(&project.store, &status.id)? {
            landed.push((status.id, status.path.as_deref().map_or(0, files::size)));
        }
    }
    Ok(landed)
}

/// Also puts the landing in the job's record, if it was made by other means.
fn claim_if_landed(project: &Project, id: &JobId) -> Result<Option<Claim>> {
    let Some(claim) = Claim::try_take(&project.store, id)? else {
        return Ok(None);
    };
    let Some(job) = project.store.live(id)? else {
        return Ok(None);
    };
    let mut status = status::of(project, job)?;
    match &status.tip {
        Some(tip) if status.state.has_landed() => {
            status::note_landed(&project.repo, &mut status.job, tip)?;
            project.store.save(&status.job)?;
            Ok(Some(claim))
        }
        _ => Ok(None),
    }
}
