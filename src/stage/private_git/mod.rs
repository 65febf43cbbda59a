//! A git directory of its own for each stage.
//!
//! While a stage runs, its worktree's `.git` file points at a private repository that borrows the
//! real one's objects. The stage can do anything there. Its branch, its index and an unfinished
//! merge or rebase are copied back, and nothing else in the real repository changes.
//!
//! The private repository's config and hooks belong to the stage, so git-agent never runs git in
//! it. It only reads files from it.

mod config;
mod copy_back;
mod create;
mod objects;
mod save_aside;

use std::path::{Path, PathBuf};

use super::signing;
use crate::cancel::Interrupted;
use crate::error::{Report, Result};
use crate::files::{self, Lock};
use crate::git::{self, Oid, Worktree};
use crate::job::{Event, Job, Project};
use crate::process::TimedOut;

/// The files of a worktree's git directory that a stage gets a copy of, and gives back.
const STATE_FILES: [&str; 13] = [
    "index",
    "logs/HEAD",
    "AUTO_MERGE",
    "CHERRY_PICK_HEAD",
    "MERGE_HEAD",
    "MERGE_MODE",
    "MERGE_MSG",
    "ORIG_HEAD",
    "REBASE_HEAD",
    "REVERT_HEAD",
    "rebase-apply",
    "rebase-merge",
    "sequencer",
];

/// The private git directory of one worktree, whether or not it exists now.
pub struct PrivateGit<'a> {
    pub project: &'a Project,
    /// The worktree's real git directory.
    pub real: PathBuf,
    /// The one branch that comes back. A check worktree has none.
    pub branch: Option<String>,
    /// The prefix of the refs that the stage's other commits are saved under.
    pub refs: String,
    /// The folder of the worktree's log, where a damaged private git directory is kept.
    pub records: PathBuf,
    /// Whom events are about.
    pub subject: String,
}

impl<'a> PrivateGit<'a> {
    pub fn of_job(project: &'a Project, job: &Job) -> Self {
        Self {
            project,
            real: project.git_dir_of(job),
            branch: Some(job.id.branch()),
            refs: job.refs(),
            records: project.store.live_dir(&job.id),
            subject: job.id.to_string(),
        }
    }

    /// The git directory that the stage uses, and may write.
    pub fn git_dir(&self) -> PathBuf {
        git::private_git_dir(&self.real)
    }

    /// Holds the git directory, and git-agent's notes about it, which the stage can't write.
    fn folder(&self) -> PathBuf {
        let mut folder = self.git_dir();
        folder.pop();
        folder
    }

    /// Names the commit that the stage began at. The private repository is complete once this file
    /// exists.
    fn start_note(&self) -> PathBuf {
        self.folder().join("start")
    }

    /// Names the commit at which the real and the private branch last agreed.
    fn agreed_note(&self) -> PathBuf {
        self.folder().join("agreed")
    }

    pub fn exists(&self) -> bool {
        self.folder().exists()
    }

    /// Copying back takes turns, since `show` and `diff` do it too. None if the stage is over.
    fn lock(&self) -> Result<Option<Lock>> {
        Lock::wait_for_folder(&self.folder(), self.project.cancel())
    }

    /// A value that changes whenever the stage commits, stages a file or moves HEAD.
    pub fn last_change(&self) -> Option<(i64, i64)> {
        let mut names = vec!["HEAD".to_owned(), "index".to_owned()];
        names.extend(self.branch.as_deref().map(git::heads));
        let git_dir = self.git_dir();
        let times = names
            .iter()
            .map(|name| files::changed_at(&git_dir.join(name)));
        times.max().flatten()
    }

    /// Copies back what a running stage has done so far.
    pub fn follow(&self) -> Result<()> {
        match self.lock()? {
            Some(_lock) if self.start_note().exists() => self.copy_back(),
            _ => Ok(()),
        }
    }

    /// Copies back the stage's work, links the worktree at `root` to its real git directory again,
    /// and deletes the private one. Returns the commits that the stage made.
    pub fn close(&self, root: Option<&Path>) -> Result<Vec<Oid>> {
        let Some(_lock) = self.lock()? else {
            return Ok(Vec::new());
        };
        let made = self.take_work();
        if let Err(error) = &made
            && (error.is::<Interrupted>() || error.is::<TimedOut>())
        {
            // Nothing is damaged, and the next command tries again.
            return made;
        }
        if let Some(root) = root
            && root.is_dir()
        {
            self.relink(root)?;
        }
        match made {
            Ok(made) => {
                // Without this note, a folder that is half deleted is not read again.
                files::remove(&self.start_note())?;
                files::remove(&self.folder())?;
                Ok(made)
            }
            Err(error) => {
                self.keep_damaged(&error)?;
                Ok(Vec::new())
            }
        }
    }

    /// Links a check worktree to its real git directory again, and takes nothing back. A check could
    /// otherwise hide an edit from the next one, by a mark in the index.
    pub fn discard(&self, root: &Path) -> Result<()> {
        if root.is_dir() {
            files::remove(&root.join(".git"))?;
            Worktree::point_at(root, &self.real)?;
        }
        files::remove(&self.folder())
    }

    /// Closes a private git directory that a killed command has left.
    pub fn recover(&self) -> Result<()> {
        if !self.exists() {
            return Ok(());
        }
        let dot_git = git::pointer(&self.real.join("gitdir"), "");
        let root = dot_git.as_deref().and_then(Path::parent);
        // In a copy of the repository, that folder still belongs to the original.
        let root = root.filter(|root| {
            !git::is_checkout(root)
                || root.join(".git").is_dir()
                || self.project.repo.linked_worktree(root).is_some()
        });
        self.close(root)?;
        Ok(())
    }

    fn take_work(&self) -> Result<Vec<Oid>> {
        let Some(start) = files::read(&self.start_note())? else {
            return Ok(Vec::new());
        };
        self.copy_back()?;
        let made = self.save_other_commits(Oid::parse(start).as_ref())?;
        signing::note_unsigned(&self.project.repo, &self.real, &made)?;
        Ok(made)
    }

    fn relink(&self, root: &Path) -> Result<()> {
        let dot_git = root.join(".git");
        // The stage has put a repository of its own in place of the link.
        if dot_git.is_dir() && !dot_git.is_symlink() {
            self.keep(&dot_git, "replaced-git")?;
        }
        Worktree::point_at(root, &self.real)
    }

    fn keep_damaged(&self, error: &Report) -> Result<()> {
        let kept = self.keep(&self.folder(), "damaged-git")?;
        self.project.emit(Event::PrivateGitDamaged {
            worktree: &self.subject,
            error,
            kept: &kept,
        });
        Ok(())
    }

    /// Moves a folder to the worktree's records, and returns its new path.
    fn keep(&self, folder: &Path, name: &str) -> Result<PathBuf> {
        let kept = self.records.join(aside_name(name));
        if files::rename(folder, &kept).is_err() {
            files::Copier::new().tree(folder, &kept)?;
            files::remove(folder)?;
        }
        Ok(kept)
    }
}

/// A new name for something that is saved aside, as a ref or as a folder.
pub(super) fn aside_name(what: impl std::fmt::Display) -> String {
    format!("aside/{}-{what}", jiff::Timestamp::now().as_millisecond())
}

/// The state files that a git directory may have, with the parts of a split index.
fn state_files(git_dir: &Path) -> Result<Vec<PathBuf>> {
    let mut names = Vec::new();
    for path in files::children(git_dir)? {
        if files::name(&path).starts_with("sharedindex.") {
            names.push(files::name(&path).into());
        }
    }
    names.extend(STATE_FILES.map(PathBuf::from));
    Ok(names)
}
