//! What provisioning has made in a worktree, so that it can be told from what was made since.

use std::collections::{HashMap, HashSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use gix::bstr::ByteSlice;

use super::contents::{Contents, Entry, Moment, checked_out_at};
use crate::error::Result;
use crate::files;
use crate::git::Worktree;
use crate::stage::StageContext;

/// In the worktree's git directory. Each record is an origin, a stamp and a path.
const FILE: &str = "git-agent-inventory";

#[derive(Default)]
pub(super) struct Inventory(HashMap<PathBuf, Item>);

struct Item {
    origin: Origin,
    stamp: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Origin {
    /// `post-checkout` or `.worktreeinclude`, which have their turn only once.
    Checkout,
    Setup,
}

/// Size and time of change would do, but another worktree's hard link to a package moves the
/// latter.
fn stamp(entry: &Entry) -> String {
    let mode = entry.metadata.mode();
    if entry.metadata.is_dir() {
        return format!("{mode:o}");
    }
    let (seconds, nanoseconds) = entry.modified_at();
    format!("{mode:o} {} {seconds}.{nanoseconds}", entry.metadata.len())
}

impl Inventory {
    /// One that is missing or cut short vouches for less, and so only costs a run of the checks.
    pub fn read(worktree: &Worktree) -> Result<Self> {
        let mut items = HashMap::new();
        for record in files::read(&worktree.git_dir().join(FILE))?
            .unwrap_or_default()
            .split_str("\0")
        {
            if let Some(([origin, stamp @ ..], path)) = record.split_once_str("\t") {
                let origin = if *origin == b'c' {
                    Origin::Checkout
                } else {
                    Origin::Setup
                };
                items.insert(
                    files::path_of(path),
                    Item {
                        origin,
                        stamp: stamp.to_str_lossy().into_owned(),
                    },
                );
            }
        }
        Ok(Self(items))
    }

    fn write(&self, worktree: &Worktree) -> Result<()> {
        let mut bytes = Vec::new();
        for (path, item) in &self.0 {
            bytes.push(if item.origin == Origin::Checkout {
                b'c'
            } else {
                b's'
            });
            bytes.extend([item.stamp.as_bytes(), b"\t", files::bytes_of(path), b"\0"].concat());
        }
        files::write(&worktree.git_dir().join(FILE), bytes)
    }

    pub fn exists(worktree: &Worktree) -> bool {
        worktree.git_dir().join(FILE).exists()
    }

    pub fn forget(worktree: &Worktree) -> Result<()> {
        files::remove(&worktree.git_dir().join(FILE))
    }

    pub fn has_unchanged(&self, entry: &Entry) -> bool {
        self.0
            .get(&entry.path)
            .is_some_and(|item| item.stamp == stamp(entry))
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.0.keys().map(PathBuf::as_path)
    }
}

/// Notes what is in a worktree before provisioning, to tell afterwards what that has made.
pub(super) struct Stocktaking {
    inventory: Inventory,
    /// What someone else has made or changed. `setup` may build on it, and doesn't make it its own.
    foreign: HashSet<PathBuf>,
    /// The time of change of what an earlier `setup` made, which this one has to make again.
    earlier: HashMap<PathBuf, Moment>,
}

impl Stocktaking {
    pub fn begin(context: &StageContext) -> Result<Self> {
        let mut inventory = Inventory::read(&context.worktree)?;
        let born = checked_out_at(&context.worktree);
        let mut foreign = HashSet::new();
        let mut earlier = HashMap::new();
        for entry in Contents::of(context)?.others {
            if !inventory.has_unchanged(&entry) {
                if entry.changed_at() <= born {
                    inventory.0.insert(
                        entry.path.clone(),
                        Item {
                            origin: Origin::Checkout,
                            stamp: stamp(&entry),
                        },
                    );
                } else if !entry.metadata.is_dir() {
                    foreign.insert(entry.path);
                } else {
                    earlier.insert(entry.path.clone(), entry.changed_at());
                }
            } else if inventory.0[&entry.path].origin == Origin::Setup && !entry.metadata.is_dir() {
                earlier.insert(entry.path.clone(), entry.changed_at());
            }
        }
        inventory
            .0
            .retain(|_, item| item.origin == Origin::Checkout);
        Ok(Self {
            inventory,
            foreign,
            earlier,
        })
    }

    /// `included` are the topmost paths that were copied from the main checkout.
    pub fn end(mut self, context: &StageContext, included: &[PathBuf]) -> Result<()> {
        let included: HashSet<_> = included.iter().map(PathBuf::as_path).collect();
        let mut made = Inventory::default();
        for entry in Contents::of(context)?.others {
            let is_left_over = self.earlier.get(&entry.path) == Some(&entry.changed_at());
            if is_left_over || self.foreign.contains(&entry.path) {
                continue;
            }
            let is_included = entry.path.ancestors().any(|part| included.contains(part));
            let origin = if is_included || self.inventory.0.remove(&entry.path).is_some() {
                Origin::Checkout
            } else {
                Origin::Setup
            };
            made.0.insert(
                entry.path.clone(),
                Item {
                    origin,
                    stamp: stamp(&entry),
                },
            );
        }
        made.write(&context.worktree)
    }
}
