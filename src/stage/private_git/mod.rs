//! A private git directory for each stage.
//!
//! While a stage runs, its worktree's `.git` file points at a private repository that borrows the
//! real repository's objects. The stage can do anything there. Its branch, its index and any
//! unfinished merge or rebase are copied back, and its other commits are saved under git-agent's
//! own refs. Nothing else in the real repository changes.
//!
//! The stage controls the private repository's config and hooks, so git-agent never runs git in
//! that repository, and only reads files from it.

mod config;
mod copy_back;
mod create;
mod objects;
mod stray_commits;

use std::path::{Path, PathBuf};

use super::signing;
use crate::cancel::Interrupted;
use crate::error::{Report, Result};
use crate::files::{self, Lock};
use crate::git::{self, Oid, Worktree};
use crate::job::Job;
use crate::process::TimedOut;
use crate::store::{Event, Project};

/// The files of a worktree's git directory that are copied to the private one, and back again.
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
    pub real_git_dir: PathBuf,
    /// The only branch that is copied back. `None` for a check worktree.
    pub branch: Option<String>,
    /// The prefix of the refs for saving the stage's stashes, and commits that are not on the
    /// branch.
    pub ref_prefix: String,
    /// The folder of the worktree's log, where a damaged private git directory is kept.
    pub records_dir: PathBuf,
    /// The name that events about this worktree are reported under.
    pub event_subject: String,
}

impl<'a> PrivateGit<'a> {
    pub fn of_job(project: &'a Project, job: &Job) -> Self {
        Self {
            project,
            real_git_dir: project.git_dir_of(job),
            branch: Some(job.id.branch()),
            ref_prefix: job.ref_prefix(),
            records_dir: project.store.live_dir(&job.id),
            event_subject: job.id.to_string(),
        }
    }

    /// The git directory that the stage uses, and may write.
    pub fn git_dir(&self) -> PathBuf {
        git::private_git_dir(&self.real_git_dir)
    }

    /// Returns the folder that contains the private git directory and git-agent's marker files. The
    /// stage can't write the marker files.
    fn folder(&self) -> PathBuf {
        let mut folder = self.git_dir();
        folder.pop();
        folder
    }

    /// Returns the path of the marker file that names the commit at which the stage began. The
    /// private repository is complete once this file exists.
    fn start_marker(&self) -> PathBuf {
        self.folder().join("start")
    }

    /// Returns the path of the marker file that names the commit at which the real branch and the
    /// private branch were last in sync.
    fn synced_tip_marker(&self) -> PathBuf {
        self.folder().join("agreed")
    }

    pub fn exists(&self) -> bool {
        self.folder().exists()
    }

    /// Waits for the lock on copying back, which `show` and `diff` also do. Returns `None` if the
    /// stage is over and its folder is gone.
    fn lock(&self) -> Result<Option<Lock>> {
        Lock::wait_for_folder(&self.folder(), self.project.cancel())
    }

    /// Returns a timestamp that changes whenever the stage commits, updates the index or moves
    /// HEAD.
    pub fn last_change(&self) -> Option<(i64, i64)> {
        let mut names = vec!["HEAD".to_owned(), "index".to_owned()];
        names.extend(self.branch.as_deref().map(git::branch_ref));
        let git_dir = self.git_dir();
        let times = names
            .iter()
            .map(|name| files::changed_at(&git_dir.join(name)));
        times.max().flatten()
    }

    /// Copies back what a running stage has done so far.
    pub fn sync_running_stage(&self) -> Result<()> {
        match self.lock()? {
            Some(_lock) if self.start_marker().exists() => self.copy_back(),
            _ => Ok(()),
        }
    }

    /// Copies back the stage's work, links the worktree at `root` to its real git directory again,
    /// and deletes the private one. Returns the commits that the stage made. If the work can't be
    /// read, the private directory is moved beside the log and reported as damaged.
    pub fn close(&self, root: Option<&Path>) -> Result<Vec<Oid>> {
        let Some(_lock) = self.lock()? else {
            return Ok(Vec::new());
        };
        let made = self.import_work();
        if let Err(error) = &made
            && (error.is::<Interrupted>() || error.is::<TimedOut>())
        {
            // An interruption or a timeout is not damage, so the directory is left in place for the
            // next command to retry.
            return made;
        }
        if let Some(root) = root
            && root.is_dir()
        {
            self.relink(root)?;
        }
        match made {
            Ok(made) => {
                // The start marker is removed first, so that a half-deleted folder is never read
                // again.
                files::remove(&self.start_marker())?;
                files::remove(&self.folder())?;
                Ok(made)
            }
            Err(error) => {
                self.keep_damaged(&error)?;
                Ok(Vec::new())
            }
        }
    }

    /// Links a check worktree to its real git directory again, and copies nothing back. Otherwise a
    /// check could hide an edit from the next check with an index flag such as `assume-unchanged`.
    pub fn discard(&self, root: &Path) -> Result<()> {
        if root.is_dir() {
            files::remove(&root.join(".git"))?;
            Worktree::write_dot_git(root, &self.real_git_dir)?;
        }
        files::remove(&self.folder())
    }

    /// Closes the private git directory if a killed git-agent command has left one behind.
    pub fn recover(&self) -> Result<()> {
        if !self.exists() {
            return Ok(());
        }
        let dot_git = git::read_path_file(&self.real_git_dir.join("gitdir"), "");
        let root = dot_git.as_deref().and_then(Path::parent);
        // In a copy of the repository, the recorded worktree still belongs to the original, and
        // must not be relinked.
        let root = root.filter(|root| {
            !git::is_checkout(root)
                || root.join(".git").is_dir()
                || self.project.repo.linked_worktree(root).is_some()
        });
        self.close(root)?;
        Ok(())
    }

    fn import_work(&self) -> Result<Vec<Oid>> {
        let Some(start) = files::read(&self.start_marker())? else {
            return Ok(Vec::new());
        };
        self.copy_back()?;
        let made = self.save_other_commits(Oid::parse(start).as_ref())?;
        signing::record_unsigned(&self.project.repo, &self.real_git_dir, &made)?;
        Ok(made)
    }

    fn relink(&self, root: &Path) -> Result<()> {
        let dot_git = root.join(".git");
        // If the stage has replaced the `.git` file with a repository, that repository is kept.
        if dot_git.is_dir() && !dot_git.is_symlink() {
            self.move_to_records(&dot_git, "replaced-git")?;
        }
        Worktree::write_dot_git(root, &self.real_git_dir)
    }

    fn keep_damaged(&self, error: &Report) -> Result<()> {
        let kept = self.move_to_records(&self.folder(), "damaged-git")?;
        self.project.emit(Event::PrivateGitDamaged {
            worktree: &self.event_subject,
            error,
            kept: &kept,
        });
        Ok(())
    }

    /// Moves a folder to a new place beside the worktree's log, and returns its new path.
    fn move_to_records(&self, folder: &Path, name: &str) -> Result<PathBuf> {
        let kept = self.records_dir.join(aside_name(name));
        if files::rename(folder, &kept).is_err() {
            files::Copier::new().tree(folder, &kept)?;
            files::remove(folder)?;
        }
        Ok(kept)
    }
}

/// Returns a timestamped name under `aside/`, for a ref or a folder in which something is saved.
pub(super) fn aside_name(what: impl std::fmt::Display) -> String {
    format!("aside/{}-{what}", jiff::Timestamp::now().as_millisecond())
}

/// Returns the names of the state files that a git directory may have, including the shared parts
/// of a split index.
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
