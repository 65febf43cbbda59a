//! A worktree's index and files as git objects, made on a scratch index so that the real one is
//! neither changed nor locked.

use std::fs;
use std::path::{Path, PathBuf};

use gix::bstr::ByteSlice;

use super::scan::{self, Scanned};
use super::{Oid, Repo, Worktree, git};
use crate::error::{AtPath, Result};
use crate::files::{self, Copier};

/// The index tree holds the sides of an unresolved conflict under this name and a stage number.
const CONFLICT_FOLDER: &str = ".conflict-stage-";

pub struct Snapshot {
    pub index: Oid,
    /// Tracked and untracked files as they are on disk, without ignored ones.
    pub files: Oid,
}

impl Worktree {
    pub fn snapshot(&self, repo: &Repo) -> Result<Snapshot> {
        if scan::scan(repo, self) == Scanned::Clean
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
        let (index, files) = rayon::join(
            || self.index_tree(&entries, &scratch.path().join("index")),
            || self.files_tree(&entries, &scratch.path().join("files")),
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
            unmerged.flat_map(IndexEntry::moved_aside).collect(),
        )?;
        git!(self, "write-tree").index(scratch_index).oid()
    }

    fn files_tree(&self, entries: &[IndexEntry], scratch_index: &Path) -> Result<Oid> {
        // Writing an entry again clears the flags that would make git overlook an edit.
        let mut updates = Vec::new();
        for entry in entries {
            if entry.hidden && files::occupied(&self.root().join(entry.path())) {
                updates.extend(entry.line(entry.mode, ""));
            }
        }
        self.copy_index(scratch_index, updates)?;
        let added = git!(self, "add", "--all", "--sparse", "--ignore-errors")
            .config("core.safecrlf", "false")
            .index(scratch_index)
            .output()?;
        // Exit code 1 is for what git can't hold, such as a repository with no commit yet.
        if added.code > 1 {
            return Err(added.failure());
        }
        git!(self, "write-tree").index(scratch_index).oid()
    }

    /// Makes a scratch index, and applies `updates` to it. The copy keeps the index's time, by
    /// which git knows which files to look at twice.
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

    /// The commits that only this worktree may know of: those in its reflog and its own refs, and
    /// those that a paused rebase, merge or bisect has written down.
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
        // An empty line would end git's reading.
        let names: Vec<_> = names.lines().filter(|name| !name.is_empty()).collect();
        let commits = git!(self, "rev-list", "--no-walk", "--ignore-missing", "--stdin")
            .input(names.join("\n"))
            .text()?;
        Ok(commits.lines().filter_map(Oid::parse).collect())
    }

    /// A line for everything that looks like an object id in the git directory's text files.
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
    /// Marked assume-unchanged or skip-worktree.
    hidden: bool,
    mode: &'a str,
    oid: &'a str,
    stage: &'a str,
    path: &'a [u8],
}

impl<'a> IndexEntry<'a> {
    fn parse(record: &'a [u8]) -> Option<Self> {
        let (facts, path) = record.split_once_str("\t")?;
        let [tag, mode, oid, stage] = facts.to_str().ok()?.split(' ').collect::<Vec<_>>()[..]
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
        files::path_of(self.path)
    }

    /// Input for `update-index --index-info`. Mode 0 removes the path.
    fn line(&self, mode: &str, folder: &str) -> Vec<u8> {
        [
            format!("{mode} {} 0\t{folder}", self.oid).as_bytes(),
            self.path,
            b"\0",
        ]
        .concat()
    }

    fn moved_aside(&self) -> Vec<u8> {
        [
            self.line("0", ""),
            self.line(self.mode, &format!("{CONFLICT_FOLDER}{}/", self.stage)),
        ]
        .concat()
    }
}
