//! Job ids. An id is validated so that it is safe as a folder name and as part of a ref.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::{Report, Result};
use crate::text::{self, check_name};

/// An id generated from a task has at most this many characters and words, and omits articles.
const GENERATED_ID_LIMIT: usize = 32;
const GENERATED_ID_WORDS: usize = 4;
const ARTICLES: [&str; 3] = ["a", "an", "the"];

/// A job's name, which has passed [`text::check_name`].
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct JobId(String);

impl JobId {
    /// Generates an id from the first words of a task, transliterated to ASCII.
    pub fn from_task(task: &str) -> Self {
        let title = deunicode::deunicode(&text::title(task, 400))
            .to_ascii_lowercase()
            .replace('\'', "");
        let words = title.split(|c: char| !c.is_ascii_alphanumeric());
        let mut id = String::new();
        for word in words
            .filter(|word| !word.is_empty() && !ARTICLES.contains(word))
            .take(GENERATED_ID_WORDS)
        {
            if id.is_empty() {
                id += &word[..word.len().min(GENERATED_ID_LIMIT)];
            } else if id.len() + word.len() < GENERATED_ID_LIMIT {
                id += &format!("-{word}");
            } else {
                break;
            }
        }
        if id.is_empty() {
            id += "job";
        }
        Self(id)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn branch(&self) -> String {
        format!("agent/{self}")
    }

    /// Returns the id in a branch name of the form `agent/<id>`, or `None` for any other branch.
    pub fn of_branch(branch: &str) -> Option<Self> {
        branch.strip_prefix("agent/")?.parse().ok()
    }

    /// Returns the id in lower case, so that ids which collide on a case-insensitive filesystem
    /// compare equal.
    pub fn case_folded(&self) -> String {
        self.0.to_ascii_lowercase()
    }
}

impl FromStr for JobId {
    type Err = Report;

    fn from_str(id: &str) -> Result<Self> {
        check_name(id, "job id")?;
        Ok(Self(id.to_owned()))
    }
}

impl TryFrom<String> for JobId {
    type Error = Report;

    fn try_from(id: String) -> Result<Self> {
        id.parse()
    }
}

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
