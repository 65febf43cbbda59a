//! What `setup` has made in a check worktree, so that it can be told from what a check has left.

use std::collections::HashMap;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use gix::bstr::ByteSlice;

use crate::error::Result;
use crate::files;

/// In the worktree's git directory. Its records end in NUL: the fingerprint, the port, a stamp and a
/// path for each file, and [`END`].
const FILE: &str = "git-agent-setup";
const END: &[u8] = b"end";

pub struct SetupRecord {
    /// Of all that `setup` depended on.
    pub fingerprint: String,
    pub port: u16,
    stamps: HashMap<PathBuf, String>,
}

/// The time of change would do alone, but another worktree's hard link to a package moves it.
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
    pub fn new(fingerprint: String, port: u16, made: &[(PathBuf, Metadata)]) -> Self {
        let stamps = made
            .iter()
            .map(|(path, metadata)| (path.clone(), stamp(metadata)));
        Self {
            fingerprint,
            port,
            stamps: stamps.collect(),
        }
    }

    /// None also if a power cut has damaged it.
    pub fn read(git_dir: &Path) -> Result<Option<Self>> {
        let content = files::read(&git_dir.join(FILE))?.unwrap_or_default();
        let records: Vec<_> = content.split_str("\0").collect();
        let [fingerprint, port, pairs @ .., END] = &records[..] else {
            return Ok(None);
        };
        let pairs = pairs.as_chunks().0.iter();
        let stamps =
            pairs.map(|[stamp, path]| (files::path_of(path), stamp.to_str_lossy().into_owned()));
        Ok(port.to_str_lossy().parse().ok().map(|port| Self {
            fingerprint: fingerprint.to_str_lossy().into_owned(),
            port,
            stamps: stamps.collect(),
        }))
    }

    pub fn write(&self, git_dir: &Path) -> Result<()> {
        let port = self.port.to_string();
        let mut records = vec![self.fingerprint.as_bytes(), port.as_bytes()];
        for (path, stamp) in &self.stamps {
            records.extend([stamp.as_bytes(), files::bytes_of(path)]);
        }
        records.push(END);
        files::write(&git_dir.join(FILE), records.join(&0))
    }

    pub fn remove(git_dir: &Path) -> Result<()> {
        files::remove(&git_dir.join(FILE))
    }

    pub fn has(&self, path: &Path) -> bool {
        self.stamps.contains_key(path)
    }

    /// The files of `setup` that are not among `present` as they were made.
    pub fn spoiled(&self, present: &[(PathBuf, Metadata)]) -> Vec<PathBuf> {
        let present: HashMap<_, _> = present
            .iter()
            .map(|(path, metadata)| (path, metadata))
            .collect();
        let mut spoiled = Vec::new();
        for (path, made) in &self.stamps {
            if present
                .get(path)
                .is_none_or(|metadata| stamp(metadata) != *made)
            {
                spoiled.push(path.clone());
            }
        }
        spoiled.sort();
        spoiled
    }
}
