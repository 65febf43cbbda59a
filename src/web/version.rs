//! A cheap fingerprint of what the pages show, so that an idle page doesn't have them rendered.

use std::hash::{DefaultHasher, Hash, Hasher};

use crate::error::Result;
use crate::files;
use crate::store::{Presence, Project, TIMELINE_FILE};

/// Edits by hand leave no trace here, so the fingerprint also changes this often by itself.
const IDLE_SECONDS: i64 = 60;
/// While a job is active, the times on the pages go on.
const ACTIVE_SECONDS: i64 = 2;

pub(super) fn of(project: &Project) -> Result<String> {
    let store = &project.store;
    let mut hasher = DefaultHasher::new();
    let mut is_active = false;
    // Records are replaced by renaming, which changes the folder that they are in.
    for id in store.live_ids()? {
        let folder = store.live_dir(&id);
        (
            files::modified_at(&folder),
            files::modified_at(&folder.join(TIMELINE_FILE)),
        )
            .hash(&mut hasher);
        is_active = is_active || Presence::Queued.is_present(store, &id)?;
    }
    for folder in ["refs/heads", "refs/heads/agent", "reftable"] {
        files::modified_at(&project.repo.common().join(folder)).hash(&mut hasher);
    }
    let period = if is_active {
        ACTIVE_SECONDS
    } else {
        IDLE_SECONDS
    };
    (jiff::Timestamp::now().as_second() / period).hash(&mut hasher);
    Ok(hasher.finish().to_string())
}
