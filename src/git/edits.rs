//! Compares two trees file by file, and builds new trees by applying such differences.

use std::path::PathBuf;

use gix::bstr::ByteSlice;

use super::git;
use super::{Oid, Repo};
use crate::error::{Result, refuse};
use crate::files;

/// The mode and object id that a tree has at one path.
#[derive(Clone, PartialEq)]
pub struct FileVersion {
    pub mode: u32,
    pub oid: Oid,
}

/// One path that differs between two trees. A rename appears as a deletion and an addition.
#[derive(Clone)]
pub struct FileEdit {
    pub path: PathBuf,
    /// `None` if the file was added.
    pub old: Option<FileVersion>,
    /// `None` if the file was deleted.
    pub new: Option<FileVersion>,
}

impl FileVersion {
    pub fn is_submodule(&self) -> bool {
        self.mode == 0o160000
    }

    /// Returns `None` for the null id, which git prints for the side that lacks the file.
    fn parse(mode: &str, oid: &str) -> Option<Self> {
        let oid = Oid::parse(oid).filter(|oid| !oid.is_null())?;
        Some(Self {
            mode: u32::from_str_radix(mode, 8).ok()?,
            oid,
        })
    }
}

impl FileEdit {
    /// Parses the two records that `--raw -z` prints for each path: the metadata, then the path.
    fn parse(fields: &[u8], path: &[u8]) -> Result<Self> {
        let fields = fields.to_str_lossy();
        let words: Vec<_> = fields.trim_start_matches(['\n', ':']).split(' ').collect();
        let [old_mode, new_mode, old, new, _status] = words[..] else {
            refuse!("cannot read the difference that git printed");
        };
        Ok(Self {
            path: files::path_from_bytes(path),
            old: FileVersion::parse(old_mode, old),
            new: FileVersion::parse(new_mode, new),
        })
    }
}

impl Repo {
    /// Returns every path that differs between two trees or commits.
    pub fn edits(&self, from: &Oid, to: &Oid) -> Result<Vec<FileEdit>> {
        let records = git!(self, "diff-tree", "-r", "-z", "--no-renames")
            .arg("--ignore-submodules=none")
            .args([from, to])
            .records()?;
        let (pairs, _) = records.as_chunks();
        pairs
            .iter()
            .map(|[fields, path]| FileEdit::parse(fields, path))
            .collect()
    }

    /// Returns the edits that each commit in `from..to` made, newest commit first. Only first
    /// parents are followed, and a merge is compared with its first parent.
    pub fn edits_by_commit(&self, from: &Oid, to: &Oid) -> Result<Vec<(Oid, FileEdit)>> {
        let commits = git!(
            self,
            "rev-list",
            "--first-parent",
            "--parents",
            to,
            "--not",
            from
        )
        .text()?;
        let mut input = String::new();
        for line in commits.lines() {
            let commit_and_parent: Vec<_> = line.split(' ').take(2).collect();
            input += &(commit_and_parent.join(" ") + "\n");
        }
        let mut edits = Vec::new();
        if input.is_empty() {
            return Ok(edits);
        }
        let records = git!(self, "diff-tree", "--stdin", "-r", "-z", "--no-renames")
            .arg("--ignore-submodules=none")
            .input(input)
            .records()?;
        let mut records = records.iter();
        let mut commit = to.clone();
        while let Some(record) = records.next() {
            if let Some(next) = Oid::parse(record) {
                commit = next;
            } else if let Some(path) = records.next() {
                edits.push((commit.clone(), FileEdit::parse(record, path)?));
            }
        }
        Ok(edits)
    }

    /// Writes a copy of the tree of `commit` in which each of `paths` is set to the given version,
    /// or is deleted if the version is `None`.
    pub fn tree_with(&self, commit: &Oid, paths: &[(PathBuf, Option<FileVersion>)]) -> Result<Oid> {
        let mut updates = Vec::new();
        for (path, version) in paths {
            let fields = match version {
                Some(FileVersion { mode, oid }) => format!("{mode:o} {oid}\t"),
                None => format!("0 {}\t", commit.null()),
            };
            updates.extend([fields.as_bytes(), files::path_bytes(path), b"\0"].concat());
        }
        let scratch = tempfile::tempdir()?;
        let git = || {
            self.git()
                .index(&scratch.path().join("index"))
                .config("core.sparseCheckout", "false")
        };
        git().arg("read-tree").arg(commit).run()?;
        git()
            .args(["update-index", "-z", "--index-info"])
            .input(updates)
            .run()?;
        git().arg("write-tree").oid()
    }
}
