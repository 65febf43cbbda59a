//! `approve`: a person's word on the flags that hold jobs.

use super::{Each, require_all_live, require_unnested};
use crate::cancel::Cancel;
use crate::error::{Result, refuse};
use crate::gate::{self, Depth};
use crate::git::Oid;
use crate::job::{Claim, Consent, Finding, Flag, IfRunning, JobId, Project};
use crate::stage::{self, StageContext};
use crate::workspace;

pub struct Approved {
    pub id: JobId,
    /// Empty if nothing was left to approve.
    pub flags: Vec<Flag>,
}

pub fn approve(project: &Project, ids: &[JobId]) -> Result<Each<Approved>> {
    require_unnested(project)?;
    stage::require_a_person(project)?;
    require_all_live(project, ids)?;
    let claims = workspace::claim_all(project, ids)?;
    Cancel::on_signals()?;
    Each::of(
        claims
            .iter()
            .map(|claim| approve_one(project, claim))
            .collect(),
    )
}

/// For a job that must still be at the commit that a person was shown.
pub(super) fn approve_shown(project: &Project, id: &JobId, shown: &Oid) -> Result<Approved> {
    let claim = workspace::claim(project, id, IfRunning::Refuse)?;
    project.require_unchanged(&project.store.require_live(id)?, shown)?;
    approve_one(project, &claim)
}

fn approve_one(project: &Project, claim: &Claim) -> Result<Approved> {
    let id = &claim.id;
    let mut job = project.store.require_live(id)?;
    if project.require_on_branch(&job)?.is_dirty(&project.repo)? {
        refuse!("job '{id}' has uncommitted changes, and an approval is of commits"; "commit them there, or have them judged: git agent run {id} --from checks");
    }
    let context = StageContext::of_job(project, claim, &job)?;
    workspace::take_stock(&context, &mut job)?;
    if let Some(findings) = gate::reassess(&context, &mut job, Depth::Checks)? {
        refuse!("job '{id}' fails its checks, so its flags are not known\n{}", Finding::join(&findings); "'git agent run {id}' hands it back to its agent");
    }
    Ok(Approved {
        id: id.clone(),
        flags: gate::approve(project, &mut job, Consent::Approve)?,
    })
}
