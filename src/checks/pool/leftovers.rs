//! Finds and deletes the files in a check worktree that are not part of the commit. `git status` is
//! not enough for this: it omits ignored files, empty folders and most of a file's mode.

use std::collections::HashSet;
use std::fs::{self, Metadata, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::error::{AtPath, Result};
use crate::files::{self, Patterns};
use crate::git::{Worktree, git};
use crate::provision::{BYTECODE, Regenerable};
use crate::stage::StageContext;

/// The untracked paths in a check worktree, whether `setup` or a check made them.
#[derive(Default)]
pub(super) struct Leftovers {
    /// Every path that is neither tracked nor a cache. A folder is listed before its contents.
    pub files: Vec<(PathBuf, Metadata)>,
    /// The paths that match the `warm` setting, which are kept.
    warm: Vec<PathBuf>,
}

impl Leftovers {
    /// Walks the worktree to find the leftovers. As a side effect, it resets tracked files and
    /// folders to the modes that a checkout would give them.
    pub fn find(context: &StageContext) -> Result<Self> {
        let root = context.root();
        let mut tracked = HashSet::new();
        list_tracked(&context.worktree, Path::new(""), &mut tracked)?;
        let warm = Patterns::new("warm", &context.settings.warm)?;
        // Git created this folder, so its mode shows which permission bits the umask allows.
        let allowed = context.worktree.git_dir().metadata().at(root)?.mode() & 0o777;

        let mut leftovers = Self::default();
        let mut walk = WalkDir::new(root).min_depth(1).into_iter();
        while let Some(entry) = walk.next() {
            // An unreadable folder gives an error here, but the folder itself is already listed.
            let Ok(entry) = entry else { continue };
            let metadata = entry.metadata()?;
            let path = entry.path().strip_prefix(root)?;
            let is_dir = metadata.is_dir();
            if tracked.contains(path) {
                restore_mode(entry.path(), &metadata, allowed)?;
                continue;
            }
            // Never keep the bytecode of tracked modules. Python validates bytecode by the source's
            // size and its mtime in whole seconds, which may be the same for two commits.
            let is_own_bytecode = path.ends_with(BYTECODE)
                && path.parent().is_some_and(|folder| tracked.contains(folder));
            let is_cache = Regenerable::of(entry.path(), is_dir) == Some(Regenerable::Cache);
            if warm.has(path, is_dir) && !is_own_bytecode {
                leftovers.warm.push(path.to_owned());
            } else if is_own_bytecode || !is_cache {
                leftovers.files.push((path.to_owned(), metadata));
                if !is_own_bytecode {
                    continue;
                }
            }
            if is_dir {
                walk.skip_current_dir();
            }
        }
        Ok(leftovers)
    }

    /// Returns the leftover paths without the bytecode of the project's own modules, which is
    /// deleted before every run of the checks.
    pub fn without_bytecode(mut self) -> Vec<(PathBuf, Metadata)> {
        self.files.retain(|(path, _)| !path.ends_with(BYTECODE));
        self.files
    }

    /// Deletes every leftover for which `keep` returns false, except the parent folders of `warm`
    /// paths.
    pub fn delete(&self, root: &Path, keep: impl Fn(&Path) -> bool) -> Result<()> {
        let needed: HashSet<_> = self.warm.iter().flat_map(|path| path.ancestors()).collect();
        let mut deleted: Option<&Path> = None;
        for (path, _) in &self.files {
            let is_gone = deleted.is_some_and(|folder| path.starts_with(folder));
            if !is_gone && !keep(path) && !needed.contains(path.as_path()) {
                files::force_remove(&root.join(path))?;
                deleted = Some(path);
            }
        }
        Ok(())
    }
}

/// Adds to `tracked` the files in the index, their parent folders and `.git`, and then does the
/// same for each submodule.
fn list_tracked(worktree: &Worktree, prefix: &Path, tracked: &mut HashSet<PathBuf>) -> Result<()> {
    tracked.insert(prefix.join(".git"));
    tracked.insert(prefix.to_owned());
    for path in git!(worktree, "ls-files", "-z").path_list()? {
        for part in prefix.join(path).ancestors() {
            if !tracked.insert(part.to_owned()) {
                break;
            }
        }
    }
    for submodule in worktree.submodules()? {
        if let Some(nested) = worktree.nested(&submodule.path) {
            list_tracked(&nested, &prefix.join(&submodule.path), tracked)?;
        }
    }
    Ok(())
}

/// Resets a tracked path's permissions to those of a fresh checkout. Git has already corrected the
/// owner's execute bit, so that bit says whether a file should be executable.
fn restore_mode(path: &Path, metadata: &Metadata, allowed: u32) -> Result<()> {
    let is_plain = metadata.is_file() && metadata.mode() & 0o100 == 0;
    let expected = if is_plain { allowed & 0o666 } else { allowed };
    if !metadata.is_symlink() && metadata.mode() & 0o777 != expected && !path.ends_with(".git") {
        fs::set_permissions(path, Permissions::from_mode(expected)).at(path)?;
    }
    Ok(())
}
