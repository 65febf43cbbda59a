//! Lists the file versions that a job's commits add.

use std::collections::HashMap;
use std::path::PathBuf;

use crate::error::Result;
use crate::git::{Oid, Repo};
use crate::history::OwnChange;

/// One version of a file that the job has added or changed, from any of the job's commits.
pub struct AddedBlob {
    pub oid: Oid,
    pub path: PathBuf,
    /// Whether this version is only in an earlier commit, and not in the job's last commit.
    pub is_superseded: bool,
}

impl OwnChange {
    /// Returns every file version that the job's commits add, including versions that a later
    /// commit replaced or deleted.
    pub fn added_blobs(&self, repo: &Repo) -> Result<Vec<AddedBlob>> {
        let mut blobs = Vec::new();
        for edit in &repo.edits(&self.upstream, &self.tip)? {
            if let Some(new) = &edit.new
                && !new.is_submodule()
            {
                blobs.push(AddedBlob {
                    oid: new.oid.clone(),
                    path: edit.path.clone(),
                    is_superseded: false,
                });
            }
        }
        let latest: HashMap<_, _> = blobs
            .iter()
            .map(|blob| (blob.oid.clone(), blob.path.clone()))
            .collect();
        for (oid, path) in repo.new_blobs(&self.tip, &self.upstream_commits)? {
            if latest.get(&oid) != Some(&path)
                && repo.object_at(&self.upstream, &path)?.as_ref() != Some(&oid)
            {
                let is_superseded = repo.object_at(&self.tip, &path)?.as_ref() != Some(&oid);
                blobs.push(AddedBlob {
                    oid,
                    path,
                    is_superseded,
                });
            }
        }
        Ok(blobs)
    }
}
