//! Records the files that `setup` made in a check worktree, to tell them apart from the files that
//! checks leave behind.

use std::collections::HashMap;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use gix::bstr::ByteSlice;

use crate::error::Result;
use crate::files;
use crate::git::Oid;

/// The name of the record's file in the worktree's git directory. Its fields are separated by NUL:
/// the fingerprint, the port, the built tree, a stamp and a path for each file, and finally [`END`].
const FILE: &str = "git-agent-setup";
const END: &[u8] = b"end";

/// The files that a successful `setup` made in a check worktree, and the inputs that it ran with.
pub struct SetupRecord {
    /// A digest of everything that `setup` depended on.
    pub fingerprint: String,
    pub port: u16,
    /// The tree whose source `setup` has built, if it has. Its files are then of no use for another.
    pub built_tree: Option<Oid>,
    stamps: HashMap<PathBuf, String>,
}

/// Summarises a file's mode, size and mtime, or a folder's mode, to detect later changes. The ctime
/// alone would be enough, except that it changes when another worktree hard-links the same package.
fn stamp(metadata: &Metadata) -> String {
    let mode = metadata.mode();
    if metadata.is_dir() {
        return format!("{mode:o}");
    }
    format!(
        "{mode:o} {} {}.{}",
        metadata.len(),
        metadata.mtime(),
        metadata.mtime_nsec()
    )
}

impl SetupRecord {
    pub fn new(
        fingerprint: String,
        port: u16,
        built_tree: Option<Oid>,
        made: &[(PathBuf, Metadata)],
    ) -> Self {
        let stamps = made
            .iter()
            .map(|(path, metadata)| (path.clone(), stamp(metadata)));
        Self {
            fingerprint,
            port,
            built_tree,
            stamps: stamps.collect(),
        }
    }

    /// Returns `None` if there is no record, or if it is damaged, as after a power cut.
    pub fn read(git_dir: &Path) -> Result<Option<Self>> {
        let content = files::read(&git_dir.join(FILE))?.unwrap_or_default();
        let records: Vec<_> = content.split_str("\0").collect();
        let [fingerprint, port, built_tree, pairs @ .., END] = &records[..] else {
            return Ok(None);
        };
        let (pairs, []) = pairs.as_chunks() else {
            return Ok(None);
        };
        let stamps = pairs.iter().map(|[stamp, path]| {
            (
                files::path_from_bytes(path),
                stamp.to_str_lossy().into_owned(),
            )
        });
        Ok(port.to_str_lossy().parse().ok().map(|port| Self {
            fingerprint: fingerprint.to_str_lossy().into_owned(),
            port,
            built_tree: Oid::parse(built_tree),
            stamps: stamps.collect(),
        }))
    }

    pub fn write(&self, git_dir: &Path) -> Result<()> {
        let port = self.port.to_string();
        let built_tree = self
            .built_tree
            .as_ref()
            .map(Oid::to_string)
            .unwrap_or_default();
        let mut records = vec![
            self.fingerprint.as_bytes(),
            port.as_bytes(),
            built_tree.as_bytes(),
        ];
        for (path, stamp) in &self.stamps {
            records.extend([stamp.as_bytes(), files::path_bytes(path)]);
        }
        records.push(END);
        files::write(&git_dir.join(FILE), records.join(&0))
    }

    pub fn remove(git_dir: &Path) -> Result<()> {
        files::remove(&git_dir.join(FILE))
    }

    /// Whether `setup` made `path`.
    pub fn has(&self, path: &Path) -> bool {
        self.stamps.contains_key(path)
    }

    /// Returns the files made by `setup` that are missing from `present` or have changed since.
    pub fn changed_files(&self, present: &[(PathBuf, Metadata)]) -> Vec<PathBuf> {
        let present: HashMap<_, _> = present
            .iter()
            .map(|(path, metadata)| (path, metadata))
            .collect();
        let mut changed_setup_files = Vec::new();
        for (path, made) in &self.stamps {
            if present
                .get(path)
                .is_none_or(|metadata| stamp(metadata) != *made)
            {
                changed_setup_files.push(path.clone());
            }
        }
        changed_setup_files.sort();
        changed_setup_files
    }
}
