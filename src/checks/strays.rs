//! Whatever makes a worktree differ from a fresh checkout of its commit, newly provisioned. Git's
//! status can't tell: it passes over ignored files, hidden edits, modes and empty folders.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::caches;
use super::contents::{Contents, Entry, checked_out_at};
use super::inventory::Inventory;
use crate::error::{AtPath, Result};
use crate::files;
use crate::git::{Oid, Repo, Version, git};
use crate::stage::StageContext;

const SYMLINK: u32 = 0o120000;

#[derive(Default)]
pub(super) struct Strays {
    /// What neither the commit nor provisioning made. Of a folder, only the top is listed.
    pub extra: Vec<PathBuf>,
    /// Tracked files and folders that are not as a checkout would write them.
    pub altered: Vec<PathBuf>,
    /// What provisioning made, and has been changed or deleted.
    pub spoiled: Vec<PathBuf>,
}

/// The worktree must be clean as git sees it. Caches that could mislead are put right on the way.
pub(super) fn find(context: &StageContext) -> Result<Strays> {
    let contents = Contents::of(context)?;
    let born = checked_out_at(&context.worktree);
    let changed: Vec<_> = contents
        .tracked
        .iter()
        .filter(|entry| entry.changed_at() >= born)
        .collect();

    let mut strays = Strays::default();
    strays.find_altered(context, &contents, &changed)?;
    strays.find_untracked(&contents, &Inventory::read(&context.worktree)?);
    caches::drop_stale_bytecode(context.root(), &contents)?;
    if !contents.caches.is_empty() {
        caches::refresh_times(context, &changed)?;
    }
    Ok(strays)
}

impl Strays {
    pub fn is_empty(&self) -> bool {
        self.extra.is_empty() && self.altered.is_empty() && self.spoiled.is_empty()
    }

    pub fn describe(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for (paths, remark) in [
            (&self.altered, "not as committed"),
            (
                &self.spoiled,
                "made by setup or copied in, and changed since",
            ),
            (&self.extra, "not in the commit"),
        ] {
            lines.extend(
                paths
                    .iter()
                    .map(|path| format!("{} ({remark})", path.display())),
            );
        }
        lines
    }

    fn find_altered(
        &mut self,
        context: &StageContext,
        contents: &Contents,
        changed: &[&Entry],
    ) -> Result<()> {
        let allowed = default_permissions(context)?;
        for entry in changed {
            if !is_as_checked_out(context, entry, contents.index.get(&entry.path), allowed)? {
                self.altered.push(entry.path.clone());
            }
        }
        // The user's own sparse checkout is passed on to every worktree.
        if !context
            .project
            .repo
            .config()?
            .is_true("core.sparseCheckout")
        {
            let present: HashSet<_> = contents.tracked.iter().map(|entry| &entry.path).collect();
            self.altered.extend(
                contents
                    .index
                    .keys()
                    .filter(|path| !present.contains(path))
                    .cloned(),
            );
        }
        self.altered.sort();
        Ok(())
    }

    fn find_untracked(&mut self, contents: &Contents, inventory: &Inventory) {
        let excused: HashSet<&Path> = contents
            .caches
            .iter()
            .filter(|cache| caches::excuses_its_folder(cache))
            .flat_map(|cache| cache.ancestors())
            .collect();
        let mut missing: HashSet<&Path> = inventory.paths().collect();
        for entry in &contents.others {
            let path = entry.path.as_path();
            let was_provisioned = missing.remove(path);
            if inventory.has_unchanged(entry) || excused.contains(path) {
                continue;
            }
            if was_provisioned {
                self.spoiled.push(path.to_owned());
            } else if !self.extra.last().is_some_and(|top| path.starts_with(top)) {
                self.extra.push(path.to_owned());
            }
        }
        // What the commit has come to track, or has become a cache, is still there.
        let caches: HashSet<_> = contents.caches.iter().map(PathBuf::as_path).collect();
        for entry in &contents.tracked {
            missing.remove(entry.path.as_path());
        }
        missing.retain(|path| !path.ancestors().any(|part| caches.contains(part)));
        self.spoiled.extend(missing.into_iter().map(Path::to_owned));
        self.spoiled.sort();
    }
}

/// The permissions that the umask leaves, as seen on a folder that git has made.
fn default_permissions(context: &StageContext) -> Result<u32> {
    Ok(context.root().metadata().at(context.root())?.mode() & 0o777)
}

/// `version` is None for a folder.
fn is_as_checked_out(
    context: &StageContext,
    entry: &Entry,
    version: Option<&Version>,
    allowed: u32,
) -> Result<bool> {
    let permissions = entry.metadata.mode() & 0o777;
    let file = context.root().join(&entry.path);
    let version = match version {
        Some(version) if !version.is_submodule() => version,
        _ => return Ok(entry.metadata.is_dir() && permissions == allowed),
    };
    if version.mode == SYMLINK {
        return is_link_to(&context.project.repo, &file, &version.oid);
    }
    let expected = if version.mode & 0o100 == 0 {
        allowed & 0o666
    } else {
        allowed
    };
    if !entry.metadata.is_file() || permissions != expected {
        return Ok(false);
    }
    Ok(version.oid.is_content_of(&file)? || is_filtered_content(context, entry, version)?)
}

/// A submodule's blobs are in its own repository, and its links are taken on trust.
fn is_link_to(repo: &Repo, file: &Path, target: &Oid) -> Result<bool> {
    let Ok(link) = std::fs::read_link(file) else {
        return Ok(false);
    };
    Ok(!repo.has_object(target)? || link.to_string_lossy() == repo.blob_text(target)?)
}

/// Line ends, Git LFS and other filters make a file differ from its blob.
fn is_filtered_content(context: &StageContext, entry: &Entry, version: &Version) -> Result<bool> {
    if !context.project.repo.has_object(&version.oid)? {
        return Ok(false);
    }
    let filtered = context.worktree.filtered(&version.oid, &entry.path)?;
    let file = context.root().join(&entry.path);
    files::same_content(filtered, std::fs::File::open(&file).at(&file)?)
}

/// Takes the strays out of a worktree that holds nobody's work, but for what is spoiled.
pub(super) fn clear(context: &StageContext, strays: &Strays) -> Result<()> {
    for path in strays.extra.iter().chain(&strays.altered) {
        files::remove_litter(&context.root().join(path))?;
    }
    if strays.altered.is_empty() {
        return Ok(());
    }
    // A new index has none of the marks that make git overlook a file.
    files::remove(&context.worktree.git_dir().join("index"))?;
    git!(context.worktree, "reset", "--quiet", "--hard")
        .holding(context.lock)
        .run()
}

/// Deletes the untracked files and folders that were made after this time, but for caches.
pub(super) fn remove_made_since(context: &StageContext, time: SystemTime) -> Result<()> {
    let contents = Contents::of(context)?;
    for entry in &contents.others {
        let holds_cache = entry.metadata.is_dir()
            && contents
                .caches
                .iter()
                .any(|cache| cache.starts_with(&entry.path));
        if entry.metadata.created().is_ok_and(|made| made > time) && !holds_cache {
            files::remove_litter(&context.root().join(&entry.path))?;
        }
    }
    Ok(())
}
