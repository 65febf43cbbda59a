//! Build caches, which may stay between checks so long as none can pass for a changed file.

use std::collections::HashSet;
use std::fs::File;
use std::path::Path;

use walkdir::WalkDir;

use super::contents::{Contents, Entry};
use crate::error::{AtPath, Result};
use crate::files;
use crate::git::git;
use crate::stage::StageContext;

const BYTECODE: &str = "__pycache__";

/// Tools' own caches, wherever they are.
const NAMES: [&str; 7] = [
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

pub(super) fn is_cache(path: &Path, is_dir: bool) -> bool {
    if NAMES.contains(&files::name(path)) || path.ends_with("node_modules/.cache") {
        return true;
    }
    is_dir && path.join("CACHEDIR.TAG").is_file() && !holds_packages(path)
}

fn holds_packages(folder: &Path) -> bool {
    let mut entries = WalkDir::new(folder).max_depth(2).into_iter().flatten();
    entries.any(|entry| INSTALLED.contains(&files::name(entry.path())))
}

/// Whether a folder that holds this cache is only there for it. Bytecode alone would still make a
/// deleted folder a Python package.
pub(super) fn excuses_its_folder(cache: &Path) -> bool {
    !cache.ends_with(BYTECODE)
}

/// Python judges its bytecode by the source's size and whole seconds, which a quick edit keeps.
pub(super) fn drop_stale_bytecode(root: &Path, contents: &Contents) -> Result<()> {
    let untracked: HashSet<_> = contents
        .others
        .iter()
        .map(|entry| entry.path.as_path())
        .collect();
    for cache in contents
        .caches
        .iter()
        .filter(|cache| cache.ends_with(BYTECODE))
    {
        let Some(package) = cache.parent() else {
            continue;
        };
        if untracked.contains(package)
            || root.join(cache).is_symlink()
            || !root.join(cache).is_dir()
        {
            continue;
        }
        for bytecode in files::children(&root.join(cache))? {
            let module = files::name(&bytecode).split('.').next().unwrap_or_default();
            let source = files::changed_at(&root.join(package).join(format!("{module}.py")));
            if source.is_none() || source >= files::changed_at(&bytecode) {
                files::remove_litter(&bytecode)?;
            }
        }
    }
    Ok(())
}

/// Cargo and make go by a file's time, which `mv` and `cp -p` take back to before the last build.
pub(super) fn refresh_times(context: &StageContext, changed: &[&Entry]) -> Result<()> {
    let mut touched = false;
    for entry in changed {
        if entry.metadata.is_file() && entry.modified_at() != entry.changed_at() {
            let path = context.root().join(&entry.path);
            files::touch(File::open(&path).at(&path)?).at(&path)?;
            touched = true;
        }
    }
    if touched {
        git!(context.worktree, "update-index", "-q", "--refresh").output()?;
    }
    Ok(())
}
