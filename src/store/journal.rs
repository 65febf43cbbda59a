//! The journal of operations that take several steps. An entry is written before the first step.
//! If the command is killed, the next command finds the entry, and its recovery either
//! completes the operation or rolls it back.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Store, format};
use crate::error::{Result, refusal};
use crate::files;
use crate::git::Oid;
use crate::job::{Job, JobId};

/// An operation in progress, with the data needed to recover from a kill.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JournalEntry {
    /// A job is being added. Recovery rolls this back, since nobody has been given the path yet,
    /// unless someone has begun to work in the worktree anyway.
    Creating(Job),
    /// A job is being removed. Recovery completes this, since the work is already saved. Holds the
    /// record that the finished job will have.
    Removing(Job),
    /// A job is being restored. Recovery completes this. Holds the record that the job will have
    /// once it is live again.
    Restoring(Job),
    /// Jobs are landing. Recovery completes this if the branch has moved, and otherwise undoes it.
    Landing(BranchUpdate),
    /// A plan's jobs are being added. Recovery rolls this back, unless all the jobs exist or
    /// someone has begun to work in one.
    Batch(PlanBatch),
}

/// The jobs of a plan, which are created all together or not at all.
#[derive(Clone, Serialize, Deserialize)]
pub struct PlanBatch {
    pub jobs: Vec<Job>,
    /// The job that wrote the plan. It is archived once all the planned jobs exist.
    pub planner: Option<JobId>,
}

impl PlanBatch {
    /// Returns the ids of the jobs that must be claimed for the batch, with the planner last.
    pub fn ids(&self) -> Vec<JobId> {
        self.jobs
            .iter()
            .map(|job| &job.id)
            .chain(&self.planner)
            .cloned()
            .collect()
    }
}

/// The update of a branch to a commit that contains the work of the landing jobs.
#[derive(Clone, Serialize, Deserialize)]
pub struct BranchUpdate {
    pub branch: String,
    /// The branch's old tip, or `None` if the branch doesn't exist yet.
    pub from: Option<Oid>,
    pub to: Oid,
    /// The records that the jobs will have once the branch has moved.
    pub jobs: Vec<Job>,
    /// The user's untracked copies of the jobs' OpenSpec proposals, which landing deletes from the
    /// checkout. Each list of paths comes with the commit from which a rollback restores them.
    #[serde(rename = "spares")]
    pub redundant_proposals: Vec<RedundantFiles>,
    /// The uncommitted work in the checkout that the jobs were started with, and that gives way.
    #[serde(default)]
    pub carried: Vec<RedundantFiles>,
}

/// A commit that has some of the user's uncommitted files, and the paths of those files.
#[derive(Clone, Serialize, Deserialize)]
pub struct RedundantFiles(
    pub Oid,
    #[serde(with = "crate::files::stored_path::list")] pub Vec<PathBuf>,
);

/// Identifies a journal entry. Each key has at most one entry, which is written under the matching
/// lock: the job's claim, the landing lock or the batch lock.
#[derive(Clone, PartialEq)]
pub enum JournalKey {
    Job(JobId),
    Landing,
    Batch,
}

impl JournalEntry {
    pub fn key(&self) -> JournalKey {
        match self {
            Self::Creating(job) | Self::Removing(job) | Self::Restoring(job) => {
                JournalKey::Job(job.id.clone())
            }
            Self::Landing(_) => JournalKey::Landing,
            Self::Batch(_) => JournalKey::Batch,
        }
    }
}

/// Reads and writes the journal entries in the state folder.
pub struct Journal<'a>(pub(super) &'a Store);

impl Journal<'_> {
    pub fn write(&self, entry: &JournalEntry) -> Result<()> {
        files::write_json(&self.file(&entry.key()), entry)
    }

    pub fn read(&self, subject: &JournalKey) -> Result<Option<JournalEntry>> {
        format::read(&self.file(subject))
            .map_err(|error| refusal!("{error}"; "'git agent doctor --fix' mends it"))
    }

    pub fn clear(&self, subject: &JournalKey) -> Result<()> {
        files::remove(&self.file(subject))
    }

    /// Returns whether the job has an entry, as it does while being added, removed or restored.
    pub fn has_job(&self, id: &JobId) -> bool {
        self.file(&JournalKey::Job(id.clone())).exists()
    }

    /// Returns the keys of all pending entries.
    pub fn keys(&self) -> Result<Vec<JournalKey>> {
        let mut subjects: Vec<_> = self
            .0
            .ids_in("pending")?
            .into_iter()
            .map(JournalKey::Job)
            .collect();
        for subject in [JournalKey::Batch, JournalKey::Landing] {
            if self.file(&subject).exists() {
                subjects.push(subject);
            }
        }
        Ok(subjects)
    }

    fn file(&self, subject: &JournalKey) -> PathBuf {
        let pending = self.0.path("pending");
        let of_format_1 = self.0.path("landing/intent.json");
        // These names can't collide with a job's, because no job id starts with an underscore.
        match subject {
            JournalKey::Job(id) => pending.join(id.as_str()),
            JournalKey::Batch => pending.join("_batch"),
            JournalKey::Landing if of_format_1.exists() => of_format_1,
            JournalKey::Landing => pending.join("_landing"),
        }
    }
}

impl Store {
    pub fn journal(&self) -> Journal<'_> {
        Journal(self)
    }
}
