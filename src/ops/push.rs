//! `push`: runs jobs' checks and pushes their branches.

use super::selection::require_all_live;
use crate::cancel::Cancel;
use crate::error::Result;
use crate::job::{Job, JobId, PushOutcome};
use crate::land::{LandOptions, LandingCandidate};
use crate::publish::{self, PushMode};
use crate::saved::recover;
use crate::stage::require_unnested;
use crate::store::Project;
use crate::{forge, status};

pub struct PushRequest {
    pub ids: Vec<JobId>,
    pub options: LandOptions,
    /// Whether to push only the branch, or to open a pull request too.
    pub mode: PushMode,
}

pub fn push(project: &Project, request: &PushRequest) -> Result<Vec<(Job, Result<PushOutcome>)>> {
    require_unnested(project)?;
    require_all_live(project, &request.ids)?;
    let claims = recover::claim_all(project, &request.ids)?;
    let mut candidates = Vec::new();
    for claim in &claims {
        let candidate = LandingCandidate::new(project, claim, &request.options)?;
        publish::remote_for(project, &candidate.job)?;
        candidates.push(candidate);
    }
    if request.mode != PushMode::Branch {
        forge::require_program()?;
    }
    project.repo.require_identity()?;

    Cancel::on_signals()?;
    let mut outcomes = Vec::new();
    // A job can be pushed only once the remote has the jobs that it is built on.
    for mut candidate in status::with_dependencies_first(candidates, |candidate| &candidate.job) {
        let push_result = publish::push(project, &mut candidate, &request.options, request.mode);
        outcomes.push((candidate.job, push_result));
    }
    Ok(outcomes)
}
