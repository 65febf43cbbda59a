//! Protecting the settings and hooks in a client's folder, which its stage can otherwise write.
//!
//! Bubblewrap mounts the settings read-only. A mount needs an existing path, so missing settings
//! get empty placeholders for as long as any stage runs. The other back ends can only detect a
//! change afterwards.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::caches;
use crate::error::{AtPath, Result};
use crate::files::{self, Lock};
use crate::text;

/// A shared lock that keeps the placeholders in place. When the last holder, in any process, is
/// dropped, the placeholders are removed.
pub struct Placeholders(Option<Lock>);

/// Returns the folder that records the placeholders, with one symlink to each.
fn placeholder_registry() -> PathBuf {
    caches::cache_home().join("placeholders")
}

fn lock_file() -> PathBuf {
    placeholder_registry().with_extension("lock")
}

impl Placeholders {
    /// Creates an empty placeholder for each of `paths` that doesn't exist. A path that ends in a
    /// slash gets a folder, and any other gets a file.
    pub fn create(paths: &[PathBuf]) -> Result<Self> {
        let placeholders = Self(Some(Lock::share(&lock_file())?));
        for path in paths {
            let is_folder = files::path_bytes(path).ends_with(b"/");
            let path: PathBuf = path.components().collect();
            if files::exists_no_follow(&path) {
                continue;
            }
            let entry = placeholder_registry().join(text::digest(files::path_bytes(&path)));
            files::make_parent(&entry)?;
            // Another stage may have registered the placeholder already.
            let _ = std::os::unix::fs::symlink(&path, &entry);
            if is_folder {
                std::fs::create_dir_all(&path).at(&path)?;
            } else {
                files::write_new(&path, empty_content(&path))?;
            }
        }
        Ok(placeholders)
    }

    fn remove_if_unused() -> Result<()> {
        let Some(_sole_use) = Lock::try_take(&lock_file())? else {
            return Ok(());
        };
        for entry in files::children(&placeholder_registry())? {
            let path = entry.read_link().at(&entry)?;
            // The user may have put real settings in the placeholder meanwhile.
            if is_empty(&path) {
                files::remove(&path)?;
            }
            files::remove(&entry)?;
        }
        Ok(())
    }
}

impl Drop for Placeholders {
    fn drop(&mut self) {
        self.0 = None;
        // Errors are ignored: a leftover placeholder doesn't affect the client, and a later stage
        // removes it.
        let _ = Self::remove_if_unused();
    }
}

fn empty_content(file: &Path) -> &'static str {
    if file.extension().is_some_and(|ending| ending == "json") {
        "{}\n"
    } else {
        ""
    }
}

fn is_empty(path: &Path) -> bool {
    files::is_empty_folder(path).unwrap_or(false)
        || (!path.is_symlink()
            && std::fs::read(path).is_ok_and(|content| content == empty_content(path).as_bytes()))
}

/// Detects changes to a client's settings during a turn. The digests from before the turn are kept
/// in `file`, so that a change is still noticed if the runner is killed.
pub struct SettingsWatch<'a> {
    pub settings: &'a [PathBuf],
    pub file: PathBuf,
}

impl SettingsWatch<'_> {
    /// Records the settings' digests, unless those of an interrupted turn are still on record.
    pub fn begin(&self) -> Result<()> {
        if self.file.exists() {
            return Ok(());
        }
        files::write_json(&self.file, &self.digests())
    }

    /// Returns the paths of the settings that have changed since [`Self::begin`], and deletes the
    /// recorded digests.
    pub fn end(&self) -> Result<Vec<String>> {
        let before: Option<BTreeMap<String, String>> = files::read_json_if_intact(&self.file)?;
        files::remove(&self.file)?;
        let Some(before) = before else {
            return Ok(Vec::new());
        };
        let mut now = self.digests();
        now.retain(|path, digest| before.get(path).is_some_and(|old| old != digest));
        Ok(now.into_keys().collect())
    }

    fn digests(&self) -> BTreeMap<String, String> {
        let paths = self
            .settings
            .iter()
            .map(|path| path.components().collect::<PathBuf>());
        paths
            .map(|path| (path.display().to_string(), digest(&path)))
            .collect()
    }
}

/// Returns a digest of a settings file or folder. A missing path and an empty placeholder have the
/// same digest. Entries whose names start with a dot are skipped, since clients keep their own
/// state there.
fn digest(path: &Path) -> String {
    let mut parts = Vec::new();
    if !is_empty(path) {
        let entries = WalkDir::new(path).sort_by_file_name().into_iter();
        let is_wanted = |entry: &walkdir::DirEntry| {
            entry.depth() == 0 || !files::name(entry.path()).starts_with('.')
        };
        for entry in entries.filter_entry(is_wanted).flatten() {
            if entry.depth() == 0 && entry.path().is_file() {
                parts.extend(std::fs::read(path).unwrap_or_default());
            } else if !entry.file_type().is_dir() {
                parts.extend(files::path_bytes(entry.path()));
                parts.extend(format!("{:?}", files::changed_at(entry.path())).bytes());
            }
        }
    }
    text::digest(parts)
}
