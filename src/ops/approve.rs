//! `approve`: records a person's approval of a job's flags, or creates the jobs of a plan.

use super::PerJob;
use super::add::Added;
use super::plan::approve_plan;
use super::selection::require_all_live;
use crate::cancel::Cancel;
use crate::config::FlagName;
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
        .map(|claim| approve_one(project, claim, None))
        .collect();
    drop(claims);
    for id in plans {
        results
            .push(approve_plan(project, id, None).map(|added| Approved::Plan(id.clone(), added)));
    }
    PerJob::of(results)
}

/// Approves the job's flags. Refuses if the job has changed since a person saw the commit `shown`,
/// or if it is held by a flag that they didn't see.
pub(super) fn approve_shown(
    project: &Project,
    id: &JobId,
    shown: &Oid,
    shown_flags: &[FlagName],
) -> Result<Approved> {
    let claim = recover::claim(project, id, IfRunning::Refuse)?;
    project.require_unchanged(&project.store.require_live(id)?, shown)?;
    approve_one(project, &claim, Some(shown_flags))
}

fn approve_one(
    project: &Project,
    claim: &Claim,
    shown_flags: Option<&[FlagName]>,
) -> Result<Approved> {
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
    let mut unseen = flags::held_flags(&context.settings, &job);
    unseen.retain(|flag| shown_flags.is_some_and(|shown| !shown.contains(&flag.name)));
    if !unseen.is_empty() {
        flags::hold_if_flagged(&context.settings, &mut job)?;
        claim.save(&job)?;
        refuse!(
            "job '{id}' has a flag that you were not shown, so no decision was applied\n{}",
            Flag::summaries(&unseen);
            "review it again: git agent review {id}"
        );
    }
    Ok(Approved::Flags(
        id.clone(),
        flags::approve(project, claim, &mut job, ApprovalMethod::Approve)?,
    ))
}
