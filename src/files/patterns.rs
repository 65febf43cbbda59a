//! Sets of paths, written in gitignore syntax.

use std::path::Path;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::error::{Result, refusal};

/// A set of paths in gitignore syntax. All paths are relative to the top of a worktree.
#[derive(Clone)]
pub struct Patterns(Gitignore);

impl Patterns {
    /// Compiles `lines`. An error message names `source` as the origin of a bad pattern.
    pub fn new(source: &str, lines: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        let mut builder = GitignoreBuilder::new(".");
        for line in lines {
            builder
                .add_line(None, line.as_ref())
                .map_err(|error| refusal!("bad pattern in {source}: {error}"))?;
        }
        Ok(Self(builder.build()?))
    }

    /// Compiles the whitespace-separated `built_in` patterns, then the user's from the setting
    /// `key`. The user's come last, so that their `!` patterns can override a built-in one.
    pub fn extending(built_in: &str, key: &str, own: &[String]) -> Result<Self> {
        Self::new(
            key,
            built_in
                .split_whitespace()
                .chain(own.iter().map(String::as_str)),
        )
    }

    /// Whether a file, or a folder above it, is in the set.
    pub fn has_file(&self, path: &Path) -> bool {
        self.0.matched_path_or_any_parents(path, false).is_ignore()
    }

    /// Whether a file or a folder, or a folder above it, is in the set.
    pub fn has(&self, path: &Path, is_dir: bool) -> bool {
        self.0.matched_path_or_any_parents(path, is_dir).is_ignore()
    }

    /// Whether a pattern matches this exact folder. Parent folders aren't checked.
    pub fn has_folder_itself(&self, path: &Path) -> bool {
        self.0.matched(path, true).is_ignore()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether a `!` pattern removes this exact path from the set. Parent folders aren't checked.
    pub fn is_negated(&self, path: &Path, is_dir: bool) -> bool {
        self.0.num_whitelists() > 0 && self.0.matched(path, is_dir).is_whitelist()
    }
}

/// Returns a line for an ignore file that matches exactly `path`. A line break in the path can't be
/// escaped, so it becomes the wildcard `?`.
pub fn exact_pattern(path: &Path) -> Vec<u8> {
    let mut line = vec![b'/'];
    for &byte in super::path_bytes(path) {
        match byte {
            b'\\' | b'*' | b'?' | b'[' | b' ' => line.extend([b'\\', byte]),
            b'\n' | b'\r' => line.push(b'?'),
            _ => line.push(byte),
        }
    }
    line.push(b'\n');
    line
}
