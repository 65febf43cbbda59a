//! The checks that have failed and then passed on one commit, for `next` to tell of.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::config::{Check, CheckId};
use crate::error::Result;
use crate::files;
use crate::job::{Event, Project, SharedLock};

const FILE: &str = "flaky.json";

/// A check that has been steady for this long is forgotten.
const MEMORY: SignedDuration = SignedDuration::from_hours(7 * 24);

#[derive(Serialize, Deserialize)]
pub struct Flake {
    /// Format 2 had none.
    #[serde(default)]
    id: CheckId,
    pub name: String,
    pub count: u32,
    pub last: Timestamp,
}

/// A file that a power cut has damaged only loses the counts.
pub fn flakes(project: &Project) -> Result<Vec<Flake>> {
    let mut flakes: Vec<Flake> =
        files::read_json_if_intact(&project.store.path(FILE))?.unwrap_or_default();
    flakes.retain(|flake| Timestamp::now().duration_since(flake.last) < MEMORY);
    Ok(flakes)
}

pub fn note(project: &Project, worktree: &str, check: &Check) -> Result<()> {
    project.emit(Event::Flaky {
        worktree,
        check: &check.name(),
    });
    let _lock = project.lock(SharedLock::Memory)?;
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
