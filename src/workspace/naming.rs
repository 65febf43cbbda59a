//! Ids that git-agent makes up. One is claimed as it is chosen, so no two commands get the same.

use crate::error::Result;
use crate::files;
use crate::job::{Claim, JobId, Project};
use crate::openspec::Change;

/// Claims `wanted`, or else that with the first number after it that is free.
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

/// None if a job has or had the id, or a branch or a folder has its name. The name of an OpenSpec
/// change is not free either, since a job of that id would have the change for its task.
pub fn claim_if_free(project: &Project, id: &JobId) -> Result<Option<Claim>> {
    let Some(claim) = Claim::try_take(&project.store, id)? else {
        return Ok(None);
    };
    let store = &project.store;
    let settings = project.own_settings()?;
    let home = project.repo.home();
    let is_taken = store
        .live_ids()?
        .iter()
        .any(|live| live.folded() == id.folded())
        || store.next_serial(id)? > 1
        || store.journal().has_job(id)
        || project.repo.has_branch(&id.branch())?
        || files::occupied(&home.join(settings.worktree_dir.get()?).join(id.as_str()))
        || Change::new(id, "".as_ref()).exists(home);
    if is_taken {
        return Ok(None);
    }
    Ok(Some(claim))
}
