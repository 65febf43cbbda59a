//! Filesystem utilities: atomic writes, reads that allow for a missing file, operations on whole
//! directory trees, and locks.

mod copy;
mod home;
mod lock;
mod patterns;
mod private;
pub mod stored_path;
mod toml;

use std::ffi::OsStr;
use std::fmt::Display;
use std::fs;
use std::io::{self, BufRead, ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use walkdir::WalkDir;

pub use self::copy::Copier;
pub use self::home::{expand_home, home, in_home};
pub use self::lock::Lock;
pub use self::patterns::{Patterns, exact_pattern};
pub use self::private::{make_private_folder, users_folder_in};
pub use self::toml::TomlSource;
use crate::error::{AtPath, Result, WrapErr};
use crate::text;

pub fn path_from_bytes(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

pub fn path_bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}

/// Whether anything exists at `path`. Unlike `Path::exists`, a dangling symlink counts.
pub fn exists_no_follow(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// Whether `path` has only normal components (no root, `..` or leading `.`), so that its text can't
/// escape the folder that it is joined to.
pub fn stays_inside(path: &Path) -> bool {
    path.components()
        .all(|part| matches!(part, Component::Normal(_)))
}

/// Returns a file's ctime as seconds and nanoseconds: when it was last written, renamed or touched.
/// Unlike the file's other times, a program can't set the ctime back.
pub fn changed_at(path: &Path) -> Option<(i64, i64)> {
    path.symlink_metadata()
        .ok()
        .map(|metadata| (metadata.ctime(), metadata.ctime_nsec()))
}

/// Returns a file's mtime: when its content was last written. Unlike [`changed_at`], a copy can
/// preserve it.
pub fn modified_at(path: &Path) -> Option<(i64, i64)> {
    path.symlink_metadata()
        .ok()
        .map(|metadata| (metadata.mtime(), metadata.mtime_nsec()))
}

/// Turns "no such file" into `None`.
pub fn optional<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// Creates the parent folder of `path` and its ancestors, and returns the parent.
pub fn make_parent(path: &Path) -> Result<&Path> {
    let parent = path.parent().unwrap_or(path);
    fs::create_dir_all(parent).at(parent)?;
    Ok(parent)
}

/// Replaces a file atomically. A reader sees either the old content or the new, even if this
/// process is killed.
pub fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    write_temp_beside(path, content.as_ref())?
        .persist(path)
        .map_err(io::Error::from)
        .at(path)?;
    Ok(())
}

/// Creates a file atomically. Does nothing if the file already exists.
pub fn write_new(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    match write_temp_beside(path, content.as_ref())?.persist_noclobber(path) {
        Err(failed) if failed.error.kind() != ErrorKind::AlreadyExists => {
            Err(failed.error).at(path)
        }
        _ => Ok(()),
    }
}

/// Replaces a file atomically like [`write`], but syncs the content first, so that a power cut
/// leaves either the old content or the new. [`sync_folders`] makes sure of the new.
pub fn write_durably(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    let file = write_temp_beside(path, content.as_ref())?;
    file.as_file().sync_all().at(path)?;
    file.persist(path).map_err(io::Error::from).at(path)?;
    Ok(())
}

/// Syncs each folder from the parent of `path` up to `top`, so that the file keeps its name after a
/// power cut.
pub fn sync_folders(path: &Path, top: &Path) -> Result<()> {
    for folder in path
        .ancestors()
        .skip(1)
        .take_while(|folder| folder.starts_with(top))
    {
        fs::File::open(folder)
            .and_then(|folder| folder.sync_all())
            .at(folder)?;
    }
    Ok(())
}

fn write_temp_beside(path: &Path, content: &[u8]) -> Result<tempfile::NamedTempFile> {
    let mut file = tempfile::Builder::new()
        .permissions(fs::Permissions::from_mode(0o666))
        .tempfile_in(make_parent(path)?)
        .at(path)?;
    file.write_all(content).at(path)?;
    Ok(file)
}

pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    write(path, serde_json::to_vec_pretty(value)?)
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let Some(bytes) = read(path)? else {
        return Ok(None);
    };
    serde_json::from_slice(&bytes)
        .map(Some)
        .wrap_err_with(|| format!("'{}' is damaged", path.display()))
}

/// Reads a JSON file that isn't essential. Returns `None` if the file is missing or doesn't parse,
/// as after a power cut.
pub fn read_json_if_intact<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    Ok(serde_json::from_slice(&read(path)?.unwrap_or_default()).ok())
}

/// Returns a file's content, or `None` if the file doesn't exist.
pub fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    optional(fs::read(path)).at(path)
}

/// Returns the trimmed content of a small file that git or git-agent wrote, if the file exists.
pub fn read_line(path: &Path) -> Result<Option<String>> {
    let Some(bytes) = read(path)? else {
        return Ok(None);
    };
    Ok(Some(String::from_utf8_lossy(&bytes).trim().to_owned()))
}

/// Reads a text file that a person wrote, through [`text::read`]. Errors refer to it as `name`.
pub fn read_text(path: &Path, name: impl Display, limit: usize) -> Result<Option<String>> {
    let Some(file) = optional(fs::File::open(path)).at(path)? else {
        return Ok(None);
    };
    text::read(file, name, limit).map(Some)
}

pub fn same_content(one: impl io::Read, other: impl io::Read) -> Result<bool> {
    let (mut one, mut other) = (io::BufReader::new(one), io::BufReader::new(other));
    loop {
        let (ours, theirs) = (one.fill_buf()?, other.fill_buf()?);
        let length = ours.len().min(theirs.len());
        if length == 0 || ours[..length] != theirs[..length] {
            return Ok(ours.is_empty() && theirs.is_empty());
        }
        one.consume(length);
        other.consume(length);
    }
}

/// Lists the paths in a folder, sorted. The list is empty if the folder doesn't exist.
pub fn children(dir: &Path) -> Result<Vec<PathBuf>> {
    let Some(entries) = optional(fs::read_dir(dir)).at(dir)? else {
        return Ok(Vec::new());
    };
    let mut paths = Vec::new();
    for entry in entries {
        paths.push(entry.at(dir)?.path());
    }
    paths.sort();
    Ok(paths)
}

/// Returns the file name of a path that git-agent named itself, and so knows to be UTF-8. The
/// result is empty if the name is missing or isn't UTF-8.
pub fn name(path: &Path) -> &str {
    path.file_name().and_then(OsStr::to_str).unwrap_or_default()
}

pub fn rename(from: &Path, to: &Path) -> Result<()> {
    make_parent(to)?;
    fs::rename(from, to)
        .wrap_err_with(|| format!("cannot move '{}' to '{}'", from.display(), to.display()))
}

/// Deletes a file or a whole tree, read-only folders included, and never follows a symlink.
pub fn remove(path: &Path) -> Result<()> {
    let Some(metadata) = optional(path.symlink_metadata()).at(path)? else {
        return Ok(());
    };
    if !metadata.is_dir() {
        optional(fs::remove_file(path)).at(path)?;
        return Ok(());
    }
    if fs::remove_dir_all(path).is_ok() {
        return Ok(());
    }
    fs::set_permissions(path, fs::Permissions::from_mode(0o700)).at(path)?;
    for child in children(path)? {
        remove(&child)?;
    }
    fs::remove_dir(path).at(path)
}

/// Deletes like [`remove`], but first makes the parent folder writable if it is read-only. It is
/// for files that a check has left behind.
pub fn force_remove(path: &Path) -> Result<()> {
    if let Some(parent) = path.parent()
        && let Some(metadata) = optional(parent.symlink_metadata()).at(parent)?
        && metadata.mode() & 0o200 == 0
    {
        fs::set_permissions(parent, fs::Permissions::from_mode(metadata.mode() | 0o700))
            .at(parent)?;
    }
    remove(path)
}

/// Returns the time since a file was modified, or `None` if the file is missing or its mtime is in
/// the future.
pub fn age(path: &Path) -> Option<std::time::Duration> {
    path.metadata().ok()?.modified().ok()?.elapsed().ok()
}

/// Whether `path` is an empty folder. A symlink to an empty folder doesn't count.
pub fn is_empty_folder(path: &Path) -> Result<bool> {
    Ok(path.is_dir() && !path.is_symlink() && children(path)?.is_empty())
}

/// Flushes all pending writes on the filesystem that contains `path` to disk, and waits for them.
pub fn sync_filesystem(path: &Path) -> Result<()> {
    let folder = fs::File::open(path).at(path)?;
    #[cfg(target_os = "linux")]
    rustix::fs::syncfs(&folder)?;
    #[cfg(not(target_os = "linux"))]
    rustix::fs::sync();
    folder.sync_all().at(path)
}

/// Removes the parent folder of `path` if that folder is empty.
pub fn remove_parent_if_empty(path: &Path) {
    if let Some(parent) = path.parent() {
        // `remove_dir` fails if the folder isn't empty, which is the test that is wanted.
        let _ = fs::remove_dir(parent);
    }
}

/// Returns the disk space in bytes that a directory tree uses. Unreadable entries are skipped.
pub fn size(path: &Path) -> u64 {
    let entries = WalkDir::new(path).into_iter().flatten();
    entries
        .filter_map(|entry| entry.metadata().ok())
        .map(|metadata| metadata.blocks() * 512)
        .sum()
}

/// Returns the free and the total bytes of a folder's filesystem, if the filesystem reports them.
pub fn free_and_total_bytes(folder: &Path) -> Option<(u64, u64)> {
    let disk = rustix::fs::statvfs(folder).ok()?;
    (disk.f_blocks > 0).then(|| (disk.f_bavail * disk.f_frsize, disk.f_blocks * disk.f_frsize))
}
