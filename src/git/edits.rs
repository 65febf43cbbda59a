//! The difference between two trees, file by file, and trees made from such differences.

use std::path::PathBuf;

use gix::bstr::ByteSlice;

use super::{Oid, Repo, git};
use crate::error::{Result, refuse};
use crate::files;

/// What a tree has at one path.
#[derive(Clone, PartialEq)]
pub struct Version {
    pub mode: u32,
    pub oid: Oid,
}

/// One path that differs. A rename is a deletion and an addition.
#[derive(Clone)]
pub struct Edit {
    pub path: PathBuf,
    pub old: Option<Version>,
    pub new: Option<Version>,
}

impl Version {
    pub fn is_submodule(&self) -> bool {
        self.mode == 0o160000
    }

    /// None for the side of an edit that has no such file.
    fn parse(mode: &str, oid: &str) -> Option<Self> {
        let oid = Oid::parse(oid).filter(|oid| !oid.is_null())?;
        Some(Self {
            mode: u32::from_str_radix(mode, 8).ok()?,
            oid,
        })
    }
}

impl Edit {
    /// Reads the two records that `--raw -z` has for each path.
    fn parse(facts: &[u8], path: &[u8]) -> Result<Self> {
        let facts = facts.to_str_lossy();
        let words: Vec<_> = facts.trim_start_matches(['\n', ':']).split(' ').collect();
        let [old_mode, new_mode, old, new, _status] = words[..] else {
            refuse!("cannot read the difference that git printed");
        };
        Ok(Self {
            path: files::path_of(path),
            old: Version::parse(old_mode, old),
            new: Version::parse(new_mode, new),
        })
    }
}

impl Repo {
    pub fn edits(&self, from: &Oid, to: &Oid) -> Result<Vec<Edit>> {
        let records = git!(self, "diff-tree", "-r", "-z", "--no-renames")
            .arg("--ignore-submodules=none")
            .args([from, to])
            .records()?;
        let (pairs, _) = records.as_chunks();
        pairs
            .iter()
            .map(|[facts, path]| Edit::parse(facts, path))
            .collect()
    }

    /// The edits of each commit on the way from `from` to `to`, by first parents and latest first.
    pub fn edits_by_commit(&self, from: &Oid, to: &Oid) -> Result<Vec<(Oid, Edit)>> {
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
            .input(input)
            .records()?;
        let mut records = records.iter();
        let mut commit = to.clone();
        while let Some(record) = records.next() {
            if let Some(next) = Oid::parse(record) {
                commit = next;
            } else if let Some(path) = records.next() {
                edits.push((commit.clone(), Edit::parse(record, path)?));
            }
        }
        Ok(edits)
    }

    /// The tree of `commit`, with each of these paths replaced or deleted.
    pub fn tree_with(&self, commit: &Oid, paths: &[(PathBuf, Option<Version>)]) -> Result<Oid> {
        let mut updates = Vec::new();
        for (path, version) in paths {
            let facts = match version {
                Some(Version { mode, oid }) => format!("{mode:o} {oid}\t"),
                None => format!("0 {}\t", commit.null()),
            };
            updates.extend([facts.as_bytes(), files::bytes_of(path), b"\0"].concat());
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
