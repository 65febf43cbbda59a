//! A repository with its jobs: the context that every command works in.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use super::{Event, Job, JobId, Store};
use crate::config::Settings;
use crate::error::{Result, refuse};
use crate::files::Lock;
use crate::git::{Base, Repo, Worktree};
use crate::{files, text};

pub struct Project {
    pub repo: Repo,
    pub store: Store,
    listener: fn(Event),
    /// Each base's settings are read once, so that they can't change under a run.
    settings: Mutex<HashMap<Base, Arc<Settings>>>,
}

impl Project {
    pub fn open(listener: fn(Event)) -> Result<Self> {
        let repo = Repo::discover()?;
        Ok(Self {
            store: Store::open(repo.common())?,
            repo,
            listener,
            settings: Mutex::default(),
        })
    }

    pub fn emit(&self, event: Event) {
        (self.listener)(event);
    }

    pub fn settings(&self, base: &Base) -> Result<Arc<Settings>> {
        let mut known = self.settings.lock().unwrap_or_else(PoisonError::into_inner);
        if !known.contains_key(base) {
            known.insert(base.clone(), Arc::new(Settings::load(&self.repo, base)?));
        }
        Ok(known[base].clone())
    }

    /// The base for a new job: the flag, else the setting, else what is checked out here. Inside
    /// a job's worktree it is that job's base.
    pub fn base(&self, flag: Option<&str>) -> Result<Base> {
        let base = match (flag, self.job_here()) {
            (Some(name), _) => Base::parse(&self.repo, name)?,
            (None, Some(job)) => job.base,
            (None, None) => self.base_seen_from(&self.repo.location.git_dir)?,
        };
        if let Some(id) = base.branch().and_then(JobId::of_branch) {
            refuse!("'{base}' is a job's branch, and jobs don't nest"; "to build on that job, use '--after {id}'");
        }
        Ok(base)
    }

    /// The `base` setting, else the branch of the worktree that has this git directory.
    pub fn base_seen_from(&self, git_dir: &std::path::Path) -> Result<Base> {
        let mut here = Base::checked_out(&self.repo, git_dir)?;
        if here.branch().and_then(JobId::of_branch).is_some() {
            here = Base::checked_out(&self.repo, self.repo.common())?;
        }
        match &self.settings(&here)?.base {
            Some(name) if here.branch() != Some(name) => Base::parse(&self.repo, name),
            _ => Ok(here),
        }
    }

    /// The settings for what concerns no one job.
    pub fn own_settings(&self) -> Result<Arc<Settings>> {
        self.settings(&self.base(None)?)
    }

    /// The job whose worktree the command was started in.
    pub fn job_here(&self) -> Option<Job> {
        let git_dir = &self.repo.location.git_dir;
        let is_here = |job: &Job| self.git_dir_of(job) == *git_dir;
        let here = self
            .repo
            .location
            .here
            .as_ref()
            .filter(|_| git_dir != self.repo.common())?;
        let by_name = files::name(here)
            .parse()
            .ok()
            .and_then(|id| self.store.live(&id).ok()?);
        by_name
            .filter(is_here)
            .or_else(|| self.store.all_live().jobs.into_iter().find(is_here))
    }

    pub fn folder_of(&self, job: &Job) -> PathBuf {
        self.repo.home().join(&job.folder)
    }

    pub fn git_dir_of(&self, job: &Job) -> PathBuf {
        self.repo.common().join("worktrees").join(&job.admin)
    }

    /// The job's worktree if it is whole: where it was made, or where `git worktree move` took it.
    pub fn worktree_of(&self, job: &Job) -> Option<Worktree> {
        if job.end.is_some() || self.pending_file(&job.id).exists() {
            return None;
        }
        self.repo.linked_worktree(&self.folder_of(job)).or_else(|| {
            let moved = self.repo.worktree_of(&self.git_dir_of(job))?;
            (self.repo.head_branch(moved.git_dir()).ok().flatten()? == job.id.branch())
                .then_some(moved)
        })
    }

    pub fn require_worktree(&self, job: &Job) -> Result<Worktree> {
        let id = &job.id;
        match self.worktree_of(job) {
            Some(worktree) => Ok(worktree),
            None if job.end.is_none() && self.folder_of(job).exists() => {
                refuse!("the worktree of job '{id}' has lost its link to the repository"; "'git agent doctor --fix' mends it")
            }
            None => {
                refuse!("job '{id}' has no worktree"; "'git agent restore {id}' brings it back")
            }
        }
    }

    /// The job's worktree, for committing in.
    pub fn require_on_branch(&self, job: &Job) -> Result<Worktree> {
        let (worktree, branch) = (self.require_worktree(job)?, job.id.branch());
        if self
            .repo
            .head_branch(worktree.git_dir())
            .ok()
            .flatten()
            .as_ref()
            != Some(&branch)
        {
            let path = text::quoted(&worktree.root().to_string_lossy());
            refuse!("the worktree of job '{}' is not on its branch", job.id; "finish what is under way there, then: git -C {path} switch {branch}");
        }
        if self.repo.branch_tip(&branch).ok().flatten().is_none() {
            refuse!("the branch '{branch}' was deleted"; "'git agent doctor --fix' brings it back");
        }
        Ok(worktree)
    }

    /// The job's branch on a remote, if it was pushed there, by `push` or with plain git. A branch of
    /// that name which shares no work with the job was an earlier job's.
    pub fn remote_branch_of(&self, job: &Job) -> Option<Base> {
        let repo = &self.repo;
        let on = |remote: &str| Base::Remote {
            remote: remote.to_owned(),
            branch: job.id.branch(),
        };
        let shares_work = |remote: &Base| {
            let shared = remote.tip(repo).ok().flatten().and_then(|theirs| {
                repo.merge_base(&theirs, &job.last_commit(repo)?)
                    .ok()
                    .flatten()
            });
            shared
                .zip(job.base.tip(repo).ok().flatten())
                .is_some_and(|(shared, base)| !repo.contains(&base, &shared).unwrap_or(true))
        };
        let pushed = job.pushed.as_ref().map(|pushed| on(&pushed.remote));
        pushed.or_else(|| {
            repo.config()
                .ok()?
                .remotes()
                .into_iter()
                .map(on)
                .find(shares_work)
        })
    }

    /// Exists while the job's worktree is being made, removed or restored.
    pub fn pending_file(&self, id: &JobId) -> PathBuf {
        self.store.path("pending").join(id.as_str())
    }

    /// Git's commands that add and remove worktrees, branches and config race with each other.
    pub fn lock_registry(&self) -> Result<Lock> {
        self.store.prepare()?;
        Lock::wait(
            &self.store.path("locks/registry"),
            &crate::cancel::Cancel::default(),
        )
    }
}
