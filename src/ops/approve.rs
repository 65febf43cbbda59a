//! `approve`: records a person's approval of a job's flags, or creates the jobs of a plan.

use super::PerJob;
use super::add::Added;
use super::plan::approve_plan;
use super::selection::require_all_live;
use crate::cancel::Cancel;
use crate::error::{Result, refuse};
use crate::flags::{self, AssessmentDepth, Reassessed};
use crate::git::Oid;
use crate::job::{ApprovalMethod, Finding, Flag, JobId};
use crate::saved::recover;
use crate::stage::{self, StageContext, require_unnested};
use crate::store::{Claim, IfRunning, Project};
use crate::worktree;

pub enum Approved {
    /// The flags that were approved. Empty if none was left to approve.
    Flags(JobId, Vec<Flag>),
    /// The jobs that were created from the plan.
    Plan(JobId, Vec<Added>),
}

pub fn approve(project: &Project, ids: &[JobId]) -> Result<PerJob<Approved>> {
    require_unnested(project)?;
    stage::require_user(project)?;
    require_all_live(project, ids)?;
    let mut plans = Vec::new();
    let mut flagged = Vec::new();
    for id in ids {
        if project.store.require_live(id)?.is_plan() {
            plans.push(id);
        } else {
            flagged.push(id.clone());
        }
    }
    let claims = recover::claim_all(project, &flagged)?;
    Cancel::on_signals()?;
    let mut results: Vec<_> = claims
        .iter()
        .map(|claim| approve_one(project, claim))
        .collect();
    drop(claims);
    for id in plans {
        results
            .push(approve_plan(project, id, None).map(|added| Approved::Plan(id.clone(), added)));
    }
    PerJob::of(results)
}

/// Approves the job's flags. Refuses if the job has changed since a person saw the commit `shown`.
pub(super) fn approve_shown(project: &Project, id: &JobId, shown: &Oid) -> Result<Approved> {
    let claim = recover::claim(project, id, IfRunning::Refuse)?;
    project.require_unchanged(&project.store.require_live(id)?, shown)?;
    approve_one(project, &claim)
}

fn approve_one(project: &Project, claim: &Claim) -> Result<Approved> {
    let id = &claim.id;
    let mut job = project.store.require_live(id)?;
    if project.require_on_branch(&job)?.is_dirty(&project.repo)? {
        refuse!(
            "job '{id}' has uncommitted changes, and only commits can be approved";
            "commit them there, or have them committed and checked: git agent run {id} --from checks"
        );
    }
    let context = StageContext::of_job(project, claim, &job)?;
    worktree::refresh_own_change(&context, &mut job)?;
    if let Reassessed::ChecksFailed(findings) =
        flags::reassess(&context, &mut job, AssessmentDepth::Checks)?
    {
        refuse!(
            "job '{id}' fails its checks, so its flags are not known\n{}", Finding::join(&findings);
            "'git agent run {id}' hands it back to its agent"
        );
    }
    Ok(Approved::Flags(
        id.clone(),
        flags::approve(project, claim, &mut job, ApprovalMethod::Approve)?,
    ))
}
