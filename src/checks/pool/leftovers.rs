//! What is in a check worktree beside the commit's files. Git's status can't tell: it passes over
//! ignored files, empty folders and most of a file's mode.

use std::collections::HashSet;
use std::fs::{self, Metadata, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::error::{AtPath, Result};
use crate::files::{self, Patterns};
use crate::git::{Worktree, git};
use crate::stage::StageContext;

const BYTECODE: &str = "__pycache__";

/// Tools' own caches, wherever they are.
const CACHES: [&str; 7] = [
    BYTECODE,
    ".eslintcache",
    ".mypy_cache",
    ".pytest_cache",
    ".ruff_cache",
    ".vite",
    ".vite-temp",
];

/// What shows that a folder holds installed packages, within two levels.
const INSTALLED: [&str; 4] = ["conda-meta", "node_modules", "pyvenv.cfg", "site-packages"];

pub fn is_cache(path: &Path) -> bool {
    let holds_packages = || {
        let mut entries = WalkDir::new(path).max_depth(2).into_iter().flatten();
        entries.any(|entry| INSTALLED.contains(&files::name(entry.path())))
    };
    CACHES.contains(&files::name(path))
        || path.ends_with("node_modules/.cache")
        || (path.join("CACHEDIR.TAG").is_file() && !holds_packages())
}

#[derive(Default)]
pub(super) struct Leftovers {
    /// All that is neither tracked nor a cache. A folder comes before what it holds.
    pub files: Vec<(PathBuf, Metadata)>,
    /// The paths that `warm` names.
    warm: Vec<PathBuf>,
}

impl Leftovers {
    /// On the way, it gives tracked files and folders the modes that a checkout gives them.
    pub fn find(context: &StageContext) -> Result<Self> {
        let root = context.root();
        let mut tracked = HashSet::new();
        list_tracked(&context.worktree, Path::new(""), &mut tracked)?;
        let warm = Patterns::new("warm", &context.settings.warm)?;
        // Git has made this folder, with what the umask leaves.
        let allowed = context.worktree.git_dir().metadata().at(root)?.mode() & 0o777;

        let mut leftovers = Self::default();
        let mut walk = WalkDir::new(root).min_depth(1).into_iter();
        while let Some(entry) = walk.next() {
            // A folder that can't be read has been listed itself.
            let Ok(entry) = entry else { continue };
            let metadata = entry.metadata()?;
            let path = entry.path().strip_prefix(root)?;
            let is_dir = metadata.is_dir();
            if tracked.contains(path) {
                restore_mode(entry.path(), &metadata, allowed)?;
                continue;
            }
            // Python judges bytecode by its source's size and whole seconds, which two commits may share.
            let is_own_bytecode = path.ends_with(BYTECODE)
                && path.parent().is_some_and(|folder| tracked.contains(folder));
            let may_be_cache = is_dir || CACHES.contains(&files::name(path));
            if warm.has(path, is_dir) && !is_own_bytecode {
                leftovers.warm.push(path.to_owned());
            } else if is_own_bytecode || !may_be_cache || !is_cache(entry.path()) {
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

    /// Leaves out the bytecode of the project's own modules, which is deleted before every check.
    pub fn without_bytecode(mut self) -> Vec<(PathBuf, Metadata)> {
        self.files.retain(|(path, _)| !path.ends_with(BYTECODE));
        self.files
    }

    /// Deletes all that `keep` doesn't want, but for the folders on the way to what is warm.
    pub fn delete(&self, root: &Path, keep: impl Fn(&Path) -> bool) -> Result<()> {
        let needed: HashSet<_> = self.warm.iter().flat_map(|path| path.ancestors()).collect();
        let mut deleted: Option<&Path> = None;
        for (path, _) in &self.files {
            let is_gone = deleted.is_some_and(|folder| path.starts_with(folder));
            if !is_gone && !keep(path) && !needed.contains(path.as_path()) {
                files::remove_litter(&root.join(path))?;
                deleted = Some(path);
            }
        }
        Ok(())
    }
}

/// Adds the files of the index with their folders and `.git`, and the same for each submodule.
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

/// Git has seen to the owner's right to execute.
fn restore_mode(path: &Path, metadata: &Metadata, allowed: u32) -> Result<()> {
    let is_plain = metadata.is_file() && metadata.mode() & 0o100 == 0;
    let expected = if is_plain { allowed & 0o666 } else { allowed };
    if !metadata.is_symlink() && metadata.mode() & 0o777 != expected && !path.ends_with(".git") {
        fs::set_permissions(path, Permissions::from_mode(expected)).at(path)?;
    }
    Ok(())
}
