//! Removes the check worktrees of format 2, which lay inside the checkout.

use super::slot::{PoolSlot, teardown_user};
use crate::error::Result;
use crate::files::{self, Lock};
use crate::provision;
use crate::store::Project;
use crate::worktree::registry;

/// Removes the check worktrees of storage formats 1 and 2. Those formats kept check worktrees
/// beside the jobs' worktrees, and recorded each one's path in a file named `folder`.
pub fn remove_legacy_worktrees(project: &Project) -> Result<()> {
    let mut former = vec![(".landing".to_owned(), project.store.path("landing"))];
    for records in files::children(&project.store.path("checks"))? {
        former.push((files::name(&records).to_owned(), records));
    }
    for (id, records) in former {
        let note = records.join("folder");
        let Some(noted) = files::read(&note)? else {
            continue;
        };
        let Some(lock) = Lock::try_take(&project.store.path("locks/former-worktrees"))? else {
            return Ok(());
        };
        let folder = project.repo.home().join(files::path_from_bytes(&noted));
        // A path that a power cut has truncated would name some other folder, so check its ending.
        if folder.ends_with(&id) || folder.ends_with(id.replace('.', "_")) {
            let mut slot = PoolSlot::new(project, id, lock, teardown_user(project)?);
            slot.port = files::read_line(&records.join("port"))?
                .and_then(|port| port.parse().ok())
                .unwrap_or(0);
            match project.repo.linked_worktree(&folder) {
                Some(worktree) => {
                    provision::teardown(&slot.context(worktree), None);
                    registry::discard_worktree(project, &folder)?;
                }
                None if !files::exists_no_follow(&folder) => {
                    registry::discard_worktree(project, &folder)?
                }
                None => {}
            }
        }
        files::remove(&note)?;
    }
    Ok(())
}
