//! Lists the file versions that a job's commits add.

use std::collections::HashMap;
use std::path::PathBuf;

use crate::error::Result;
use crate::git::{FileEdit, Oid, Repo};
use crate::history::OwnChange;

/// One version of a file that the job has added or changed, from any of the job's commits.
pub struct AddedBlob {
    pub oid: Oid,
    pub path: PathBuf,
    /// Whether this version is only in an earlier commit, and not in the job's last commit.
    pub is_superseded: bool,
}

/// Every file version that a job's commits add, including versions that a later commit replaced or
/// deleted.
pub struct AddedBlobs<'a> {
    repo: &'a Repo,
    own: &'a OwnChange,
    edits: &'a [FileEdit],
    pub all: Vec<AddedBlob>,
}

impl<'a> AddedBlobs<'a> {
    /// `edits` are the differences between the job's upstream and its last commit.
    pub fn of(repo: &'a Repo, own: &'a OwnChange, edits: &'a [FileEdit]) -> Result<Self> {
        let mut all = Vec::new();
        for edit in edits {
            if let Some(new) = &edit.new
                && !new.is_submodule()
            {
                all.push(AddedBlob {
                    oid: new.oid.clone(),
                    path: edit.path.clone(),
                    is_superseded: false,
                });
            }
        }
        let latest: HashMap<_, _> = all
            .iter()
            .map(|blob| (blob.oid.clone(), blob.path.clone()))
            .collect();
        for (oid, path) in repo.new_blobs(&own.tip, &own.upstream_commits)? {
            if latest.get(&oid) != Some(&path)
                && repo.object_at(&own.upstream, &path)?.as_ref() != Some(&oid)
            {
                let is_superseded = repo.object_at(&own.tip, &path)?.as_ref() != Some(&oid);
                all.push(AddedBlob {
                    oid,
                    path,
                    is_superseded,
                });
            }
        }
        Ok(Self {
            repo,
            own,
            edits,
            all,
        })
    }

    /// Returns the blobs of over `limit` bytes, with their sizes. Leaves out a file that was already
    /// over the limit before the job, and a file that the job only moved.
    pub fn newly_over(&self, limit: u64) -> Result<Vec<(&AddedBlob, u64)>> {
        let repo = self.repo;
        let mut found = Vec::new();
        for blob in &self.all {
            let size = repo.size_of(&blob.oid)?;
            if size <= limit {
                continue;
            }
            let was_over = match repo.object_at(&self.own.upstream, &blob.path)? {
                Some(old) => repo.has_object(&old)? && repo.size_of(&old)? > limit,
                None => false,
            };
            let mut old_versions = self.edits.iter().filter_map(|edit| edit.old.as_ref());
            let is_moved = old_versions.any(|old| old.oid == blob.oid);
            if !was_over && !is_moved {
                found.push((blob, size));
            }
        }
        Ok(found)
    }
}
