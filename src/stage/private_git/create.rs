//! Making a stage's private git directory.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use gix::bstr::ByteSlice;

use super::{PrivateGit, state_files};
use crate::error::{AtPath, Result};
use crate::files::{self, Copier};
use crate::git::{self, GitConfig, RefTarget, Worktree};

/// Prefixes of the refs that a stage doesn't get: the user's stash, git-agent's own refs (which
/// hold other jobs' saved work), and git's per-worktree refs.
const WITHHELD_REFS: [&str; 5] = [
    "refs/stash",
    "refs/git-agent/",
    "refs/bisect/",
    "refs/rewritten/",
    "refs/worktree/",
];

/// Files of the shared git directory that affect what git does in a worktree.
const SHARED_FILES: [&str; 4] = ["shallow", "info/attributes", "info/exclude", "info/grafts"];

impl PrivateGit<'_> {
    /// Makes the private repository, and points the worktree at it. Returns the config that applies
    /// in the worktree.
    pub fn create(&self, worktree: &Worktree) -> Result<GitConfig> {
        self.close(Some(worktree.root()))?;
        let repo = &self.project.repo;
        let git_dir = self.git_dir();
        for folder in ["objects/info", "refs/heads", "refs/tags"] {
            fs::create_dir_all(git_dir.join(folder)).at(&git_dir)?;
        }
        let objects = repo.common().join("objects");
        write(
            &git_dir.join("objects/info/alternates"),
            [files::path_bytes(&objects), b"\n"].concat(),
        )?;
        let (refs, config) = rayon::join(
            || self.copy_refs(),
            || {
                self.copy_files()?;
                self.copy_hooks()?;
                self.copy_config(worktree)
            },
        );
        refs?;
        let config = config?;

        let start = repo.head(&self.real_git_dir)?;
        let start = start.map(|start| start.to_string()).unwrap_or_default();
        let head = match repo.head_branch(&self.real_git_dir)? {
            Some(branch) => format!("ref: {}", git::branch_ref(&branch)),
            None => start.clone(),
        };
        write(&git_dir.join("HEAD"), head + "\n")?;
        if let Some(tip) = self.private_tip()? {
            write(&self.synced_tip_marker(), tip.to_string())?;
        }
        files::write(&self.start_marker(), start)?;
        Worktree::write_dot_git(worktree.root(), &git_dir)?;
        Ok(config)
    }

    /// Writes the real repository's refs into the private one. The private repository always stores
    /// refs as files, even if the real one uses reftable.
    fn copy_refs(&self) -> Result<()> {
        let mut packed = b"# pack-refs with: sorted \n".to_vec();
        for (name, target) in self.project.repo.all_refs()? {
            if WITHHELD_REFS
                .iter()
                .any(|prefix| name.starts_with_str(prefix))
            {
                continue;
            }
            match target {
                RefTarget::Object(id) => packed.extend([&id[..], b" ", &name, b"\n"].concat()),
                RefTarget::Symbolic(other) => {
                    let file = self.git_dir().join(files::path_from_bytes(&name));
                    files::write(&file, [b"ref: ", &other[..], b"\n"].concat())?;
                }
            }
        }
        write(&self.git_dir().join("packed-refs"), packed)
    }

    fn copy_files(&self) -> Result<()> {
        let git_dir = self.git_dir();
        let copier = Copier::new();
        for name in SHARED_FILES {
            if let Some(content) = files::read(&self.project.repo.common().join(name))? {
                files::write(&git_dir.join(name), content)?;
            }
        }
        let mut names = state_files(&self.real_git_dir)?;
        names.push("info/sparse-checkout".into());
        for name in names {
            copier.tree(&self.real_git_dir.join(&name), &git_dir.join(&name))?;
        }
        // A worktree's submodule repositories are not shared with other worktrees, so a symlink is
        // enough.
        let modules = self.real_git_dir.join("modules");
        fs::create_dir_all(&modules).at(&modules)?;
        symlink(&modules, git_dir.join("modules")).at(&git_dir)
    }

    fn copy_hooks(&self) -> Result<()> {
        let hooks = self.git_dir().join("hooks");
        fs::create_dir(&hooks).at(&hooks)?;
        for hook in self.project.repo.hook_files()? {
            let copy = hooks.join(hook.file_name().unwrap_or_default());
            if !hook.is_symlink() {
                Copier::new().tree(&hook, &copy)?;
            } else if let Ok(target) = hook.canonicalize() {
                // The link gets an absolute target, since a relative one would resolve differently
                // from the private git directory.
                symlink(target, &copy).at(&copy)?;
            }
        }
        Ok(())
    }
}

/// Writes a file of the private repository in place. The write need not be atomic, since nothing
/// reads these files until the start marker has been written.
pub(super) fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    fs::write(path, content).at(path)
}
