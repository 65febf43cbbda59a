//! Everything that is on disk in a worktree, sorted into tracked files, caches and the rest.

use std::collections::{HashMap, HashSet};
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use gix::bstr::ByteSlice;
use walkdir::WalkDir;

use super::caches;
use crate::error::{Result, refuse};
use crate::files::{self, Patterns};
use crate::git::{Oid, Version, Worktree, git};
use crate::stage::StageContext;
use crate::workspace::registry::CHECKED_OUT_MARK;

/// Seconds and nanoseconds, by the filesystem's own clock.
pub(super) type Moment = (i64, i64);

pub(super) struct Entry {
    pub path: PathBuf,
    pub metadata: Metadata,
}

#[derive(Default)]
pub(super) struct Contents {
    /// What the index has, and the indexes of submodules.
    pub index: HashMap<PathBuf, Version>,
    /// The files of the index that are there, and the folders that they are in.
    pub tracked: Vec<Entry>,
    pub caches: Vec<PathBuf>,
    /// Each folder comes before what it holds.
    pub others: Vec<Entry>,
}

impl Entry {
    pub fn changed_at(&self) -> Moment {
        (self.metadata.ctime(), self.metadata.ctime_nsec())
    }

    pub fn modified_at(&self) -> Moment {
        (self.metadata.mtime(), self.metadata.mtime_nsec())
    }
}

impl Contents {
    pub fn of(context: &StageContext) -> Result<Self> {
        let mut contents = Self::default();
        let mut checkouts = HashSet::new();
        read_index(
            &context.worktree,
            Path::new(""),
            &mut contents.index,
            &mut checkouts,
        )?;
        let folders: HashSet<&Path> = contents
            .index
            .keys()
            .flat_map(|path| path.ancestors().skip(1))
            .collect();
        let warm = Patterns::new("warm", &context.settings.warm)?;

        let mut walk = WalkDir::new(context.root()).min_depth(1).into_iter();
        while let Some(found) = walk.next() {
            // A folder that can't be read has been listed itself, and what vanishes is no longer
            // there.
            let Ok(found) = found else { continue };
            let Ok(metadata) = found.metadata() else {
                continue;
            };
            let is_dir = metadata.is_dir();
            let entry = Entry {
                path: found.path().strip_prefix(context.root())?.to_owned(),
                metadata,
            };
            let path = entry.path.as_path();
            if contents.index.contains_key(path) || (is_dir && folders.contains(path)) {
                contents.tracked.push(entry);
                continue;
            }
            let is_gits =
                path.ends_with(".git") && path.parent().is_some_and(|top| checkouts.contains(top));
            if !is_gits {
                if !warm.has(path, is_dir) && !caches::is_cache(found.path(), is_dir) {
                    contents.others.push(entry);
                    continue;
                }
                contents.caches.push(entry.path);
            }
            if is_dir {
                walk.skip_current_dir();
            }
        }
        Ok(contents)
    }
}

/// `checkouts` gets the top of the worktree, and of each submodule that is checked out.
fn read_index(
    worktree: &Worktree,
    prefix: &Path,
    index: &mut HashMap<PathBuf, Version>,
    checkouts: &mut HashSet<PathBuf>,
) -> Result<()> {
    checkouts.insert(prefix.to_owned());
    for record in git!(worktree, "ls-files", "-z", "--stage").records()? {
        let Some((path, version)) = parse_stage(&record) else {
            refuse!("cannot read what git ls-files printed");
        };
        if version.is_submodule()
            && let Some(nested) = worktree.nested(&path)
        {
            read_index(&nested, &prefix.join(&path), index, checkouts)?;
        }
        index.insert(prefix.join(path), version);
    }
    Ok(())
}

fn parse_stage(record: &[u8]) -> Option<(PathBuf, Version)> {
    let (facts, path) = record.split_once_str("\t")?;
    let mut facts = facts.to_str().ok()?.split(' ');
    let mode = u32::from_str_radix(facts.next()?, 8).ok()?;
    Some((
        files::path_of(path),
        Version {
            mode,
            oid: Oid::parse(facts.next()?)?,
        },
    ))
}

/// When the worktree's first checkout was done. For one that git-agent didn't make, every file is
/// newer.
pub(super) fn checked_out_at(worktree: &Worktree) -> Moment {
    match worktree.git_dir().join(CHECKED_OUT_MARK).metadata() {
        Ok(mark) => (mark.mtime(), mark.mtime_nsec()),
        Err(_) => (0, 0),
    }
}
