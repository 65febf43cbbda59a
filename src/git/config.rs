//! Git's configuration as git itself resolves it: every scope, includes and `git -c`.

use std::path::PathBuf;

use super::Git;
use crate::error::Result;
use crate::{files, text};

/// Every config entry in the order that git reads them, so the last entry for a key wins.
#[derive(Default)]
pub struct GitConfig(Vec<ConfigEntry>);

pub struct ConfigEntry {
    pub scope: ConfigScope,
    /// The file that sets the entry, or `None` if the command line sets it.
    pub file: Option<PathBuf>,
    /// The full key, in lower case except for the name of a subsection.
    pub key: String,
    pub value: String,
}

/// The level of git's configuration that an entry comes from.
#[derive(Clone, Copy, PartialEq)]
pub enum ConfigScope {
    System,
    Global,
    /// The repository's own config, or a worktree's.
    Repository,
    /// `git -c`, or the `GIT_CONFIG_*` environment variables.
    Command,
}

impl ConfigEntry {
    fn parse([scope, origin, setting]: &[Vec<u8>; 3]) -> Self {
        let setting = String::from_utf8_lossy(setting);
        // A key with no value is git's way to write `true`.
        let (key, value) = setting.split_once('\n').unwrap_or((&setting, "true"));
        Self {
            scope: match scope.as_slice() {
                b"global" => ConfigScope::Global,
                b"local" | b"worktree" => ConfigScope::Repository,
                b"command" => ConfigScope::Command,
                _ => ConfigScope::System,
            },
            file: origin.strip_prefix(b"file:").map(files::path_from_bytes),
            key: key.to_owned(),
            value: value.to_owned(),
        }
    }

    /// Whether the key or the value contains a credential, such as a password in a URL.
    pub fn contains_credential(&self) -> bool {
        is_secret_key(&self.key)
            || (self.key.starts_with("credential.") && self.value.contains("password="))
            || text::without_url_credentials(&self.key) != self.key
            || text::without_url_credentials(&self.value) != self.value
    }
}

/// Whether the value of a config key is itself a credential.
pub fn is_secret_key(key: &str) -> bool {
    let key = key.to_ascii_lowercase();
    ["extraheader", "token", "password", ".smtppass", ".pass"]
        .iter()
        .any(|ending| key.ends_with(ending))
}

/// Renders `entries` as a config file, with credentials removed. Include directives are dropped
/// too, because the entries of included files are already in the list.
pub fn config_without_credentials<'a>(entries: impl Iterator<Item = &'a ConfigEntry>) -> String {
    let mut content = String::new();
    for ConfigEntry { key, value, .. } in entries {
        let section = key.split('.').next().unwrap_or_default();
        if !is_secret_key(key) && !["credential", "include", "includeif"].contains(&section) {
            content += &config_setting(
                &text::without_url_credentials(key),
                &text::without_url_credentials(value),
            );
        }
    }
    content
}

/// Renders one setting in the syntax of a config file, with its section header.
pub fn config_setting(key: &str, value: &str) -> String {
    let escape = |words: &str| {
        words
            .replace('\\', r"\\")
            .replace('"', "\\\"")
            .replace('\n', r"\n")
    };
    let (section, rest) = key.split_once('.').unwrap_or((key, ""));
    let value = escape(value);
    match rest.rsplit_once('.') {
        Some((subsection, name)) => {
            format!(
                "[{section} \"{}\"]\n\t{name} = \"{value}\"\n",
                escape(subsection)
            )
        }
        None => format!("[{section}]\n\t{rest} = \"{value}\"\n"),
    }
}

impl GitConfig {
    pub fn read(git: Git) -> Result<Self> {
        let records = git
            .args(["config", "--list", "-z", "--show-scope", "--show-origin"])
            .records()?;
        let (entries, _) = records.as_chunks();
        Ok(Self(entries.iter().map(ConfigEntry::parse).collect()))
    }

    pub fn iter(&self) -> impl Iterator<Item = &ConfigEntry> {
        self.0.iter()
    }

    pub fn entries(&self) -> impl Iterator<Item = (&str, &str)> {
        self.iter()
            .map(|entry| (entry.key.as_str(), entry.value.as_str()))
    }

    /// Returns every value of a multi-valued key.
    pub fn all(&self, key: &str) -> Vec<&str> {
        self.entries()
            .filter(|(name, _)| {
                name.eq_ignore_ascii_case(key) && subsection_of(name) == subsection_of(key)
            })
            .map(|(_, value)| value)
            .collect()
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.all(key).pop()
    }

    pub fn is_true(&self, key: &str) -> bool {
        self.get(key).and_then(parse_bool) == Some(true)
    }

    pub fn remotes(&self) -> Vec<&str> {
        self.subsections("remote", "url")
    }

    /// Returns each `name` for which `<section>.<name>.<key>` is set.
    pub fn subsections(&self, section: &str, key: &str) -> Vec<&str> {
        let (prefix, suffix) = (format!("{section}."), format!(".{key}"));
        let mut names: Vec<_> = self
            .entries()
            .filter_map(|(key, _)| key.strip_prefix(&prefix)?.strip_suffix(&suffix))
            .collect();
        names.dedup();
        names
    }
}

/// Parses one of git's usual spellings of a boolean. Returns `None` for any other value.
pub fn parse_bool(value: &str) -> Option<bool> {
    match value.to_lowercase().as_str() {
        "true" | "yes" | "on" => Some(true),
        "false" | "no" | "off" | "" => Some(false),
        other => other.parse::<i64>().ok().map(|number| number != 0),
    }
}

/// Returns the middle of `section.subsection.name`, which is the only part whose case matters.
fn subsection_of(key: &str) -> Option<&str> {
    Some(key.split_once('.')?.1.rsplit_once('.')?.0)
}
