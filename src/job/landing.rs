//! Whether and where a job has landed, and the removal of its worktree.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::git::Oid;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct LandingHistory {
    /// Oldest first. A job lands again if it is given more work after a landing.
    landings: Vec<Landed>,
    /// The landing of the job that has undone these landings.
    reverted_by: Option<Landed>,
    archived: bool,
    /// How many events of the job's landing log are included in the fields above.
    events_applied: usize,
}

/// An entry of a job's landing log.
#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LandingEvent {
    Landed {
        landing: Landed,
        is_archived: bool,
    },
    /// The job was undone by this landing of another job.
    Reverted(Landed),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Landed {
    /// The job's last commit when it landed.
    pub tip: Oid,
    /// The merge base just before the landing, which can't be computed afterwards.
    pub fork: Oid,
    pub branch: String,
    /// The commit that the job was merged onto. `None` unless git-agent made the landing.
    #[serde(default)]
    pub onto: Option<Oid>,
    /// The commit that the branch moved to.
    pub commit: Oid,
    /// The upstream commits that `tip` was built on, so the job's own change is from these to `tip`.
    /// `None` if that couldn't be told, and in records of formats 1 and 2.
    #[serde(default)]
    pub upstream_commits: Option<Vec<Oid>>,
    /// Whether `commit` archives the job's OpenSpec change, on top of the merge.
    #[serde(default)]
    pub is_archive_commit: bool,
}

/// The removal of a job's worktree, which makes the job finished.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct End {
    pub at: Timestamp,
    /// `at` minus the reading of the retention clock at that moment. Saved work ages by that
    /// clock. Records of format 1 have none.
    #[serde(default)]
    pub origin: Option<Timestamp>,
    pub how: Removal,
    /// The last commit of the job's branch, or `None` if the branch had been deleted.
    pub tip: Option<Oid>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Removal {
    Dropped,
    /// The job was removed because it had landed.
    CleanedUp,
}

impl LandingHistory {
    pub fn last(&self) -> Option<&Landed> {
        self.landings.last()
    }

    /// Returns every landing, oldest first.
    pub fn all(&self) -> &[Landed] {
        &self.landings
    }

    pub fn reverted_by(&self) -> Option<&Landed> {
        self.reverted_by.as_ref()
    }

    pub fn is_archived(&self) -> bool {
        self.archived
    }

    /// Adds a landing. It replaces the last one if that was of the same commit of the job.
    pub fn add(&mut self, landed: Landed) {
        self.landings.pop_if(|last| last.tip == landed.tip);
        self.landings.push(landed);
    }

    /// Applies the events of the job's landing log that are not included yet.
    pub fn catch_up(&mut self, log: Vec<LandingEvent>) {
        for event in log.into_iter().skip(self.events_applied) {
            match event {
                LandingEvent::Landed {
                    landing,
                    is_archived,
                } => {
                    self.add(landing);
                    self.archived |= is_archived;
                }
                LandingEvent::Reverted(by) => self.reverted_by = Some(by),
            }
            self.events_applied += 1;
        }
    }

    pub fn mark_archived(&mut self) {
        self.archived = true;
    }

    /// Forgets the landing of `tip` and any later ones, to look at the job as it was before them.
    pub fn forget_landings_from(&mut self, tip: &Oid) {
        if let Some(position) = self.landings.iter().position(|landed| landed.tip == *tip) {
            self.landings.truncate(position);
        }
    }

    /// Forgets the landings, once the job's reverted work is on its branch again as new work.
    pub fn reset(&mut self) {
        self.landings.clear();
        self.reverted_by = None;
        self.archived = false;
    }
}
