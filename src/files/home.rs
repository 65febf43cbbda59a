//! Paths in the user's home folder.

use std::path::PathBuf;

/// Each variable of the XDG Base Directory Specification, with its default folder under home.
const XDG_FOLDERS: [(&str, &str); 4] = [
    (".cache/", "XDG_CACHE_HOME"),
    (".config/", "XDG_CONFIG_HOME"),
    (".local/share/", "XDG_DATA_HOME"),
    (".local/state/", "XDG_STATE_HOME"),
];

pub fn home() -> PathBuf {
    std::env::home_dir().unwrap_or("/nonexistent".into())
}

/// Resolves a path such as `.config/git` under the home folder, or under the XDG variable that
/// overrides its default folder.
pub fn in_home(usual: &str) -> PathBuf {
    for (folder, variable) in XDG_FOLDERS {
        if let Some(rest) = usual.strip_prefix(folder)
            && let Some(moved) = std::env::var_os(variable).map(PathBuf::from)
            && moved.is_absolute()
        {
            return moved.join(rest);
        }
    }
    home().join(usual)
}

/// Replaces a `~` at the start of a path, as a shell would.
pub fn expand_home(path: &str) -> PathBuf {
    match path.strip_prefix('~') {
        Some("") => home(),
        Some(rest) if rest.starts_with('/') => home().join(rest.trim_start_matches('/')),
        _ => path.into(),
    }
}
