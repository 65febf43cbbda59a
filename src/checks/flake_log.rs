//! The log of flaky checks, which `next` shows. `retries.rs` decides whether a check is flaky.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::config::{Check, CheckId};
use crate::error::Result;
use crate::files;
use crate::job::{Finding, Job};
use crate::store::{Event, Project, Recheck, SharedLock};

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

/// Returns whether a job whose checks have failed with `findings` gets another run of them instead of
/// being blocked, and announces that run. `rounds` is how many the run allows.
///
/// A job with a round left gets that run anyway, after its agent's turn.
pub fn grant_recheck(
    project: &Project,
    job: &Job,
    findings: &[Finding],
    rounds: u32,
) -> Result<bool> {
    let flakes = flakes(project)?;
    let is_flaky = |id: &CheckId| flakes.iter().any(|flake| flake.id == *id);
    let failed: Vec<_> = findings.iter().filter_map(Finding::check).collect();
    let is_granted = job.progress.may_be_rechecked(rounds)
        && !failed.is_empty()
        && failed.into_iter().all(is_flaky);
    if is_granted {
        project.emit(Event::Rechecking(&job.id, Recheck::Flaky));
    }
    Ok(is_granted)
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
