//! Records a worktree's index and files as git trees. The trees are built on a scratch index, so
//! the real index is neither changed nor locked.

use std::fs;
use std::path::{Path, PathBuf};

use gix::bstr::ByteSlice;

use super::fast_status::{self, ScanResult};
use super::git;
use super::{Oid, Repo, Worktree};
use crate::error::{AtPath, Result};
use crate::files::{self, Copier};

/// A tree can't hold an unresolved conflict, so the index's tree stores each side in a folder
/// named with this prefix and the side's stage number.
const CONFLICT_FOLDER: &str = ".conflict-stage-";

/// A worktree's content as two trees.
pub struct Snapshot {
    /// The tree of the index.
    pub index: Oid,
    /// The tree of the tracked and untracked files as they are on disk, without ignored ones.
    pub files: Oid,
}

impl Worktree {
    /// Records everything, including edits that assume-unchanged or skip-worktree hides from git.
    pub fn snapshot(&self, repo: &Repo) -> Result<Snapshot> {
        self.snapshot_with(repo, true, &[])
    }

    /// Records only what `git status` shows, and none of the untracked files `left_out`.
    pub fn visible_snapshot(&self, repo: &Repo, left_out: &[PathBuf]) -> Result<Snapshot> {
        self.snapshot_with(repo, false, left_out)
    }

    fn snapshot_with(
        &self,
        repo: &Repo,
        has_hidden_edits: bool,
        left_out: &[PathBuf],
    ) -> Result<Snapshot> {
        if fast_status::scan(repo, self) == ScanResult::Clean
            && let Some(head) = repo.head(self.git_dir())?
        {
            let tree = repo.tree_of(&head)?;
            return Ok(Snapshot {
                index: tree.clone(),
                files: tree,
            });
        }
        let scratch = tempfile::tempdir()?;
        let listing = git!(self, "ls-files", "-z", "--stage", "-v").records()?;
        let entries: Vec<_> = listing
            .iter()
            .filter_map(|record| IndexEntry::parse(record))
            .collect();
        let hidden: Vec<_> = entries
            .iter()
            .filter(|entry| has_hidden_edits && entry.hidden)
            .collect();
        let (index, files) = rayon::join(
            || self.index_tree(&entries, &scratch.path().join("index")),
            || self.files_tree(&hidden, left_out, &scratch.path().join("files")),
        );
        Ok(Snapshot {
            index: index?,
            files: files?,
        })
    }

    fn index_tree(&self, entries: &[IndexEntry], scratch_index: &Path) -> Result<Oid> {
        let unmerged = entries.iter().filter(|entry| entry.stage != "0");
        self.copy_index(
            scratch_index,
            unmerged
                .flat_map(IndexEntry::move_to_conflict_folder)
                .collect(),
        )?;
        git!(self, "write-tree").index(scratch_index).oid()
    }

    fn files_tree(
        &self,
        hidden: &[&IndexEntry],
        left_out: &[PathBuf],
        scratch_index: &Path,
    ) -> Result<Oid> {
        // Rewriting an entry clears its assume-unchanged and skip-worktree flags, which would make
        // `git add` overlook an edit.
        let mut updates = Vec::new();
        for entry in hidden {
            if files::exists_no_follow(&self.root().join(entry.path())) {
                updates.extend(entry.line(entry.mode, ""));
            }
        }
        self.copy_index(scratch_index, updates)?;
        let added = git!(self, "add", "--all", "--sparse", "--ignore-errors")
            .config("core.safecrlf", "false")
            .index(scratch_index)
            .output()?;
        // Exit code 1 means that git skipped a path it can't add, such as a nested repository with
        // no commit yet.
        if added.code > 1 {
            return Err(added.failure());
        }
        if !left_out.is_empty() {
            git!(self, "rm", "--cached", "--quiet", "--ignore-unmatch")
                .paths(left_out)
                .index(scratch_index)
                .run()?;
        }
        git!(self, "write-tree").index(scratch_index).oid()
    }

    /// Copies the index to `copy`, and applies `updates` to the copy. The copy keeps the index's
    /// modification time, which git uses to decide which files it must hash again.
    fn copy_index(&self, copy: &Path, updates: Vec<u8>) -> Result<()> {
        Copier::new().tree(&self.git_dir().join("index"), copy)?;
        if !updates.is_empty() {
            git!(self, "update-index", "-z", "--index-info")
                .index(copy)
                .input(updates)
                .run()?;
        }
        Ok(())
    }

    /// Returns the commits that may be reachable only from this worktree: those in its reflog and
    /// its per-worktree refs, and those that a paused rebase, merge or bisect has recorded.
    pub fn private_commits(&self) -> Result<Vec<Oid>> {
        let mut names = self.ids_in_git_dir()?;
        if self.git_dir().join("reftable").exists() {
            names += &git!(self, "for-each-ref", "--format=%(objectname)")
                .args(["refs/bisect", "refs/worktree", "refs/rewritten"])
                .text()?;
            names.push('\n');
            names += &git!(
                self,
                "rev-list",
                "--ignore-missing",
                "--walk-reflogs",
                "HEAD"
            )
            .text()?;
            names += "\nORIG_HEAD\nCHERRY_PICK_HEAD\nREVERT_HEAD\nREBASE_HEAD\nMERGE_AUTOSTASH\n";
        }
        // Git stops reading its input at an empty line.
        let names: Vec<_> = names.lines().filter(|name| !name.is_empty()).collect();
        let commits = git!(self, "rev-list", "--no-walk", "--ignore-missing", "--stdin")
            .input(names.join("\n"))
            .text()?;
        Ok(commits.lines().filter_map(Oid::parse).collect())
    }

    /// Returns everything that looks like an object id in the git directory's text files, one on
    /// each line.
    fn ids_in_git_dir(&self) -> Result<String> {
        let is_wanted = |entry: &walkdir::DirEntry| {
            let name = entry.file_name().to_string_lossy();
            let is_binary =
                name == "index" || name == "reftable" || name.starts_with("sharedindex");
            !is_binary && name != "modules" && name != "FETCH_HEAD"
        };
        let mut lines = String::new();
        for entry in walkdir::WalkDir::new(self.git_dir())
            .min_depth(1)
            .into_iter()
            .filter_entry(is_wanted)
        {
            let entry = entry?;
            if !entry.file_type().is_file() {
                continue;
            }
            let content = fs::read(entry.path()).at(entry.path())?;
            for oid in Oid::all_in(&content) {
                lines += &format!("{oid}\n");
            }
        }
        Ok(lines)
    }
}

/// One line of `ls-files --stage -v`.
struct IndexEntry<'a> {
    /// Whether the entry is marked assume-unchanged or skip-worktree.
    hidden: bool,
    mode: &'a str,
    oid: &'a str,
    stage: &'a str,
    path: &'a [u8],
}

impl<'a> IndexEntry<'a> {
    fn parse(record: &'a [u8]) -> Option<Self> {
        let (fields, path) = record.split_once_str("\t")?;
        let [tag, mode, oid, stage] = fields.to_str().ok()?.split(' ').collect::<Vec<_>>()[..]
        else {
            return None;
        };
        Some(Self {
            hidden: matches!(tag, "h" | "s" | "S"),
            mode,
            oid,
            stage,
            path,
        })
    }

    fn path(&self) -> PathBuf {
        files::path_from_bytes(self.path)
    }

    /// Formats the entry for `update-index --index-info`, with `folder` in front of its path. Mode
    /// 0 removes the path.
    fn line(&self, mode: &str, folder: &str) -> Vec<u8> {
        [
            format!("{mode} {} 0\t{folder}", self.oid).as_bytes(),
            self.path,
            b"\0",
        ]
        .concat()
    }

    /// Returns the `update-index` input that moves one side of a conflict into its own folder.
    fn move_to_conflict_folder(&self) -> Vec<u8> {
        [
            self.line("0", ""),
            self.line(self.mode, &format!("{CONFLICT_FOLDER}{}/", self.stage)),
        ]
        .concat()
    }
}
