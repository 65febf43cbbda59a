//! The top folder of the project that `init` looks at.

use crate::error::Result;
use crate::files;
use std::path::Path;

/// The top folder of a project.
pub(super) struct ProjectFolder<'a>(pub &'a Path);

impl ProjectFolder<'_> {
    /// Returns a file's text, or an empty string if it is missing. Invalid UTF-8 is tolerated,
    /// because only a few ASCII words are looked for.
    pub(super) fn read(&self, name: &str) -> Result<String> {
        let bytes = files::read(&self.0.join(name))?.unwrap_or_default();
        Ok(String::from_utf8_lossy(&bytes)
            .trim_start_matches('\u{feff}')
            .to_owned())
    }

    /// Returns whether a file or folder exists. A leading `*` in `name` matches any prefix.
    pub(super) fn has(&self, name: &str) -> Result<bool> {
        Ok(match name.strip_prefix('*') {
            Some(end) => files::children(self.0)?
                .iter()
                .any(|path| files::name(path).ends_with(end)),
            None => self.0.join(name).exists(),
        })
    }
}
