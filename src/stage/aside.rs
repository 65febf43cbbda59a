//! Edits by a stage that was only meant to look. They are saved, and then undone.

use super::Site;
use crate::error::Result;
use crate::files::{self, Copier};
use crate::git::{Oid, Worktree, git};
use crate::job::{Event, Stage};

impl Site<'_> {
    /// Saves the worktree's files under a ref of their own, and returns its last part and its commit.
    pub fn set_aside(&self, stage: Stage) -> Result<(String, Oid)> {
        let repo = &self.project.repo;
        let occasion = format!("aside/{}-{stage}", jiff::Timestamp::now().as_millisecond());
        let (head, tip) = (
            repo.head(self.worktree.git_dir()).ok().flatten(),
            self.branch
                .as_ref()
                .and_then(|it| repo.branch_tip(it).ok().flatten()),
        );
        let parents: Vec<_> = head
            .iter()
            .chain(tip.iter().filter(|tip| Some(*tip) != head.as_ref()))
            .collect();
        let message = format!("Edits made during {stage} in {}", self.name);
        let commit =
            repo.internal_commit(&self.worktree.snapshot(repo)?.files, &parents, &message)?;
        let reference = format!("{}/{occasion}", self.refs);
        git!(repo, "update-ref", &reference, &commit).run()?;
        self.note(&format!(
            "edits made during {stage} are undone, and saved as {reference}"
        ))?;
        self.project.emit(Event::SetAside {
            site: &self.name,
            stage,
            reference: &reference,
        });
        Ok((occasion, commit))
    }

    /// Puts the worktree back at `commit`, if anything but ignored files has changed.
    pub fn undo_edits(&self, stage: Stage, commit: &Oid) -> Result<()> {
        let (repo, git_dir) = (&self.project.repo, self.worktree.git_dir());
        let in_place = repo.head_branch(git_dir).ok().flatten() == self.branch
            && repo.head(git_dir).ok().flatten().as_ref() == Some(commit);
        if in_place && !self.worktree.is_dirty(repo)? {
            return Ok(());
        }
        let (occasion, saved) = self.set_aside(stage)?;
        let checkout = git!(self.worktree, "checkout", "--quiet", "--force")
            .config("core.hooksPath", "/dev/null");
        let checkout = match &self.branch {
            Some(branch) => git!(checkout, "--no-track", "-B", branch),
            None => git!(checkout, "--detach"),
        };
        git!(checkout, commit).holding(self.lock).run()?;
        // What is left is untracked, or inside a submodule. The commit holds no repository, and no
        // file that was ignored until the checkout, so those are copied.
        let left = self.worktree.changes()?;
        for path in left.iter().map(|change| &change.path) {
            if self.root().join(path).is_dir() || !repo.has_path(&saved, path).unwrap_or(false) {
                Copier::new().tree(
                    &self.root().join(path),
                    &self.records.join(&occasion).join(path),
                )?;
            }
        }
        for change in &left {
            let path = self.root().join(&change.path);
            if change.is_untracked() {
                files::remove(&path)?;
            } else if let Some(submodule) = Worktree::of_any_repository(&path) {
                git!(
                    self.worktree,
                    "submodule",
                    "--quiet",
                    "update",
                    "--force",
                    "--",
                    &change.path
                )
                .run()?;
                git!(submodule, "clean", "-qfd").run()?;
            }
        }
        Ok(())
    }
}
