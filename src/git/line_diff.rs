//! Line diffs of a file's content. They are computed in this process, so no git attribute or
//! setting can affect them.

use std::collections::HashSet;
use std::path::Path;

use imara_diff::{Algorithm, Diff, InternedInput};

use super::{FileEdit, FileVersion, Oid, Repo};
use crate::error::Result;
use crate::text::MIB;

/// The size in bytes above which a file is not read as text, which bounds the memory of a diff.
pub const TEXT_LIMIT: u64 = 5 * MIB as u64;

/// A run of lines that was replaced by another. Either list may be empty.
pub struct Hunk<'a> {
    /// The line of the new text at which the hunk starts, counting from 1.
    pub line: usize,
    /// The line of the old text at which the hunk starts, counting from 1.
    pub old_line: usize,
    pub removed: Vec<&'a str>,
    pub added: Vec<&'a str>,
}

/// A file's content before and after an edit. A side that is missing, binary or too large is empty.
pub struct FileTexts {
    pub old: String,
    pub new: String,
}

impl FileTexts {
    /// Diffs the two texts. Lines are trimmed first, so a change of indentation makes no hunk.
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

    /// Returns each added line, trimmed, with its number in the new text.
    pub fn added_lines(&self) -> Vec<(usize, &str)> {
        self.hunks()
            .into_iter()
            .flat_map(|hunk| (hunk.line..).zip(hunk.added))
            .collect()
    }

    /// Returns the lines with a letter or a digit that occur in the new text but not in the old.
    pub fn gained_lines(&self) -> HashSet<&str> {
        &significant_lines(&self.new) - &significant_lines(&self.old)
    }

    /// Returns the lines with a letter or a digit that occur in the old text but not in the new.
    pub fn lost_lines(&self) -> HashSet<&str> {
        &significant_lines(&self.old) - &significant_lines(&self.new)
    }
}

/// Returns the trimmed lines that contain a letter or a digit, which leaves out blank lines and
/// lone brackets.
pub fn significant_lines(text: &str) -> HashSet<&str> {
    text.lines()
        .map(str::trim)
        .filter(|line| line.chars().any(char::is_alphanumeric))
        .collect()
}

impl Repo {
    /// Reads the content of both sides of an edit.
    pub fn texts(&self, edit: &FileEdit) -> Result<FileTexts> {
        Ok(FileTexts {
            old: self.text_of(edit.old.as_ref())?,
            new: self.text_of(edit.new.as_ref())?,
        })
    }

    fn text_of(&self, version: Option<&FileVersion>) -> Result<String> {
        match version {
            Some(version) if !version.is_submodule() => self.blob_text(&version.oid),
            _ => Ok(String::new()),
        }
    }

    /// Returns the text of a file in a commit. It is empty if the file is missing, binary or too
    /// large.
    pub fn text_at(&self, commit: &Oid, path: &Path) -> Result<String> {
        match self.object_at(commit, path)? {
            Some(blob) if self.has_object(&blob)? => self.blob_text(&blob),
            _ => Ok(String::new()),
        }
    }

    /// Returns the text of a blob, or an empty string if the blob is binary or too large.
    pub fn blob_text(&self, blob: &Oid) -> Result<String> {
        if self.size_of(blob)? > TEXT_LIMIT {
            return Ok(String::new());
        }
        let bytes = self.content_of(blob)?;
        // One stray NUL must not make a source file count as binary, which would hide its changes.
        // A real binary file has hundreds.
        if bytes.iter().filter(|&&byte| byte == 0).count() * 1000 > bytes.len().max(4000) {
            return Ok(String::new());
        }
        Ok(String::from_utf8_lossy(&bytes)
            .trim_start_matches('\u{feff}')
            .to_owned())
    }
}

/// Returns the first line number on the new side of a hunk header: 5 for `@@ -3,4 +5,6 @@`.
pub fn hunk_start(line: &str) -> Option<usize> {
    let (_, new) = line.strip_prefix("@@ ")?.split_once('+')?;
    new.split([',', ' ']).next()?.parse().ok()
}
