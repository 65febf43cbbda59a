//! Commits and changes as people read them: messages, and counts of lines.

use std::path::PathBuf;

use gix::bstr::ByteSlice;
use serde::Serialize;

use super::{Oid, Repo, git};
use crate::error::Result;
use crate::{files, text};

#[derive(Clone, Serialize)]
pub struct Commit {
    pub id: Oid,
    pub subject: String,
    #[serde(skip)]
    pub message: String,
}

pub struct MergeCommit {
    pub id: Oid,
    /// What was merged in.
    pub second_parent: Oid,
    pub subject: String,
}

impl MergeCommit {
    /// Its id and its parents on one line, and its subject on the next.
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

#[derive(Clone, Serialize)]
pub struct FileStat {
    pub path: String,
    /// Both are None for a binary file.
    pub added: Option<u64>,
    pub removed: Option<u64>,
    /// Its one name, or its old and its new one.
    #[serde(skip)]
    pub names: Vec<PathBuf>,
}

impl Repo {
    /// The commits that `tip` has and `others` lack, oldest first and without merges. Any `paths`
    /// keep those that touch one.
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

    /// The merges among `commits`, which must not be empty.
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
            // A rename has its two names in records of their own.
            let names: Vec<_> = match fields.next() {
                Some(name) if !name.is_empty() => vec![files::path_of(name)],
                _ => records
                    .by_ref()
                    .take(2)
                    .map(|name| files::path_of(name))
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

    /// Copies of two commits with no history, which keep a change from git's `gc` and nothing else.
    pub fn keep_change(&self, name: &str, from: &Oid, to: &Oid) -> Result<(Oid, Oid)> {
        let from = self.internal_commit(&self.tree_of(from)?, &[], "before")?;
        let to = self.internal_commit(&self.tree_of(to)?, &[&from], "after")?;
        git!(self, "update-ref", name, &to).run()?;
        Ok((from, to))
    }
}
