//! Work that takes several steps is written down before the first. If the command is killed, the
//! next one finds the entry, and `workspace::recover` takes the work to one end or the other.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Job, JobId, Store, format};
use crate::error::{Result, refusal};
use crate::files;
use crate::git::Oid;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    /// Is rolled back, as a rule: nobody has been given the path yet.
    Creating(Job),
    /// Is finished, since the work is saved by now. The job is as it will be filed.
    Removing(Job),
    /// Is finished. The job is as it will be when it is live again.
    Restoring(Job),
    /// Goes by whether the branch has moved.
    Landing(Advance),
    /// Is rolled back, unless all of its jobs are there or someone has begun to work in one.
    Batch(Batch),
}

/// The jobs of a plan, which are made together or not at all.
#[derive(Clone, Serialize, Deserialize)]
pub struct Batch {
    pub jobs: Vec<Job>,
    /// The job that wrote the plan, which is archived once they are all there.
    pub planner: Option<JobId>,
}

impl Batch {
    /// The jobs whose claims it takes, the planner last.
    pub fn ids(&self) -> Vec<JobId> {
        self.jobs
            .iter()
            .map(|job| &job.id)
            .chain(&self.planner)
            .cloned()
            .collect()
    }
}

/// The move of a branch to a commit that jobs have landed in.
#[derive(Clone, Serialize, Deserialize)]
pub struct Advance {
    pub branch: String,
    /// None if the branch is yet to be made.
    pub from: Option<Oid>,
    pub to: Oid,
    /// As they will be once the branch has moved.
    pub jobs: Vec<Job>,
    /// The user's spare copies of proposals, each with the commit that holds those files.
    pub spares: Vec<(Oid, Vec<PathBuf>)>,
}

/// What an entry is about. There is at most one entry for each, written under that one's lock.
#[derive(Clone, PartialEq)]
pub enum Subject {
    Job(JobId),
    Landing,
    Batch,
}

impl Entry {
    pub fn subject(&self) -> Subject {
        match self {
            Self::Creating(job) | Self::Removing(job) | Self::Restoring(job) => {
                Subject::Job(job.id.clone())
            }
            Self::Landing(_) => Subject::Landing,
            Self::Batch(_) => Subject::Batch,
        }
    }
}

pub struct Journal<'a>(pub(super) &'a Store);

impl Journal<'_> {
    pub fn write(&self, entry: &Entry) -> Result<()> {
        files::write_json(&self.file(&entry.subject()), entry)
    }

    pub fn read(&self, subject: &Subject) -> Result<Option<Entry>> {
        format::read(&self.file(subject))
            .map_err(|error| refusal!("{error}"; "'git agent doctor --fix' mends it"))
    }

    pub fn clear(&self, subject: &Subject) -> Result<()> {
        files::remove(&self.file(subject))
    }

    /// Whether the job's worktree is being made, removed or restored.
    pub fn has_job(&self, id: &JobId) -> bool {
        self.file(&Subject::Job(id.clone())).exists()
    }

    pub fn subjects(&self) -> Result<Vec<Subject>> {
        let mut subjects: Vec<_> = self
            .0
            .ids_in("pending")?
            .into_iter()
            .map(Subject::Job)
            .collect();
        for subject in [Subject::Batch, Subject::Landing] {
            if self.file(&subject).exists() {
                subjects.push(subject);
            }
        }
        Ok(subjects)
    }

    fn file(&self, subject: &Subject) -> PathBuf {
        let pending = self.0.path("pending");
        let of_format_1 = self.0.path("landing/intent.json");
        // No job id starts with an underscore.
        match subject {
            Subject::Job(id) => pending.join(id.as_str()),
            Subject::Batch => pending.join("_batch"),
            Subject::Landing if of_format_1.exists() => of_format_1,
            Subject::Landing => pending.join("_landing"),
        }
    }
}
