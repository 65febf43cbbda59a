//! A worktree that stages can run in.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::PrivateGit;
use crate::config::Settings;
use crate::error::Result;
use crate::files::{self, Lock};
use crate::git::{Base, Worktree};
use crate::job::Job;
use crate::store::{Claim, Project};

/// A worktree that stages run in, with everything that is needed to run one there. The worktree is
/// either a job's own or a check worktree.
pub struct StageContext<'a> {
    pub project: &'a Project,
    pub settings: Arc<Settings>,
    pub worktree: Worktree,
    /// The value of `GIT_AGENT_ID`.
    pub id: String,
    /// The name that this worktree's events are reported under. While a check worktree checks a
    /// job's commit, this is the job's id.
    pub event_subject: String,
    /// The branch that is checked out between stages. `None` in a check worktree, which is
    /// detached.
    pub branch: Option<String>,
    pub base: Base,
    /// The value of `GIT_AGENT_PORT`.
    pub port: u16,
    /// The value of `GIT_AGENT_ROUND`.
    pub round: u32,
    /// The lock whose holder may change the worktree.
    pub lock: &'a Lock,
    /// The folder for the worktree's log and for files that are kept beside it, such as saved
    /// edits.
    pub records_dir: PathBuf,
    /// The prefix of the refs under which undone edits and stray commits are saved.
    pub ref_prefix: String,
}

impl<'a> StageContext<'a> {
    pub fn of_job(project: &'a Project, claim: &'a Claim, job: &Job) -> Result<Self> {
        Self::in_worktree(project, claim, job, project.require_worktree(job)?)
    }

    /// Builds a job's context from a given worktree. This is for a job that is still being created,
    /// whose worktree is not on record yet.
    pub fn in_worktree(
        project: &'a Project,
        claim: &'a Claim,
        job: &Job,
        worktree: Worktree,
    ) -> Result<Self> {
        Ok(Self {
            project,
            settings: project.settings(&job.base)?,
            worktree,
            id: job.id.to_string(),
            event_subject: job.id.to_string(),
            branch: Some(job.id.branch()),
            base: job.base.clone(),
            port: job.port,
            round: 1,
            lock: claim.lock(),
            records_dir: project.store.live_dir(&job.id),
            ref_prefix: job.ref_prefix(),
        })
    }

    pub fn root(&self) -> &Path {
        self.worktree.root()
    }

    pub fn private_git(&self) -> PrivateGit<'a> {
        PrivateGit {
            project: self.project,
            real_git_dir: self.worktree.git_dir().to_owned(),
            branch: self.branch.clone(),
            ref_prefix: self.ref_prefix.clone(),
            records_dir: self.records_dir.clone(),
            event_subject: self.event_subject.clone(),
        }
    }

    /// Returns the paths inside the user's checkout that the `readable` and `writable` settings
    /// name.
    pub(super) fn allowed_paths(&self) -> Vec<PathBuf> {
        let home = self.project.repo.home();
        let lists = [self.settings.readable.get(), self.settings.writable.get()];
        let names = lists.into_iter().flatten().flatten();
        let paths = names.map(|name| home.join(files::expand_home(name)).components().collect());
        paths
            .filter(|path: &PathBuf| path.starts_with(home) && path != home)
            .collect()
    }
}
