//! One worktree, known to belong to its git directory.

use std::path::{Path, PathBuf};

use gix::bstr::ByteSlice;

use super::{Git, Repo, git, roots, scan};
use crate::error::{AtPath, Result};
use crate::files;

#[derive(Clone, Debug, PartialEq)]
pub struct Worktree {
    root: PathBuf,
    git_dir: PathBuf,
    common: PathBuf,
}

/// One line of `git status`.
pub struct Change {
    code: [u8; 2],
    pub path: PathBuf,
}

impl Change {
    pub fn is_untracked(&self) -> bool {
        &self.code == b"??"
    }

    pub fn is_unstaged(&self) -> bool {
        self.code[1] != b' '
    }

    pub fn is_unmerged(&self) -> bool {
        self.code.contains(&b'U') || matches!(&self.code, b"AA" | b"DD")
    }

    /// Git lists untracked files one by one, and a folder only if it is a repository.
    pub fn is_nested_repository(&self) -> bool {
        self.is_untracked() && files::bytes_of(&self.path).ends_with(b"/")
    }
}

impl Worktree {
    pub(super) fn new(root: &Path, git_dir: &Path, common: &Path) -> Self {
        Self {
            root: root.into(),
            git_dir: git_dir.into(),
            common: common.into(),
        }
    }

    /// Makes a folder and a linked git directory point at each other. `git worktree repair` would
    /// also rewrite whatever they pointed at before, which after a copy is the original.
    pub fn link(root: &Path, git_dir: &Path) -> Result<()> {
        let dot_git = root.canonicalize().at(root)?.join(".git");
        files::write(
            &git_dir.join("gitdir"),
            [files::bytes_of(&dot_git), b"\n"].concat(),
        )?;
        files::write(
            &dot_git,
            [b"gitdir: ", files::bytes_of(git_dir), b"\n"].concat(),
        )
    }

    /// The checkout at `root` of whichever repository it belongs to, such as a submodule's.
    pub fn of_any_repository(root: &Path) -> Option<Self> {
        let git_dir = roots::git_dir_at(&root.join(".git"))?;
        Some(Self::new(root, &git_dir, &roots::common_of(&git_dir)))
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn git_dir(&self) -> &Path {
        &self.git_dir
    }

    pub fn git(&self) -> Git {
        let git = Git::pinned(&self.common, &self.git_dir, &self.root);
        let excludes = self.own_excludes();
        if excludes.exists() {
            git.config("core.excludesFile", excludes)
        } else {
            git
        }
    }

    /// Ignore patterns for this worktree alone, which git has no file for. If it exists, it stands
    /// in for the user's global one.
    pub fn own_excludes(&self) -> PathBuf {
        self.git_dir.join("git-agent-exclude")
    }

    pub fn is_merging(&self) -> bool {
        self.git_dir.join("MERGE_HEAD").exists()
    }

    /// Everything that differs from HEAD and isn't ignored, whatever `status.*` is set to.
    pub fn status(&self) -> Result<Vec<Change>> {
        let status = git!(
            self,
            "status",
            "--porcelain",
            "-z",
            "--no-renames",
            "-uall",
            "--ignore-submodules=none"
        );
        let change = |record: &Vec<u8>| {
            Some(Change {
                code: *record.first_chunk()?,
                path: files::path_of(record.get(3..)?),
            })
        };
        Ok(status.records()?.iter().filter_map(change).collect())
    }

    /// The status without repositories that have no files, which are as little a change as an
    /// empty folder is.
    pub fn changes(&self) -> Result<Vec<Change>> {
        let hollow = |it: &Change| {
            it.is_nested_repository() && files::children(&self.root.join(&it.path)).len() == 1
        };
        Ok(self
            .status()?
            .into_iter()
            .filter(|change| !hollow(change))
            .collect())
    }

    /// Whether there is anything to commit.
    pub fn is_dirty(&self, repo: &Repo) -> Result<bool> {
        match scan::is_dirty(repo, self) {
            _ if self.is_merging() => Ok(true),
            Some(dirty) => Ok(dirty),
            None => Ok(!self.changes()?.is_empty()),
        }
    }

    /// Each submodule that `.gitmodules` declares, as its name and its path.
    pub fn submodules(&self) -> Result<Vec<(String, PathBuf)>> {
        if !self.root.join(".gitmodules").is_file() {
            return Ok(Vec::new());
        }
        let declared = |record: &Vec<u8>| {
            let (key, path) = record.split_once_str("\n")?;
            let name = key
                .to_str()
                .ok()?
                .strip_prefix("submodule.")?
                .strip_suffix(".path")?;
            let inside = |path: &Path| {
                path.components()
                    .all(|part| matches!(part, std::path::Component::Normal(_)))
            };
            Some((name.to_owned(), files::path_of(path)))
                .filter(|(name, path)| inside(path) && inside(name.as_ref()))
        };
        Ok(
            git!(self, "config", "-z", "--file", ".gitmodules", "--list")
                .records()?
                .iter()
                .filter_map(declared)
                .collect(),
        )
    }
}
