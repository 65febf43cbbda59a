//! Collecting the places that a flag is about.

use std::collections::BTreeSet;
use std::path::Path;

use super::scan::redact_usual_kinds;
use crate::config::FlagName;
use crate::job::Flag;
use crate::text;

/// How many places a flag's evidence lists.
const PLACE_LIMIT: usize = 8;

/// The places that a flag is about, each with a few words.
#[derive(Default)]
pub(super) struct Evidence {
    pub places: Vec<String>,
    pub files: BTreeSet<String>,
    pub marks: Vec<String>,
}

impl Evidence {
    pub fn in_file(&mut self, path: &Path, what: &str) {
        self.add(path, format!("{}: {}", path.display(), quote(what)));
    }

    pub fn at_line(&mut self, path: &Path, line: usize, what: &str) {
        self.add(path, format!("{}:{line}: {}", path.display(), quote(what)));
    }

    /// For a place that is no one file.
    pub fn elsewhere(&mut self, place: String) {
        self.places.push(place);
    }

    fn add(&mut self, path: &Path, place: String) {
        self.files.insert(path.to_string_lossy().into_owned());
        self.places.push(place);
    }

    /// None if there is no evidence.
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

/// A line of the job's, fit to be shown.
pub(super) fn quote(line: &str) -> String {
    text::head(&redact_usual_kinds(&text::head(line, 2000)), 160)
}
