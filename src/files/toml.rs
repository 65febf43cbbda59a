//! Parses TOML that people and agents write, with errors that quote the offending line.

use std::fmt::Display;

use serde::de::DeserializeOwned;

use crate::error::{Refusal, Report, Result};
use crate::text;

/// The text of a TOML file, with the name to use in its errors.
pub struct TomlSource<'a> {
    pub content: &'a str,
    /// The name of the file in error messages.
    pub name: &'a str,
}

impl TomlSource<'_> {
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        toml::from_str(self.content).map_err(|error| self.explain(&error))
    }

    /// Returns the number of the line that contains the byte `offset`, counting from 1.
    pub fn line_number(&self, offset: usize) -> usize {
        let before = &self.content[..self.content.floor_char_boundary(offset)];
        before.matches('\n').count() + 1
    }

    /// Converts a TOML error into one that names the file and quotes the line.
    pub fn explain(&self, error: &toml::de::Error) -> Report {
        self.error_at(
            error.span().map_or(0, |span| span.start),
            error.message().trim_end(),
        )
    }

    /// Builds an error that quotes the line at the byte `offset`. It adds a hint if the line has a
    /// Unicode lookalike of a space or a quote.
    pub fn error_at(&self, offset: usize, problem: impl Display) -> Report {
        let number = self.line_number(offset);
        let line = self.content.lines().nth(number - 1).unwrap_or_default();
        let line = text::head(line.trim(), 200);
        let message = format!("{}, line {number}: {problem}\n    {line}", self.name);
        let lookalike = line.chars().find(|&c| is_lookalike(c));
        let hint = lookalike.map(|c| {
            format!(
                "it has U+{:04X} in place of a plain space or quote",
                c as u32
            )
        });
        Refusal::report(message, hint)
    }
}

/// Whether `c` is a character that web pages and word processors substitute for a space or a quote.
fn is_lookalike(c: char) -> bool {
    (c.is_whitespace() && !c.is_ascii()) || "“”‘’".contains(c)
}
