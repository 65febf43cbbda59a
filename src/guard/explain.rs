//! Explaining a failure in the guard: listing what the guard keeps from a command, each item as the
//! setting that would allow it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::{caches, credentials};
use crate::config::{GuardAllowance, Settings};
use crate::error::Result;
use crate::store::Project;
use crate::{agents, files, git};

/// The folders, relative to the home folder, that hold one subfolder for each tool.
const TOOL_PARENT_FOLDERS: [&str; 7] = [
    ".local/share",
    ".local/state",
    ".local",
    ".cache",
    ".config",
    "Library/Application Support",
    "Library/Caches",
];

/// How deep, and through how many entries, the home folder is searched for a command's writes.
const SEARCH_DEPTH: usize = 5;
const SEARCH_LIMIT: usize = 200_000;

/// Returns the `readable` and `pass_env` entries that would give stages the checkout and each of
/// the user's credentials. Entries that the settings already have are left out.
pub fn withheld(project: &Project, settings: &Settings) -> Result<Vec<GuardAllowance>> {
    let env = git::environment();
    let repo = &project.repo;
    let mut paths = Vec::from_iter(repo.location.main.as_deref().map(Path::to_owned));
    paths.extend(credentials::files(&env, repo.config()?, &[]));
    let allowed = [settings.readable.get()?, settings.writable.get()?];
    let allowed: Vec<_> = allowed
        .into_iter()
        .flatten()
        .map(|name| repo.home().join(files::expand_home(name)))
        .collect();
    paths.retain(|path| !allowed.contains(path));

    let mut variables = credentials::variables(&env);
    let passed = settings.pass_env.get()?;
    variables.retain(|name| !passed.contains(name));
    let paths = paths.into_iter().map(GuardAllowance::Readable);
    Ok(paths
        .chain(variables.into_iter().map(GuardAllowance::PassEnv))
        .collect())
}

/// Returns every setting that might let a command pass in the guard. The command must have failed
/// in the guard with `output`, and then have been run without the guard after the time `since`.
pub fn candidate_settings(
    project: &Project,
    settings: &Settings,
    output: &str,
    since: Option<(i64, i64)>,
) -> Result<Vec<GuardAllowance>> {
    let mut written = BTreeSet::new();
    let is_changed = |path: &Path| files::changed_at(path) >= since;
    for path in paths_in(output) {
        // Creating a file changes its folder, and needs the whole folder to be writable.
        let folder = if path.is_dir() {
            Some(path.as_path())
        } else {
            path.parent()
        };
        if let Some(folder) = folder.filter(|folder| is_changed(folder)) {
            written.insert(folder.to_owned());
        } else if is_changed(&path) {
            written.insert(path);
        }
    }
    let home = files::home();
    let ours = [
        project.repo.home().to_owned(),
        project.repo.common().to_owned(),
        caches::cache_home(),
    ];
    let is_ours = |path: &Path| {
        ours.iter()
            .any(|folder| *folder != home && path.starts_with(folder))
    };
    let entries = WalkDir::new(&home)
        .min_depth(1)
        .max_depth(SEARCH_DEPTH)
        .into_iter();
    for entry in entries
        .filter_entry(|entry| !is_ours(entry.path()))
        .flatten()
        .take(SEARCH_LIMIT)
    {
        if is_changed(entry.path()) {
            written.extend(folder_of_tool(&home, entry.path()));
        }
    }
    // A folder such as `~/.local` also holds other tools' programs, so it is never suggested.
    let is_shared = |path: &Path| {
        TOOL_PARENT_FOLDERS
            .iter()
            .any(|name| home.join(name).starts_with(path))
    };
    written.retain(|path| !is_ours(path) && !is_shared(path));

    let env = git::environment();
    written.extend(
        credentials::container_sockets(&env)
            .into_iter()
            .filter(|socket| socket.exists()),
    );
    let mut suspects: Vec<_> = written.into_iter().map(GuardAllowance::Writable).collect();
    suspects.extend(withheld(project, settings)?);
    suspects.extend(
        agents::login_folders()
            .into_iter()
            .filter(|path| path.exists())
            .map(GuardAllowance::Readable),
    );
    Ok(suspects)
}

/// Returns the socket of the container engine that is in use, or else Docker's usual one. The last
/// candidates are those that the environment names.
pub fn docker_socket() -> PathBuf {
    let sockets = credentials::container_sockets(&git::environment());
    let usual = sockets[0].clone();
    sockets
        .into_iter()
        .rfind(|socket| socket.exists() && !socket.ends_with("containerd"))
        .unwrap_or(usual)
}

/// Returns the absolute paths that appear in a command's output.
fn paths_in(output: &str) -> impl Iterator<Item = PathBuf> {
    let words = output.split(|c: char| c.is_whitespace() || "'\"`‘’:,()".contains(c));
    words
        .filter(|word| word.starts_with('/'))
        .map(PathBuf::from)
}

/// Returns the tool's own folder or file that `path` belongs to, such as `~/.config/tool`.
fn folder_of_tool(home: &Path, path: &Path) -> Option<PathBuf> {
    let shared = TOOL_PARENT_FOLDERS
        .iter()
        .map(|name| home.join(name))
        .find(|folder| path.starts_with(folder));
    let parent = shared.unwrap_or(home.to_owned());
    let name = path.strip_prefix(&parent).ok()?.components().next()?;
    Some(parent.join(name))
}
