//! Saving and then undoing the edits of a stage that should not have changed the worktree, such as
//! a review or a check.

use std::path::PathBuf;

use super::StageContext;
use super::private_git::aside_name;
use crate::error::Result;
use crate::files::{self, Copier};
use crate::git::{Oid, StatusEntry, git};
use crate::job::Stage;
use crate::store::Event;

/// Where a stage's unwanted edits were saved.
pub struct SavedEdits {
    commit: Oid,
    /// The folder for files that the commit lacks, such as nested repositories.
    folder: PathBuf,
}

impl StageContext<'_> {
    /// Saves a snapshot of the worktree's files as a commit under a new ref, and reports the ref.
    /// The worktree is not changed.
    pub fn save_edits(&self, stage: Stage) -> Result<SavedEdits> {
        let repo = &self.project.repo;
        let mut parents = Vec::from_iter(repo.head(self.worktree.git_dir())?);
        if let Some(branch) = &self.branch {
            parents.extend(repo.branch_tip(branch)?);
        }
        parents.dedup();
        let files = self.worktree.snapshot(repo)?.files;
        let message = format!("Edits made during {stage} in {}", self.id);
        let commit = repo.internal_commit(&files, &Vec::from_iter(&parents), &message)?;

        let name = aside_name(stage);
        let reference = format!("{}/{name}", self.ref_prefix);
        git!(repo, "update-ref", &reference, &commit).run()?;
        self.log_message(&format!(
            "edits made during {stage} are undone, and saved as {reference}"
        ))?;
        self.project.emit(Event::EditsUndone {
            worktree: &self.event_subject,
            stage,
            reference: &reference,
        });
        Ok(SavedEdits {
            commit,
            folder: self.records_dir.join(name),
        })
    }

    /// Whether the worktree is on its expected branch at `commit`, with no changes except to
    /// ignored files.
    pub fn is_clean_at(&self, commit: &Oid) -> Result<bool> {
        let repo = &self.project.repo;
        let git_dir = self.worktree.git_dir();
        Ok(repo.head_branch(git_dir)? == self.branch
            && repo.head(git_dir)?.as_ref() == Some(commit)
            && !self.worktree.is_dirty(repo)?)
    }

    /// Resets the worktree to `commit`, after saving any edits.
    pub fn undo_edits(&self, stage: Stage, commit: &Oid) -> Result<()> {
        if self.is_clean_at(commit)? {
            return Ok(());
        }
        let aside = self.save_edits(stage)?;
        let checkout = git!(self.worktree, "checkout", "--quiet", "--force");
        let checkout = match &self.branch {
            Some(branch) => checkout.args(["--no-track", "-B", branch]),
            None => checkout.arg("--detach"),
        };
        checkout.arg(commit).holding(self.lock).run()?;

        // Any change that survives the checkout is an untracked file or is inside a submodule.
        let left = self.worktree.changes()?;
        for change in &left {
            self.copy_unless_saved(change, &aside)?;
        }
        for change in &left {
            self.discard(change)?;
        }
        Ok(())
    }

    /// Copies a changed path to the folder of saved edits, unless the saved commit has it. That
    /// commit lacks nested repositories, and files that were ignored until the checkout.
    fn copy_unless_saved(&self, change: &StatusEntry, aside: &SavedEdits) -> Result<()> {
        let path = self.root().join(&change.path);
        if path.is_dir() || !self.project.repo.has_path(&aside.commit, &change.path)? {
            Copier::new().tree(&path, &aside.folder.join(&change.path))?;
        }
        Ok(())
    }

    fn discard(&self, change: &StatusEntry) -> Result<()> {
        if change.is_untracked() {
            return files::force_remove(&self.root().join(&change.path));
        }
        if let Some(submodule) = self.worktree.nested(&change.path) {
            git!(
                self.worktree,
                "submodule",
                "--quiet",
                "update",
                "--force",
                "--"
            )
            .arg(&change.path)
            .run()?;
            git!(submodule, "clean", "-qfd").run()?;
        }
        Ok(())
    }
}
