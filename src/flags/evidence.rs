//! Collects the places in a change that raised a flag, and formats them as the flag's evidence.

use std::collections::BTreeSet;
use std::path::Path;

use super::credentials::redact_usual_kinds;
use crate::config::FlagName;
use crate::job::Flag;
use crate::text;

/// How many places a flag's evidence lists.
const PLACE_LIMIT: usize = 8;

/// The places that raised a flag, each with a short description.
#[derive(Default)]
pub(super) struct Evidence {
    /// One line of evidence for each place.
    pub places: Vec<String>,
    /// The files that those places are in.
    pub files: BTreeSet<String>,
    /// Blob ids or digests that identify findings which may be only in earlier commits. An approval
    /// covers a flag only if it has all of the flag's marks.
    pub marks: Vec<String>,
}

impl Evidence {
    pub fn in_file(&mut self, path: &Path, what: &str) {
        self.add(path, format!("{}: {}", path.display(), quote(what)));
    }

    pub fn at_line(&mut self, path: &Path, line: usize, what: &str) {
        self.add(path, format!("{}:{line}: {}", path.display(), quote(what)));
    }

    /// Adds a place that is not a single file, such as a folder or a commit message.
    pub fn without_file(&mut self, place: String) {
        self.places.push(place);
    }

    fn add(&mut self, path: &Path, place: String) {
        self.files.insert(path.to_string_lossy().into_owned());
        self.places.push(place);
    }

    /// Builds the flag, or returns `None` if no place was added.
    pub fn into_flag(self, name: FlagName, summary: &str) -> Option<Flag> {
        if self.places.is_empty() {
            return None;
        }
        let mut detail = summary.to_owned();
        for place in self.places.iter().take(PLACE_LIMIT) {
            detail += &format!("\n{}", place.replace('\n', " "));
        }
        if self.places.len() > PLACE_LIMIT {
            detail += &format!("\nand {} more", self.places.len() - PLACE_LIMIT);
        }
        Some(Flag {
            name,
            detail: text::printable(&detail),
            files: self.files.into_iter().collect(),
            marks: self.marks,
            approved: false,
        })
    }
}

/// Prepares a line from the job for display: redacts the usual kinds of credential, and truncates.
pub(super) fn quote(line: &str) -> String {
    text::head(&redact_usual_kinds(&text::head(line, 2000)), 160)
}
