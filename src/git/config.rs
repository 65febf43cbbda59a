//! Git's configuration as git itself resolves it: every scope, includes and `git -c`.

use super::Git;
use crate::error::Result;

#[derive(Default)]
pub struct GitConfig(Vec<(String, String)>);

impl GitConfig {
    pub fn read(git: Git) -> Result<Self> {
        Self::list(git.arg("config"))
    }

    /// What one file's content says by itself.
    pub fn parse(git: Git, content: Vec<u8>) -> Result<Self> {
        Self::list(git.args(["config", "--file", "-"]).input(content))
    }

    fn list(git: Git) -> Result<Self> {
        let mut entries = Vec::new();
        for record in git.args(["--list", "-z"]).records()? {
            let record = String::from_utf8_lossy(&record);
            // A key with no value is git's way to write `true`.
            let (key, value) = record.split_once('\n').unwrap_or((&record, "true"));
            entries.push((key.to_owned(), value.to_owned()));
        }
        Ok(Self(entries))
    }

    pub fn entries(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0
            .iter()
            .map(|(key, value)| (key.as_str(), value.as_str()))
    }

    pub fn all(&self, key: &str) -> Vec<&str> {
        self.entries()
            .filter(|(name, _)| name.eq_ignore_ascii_case(key))
            .map(|(_, value)| value)
            .collect()
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.all(key).pop()
    }

    pub fn is_true(&self, key: &str) -> bool {
        self.get(key).and_then(boolean) == Some(true)
    }

    pub fn remotes(&self) -> Vec<&str> {
        self.subsections("remote", "url")
    }

    /// Each `name` for which `<section>.<name>.<key>` is set.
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

/// None if git would not take the value for a boolean.
pub fn boolean(value: &str) -> Option<bool> {
    match value.to_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Some(true),
        "false" | "no" | "off" | "0" | "" => Some(false),
        _ => None,
    }
}
