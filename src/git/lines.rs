//! What has changed inside a file, by lines. No attribute or setting has a say in it.

use std::collections::HashSet;
use std::path::Path;

use imara_diff::{Algorithm, Diff, InternedInput};

use super::{Edit, Oid, Repo, Version};
use crate::error::Result;
use crate::text::MIB;

/// A larger file is not read, so that no change costs much memory.
pub const TEXT_LIMIT: u64 = 5 * MIB as u64;

/// Lines that were replaced by others. Either list may be empty.
pub struct Hunk<'a> {
    /// The number of its first line in the new text, from 1.
    pub line: usize,
    /// The same in the old text.
    pub old_line: usize,
    pub removed: Vec<&'a str>,
    pub added: Vec<&'a str>,
}

/// A file before and after. A side that is missing, binary or too large is empty.
pub struct Texts {
    pub old: String,
    pub new: String,
}

impl Texts {
    /// Lines are given without the spaces around them, so a change of indentation is none.
    pub fn hunks(&self) -> Vec<Hunk<'_>> {
        let old: Vec<_> = self.old.lines().map(str::trim).collect();
        let new: Vec<_> = self.new.lines().map(str::trim).collect();
        let mut input = InternedInput::default();
        input.update_before(old.iter().copied());
        input.update_after(new.iter().copied());
        let mut hunks = Vec::new();
        for hunk in Diff::compute(Algorithm::Histogram, &input).hunks() {
            hunks.push(Hunk {
                line: hunk.after.start as usize + 1,
                old_line: hunk.before.start as usize + 1,
                removed: old[hunk.before.start as usize..hunk.before.end as usize].to_vec(),
                added: new[hunk.after.start as usize..hunk.after.end as usize].to_vec(),
            });
        }
        hunks
    }

    /// Each added line, with its number.
    pub fn added_lines(&self) -> Vec<(usize, &str)> {
        self.hunks()
            .into_iter()
            .flat_map(|hunk| (hunk.line..).zip(hunk.added))
            .collect()
    }

    /// The lines that say something, and that only the new text has.
    pub fn gained(&self) -> HashSet<&str> {
        &telling_lines(&self.new) - &telling_lines(&self.old)
    }

    pub fn lost(&self) -> HashSet<&str> {
        &telling_lines(&self.old) - &telling_lines(&self.new)
    }
}

/// The lines of a text that are more than brackets and spaces.
pub fn telling_lines(text: &str) -> HashSet<&str> {
    text.lines()
        .map(str::trim)
        .filter(|line| line.chars().any(char::is_alphanumeric))
        .collect()
}

impl Repo {
    pub fn texts(&self, edit: &Edit) -> Result<Texts> {
        Ok(Texts {
            old: self.text_of(edit.old.as_ref())?,
            new: self.text_of(edit.new.as_ref())?,
        })
    }

    fn text_of(&self, version: Option<&Version>) -> Result<String> {
        match version {
            Some(version) if !version.is_submodule() => self.blob_text(&version.oid),
            _ => Ok(String::new()),
        }
    }

    /// Empty if the commit has no such file.
    pub fn text_at(&self, commit: &Oid, path: &Path) -> Result<String> {
        match self.object_at(commit, path)? {
            Some(blob) if self.has_object(&blob)? => self.blob_text(&blob),
            _ => Ok(String::new()),
        }
    }

    /// Empty if it is binary or too large.
    pub fn blob_text(&self, blob: &Oid) -> Result<String> {
        if self.size_of(blob)? > TEXT_LIMIT {
            return Ok(String::new());
        }
        let bytes = self.content_of(blob)?;
        // One stray NUL must not hide a source file, and a binary one has them by the hundred.
        if bytes.iter().filter(|&&byte| byte == 0).count() * 1000 > bytes.len().max(4000) {
            return Ok(String::new());
        }
        Ok(String::from_utf8_lossy(&bytes)
            .trim_start_matches('\u{feff}')
            .to_owned())
    }
}
