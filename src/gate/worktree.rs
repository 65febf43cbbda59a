//! The check worktree, where merges are built and checked out of everyone's way. It holds nobody's
//! work, and stays for its warm caches while any job has a worktree.

use std::path::{Path, PathBuf};

use super::Checked;
use crate::error::{Result, refuse};
use crate::files::{self, Lock};
use crate::git::{self, Base, Oid, Worktree, git};
use crate::job::{Project, SharedLock, Stage};
use crate::stage::StageContext;
use crate::workspace::submodules::{self, Which};
use crate::workspace::{self, ports, registry};

/// The id of the worktree that merges are checked in. No job can have it.
pub const LANDING: &str = ".landing";

pub struct CheckWorktree<'a> {
    project: &'a Project,
    lock: &'a Lock,
    base: Base,
    /// The worktree is opened when it is first needed.
    context: Option<StageContext<'a>>,
}

impl<'a> CheckWorktree<'a> {
    /// `lock` is the landing lock.
    pub fn for_landing(project: &'a Project, lock: &'a Lock, base: Base) -> Self {
        Self {
            project,
            lock,
            base,
            context: None,
        }
    }

    /// The worktree, with exactly `commit` in it.
    pub fn holding(&mut self, commit: &Oid) -> Result<&StageContext<'a>> {
        let context = match self.context.take() {
            Some(context) => context,
            None => self.open(commit)?,
        };
        // A merge that failed, or a hook, may have left something behind.
        if !context.holds(commit)? {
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

    pub fn check(&mut self, commit: &Oid) -> Result<Checked> {
        let context = self.holding(commit)?;
        submodules::update(context.project, &context.worktree, Which::All)?;
        // The checks are to see the commit, and not what `post-checkout` made of it.
        context.undo_edits(Stage::Check, commit)?;
        super::check(context, commit)
    }

    fn open(&self, commit: &Oid) -> Result<StageContext<'a>> {
        let project = self.project;
        let folder = project
            .settings(&self.base)?
            .worktree_dir
            .get()?
            .join(LANDING);
        let worktree = match project
            .repo
            .linked_worktree(&project.repo.home().join(&folder))
        {
            Some(worktree) if worktree.is_checked_out() => {
                git::clear_stale_locks(&worktree.lockable_files())?;
                worktree
            }
            _ => self.make(&folder, commit)?,
        };
        self.context_for(worktree)
    }

    /// `folder` starts at the main checkout, like a job's.
    fn make(&self, folder: &Path, commit: &Oid) -> Result<Worktree> {
        let project = self.project;
        remove_noted(project)?;
        let full_path = project.repo.home().join(folder);
        if git::is_checkout(&full_path) && project.repo.linked_worktree(&full_path).is_none() {
            refuse!(
                "'{}' belongs to another repository", full_path.display();
                "give each repository a worktree_dir of its own"
            );
        }
        files::write(&folder_note(project), files::bytes_of(folder))?;
        registry::discard_worktree(project, &full_path)?;
        let worktree = registry::add_worktree(project, &full_path, None, commit)?;
        registry::check_out_files(project, &worktree, commit, self.lock)?;
        Ok(worktree)
    }

    fn context_for(&self, worktree: Worktree) -> Result<StageContext<'a>> {
        let project = self.project;
        let records = project.store.path("landing");
        files::remove(&records.join("log"))?;
        let port_note = records.join("port");
        let last_port = files::read_line(&port_note)?.and_then(|port| port.parse().ok());
        let port = ports::assign(project, LANDING, last_port)?;
        files::write(&port_note, port.to_string())?;
        Ok(StageContext {
            project,
            settings: project.settings(&self.base)?,
            worktree,
            id: LANDING.to_owned(),
            branch: None,
            base: self.base.clone(),
            port,
            round: 1,
            lock: self.lock,
            records,
            refs: workspace::CHECK_WORKTREE_REFS.to_owned(),
        })
    }
}

/// Removes the check worktree once no job is left to land. The caller starts the sweeper.
pub fn close_if_idle(project: &Project) -> Result<()> {
    if !folder_note(project).exists() || !project.store.live_ids()?.is_empty() {
        return Ok(());
    }
    let Some(lock) = project.try_lock(SharedLock::Landing)? else {
        return Ok(());
    };
    if let Some(folder) = noted_folder(project)?
        && let Some(worktree) = project.repo.linked_worktree(&folder)
    {
        let base = project.base_seen_from(project.repo.common())?;
        let teardown = project.settings(&base)?.teardown.get().cloned();
        if teardown.is_ok_and(|commands| !commands.is_empty()) {
            let landing = CheckWorktree::for_landing(project, &lock, base);
            workspace::teardown(&landing.context_for(worktree)?);
        }
    }
    remove_noted(project)
}

/// Says where the worktree is, from before it is made until it is gone.
fn folder_note(project: &Project) -> PathBuf {
    project.store.path("landing/folder")
}

/// A note that a power cut emptied or cut short names some other folder, such as the repository.
fn noted_folder(project: &Project) -> Result<Option<PathBuf>> {
    let noted = files::path_of(&files::read(&folder_note(project))?.unwrap_or_default());
    if !noted.ends_with(LANDING) {
        return Ok(None);
    }
    Ok(Some(project.repo.home().join(noted)))
}

/// The note's word is not enough: the folder must be a worktree of this repository, or be gone.
fn remove_noted(project: &Project) -> Result<()> {
    if let Some(folder) = noted_folder(project)?
        && (project.repo.linked_worktree(&folder).is_some() || !files::occupied(&folder))
    {
        registry::discard_worktree(project, &folder)?;
    }
    files::remove(&folder_note(project))
}
