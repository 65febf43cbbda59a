//! Choosing ids for jobs that the user didn't name. An id is claimed as it is chosen, so no two
//! commands get the same id.

use super::proposal;
use crate::error::Result;
use crate::files;
use crate::job::JobId;
use crate::store::{Claim, Project};

/// Claims `wanted` if it is free, or else the first free id of `<wanted>-2`, `<wanted>-3` and so
/// on.
pub fn claim_free_id(project: &Project, wanted: &JobId) -> Result<Claim> {
    let mut id = wanted.clone();
    let mut number = 1;
    loop {
        if let Some(claim) = claim_if_free(project, &id)? {
            return Ok(claim);
        }
        number += 1;
        id = format!("{wanted}-{number}").parse()?;
    }
}

/// Claims `id` if it is free. Returns `None` if the id is claimed, if a job has or had it, or if
/// the job's branch or folder exists. The name of an OpenSpec change is not free either, since a
/// job with that id would take the change as its task.
pub fn claim_if_free(project: &Project, id: &JobId) -> Result<Option<Claim>> {
    let Some(claim) = Claim::try_take(&project.store, id)? else {
        return Ok(None);
    };
    let store = &project.store;
    let settings = project.default_settings()?;
    let home = project.repo.home();
    let is_taken = store
        .live_ids()?
        .iter()
        .any(|live| live.case_folded() == id.case_folded())
        || store.next_serial(id)? > 1
        || store.journal().has_job(id)
        || project.repo.has_branch(&id.branch())?
        || files::exists_no_follow(&home.join(settings.worktree_dir.get()?).join(id.as_str()))
        || proposal::is_in_checkout(project, id)?;
    if is_taken {
        return Ok(None);
    }
    Ok(Some(claim))
}
