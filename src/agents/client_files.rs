//! Where a client keeps its login and settings, and how those settings are read.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::files;
use crate::text::MIB;

/// A cloud provider through which a client can reach its model.
#[derive(Clone, Copy, PartialEq)]
pub enum Cloud {
    Aws,
    Google,
    Azure,
}

/// Where a client keeps its files.
#[derive(Default)]
pub struct ClientPaths {
    /// The folders that the client writes, which hold its login and sessions.
    pub folders: Vec<PathBuf>,
    /// Files that hold a login and lie outside those folders.
    pub logins: Vec<PathBuf>,
    /// The settings and instructions that the client reads at startup. A folder's path ends in a
    /// slash.
    pub settings: Vec<PathBuf>,
    /// Further settings and plugins, which the client itself updates regularly.
    pub self_updated: Vec<PathBuf>,
    /// The client's JSON or TOML settings files. A relative path is resolved from the checkout.
    pub settings_files: Vec<PathBuf>,
    /// Other files that the client reads. A relative path is resolved from the checkout.
    pub reads: Vec<PathBuf>,
}

/// Reads one of a client's settings files. Returns null if the file is missing or broken, since the
/// client reports such errors itself.
pub(super) fn read_settings_file(file: &Path) -> Value {
    let content = files::read_text(file, file.display(), 64 * MIB).unwrap_or_default();
    let content = content.unwrap_or_default();
    if file.extension().is_some_and(|ending| ending == "toml") {
        toml::from_str(&content).unwrap_or_default()
    } else {
        parse_json(&content)
    }
}

pub(super) fn parse_json(content: &str) -> Value {
    jsonc_parser::parse_to_serde_value(content, &Default::default()).unwrap_or_default()
}

/// Returns each of `names` joined to `folder`.
pub(super) fn join_all(folder: &Path, names: &[&str]) -> Vec<PathBuf> {
    names.iter().map(|name| folder.join(name)).collect()
}
