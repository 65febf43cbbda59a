//! [`Project`], the context that every command works in: a repository, its jobs and its settings.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::event::OptionalOperation;
use super::records::Records;
use super::{Event, Store};
use crate::cancel::Cancel;
use crate::config::{Period, Settings};
use crate::error::{Result, refuse};
use crate::files::{self, Lock};
use crate::git::{self, Base, Oid, Repo, Worktree};
use crate::job::{Job, JobId};
use crate::memory::Memory;
use crate::process::{Attendance, StopConditions, lock};
use crate::text;

/// The prefix of the name of a folder of check worktrees.
pub const POOL_PREFIX: &str = "git-agent-checks-";

/// A callback that receives the events that a project emits.
pub type EventListener = Arc<dyn Fn(Event) + Send + Sync>;

/// A repository with its state folder, its cached settings and a listener for events.
#[derive(Clone)]
pub struct Project {
    pub repo: Repo,
    pub store: Store,
    listener: EventListener,
    /// A cache of each base's settings. They are read once, so that they can't change in the middle
    /// of a step.
    settings: Arc<Mutex<HashMap<Base, Arc<Settings>>>>,
}

/// The repository-wide locks. They are taken after jobs' claims, except where noted, and in the
/// order listed.
#[derive(Clone, Copy)]
pub enum SharedLock {
    /// Serialises landings, which would otherwise race to move the base.
    Landing,
    /// Ensures that when several jobs fail at once, the base is checked by itself only once.
    Blame,
    /// Every check takes this lock briefly as it starts. A check that must run alone keeps it.
    CheckStart,
    /// Serialises fetches, since two fetches of one branch would race to update its ref.
    Fetch,
    /// Serialises the git commands that add and remove worktrees, branches and config, which would
    /// otherwise race with each other.
    Registry,
    Ports,
    Flakes,
    /// Stops two runs from cron from both taking the same issue. Taken before any claim.
    Issues,
    /// Held while the jobs of a plan are created. Taken before any claim.
    Batch,
}

impl Project {
    pub fn open(listener: EventListener) -> Result<Self> {
        let repo = Repo::discover()?;
        let store = Store::open(repo.common())?;
        Ok(Self {
            repo,
            store,
            listener,
            settings: Arc::default(),
        })
    }

    /// Returns a copy of the project with empty caches, so that settings are read again.
    pub fn reloaded(&self) -> Self {
        Self {
            repo: self.repo.reloaded(),
            settings: Arc::default(),
            ..self.clone()
        }
    }

    /// Returns a copy of the project for one worker of a run. `cancel` interrupts the worker's
    /// waits, and each of its git commands times out after `time_limit`.
    pub fn unattended(&self, cancel: &Cancel, time_limit: Period) -> Self {
        let mut project = self.clone();
        project.repo.stop_conditions = StopConditions {
            cancel: cancel.clone(),
            attendance: Attendance::Unattended {
                time_limit: time_limit.0,
            },
        };
        project
    }

    /// Returns a copy of the project whose operations `cancel` can interrupt.
    pub fn cancelled_by(&self, cancel: &Cancel) -> Self {
        let mut project = self.clone();
        project.repo.stop_conditions.cancel = cancel.clone();
        project
    }

    /// Returns a copy of the project that sends its events to `listener`.
    pub fn with_listener(&self, listener: EventListener) -> Self {
        Self {
            listener,
            ..self.clone()
        }
    }

    pub fn cancel(&self) -> &Cancel {
        &self.repo.stop_conditions.cancel
    }

    pub fn emit(&self, event: Event) {
        (self.listener)(event);
    }

    /// Turns the error of a non-essential operation into an event and returns `None`, so that the
    /// command can continue.
    pub fn warn_on_error<T>(&self, operation: OptionalOperation, result: Result<T>) -> Option<T> {
        match result {
            Ok(value) => Some(value),
            Err(error) => {
                self.emit(Event::Failed(operation, &error));
                None
            }
        }
    }

    /// Returns the jobs whose records could be read, and emits an event for each damaged record.
    pub fn readable_jobs(&self, records: Records) -> Vec<Job> {
        for (_, error) in &records.damaged {
            self.emit(Event::Failed(OptionalOperation::ReadRecord, error));
        }
        records.jobs
    }

    pub fn lock(&self, lock: SharedLock) -> Result<Lock> {
        Lock::wait(&self.lock_file(lock)?, self.cancel())
    }

    /// Removes the `.lock` files that a killed git has left beside `files`.
    pub fn clear_stale_git_locks(&self, files: &[PathBuf]) -> Result<()> {
        let _registry = self.lock(SharedLock::Registry)?;
        git::clear_stale_locks(files)
    }

    pub fn try_lock(&self, lock: SharedLock) -> Result<Option<Lock>> {
        Lock::try_take(&self.lock_file(lock)?)
    }

    fn lock_file(&self, lock: SharedLock) -> Result<PathBuf> {
        self.store.prepare()?;
        let name = match lock {
            SharedLock::Landing => "landing",
            SharedLock::Blame => "blame",
            SharedLock::CheckStart => "check-start",
            SharedLock::Issues => "issues",
            SharedLock::Batch => "batch",
            SharedLock::Fetch => "fetch",
            SharedLock::Registry => "registry",
            SharedLock::Ports => "ports",
            SharedLock::Flakes => "flakes",
        };
        Ok(self.store.path("locks").join(name))
    }

    pub fn memory(&self) -> Memory<'_> {
        Memory {
            folder: self.store.path(""),
            lock_file: self.store.path("locks/memory"),
            cancel: self.cancel(),
        }
    }

    pub fn settings(&self, base: &Base) -> Result<Arc<Settings>> {
        let mut known = lock(&self.settings);
        if !known.contains_key(base) {
            known.insert(base.clone(), Arc::new(Settings::load(&self.repo, base)?));
        }
        Ok(known[base].clone())
    }

    /// Returns the settings of the default base, for operations that concern no particular job.
    pub fn default_settings(&self) -> Result<Arc<Settings>> {
        self.settings(&self.base(None)?)
    }

    /// Returns the base for a new job: `flag` if given, else the `base` setting, else the current
    /// branch. Inside a job's worktree, the default is that job's base.
    pub fn base(&self, flag: Option<&str>) -> Result<Base> {
        let base = if let Some(name) = flag {
            Base::parse(&self.repo, name)?
        } else if let Some(job) = self.job_here()? {
            job.base
        } else {
            self.base_seen_from(&self.repo.location.git_dir)?
        };
        if let Some(id) = base.branch().and_then(JobId::of_branch) {
            refuse!(
                "'{base}' is a job's branch, and jobs don't nest";
                "to build on that job, use '--after {id}'"
            );
        }
        Ok(base)
    }

    /// Returns the `base` setting, else the branch checked out in the worktree that owns `git_dir`.
    /// If that is a job's branch, the main checkout's branch is used instead.
    pub fn base_seen_from(&self, git_dir: &Path) -> Result<Base> {
        let mut here = Base::checked_out(&self.repo, git_dir)?;
        if here.branch().and_then(JobId::of_branch).is_some() {
            here = Base::checked_out(&self.repo, self.repo.common())?;
        }
        match &self.settings(&here)?.base {
            Some(name) if here.branch() != Some(name) => Base::parse(&self.repo, name),
            _ => Ok(here),
        }
    }

    /// Returns the job in whose worktree the command was started, if any.
    pub fn job_here(&self) -> Result<Option<Job>> {
        let location = &self.repo.location;
        let Some(here) = &location.here else {
            return Ok(None);
        };
        if location.git_dir == location.common {
            return Ok(None);
        }
        let is_here = |job: &Job| self.git_dir_of(job) == location.git_dir;
        // The folder is usually named after the job, which avoids reading every record.
        if let Ok(id) = files::name(here).parse()
            && let Some(job) = self.store.live(&id)?
            && is_here(&job)
        {
            return Ok(Some(job));
        }
        Ok(self.store.all_live()?.jobs.into_iter().find(is_here))
    }

    /// Returns the folder for this repository's check worktrees. The folder may not exist yet.
    pub fn pool_folder(&self, settings: &Settings) -> Result<PathBuf> {
        let home = self.repo.home();
        let hash = text::digest(files::path_bytes(self.repo.common()));
        let parent = match settings.check_dir.get()? {
            Some(chosen) => home.join(chosen),
            // Under `wrap`, checks may run on other machines, which must be able to reach the pool.
            None if !settings.wrap.get()?.is_empty() => home.join(".."),
            None => files::users_folder_in(Path::new("/var/tmp")),
        };
        Ok(parent.join(format!("{POOL_PREFIX}{}", &hash[..12])))
    }

    pub fn folder_of(&self, job: &Job) -> PathBuf {
        self.repo.home().join(&job.folder)
    }

    pub fn git_dir_of(&self, job: &Job) -> PathBuf {
        self.repo.common().join("worktrees").join(&job.git_dir_name)
    }

    /// Returns the job's worktree, at its original path or wherever `git worktree move` put it.
    /// Returns `None` if the worktree is missing, broken, or being added, removed or restored.
    pub fn worktree_of(&self, job: &Job) -> Result<Option<Worktree>> {
        if job.is_finished() || self.store.journal().has_job(&job.id) {
            return Ok(None);
        }
        if let Some(worktree) = self.repo.linked_worktree(&self.folder_of(job)) {
            return Ok(Some(worktree));
        }
        match self.repo.worktree_of(&self.git_dir_of(job)) {
            Some(moved) if self.is_on_branch(job, &moved)? => Ok(Some(moved)),
            _ => Ok(None),
        }
    }

    pub fn is_on_branch(&self, job: &Job, worktree: &Worktree) -> Result<bool> {
        self.repo.is_on_branch(worktree.git_dir(), &job.id.branch())
    }

    pub fn require_worktree(&self, job: &Job) -> Result<Worktree> {
        if let Some(worktree) = self.worktree_of(job)? {
            return Ok(worktree);
        }
        let id = &job.id;
        if !job.is_finished() && self.folder_of(job).exists() {
            refuse!(
                "the worktree of job '{id}' has lost its link to the repository";
                "'git agent doctor --fix' mends it"
            );
        }
        refuse!("job '{id}' has no worktree"; "'git agent restore {id}' brings it back")
    }

    /// Returns the job's worktree, or an error unless it is on the job's branch and that branch
    /// exists. Use this before committing.
    pub fn require_on_branch(&self, job: &Job) -> Result<Worktree> {
        let worktree = self.require_worktree(job)?;
        if !self.is_on_branch(job, &worktree)? {
            refuse!(
                "the worktree of job '{}' is not on its branch", job.id;
                "finish what is under way there, then: git -C {} switch {}",
                text::shell_quoted_path(worktree.root()), job.id.branch()
            );
        }
        job.require_last_commit(&self.repo)?;
        Ok(worktree)
    }

    /// Returns an error unless the job's worktree is clean and its tip is still `shown`. A person's
    /// decision applies only to the commit that they were shown.
    pub fn require_unchanged(&self, job: &Job, shown: &Oid) -> Result<()> {
        let is_dirty = self.require_worktree(job)?.is_dirty(&self.repo)?;
        if is_dirty || job.last_commit(&self.repo)?.as_ref() != Some(shown) {
            refuse!(
                "job '{}' differs from the commit that you were shown, so no decision was applied",
                job.id;
                "commit any changes in its worktree, and review it again: git agent review {}", job.id
            );
        }
        Ok(())
    }

    /// Returns the job's branch on a remote, if it was pushed by `git agent push` or by plain git.
    pub fn remote_branch_of(&self, job: &Job) -> Result<Option<Base>> {
        let branch_on = |remote: &str| Base::Remote {
            remote: remote.to_owned(),
            branch: job.id.branch(),
        };
        if let Some(pushed) = &job.pushed {
            return Ok(Some(branch_on(&pushed.remote)));
        }
        for remote in self.repo.config()?.remotes() {
            let branch = branch_on(remote);
            if self.shares_commits_with(job, &branch)? {
                return Ok(Some(branch));
            }
        }
        Ok(None)
    }

    /// Returns whether the remote branch shares a commit with the job that the base lacks. If not,
    /// the branch belongs to an earlier job that had the same id.
    fn shares_commits_with(&self, job: &Job, remote_branch: &Base) -> Result<bool> {
        let repo = &self.repo;
        let Some(theirs) = remote_branch.tip(repo)? else {
            return Ok(false);
        };
        let (Some(ours), Some(base)) = (job.last_commit(repo)?, job.base.tip(repo)?) else {
            return Ok(false);
        };
        match repo.merge_base(&theirs, &ours)? {
            Some(shared) => Ok(!repo.contains(&base, &shared)?),
            None => Ok(false),
        }
    }
}
