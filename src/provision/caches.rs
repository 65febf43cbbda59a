//! Recognises the ignored files that tools can make again: build caches and installed packages.

use std::path::Path;

use walkdir::WalkDir;

use crate::files;

pub const BYTECODE: &str = "__pycache__";
/// The names of tools' caches, which are recognised in any folder.
const CACHES: [&str; 7] = [
    BYTECODE,
    ".eslintcache",
    ".mypy_cache",
    ".pytest_cache",
    ".ruff_cache",
    ".vite",
    ".vite-temp",
];
const PACKAGE_FOLDERS: [&str; 2] = ["node_modules", ".venv"];
/// A folder contains installed packages if one of these names appears within two levels of it.
const PACKAGE_MARKERS: [&str; 4] = ["conda-meta", "node_modules", "pyvenv.cfg", "site-packages"];

#[derive(Clone, Copy, PartialEq)]
pub enum Regenerable {
    /// It only makes a tool faster, so it is kept between checks.
    Cache,
    /// `setup` installs it, and what it contains can change the result of a check.
    Packages,
}

impl Regenerable {
    /// Returns `None` for a file or folder that may be somebody's work.
    pub fn of(path: &Path, is_dir: bool) -> Option<Self> {
        let name = files::name(path);
        if CACHES.contains(&name) || path.ends_with("node_modules/.cache") {
            return Some(Self::Cache);
        }
        if !is_dir {
            return None;
        }
        if PACKAGE_FOLDERS.contains(&name) {
            return Some(Self::Packages);
        }
        // uv and tox tag their virtualenvs as caches too.
        if path.join("CACHEDIR.TAG").is_file() {
            let mut entries = WalkDir::new(path).max_depth(2).into_iter().flatten();
            let has_packages =
                entries.any(|entry| PACKAGE_MARKERS.contains(&files::name(entry.path())));
            return Some(if has_packages {
                Self::Packages
            } else {
                Self::Cache
            });
        }
        None
    }
}
