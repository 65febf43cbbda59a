//! Copying a stage's branch, HEAD, index and unfinished operation back to the real repository.
//!
//! This runs while the stage is still at work, and again after a kill, so every step is idempotent.

use std::path::{Path, PathBuf};

use gix::bstr::ByteSlice;

use super::{PrivateGit, aside_name, state_files};
use crate::error::{Result, refuse};
use crate::files::{self, Copier};
use crate::git::{self, Git, Oid};

const REFLOG_MESSAGE: &str = "git agent: work of a stage";

#[derive(PartialEq)]
enum Head {
    OnBranch(String),
    Detached(Oid),
}

impl PrivateGit<'_> {
    pub(super) fn copy_back(&self) -> Result<()> {
        // Refs and state files are read before objects are imported, so the import includes every
        // object that they refer to.
        let incoming = self.folder().join("incoming");
        let changed = self.copy_changed_files(&incoming)?;
        let tip = self.moved_tip()?;
        let head = self.moved_head()?;
        self.import_objects()?;
        self.import_lfs_objects()?;

        let mut commits = Vec::from_iter(&tip);
        if let Some(Head::Detached(commit)) = &head {
            commits.push(commit);
        }
        let index = Some(incoming.join("index")).filter(|index| index.exists());
        if index.is_some() || !commits.is_empty() {
            self.require_complete(&commits, index.as_deref())?;
        }

        if let (Some(branch), Some(tip)) = (&self.branch, &tip) {
            self.move_branch(branch, tip)?;
        }
        // If the user has deleted the worktree, there is no HEAD or index left to update.
        if !self.real_git_dir.exists() {
            return Ok(());
        }
        if let Some(head) = &head {
            self.move_head(head)?;
        }
        self.install_files(&incoming, &changed)
    }

    /// Copies to `incoming` the state files that differ from the real ones. Returns their names,
    /// and the names of the state files that the stage has deleted.
    fn copy_changed_files(&self, incoming: &Path) -> Result<Vec<PathBuf>> {
        files::remove(incoming)?;
        let git_dir = self.git_dir();
        if !git_dir.join("HEAD").is_file() {
            refuse!("its HEAD is gone");
        }
        let mut changed = Vec::new();
        for name in state_files(&git_dir)? {
            let (private, real) = (git_dir.join(&name), self.real_git_dir.join(&name));
            let is_same = if private.is_symlink() {
                // Git never makes a state file a symlink, and this one could lead to any file, so
                // it is skipped.
                true
            } else if private.is_file() {
                files::read(&private)? == files::read(&real)?
            } else {
                // The real index and reflog are kept even if the stage has deleted its copies.
                let is_permanent = name == Path::new("index") || name.starts_with("logs");
                is_permanent || !(private.exists() || real.exists())
            };
            let is_stored_otherwise =
                self.project.repo.location.reftable && name.starts_with("logs");
            // A split index can be read only with its shared index beside it, so shared indexes are
            // always copied.
            let is_shared_index = files::name(&name).starts_with("sharedindex.");
            if (!is_same && !is_stored_otherwise) || is_shared_index {
                Copier::new().tree(&private, &incoming.join(&name))?;
                changed.push(name);
            }
        }
        Ok(changed)
    }

    fn install_files(&self, incoming: &Path, names: &[PathBuf]) -> Result<()> {
        for name in names {
            let (new, real) = (incoming.join(name), self.real_git_dir.join(name));
            if !new.is_file() {
                files::remove(&real)?;
            }
            if new.exists() {
                files::rename(&new, &real)?;
            }
        }
        // `rerere` would otherwise take a later state of the files for this merge's resolution.
        if names.iter().any(|name| name == Path::new("MERGE_HEAD")) {
            files::remove(&self.real_git_dir.join("MERGE_RR"))?;
        }
        Ok(())
    }

    /// Returns the commit that a ref of the private repository points at, by reading the loose ref
    /// or `packed-refs`.
    pub(super) fn private_ref(&self, name: &str) -> Result<Option<Oid>> {
        let git_dir = self.git_dir();
        if let Some(loose) = files::read(&git_dir.join(name))? {
            return Ok(Oid::parse(loose));
        }
        let packed = files::read(&git_dir.join("packed-refs"))?.unwrap_or_default();
        let Some(end) = packed.find(format!(" {name}\n")) else {
            return Ok(None);
        };
        let line_start = packed[..end].rfind_byte(b'\n').map_or(0, |at| at + 1);
        Ok(Oid::parse(&packed[line_start..end]))
    }

    pub(super) fn private_tip(&self) -> Result<Option<Oid>> {
        match &self.branch {
            Some(branch) => self.private_ref(&git::branch_ref(branch)),
            None => Ok(None),
        }
    }

    /// Returns the private branch's tip if the stage has moved it since the last copy back.
    fn moved_tip(&self) -> Result<Option<Oid>> {
        let agreed = files::read(&self.synced_tip_marker())?.and_then(Oid::parse);
        Ok(self
            .private_tip()?
            .filter(|tip| Some(tip) != agreed.as_ref()))
    }

    /// Returns what the real HEAD must be set to, or `None` if it already matches the private HEAD.
    /// Only the job's branch is copied back, so a switch to another branch gives a detached HEAD.
    fn moved_head(&self) -> Result<Option<Head>> {
        let repo = &self.project.repo;
        let line = files::read_line(&self.git_dir().join("HEAD"))?.unwrap_or_default();
        let real_branch = repo.head_branch(&self.real_git_dir)?;
        let private = match line.strip_prefix("ref: refs/heads/") {
            Some(branch) if Some(branch) == real_branch.as_deref() => return Ok(None),
            Some(branch) if Some(branch) == self.branch.as_deref() => {
                return Ok(Some(Head::OnBranch(branch.to_owned())));
            }
            Some(other) => self.private_ref(&git::branch_ref(other))?,
            None => Oid::parse(&line),
        };
        if real_branch.is_none() && private == repo.head(&self.real_git_dir)? {
            return Ok(None);
        }
        Ok(private.map(Head::Detached))
    }

    fn move_branch(&self, branch: &str, tip: &Oid) -> Result<()> {
        let repo = &self.project.repo;
        git::clear_stale_locks(&[
            repo.common().join(git::branch_ref(branch)),
            self.real_git_dir.join("HEAD"),
        ])?;
        let agreed = files::read(&self.synced_tip_marker())?.and_then(Oid::parse);
        // If someone outside the stage has moved the real branch meanwhile, their commit is saved
        // under a ref before the branch is overwritten.
        if let Some(theirs) = repo.branch_tip(branch)?
            && Some(&theirs) != agreed.as_ref()
            && !repo.contains(tip, &theirs)?
        {
            let reference = format!("{}/{}", self.ref_prefix, aside_name("displaced"));
            self.update_ref().arg(&reference).arg(&theirs).run()?;
        }
        self.update_ref()
            .arg(git::branch_ref(branch))
            .arg(tip)
            .run()?;
        files::write(&self.synced_tip_marker(), tip.to_string())
    }

    fn move_head(&self, head: &Head) -> Result<()> {
        git::clear_stale_locks(&[self.real_git_dir.join("HEAD")])?;
        match head {
            Head::OnBranch(branch) => self
                .real_git()
                .args(["symbolic-ref", "HEAD", &git::branch_ref(branch)])
                .run(),
            Head::Detached(commit) => self
                .update_ref()
                .args(["--no-deref", "HEAD"])
                .arg(commit)
                .run(),
        }
    }

    fn update_ref(&self) -> Git {
        self.real_git().args(["update-ref", "-m", REFLOG_MESSAGE])
    }

    /// Starts a git command in the real repository, without hooks. It uses the worktree's git
    /// directory if that still exists, so that the worktree's reflog is written.
    pub(super) fn real_git(&self) -> Git {
        let repo = &self.project.repo;
        if self.real_git_dir.join("HEAD").exists() {
            repo.git_without_hooks(&self.real_git_dir)
        } else {
            repo.git_without_hooks(repo.common())
        }
    }
}
