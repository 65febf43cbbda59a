//! A folder of the user's project, and the signs in it of the tools that the project uses.

use std::path::PathBuf;

use crate::error::Result;
use crate::files;

/// A folder of the main checkout.
#[derive(Clone)]
pub(super) struct ProjectFolder(pub PathBuf);

/// Something to look for in a folder.
pub(super) enum Sign {
    /// A file or folder with this name exists. One `*` in the name matches any text.
    File(&'static str),
    /// The file with this name contains this text.
    Contains(&'static str, &'static str),
}

impl Sign {
    /// Returns whether the sign is about a file with this name.
    pub fn is_about(&self, file: &str) -> bool {
        let (Self::File(pattern) | Self::Contains(pattern, _)) = self;
        matches_name(pattern, file)
    }
}

/// Returns whether `name` matches `pattern`, in which one `*` matches any text.
pub(super) fn matches_name(pattern: &str, name: &str) -> bool {
    match pattern.split_once('*') {
        Some((start, end)) => name
            .strip_prefix(start)
            .is_some_and(|rest| rest.ends_with(end)),
        None => pattern == name,
    }
}

impl ProjectFolder {
    /// Returns a file's text, or an empty string if there is no such file. Invalid UTF-8 is
    /// tolerated, because only a few ASCII words are looked for.
    pub fn read(&self, name: &str) -> Result<String> {
        let path = self.0.join(name);
        if !path.is_file() {
            return Ok(String::new());
        }
        let bytes = files::read(&path)?.unwrap_or_default();
        Ok(String::from_utf8_lossy(&bytes)
            .trim_start_matches('\u{feff}')
            .to_owned())
    }

    /// Parses a JSON manifest. A missing or invalid one is empty: `setup` will report an invalid one.
    pub fn json(&self, name: &str) -> Result<serde_json::Value> {
        Ok(serde_json::from_str(&self.read(name)?).unwrap_or_default())
    }

    /// Parses a TOML manifest into the same form as [`Self::json`], in which a missing key is null.
    pub fn toml(&self, name: &str) -> Result<serde_json::Value> {
        Ok(toml::from_str(&self.read(name)?).unwrap_or_default())
    }

    /// Returns whether a file or folder exists. One `*` in `name` matches any text.
    pub fn has(&self, name: &str) -> Result<bool> {
        if !name.contains('*') {
            return Ok(self.0.join(name).exists());
        }
        let children = files::children(&self.0)?;
        Ok(children
            .iter()
            .any(|path| matches_name(name, files::name(path))))
    }

    pub fn has_any_sign(&self, signs: &[Sign]) -> Result<bool> {
        for sign in signs {
            let is_there = match sign {
                Sign::File(name) => self.has(name)?,
                Sign::Contains(name, words) => self.read(name)?.contains(words),
            };
            if is_there {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
