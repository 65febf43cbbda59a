//! One slot of the pool: locking the slot, creating its worktree, and checking out a commit there.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::setup_record::SetupRecord;
use crate::cancel::{Interrupted, TICK};
use crate::config::Settings;
use crate::error::{AtPath, Result, refuse};
use crate::files::{self, Lock};
use crate::git::{self, Base, Location, Oid, Worktree, git};
use crate::provision::ports;
use crate::saved;
use crate::stage::{self, StageContext};
use crate::store::{self, Project};
use crate::worktree::registry;

/// The job, landing or check of the base that is using a slot, with its settings and log folder.
pub struct SlotUser {
    pub settings: Arc<Settings>,
    pub base: Base,
    /// The name that identifies this user in events, such as a job's id.
    pub subject: String,
    /// The folder that contains the log.
    pub records: PathBuf,
    pub round: u32,
    /// The prefix of the refs that a check's edits are saved under.
    pub refs: String,
}

impl SlotUser {
    /// Describes a user that is not a single job, such as a landing or a check of the base.
    pub fn without_job(
        settings: Arc<Settings>,
        base: Base,
        subject: &str,
        records: PathBuf,
    ) -> Self {
        Self {
            settings,
            base,
            subject: subject.to_owned(),
            records,
            round: 1,
            refs: saved::CHECK_WORKTREE_REFS.to_owned(),
        }
    }
}

/// Exclusive use of one check worktree. The worktree is created when it is first needed.
pub struct PoolSlot<'a> {
    pub(super) project: &'a Project,
    /// `_check1`, `_check2` and so on. No job can have such an id.
    pub(super) id: String,
    lock: Lock,
    user: SlotUser,
    worktree: Option<Worktree>,
    /// The record of what `setup` made in the worktree. `None` until `setup` has succeeded.
    pub(super) setup: Option<SetupRecord>,
    pub(super) port: u16,
}

impl<'a> PoolSlot<'a> {
    /// Waits for a free slot and locks it. Takes the lowest-numbered free slot, so that no more
    /// worktrees are created than are needed at once.
    pub fn take(project: &'a Project, pool_size: u32, user: SlotUser) -> Result<Self> {
        loop {
            for id in (1..=pool_size).map(|number| format!("_check{number}")) {
                if let Some(lock) = Self::try_lock(project, &id)? {
                    return Ok(Self::new(project, id, lock, user));
                }
            }
            project.cancel().check()?;
            std::thread::sleep(TICK / 4);
        }
    }

    pub(super) fn try_lock(project: &Project, id: &str) -> Result<Option<Lock>> {
        Lock::try_take(&project.store.path("locks").join(id))
    }

    pub(super) fn new(project: &'a Project, id: String, lock: Lock, user: SlotUser) -> Self {
        Self {
            project,
            id,
            lock,
            user,
            worktree: None,
            setup: None,
            port: 0,
        }
    }

    pub fn settings(&self) -> Arc<Settings> {
        self.user.settings.clone()
    }

    pub(super) fn base(&self) -> &Base {
        &self.user.base
    }

    pub fn subject(&self) -> &str {
        &self.user.subject
    }

    pub(super) fn git_dir(&self) -> PathBuf {
        self.project
            .repo
            .common()
            .join(Location::POOL)
            .join(&self.id)
    }

    pub fn was_made_by_setup(&self, path: &Path) -> bool {
        self.setup.as_ref().is_some_and(|setup| setup.has(path))
    }

    /// Deletes the record of `setup`, which forces `setup` to run before the next check.
    pub fn forget_setup(&mut self) -> Result<()> {
        self.setup = None;
        SetupRecord::remove(&self.git_dir())
    }

    /// Checks out `commit`, opening or creating the worktree if necessary, and returns the context.
    /// Git rewrites every tracked file that has been touched since the last checkout.
    pub fn at_commit(&mut self, commit: &Oid) -> Result<StageContext<'_>> {
        let worktree = match self.worktree.take() {
            Some(worktree) => self.check_out(worktree, commit)?,
            None => self.open(commit)?,
        };
        self.worktree = Some(worktree.clone());
        Ok(self.context(worktree))
    }

    /// Returns the worktree's context without checking anything out. Returns an error if this
    /// slot has not checked out a commit yet.
    pub fn current(&self) -> Result<StageContext<'_>> {
        match &self.worktree {
            Some(worktree) => Ok(self.context(worktree.clone())),
            None => refuse!("the check worktree {} is not open", self.id),
        }
    }

    fn open(&mut self, commit: &Oid) -> Result<Worktree> {
        let Some(worktree) = self.find()? else {
            return self.create_worktree(commit);
        };
        git::clear_stale_locks(&worktree.lockable_files())?;
        self.context(worktree.clone())
            .private_git()
            .discard(worktree.root())?;
        self.setup = SetupRecord::read(&self.git_dir())?;
        self.port = match &self.setup {
            // Keep the port, since a service that `setup` started may be listening on it.
            Some(setup) => setup.port,
            None => ports::assign(self.project, &self.id, None)?,
        };
        self.check_out(worktree, commit)
    }

    /// Returns the slot's worktree if it exists in the expected folder and is fully checked out.
    pub(super) fn find(&self) -> Result<Option<Worktree>> {
        let found = self.project.repo.worktree_of(&self.git_dir());
        let folder = self.folder()?;
        Ok(found.filter(|worktree| worktree.root() == folder && worktree.is_checked_out()))
    }

    /// Returns the path for the slot's worktree, creating the pool's folder if necessary.
    fn folder(&self) -> Result<PathBuf> {
        let project = self.project;
        let settings = &self.user.settings;
        let pool = project.pool_folder(settings)?;
        let is_in_default_place =
            settings.check_dir.get()?.is_none() && settings.wrap.get()?.is_empty();
        if let Some(shared) = pool.parent().filter(|_| is_in_default_place) {
            files::make_private_folder(shared, "check_dir")?;
        }
        let pool = files::make_private_folder(&pool, "check_dir")?;
        let home = project.repo.home();
        if pool.starts_with(home) && home != files::home() {
            files::remove(&pool)?;
            refuse!(
                "check_dir is inside the checkout, where a check could find your files";
                "name a folder outside it"
            );
        }
        let owner = pool.join(OWNER_LINK);
        // Another slot may be creating the symlink at the same time.
        if !owner.is_symlink() && symlink(project.repo.common(), &owner).is_err() {
            owner.read_link().at(&owner)?;
        }
        Ok(pool.join(stage::unique_name(project, &self.id)))
    }

    /// Checks out `commit`. If that fails, the worktree is taken to be damaged and is recreated.
    fn check_out(&mut self, worktree: Worktree, commit: &Oid) -> Result<Worktree> {
        let checkout = git!(
            worktree, "checkout", "--quiet", "--force", "--detach", commit
        )
        .config("core.trustCTime", "true")
        .config("core.checkStat", "default")
        .holding(&self.lock);
        match checkout.run() {
            Ok(()) => Ok(worktree),
            Err(error) if error.is::<Interrupted>() => Err(error),
            Err(_) => self.create_worktree(commit),
        }
    }

    fn create_worktree(&mut self, commit: &Oid) -> Result<Worktree> {
        let project = self.project;

        let (folder, git_dir) = (self.folder()?, self.git_dir());
        self.setup = None;
        self.discard(&folder)?;
        let worktree = registry::add_unlisted_worktree(project, &folder, &git_dir, commit)?;
        self.port = ports::assign(project, &self.id, None)?;
        registry::check_out_files(&self.context(worktree.clone()))?;
        Ok(worktree)
    }

    /// Throws away the worktree at `folder`, and this slot's git directory.
    pub(super) fn discard(&self, folder: &Path) -> Result<()> {
        let git_dir = self.git_dir();
        registry::discard_worktree(self.project, folder)?;
        if let Some(private) = git::private_git_dir(&git_dir).parent() {
            store::move_to_garbage(self.project, private)?;
        }
        store::move_to_garbage(self.project, &git_dir)
    }

    pub(super) fn context(&self, worktree: Worktree) -> StageContext<'_> {
        StageContext {
            project: self.project,
            settings: self.user.settings.clone(),
            worktree,
            id: self.id.clone(),
            event_subject: self.user.subject.clone(),
            branch: None,
            base: self.user.base.clone(),
            port: self.port,
            round: self.user.round,
            lock: &self.lock,
            records_dir: self.user.records.clone(),
            ref_prefix: self.user.refs.clone(),
        }
    }
}

/// The name that events use in place of a job's id when the base is checked by itself.
pub const BASE_SUBJECT: &str = "(the base)";

/// The name of the symlink in a pool's folder that points to the repository which owns the pool.
pub(super) const OWNER_LINK: &str = "repository";

pub(super) fn teardown_user(project: &Project) -> Result<SlotUser> {
    let base = project.base_seen_from(project.repo.common())?;
    let settings = project.settings(&base)?;
    let records = project.store.path("base-checks");
    Ok(SlotUser::without_job(settings, base, BASE_SUBJECT, records))
}
