//! A worktree's index and files as git objects, made on a scratch index so that the real one is
//! neither changed nor locked.

use std::fs;
use std::path::{Path, PathBuf};

use gix::bstr::ByteSlice;

use super::{Oid, Repo, Worktree, git, scan};
use crate::error::{AtPath, Result};
use crate::files::{self, Copy};

/// The index tree holds the sides of an unresolved conflict under this name and a stage number.
const CONFLICT_FOLDER: &str = ".conflict-stage-";

pub struct Snapshot {
    pub index: Oid,
    /// Tracked and untracked files as they are on disk, without ignored ones.
    pub files: Oid,
}

impl Worktree {
    pub fn snapshot(&self, repo: &Repo) -> Result<Snapshot> {
        if let (Some(false), Some(head)) = (scan::is_dirty(repo, self), repo.head(self.git_dir())) {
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

        let index = self.scratch_index(scratch.path(), "index")?;
        let unmerged = entries.iter().filter(|entry| entry.stage != "0");
        self.update(&index, unmerged.flat_map(IndexEntry::moved_aside).collect())?;
        let index = git!(self, "write-tree").index(&index).oid()?;

        let all = self.scratch_index(scratch.path(), "files")?;
        // Writing an entry again clears the flags that would make git overlook an edit.
        let hidden = entries
            .iter()
            .filter(|entry| entry.hidden && files::occupied(&self.root().join(entry.path())));
        self.update(
            &all,
            hidden
                .flat_map(|entry| entry.line(entry.mode, ""))
                .collect(),
        )?;
        // Exit code 1 is for what git can't hold, such as a repository with no commit yet.
        let add = git!(self, "add", "--all", "--sparse", "--ignore-errors")
            .config("core.safecrlf", "false");
        add.index(&all).holds()?;
        Ok(Snapshot {
            index,
            files: git!(self, "write-tree").index(&all).oid()?,
        })
    }

    /// The copy keeps the index's time, by which git knows which files to look at twice.
    fn scratch_index(&self, dir: &Path, name: &str) -> Result<PathBuf> {
        let copy = dir.join(name);
        Copy::new().tree(&self.git_dir().join("index"), &copy)?;
        Ok(copy)
    }

    fn update(&self, index: &Path, lines: Vec<u8>) -> Result<()> {
        if !lines.is_empty() {
            git!(self, "update-index", "-z", "--index-info")
                .index(index)
                .input(lines)
                .run()?;
        }
        Ok(())
    }

    /// The commits that only this worktree may know of: those in its reflog and its own refs, and
    /// those that a paused rebase, merge or bisect has written down.
    pub fn private_commits(&self) -> Result<Vec<Oid>> {
        let mut names = Vec::new();
        let skipped = |entry: &walkdir::DirEntry| {
            let name = entry.file_name().to_string_lossy();
            ["index", "modules", "reftable", "FETCH_HEAD"].contains(&&*name)
                || name.starts_with("sharedindex")
        };
        for entry in walkdir::WalkDir::new(self.git_dir())
            .into_iter()
            .filter_entry(|entry| !skipped(entry))
            .flatten()
        {
            if entry.file_type().is_file() {
                let content = fs::read(entry.path()).at(entry.path())?;
                let words = content
                    .split(|byte| !byte.is_ascii_hexdigit())
                    .filter_map(Oid::parse);
                names.extend(
                    words
                        .filter(|oid| *oid != oid.null())
                        .map(|oid| oid.to_string()),
                );
            }
        }
        if self.git_dir().join("reftable").exists() {
            let own = git!(
                self,
                "for-each-ref",
                "--format=%(objectname)",
                "refs/bisect",
                "refs/worktree",
                "refs/rewritten"
            );
            let reflog = git!(self, "rev-list", "--walk-reflogs", "HEAD")
                .text()
                .unwrap_or_default();
            let special = [
                "ORIG_HEAD",
                "CHERRY_PICK_HEAD",
                "REVERT_HEAD",
                "REBASE_HEAD",
                "MERGE_AUTOSTASH",
            ];
            names.extend(
                own.text()?
                    .lines()
                    .chain(reflog.lines())
                    .chain(special)
                    .map(String::from),
            );
        }
        let input: String = names.iter().map(|name| format!("{name}\n")).collect();
        let commits = git!(self, "rev-list", "--no-walk", "--ignore-missing", "--stdin")
            .input(input)
            .text()?;
        Ok(commits.lines().filter_map(Oid::parse).collect())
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
