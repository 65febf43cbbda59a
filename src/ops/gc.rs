//! `gc`: cleans up landed jobs, and deletes old saved work and idle check worktrees.

use std::time::Duration;

use super::sweep::start_sweeper;
use crate::checks::{self, Expiry, PoolSize};
use crate::error::Result;
use crate::history::HistoryReader;
use crate::job::JobId;
use crate::stage::require_unnested;
use crate::store::{Claim, OptionalOperation, Presence, Project};
use crate::{files, saved, status};

/// How long `gc` waits for the sweeper before leaving it to finish in the background.
const SWEEPER_TIMEOUT: Duration = Duration::from_secs(2);

pub struct GcRequest {
    /// Expires all saved work and check worktrees, whatever their age.
    pub now: bool,
    pub dry_run: bool,
}

/// What `gc` removed, or would remove in a dry run. Each job comes with its size in bytes.
#[derive(Default)]
pub struct Collected {
    /// The finished jobs whose saved work expired.
    pub expired: Vec<(JobId, u64)>,
    /// The landed jobs whose worktrees were removed.
    pub cleaned_up: Vec<(JobId, u64)>,
    /// The landed jobs that could not be cleaned up. Each error was emitted as an event.
    pub failed: Vec<JobId>,
    /// The check worktrees that expired.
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
        project.default_settings()?.keep.0
    };
    // Find the expired jobs before any cleanup, so that the jobs that this command cleans up can
    // still be restored afterwards.
    let expired = saved::expired(project, keep)?;
    for job in &expired {
        collected
            .expired
            .push((job.id.clone(), saved::disk_usage(project, job)));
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
    saved::expire(project, &expired)?;
    saved::expire_check_edits(project, keep)?;
    checks::expire_pool(project, expiry)?;

    for (id, size) in landed_jobs(project)? {
        // Another command may have started work on the job since its status was read.
        let Some(claim) = claim_if_landed(project, &id)? else {
            continue;
        };
        match project.warn_on_error(
            OptionalOperation::Cleanup(&id),
            saved::clean_up(project, &claim),
        ) {
            Some(_) => collected.cleaned_up.push((id, size)),
            None => collected.failed.push(id),
        }
    }
    if let Some(sweeper) = start_sweeper(project) {
        sweeper.wait_timeout(SWEEPER_TIMEOUT)?;
    }
    Ok(collected)
}

/// Returns the live jobs that have landed, with their worktrees' sizes. Skips a job in which a
/// person has a command or an agent open.
fn landed_jobs(project: &Project) -> Result<Vec<(JobId, u64)>> {
    let jobs = project.readable_jobs(project.store.all_live()?);
    let mut landed = Vec::new();
    for status in status::read_all(project, jobs) {
        if status.state.has_landed() && !Presence::Visited.is_present(&project.store, &status.id)? {
            landed.push((status.id, status.path.as_deref().map_or(0, files::size)));
        }
    }
    Ok(landed)
}

/// Claims the job if it is unclaimed and has landed. If it landed outside git-agent, this also
/// saves the landing in the job's record.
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
            HistoryReader::new(project).note_landed(&mut status.job, tip)?;
            claim.save(&status.job)?;
            Ok(Some(claim))
        }
        _ => Ok(None),
    }
}
