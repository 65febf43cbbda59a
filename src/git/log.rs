//! Reads commits and changes in the form that is shown to people: messages and line counts.

use std::path::{Path, PathBuf};

use gix::bstr::ByteSlice;
use serde::Serialize;

use super::git;
use super::{Oid, Repo};
use crate::error::Result;
use crate::{files, text};

/// A commit's id and message, with control characters removed from the message.
#[derive(Clone, Serialize)]
pub struct Commit {
    pub id: Oid,
    pub subject: String,
    #[serde(skip)]
    pub message: String,
}

pub struct MergeCommit {
    pub id: Oid,
    /// The commit that was merged in.
    pub second_parent: Oid,
    pub subject: String,
}

impl MergeCommit {
    /// Parses a record with the commit's id and parents on one line, and its subject on the next.
    fn parse(record: &[u8]) -> Option<Self> {
        let (ids, subject) = record.split_once_str("\n")?;
        let mut ids = ids.fields().filter_map(Oid::parse);
        Some(Self {
            id: ids.next()?,
            second_parent: ids.nth(1)?,
            subject: subject.to_str_lossy().into_owned(),
        })
    }
}

/// The number of lines added to and removed from one file, as `git diff --numstat` counts them.
#[derive(Clone, Serialize)]
pub struct FileStat {
    pub path: String,
    /// `added` and `removed` are both `None` for a binary file.
    pub added: Option<u64>,
    pub removed: Option<u64>,
    /// The file's path, or its old and new paths if it was renamed.
    #[serde(skip)]
    pub names: Vec<PathBuf>,
}

impl FileStat {
    pub fn new_path(&self) -> &Path {
        self.names.last().map_or(Path::new(""), PathBuf::as_path)
    }
}

impl Repo {
    /// Returns the non-merge commits that are reachable from `tip` but not from `others`, oldest
    /// first. If `paths` isn't empty, only the commits that touch one of them are returned.
    pub fn log(&self, tip: &Oid, others: &[Oid], paths: &[PathBuf]) -> Result<Vec<Commit>> {
        let records = git!(
            self,
            "log",
            "-z",
            "--reverse",
            "--no-merges",
            "--no-show-signature"
        )
        .args(["--format=%H%n%B", "--ignore-missing"])
        .arg(tip)
        .arg("--not")
        .args(others)
        .arg("--")
        .args(paths)
        .env("GIT_LITERAL_PATHSPECS", "1")
        .records()?;
        let mut commits = Vec::new();
        for record in records {
            let record = text::printable_bytes(&record);
            if let Some((id, message)) = record.split_once('\n')
                && let Some(id) = Oid::parse(id)
            {
                let subject = message.lines().next().unwrap_or_default().to_owned();
                commits.push(Commit {
                    id,
                    subject,
                    message: message.trim().to_owned(),
                });
            }
        }
        Ok(commits)
    }

    /// Returns the merge commits among `commits`, which must not be empty.
    pub fn merge_commits(&self, commits: &[Oid]) -> Result<Vec<MergeCommit>> {
        let input: String = commits.iter().map(|commit| format!("{commit}\n")).collect();
        let records = git!(self, "log", "-z", "--no-walk", "--merges", "--stdin")
            .args(["--no-show-signature", "--format=%H %P%n%s"])
            .input(input)
            .records()?;
        Ok(records
            .iter()
            .filter_map(|record| MergeCommit::parse(record))
            .collect())
    }

    pub fn file_stats(&self, from: &Oid, to: &Oid) -> Result<Vec<FileStat>> {
        let records = git!(
            self,
            "diff-tree",
            "-r",
            "-z",
            "--numstat",
            "--find-renames",
            from,
            to
        )
        .records()?;
        let mut records = records.iter();
        let mut stats = Vec::new();
        while let Some(record) = records.next() {
            let mut fields = record.splitn_str(3, "\t");
            let mut count = || fields.next()?.to_str().ok()?.parse().ok();
            let (added, removed) = (count(), count());
            // For a rename the path field is empty, and the two paths follow as separate records.
            let names: Vec<_> = match fields.next() {
                Some(name) if !name.is_empty() => vec![files::path_from_bytes(name)],
                _ => records
                    .by_ref()
                    .take(2)
                    .map(|name| files::path_from_bytes(name))
                    .collect(),
            };
            let path = names
                .last()
                .map(|name| name.to_string_lossy().into_owned())
                .unwrap_or_default();
            stats.push(FileStat {
                path,
                added,
                removed,
                names,
            });
        }
        Ok(stats)
    }

    /// Protects the change from `from` to `to` against `git gc`, without keeping its history alive.
    ///
    /// It copies the two trees into a root commit and a child of that commit, points the ref `name`
    /// at the child, and returns both copies.
    pub fn protect_change_from_gc(&self, name: &str, from: &Oid, to: &Oid) -> Result<(Oid, Oid)> {
        let from = self.internal_commit(&self.tree_of(from)?, &[], "before")?;
        let to = self.internal_commit(&self.tree_of(to)?, &[&from], "after")?;
        git!(self, "update-ref", name, &to).run()?;
        Ok((from, to))
    }
}
