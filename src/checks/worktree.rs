//! Check worktrees, where a commit is checked with nothing else about. One is for merges, and the
//! rest are lent to jobs. They hold nobody's work, and stay for their warm caches while any job has
//! a worktree.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::inventory::Inventory;
use super::{Checked, Exam, provision, strays};
use crate::cancel::TICK;
use crate::config::Settings;
use crate::error::{Result, refuse};
use crate::files::{self, Lock};
use crate::git::{self, Base, Oid, Worktree, git};
use crate::guard::Rights;
use crate::job::{CheckRecord, Project, SharedLock, Stage};
use crate::stage::{Completion, StageContext};
use crate::workspace::submodules::{self, Which};
use crate::workspace::{self, ports, registry};

/// The id of the worktree that merges are checked in. No job can have it.
pub const LANDING: &str = ".landing";

/// The sole use of one of the worktrees that are lent to jobs.
pub struct Seat {
    id: String,
    lock: Lock,
}

impl Seat {
    /// Waits for the first that is free, so that no more are made than are needed at once.
    pub fn take(project: &Project, settings: &Settings) -> Result<Self> {
        loop {
            for number in 1..=settings.jobs {
                if let Some(seat) = Self::try_take(project, &format!("_check{number}"))? {
                    return Ok(seat);
                }
            }
            project.cancel().check()?;
            std::thread::sleep(TICK);
        }
    }

    fn try_take(project: &Project, id: &str) -> Result<Option<Self>> {
        let lock = Lock::try_take(&project.store.path("locks").join(id))?;
        Ok(lock.map(|lock| Self {
            id: id.to_owned(),
            lock,
        }))
    }
}

pub struct CheckWorktree<'a> {
    place: Place<'a>,
    lock: &'a Lock,
    base: Base,
    settings: Arc<Settings>,
    /// The job that it is lent to, whose log it writes in.
    borrower: Option<&'a StageContext<'a>>,
    /// The worktree is opened when it is first needed.
    context: Option<StageContext<'a>>,
}

impl<'a> CheckWorktree<'a> {
    /// `lock` is the landing lock.
    pub fn for_landing(project: &'a Project, lock: &'a Lock, base: Base) -> Result<Self> {
        Ok(Self {
            place: Place {
                project,
                id: LANDING,
            },
            lock,
            settings: project.settings(&base)?,
            base,
            borrower: None,
            context: None,
        })
    }

    pub(super) fn seated(project: &'a Project, seat: &'a Seat, base: Base) -> Result<Self> {
        Ok(Self {
            place: Place {
                project,
                id: &seat.id,
            },
            ..Self::for_landing(project, &seat.lock, base)?
        })
    }

    pub fn lent(borrower: &'a StageContext<'a>, seat: &'a Seat) -> Self {
        Self {
            place: Place {
                project: borrower.project,
                id: &seat.id,
            },
            lock: &seat.lock,
            base: borrower.base.clone(),
            settings: borrower.settings.clone(),
            borrower: Some(borrower),
            context: None,
        }
    }

    pub(super) fn with_settings(self, settings: Settings) -> Self {
        let settings = Arc::new(settings);
        Self { settings, ..self }
    }

    /// Has the next check provision the worktree afresh.
    pub(super) fn forget_setup(&mut self, commit: &Oid) -> Result<()> {
        files::remove(&workspace::provisioned_mark(
            self.holding(commit)?.worktree.git_dir(),
        ))
    }

    /// The worktree, with `commit` in it and nothing that git would list.
    pub fn holding(&mut self, commit: &Oid) -> Result<&StageContext<'a>> {
        let context = match self.context.take() {
            Some(context) => context,
            None => self.open(commit)?,
        };
        if !context.holds(commit)? {
            // A merge that failed, or a hook, may have left something behind.
            for change in context.worktree.changes_if_dirty(&context.project.repo)? {
                if change.is_untracked() {
                    files::remove_litter(&context.root().join(change.path))?;
                }
            }
            git!(
                context.worktree,
                "checkout",
                "--quiet",
                "--force",
                "--detach",
                commit
            )
            .holding(self.lock)
            .run()?;
            git!(context.worktree, "clean", "-qffd")
                .holding(self.lock)
                .run()?;
        }
        Ok(self.context.insert(context))
    }

    /// `announce` is called only if the checks have to run.
    pub fn recall_or_check(
        &mut self,
        exam: &Exam,
        commit: &Oid,
        announce: impl FnOnce(),
    ) -> Result<Checked> {
        if let Some(known) = exam.recall(self.place.project, commit)? {
            return Ok(known);
        }
        announce();
        Ok(self.check(exam, commit)?.0)
    }

    /// Runs the checks, whatever is known of the commit.
    pub fn check(&mut self, exam: &Exam, commit: &Oid) -> Result<(Checked, Vec<CheckRecord>)> {
        let project = self.place.project;
        if needs_setup_on_base(self.freshly_holding(commit)?)? {
            let base = self.base.require_tip(&project.repo)?;
            // If this fails, the commit may be what mends it.
            let _ = provision(self.freshly_holding(&base)?, None)?;
            self.freshly_holding(commit)?;
        }
        let context = self.holding(commit)?;
        if let Completion::Failed(finding) = provision(context, None)? {
            return Ok((Checked::SetupFailed(finding), Vec::new()));
        }
        let (checked, records) = exam.run(context, commit)?;
        exam.remember(project, commit, &checked)?;
        Ok((checked, records))
    }

    fn freshly_holding(&mut self, commit: &Oid) -> Result<&StageContext<'a>> {
        let context = self.holding(commit)?;
        submodules::update(context.project, &context.worktree, Which::All)?;
        make_fresh(context, commit)?;
        // The checks are to see the commit, and not what `post-checkout` made of it.
        context.undo_edits(Stage::Check, commit)?;
        Ok(context)
    }

    fn open(&self, commit: &Oid) -> Result<StageContext<'a>> {
        let repo = &self.place.project.repo;
        let folder = self
            .settings
            .worktree_dir
            .get()?
            .join(self.place.folder_name());
        match repo.linked_worktree(&repo.home().join(&folder)) {
            Some(worktree) if worktree.is_checked_out() => {
                git::clear_stale_locks(&worktree.lockable_files())?;
                let context = self.context_for(worktree)?;
                context.private_git().recover()?;
                Ok(context)
            }
            _ => self.make(&folder, commit),
        }
    }

    /// `folder` starts at the main checkout, like a job's.
    fn make(&self, folder: &Path, commit: &Oid) -> Result<StageContext<'a>> {
        let project = self.place.project;
        let full_path = project.repo.home().join(folder);
        let is_ours = self.place.noted_folder()?.as_ref() == Some(&full_path)
            || project.repo.linked_worktree(&full_path).is_some();
        let is_taken = files::occupied(&full_path) && !files::is_empty_folder(&full_path)?;
        let is_anothers =
            git::is_checkout(&full_path) && project.repo.linked_worktree(&full_path).is_none();
        if is_anothers {
            refuse!(
                "'{}' belongs to another repository", full_path.display();
                "give each repository a worktree_dir of its own"
            );
        }
        // After the repository was moved or copied, its `.git` file is all that tells.
        if is_taken && !is_ours && !full_path.join(".git").is_file() {
            refuse!(
                "'{}' is in the way of a worktree for checks", full_path.display();
                "move it away"
            );
        }
        self.place.remove_noted()?;
        files::write(&self.place.folder_note(), files::bytes_of(folder))?;
        registry::discard_worktree(project, &full_path)?;
        let worktree = registry::add_worktree(project, &full_path, None, commit)?;
        let context = self.context_for(worktree)?;
        registry::check_out_files(&context, None, commit)?;
        Ok(context)
    }

    fn context_for(&self, worktree: Worktree) -> Result<StageContext<'a>> {
        let Place { project, id } = self.place;
        let records = self.place.records();
        files::remove(&records.join("log"))?;
        let port_note = records.join("port");
        let last_port = files::read_line(&port_note)?.and_then(|port| port.parse().ok());
        let port = ports::assign(project, id, last_port)?;
        files::write(&port_note, port.to_string())?;
        let mut context = StageContext {
            project,
            settings: self.settings.clone(),
            worktree,
            id: id.to_owned(),
            subject: id.to_owned(),
            branch: None,
            base: self.base.clone(),
            port,
            round: 1,
            lock: self.lock,
            records,
            refs: workspace::CHECK_WORKTREE_REFS.to_owned(),
        };
        if let Some(borrower) = self.borrower {
            context.subject = borrower.subject.clone();
            context.records = borrower.records.clone();
            context.round = borrower.round;
        }
        Ok(context)
    }
}

/// Whether `setup` is due, and would run without the user's credentials on the commit in hand. On
/// the base it has them, and can install private dependencies.
fn needs_setup_on_base(context: &StageContext) -> Result<bool> {
    Ok(context.settings.is_guarded()
        && !context.settings.setup.get()?.is_empty()
        && !workspace::provisioned_mark(context.worktree.git_dir()).exists()
        && context.setup_rights(None)? != Rights::Users)
}

/// Leaves the commit, caches, and what provisioning made if that is all as a new one would make it.
fn make_fresh(context: &StageContext, commit: &Oid) -> Result<()> {
    let worktree = &context.worktree;
    let mark = workspace::provisioned_mark(worktree.git_dir());
    let found = strays::find(context)?;
    strays::clear(context, &found)?;
    let is_as_new = if mark.exists() {
        found.spoiled.is_empty() && found.altered.is_empty() && !provision::is_outdated(context)?
    } else {
        found.is_empty() && !Inventory::exists(worktree)
    };
    if is_as_new {
        return Ok(());
    }

    files::remove(&mark)?;
    Inventory::forget(worktree)?;
    strays::clear(context, &strays::find(context)?)?;
    submodules::update(context.project, worktree, Which::All)?;
    registry::finish_checkout(context, None, commit)
}

/// Where one check worktree and its notes are.
#[derive(Clone, Copy)]
struct Place<'a> {
    project: &'a Project,
    id: &'a str,
}

impl Place<'_> {
    /// Some tools refuse to work under a folder whose name starts with a dot.
    fn folder_name(self) -> String {
        self.id.replace('.', "_")
    }

    fn records(self) -> PathBuf {
        if self.id == LANDING {
            self.project.store.path("landing")
        } else {
            self.project.store.path("checks").join(self.id)
        }
    }

    /// Says where the worktree is, from before it is made until it is gone.
    fn folder_note(self) -> PathBuf {
        self.records().join("folder")
    }

    /// A note that a power cut emptied or cut short names some other folder, such as the
    /// repository, and then the usual place is looked at.
    fn noted_folder(self) -> Result<Option<PathBuf>> {
        let Some(noted) = files::read(&self.folder_note())? else {
            return Ok(None);
        };
        let mut folder = files::path_of(&noted);
        // Format 1 named the folder by the id itself.
        if !folder.ends_with(self.folder_name()) && !folder.ends_with(self.id) {
            folder = self
                .project
                .own_settings()?
                .worktree_dir
                .get()?
                .join(self.folder_name());
        }
        Ok(Some(self.project.repo.home().join(folder)))
    }

    /// The note's word is not enough: the folder must be a worktree of this repository, or be gone.
    fn remove_noted(self) -> Result<()> {
        if let Some(folder) = self.noted_folder()?
            && (self.project.repo.linked_worktree(&folder).is_some() || !files::occupied(&folder))
        {
            registry::discard_worktree(self.project, &folder)?;
        }
        files::remove(&self.folder_note())
    }

    fn close(self, lock: &Lock) -> Result<()> {
        let project = self.project;
        if let Some(folder) = self.noted_folder()?
            && let Some(worktree) = project.repo.linked_worktree(&folder)
        {
            let base = project.base_seen_from(project.repo.common())?;
            let closing = CheckWorktree {
                place: self,
                ..CheckWorktree::for_landing(project, lock, base)?
            };
            // The log of the last merge is still wanted.
            if closing
                .settings
                .teardown
                .get()
                .is_ok_and(|commands| !commands.is_empty())
            {
                workspace::teardown(&closing.context_for(worktree)?, None);
            } else {
                workspace::discard_scratch_files(project, &worktree, self.id)?;
            }
        }
        self.remove_noted()
    }
}

/// Removes the check worktrees once no job is left. The caller starts the sweeper.
pub fn close_if_idle(project: &Project) -> Result<()> {
    if !project.store.live_ids()?.is_empty() {
        return Ok(());
    }
    let landing = Place {
        project,
        id: LANDING,
    };
    if landing.folder_note().exists()
        && let Some(lock) = project.try_lock(SharedLock::Landing)?
    {
        landing.close(&lock)?;
    }
    for records in files::children(&project.store.path("checks"))? {
        let place = Place {
            project,
            id: files::name(&records),
        };
        if place.folder_note().exists()
            && let Some(seat) = Seat::try_take(project, place.id)?
        {
            place.close(&seat.lock)?;
        }
    }
    Ok(())
}
