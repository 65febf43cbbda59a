//! The log of flaky checks, which `next` shows. `retries.rs` decides whether a check is flaky.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::config::{Check, CheckId};
use crate::error::Result;
use crate::files;
use crate::store::{Event, Project, SharedLock};

const FILE: &str = "flaky.json";

/// A check that has not been flaky for this long is dropped from the list.
const RETENTION: SignedDuration = SignedDuration::from_hours(7 * 24);

/// A flaky check, with how often it has been flaky and when it last was.
#[derive(Serialize, Deserialize)]
pub struct Flake {
    /// Missing from records of format 2.
    #[serde(default)]
    id: CheckId,
    pub name: String,
    pub count: u32,
    pub last: Timestamp,
}

/// Returns the checks that have been flaky in the last week. A damaged file, as after a power cut,
/// is treated as empty, since only the counts are lost.
pub fn flakes(project: &Project) -> Result<Vec<Flake>> {
    let mut flakes: Vec<Flake> =
        files::read_json_if_intact(&project.store.path(FILE))?.unwrap_or_default();
    flakes.retain(|flake| Timestamp::now().duration_since(flake.last) < RETENTION);
    Ok(flakes)
}

/// Emits an event for a flaky check, and adds one to the check's stored count.
pub fn record(project: &Project, worktree: &str, check: &Check) -> Result<()> {
    project.emit(Event::Flaky {
        worktree,
        check: &check.name(),
    });
    let _lock = project.lock(SharedLock::Flakes)?;
    let mut flakes = flakes(project)?;
    let earlier: u32 = flakes
        .extract_if(.., |flake| flake.id == check.id())
        .map(|flake| flake.count)
        .sum();
    flakes.push(Flake {
        id: check.id(),
        name: check.name(),
        count: earlier + 1,
        last: Timestamp::now(),
    });
    files::write_json(&project.store.path(FILE), &flakes)
}
