//! Builds multi-line output, and shows it through git's pager on a terminal.

use std::io::IsTerminal;

use anstyle::Style;
use unicode_width::UnicodeWidthStr;

use super::style::{BOLD, paint, terminal_width};
use super::{PLAIN, output, uses_color};
use crate::error::Result;
use crate::git::{Repo, git};
use crate::{process, text};

/// The indent of a wrapped line's continuation.
const HANGING_INDENT: &str = "      ";

/// A buffer of styled text for standard output.
pub struct Page {
    text: String,
    in_color: bool,
}

impl Page {
    pub fn new() -> Self {
        Self {
            text: String::new(),
            in_color: uses_color(&std::io::stdout()),
        }
    }

    /// Appends styled text to the current line.
    pub(super) fn put(&mut self, style: Style, words: &str) -> &mut Self {
        self.text += &paint(if self.in_color { style } else { PLAIN }, words);
        self
    }

    pub(super) fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    pub(super) fn line(&mut self, words: impl AsRef<str>) {
        self.put(PLAIN, words.as_ref()).text.push('\n');
    }

    /// Appends text and ends the line, wrapping at the terminal's width. Do not use it for
    /// commands, which users copy.
    pub(super) fn wrap(&mut self, style: Style, words: &str) {
        for line in text::printable(words).lines() {
            let begun = self.text.rsplit('\n').next().unwrap_or_default();
            let taken = " ".repeat(text::printable(begun).width());
            let room = textwrap::Options::new(terminal_width().unwrap_or(usize::MAX))
                .initial_indent(&taken)
                .subsequent_indent(HANGING_INDENT)
                .word_splitter(textwrap::WordSplitter::NoHyphenation)
                .break_words(false);
            let wrapped = textwrap::fill(line, room);
            self.put(style, wrapped.strip_prefix(&taken).unwrap_or_default())
                .line("");
        }
    }

    pub(super) fn heading(&mut self, words: &str) {
        if !self.text.is_empty() {
            self.line("");
        }
        self.put(BOLD, words).line("");
    }

    pub fn print(self) -> Result<()> {
        output::print_raw(self.text.as_bytes())
    }

    /// Shows the page through the pager, or prints it if there is no pager.
    pub fn show(self, repo: &Repo) -> Result<()> {
        let Some(pager) = pager(repo)? else {
            return self.print();
        };
        process::foreground(&pager.stdin_bytes(self.text))?;
        Ok(())
    }

    /// Returns the text without colour, for the board.
    pub fn into_plain(self) -> String {
        text::printable(&self.text)
    }
}

/// Returns the command for git's pager. Returns `None` if standard output is not a terminal, paging
/// is turned off, or the default pager is not installed.
pub fn pager(repo: &Repo) -> Result<Option<duct::Expression>> {
    let config = repo.config()?;
    let is_turned_off = config.get("pager.agent").is_some() && !config.is_true("pager.agent");
    if is_turned_off || !std::io::stdout().is_terminal() {
        return Ok(None);
    }
    let command = git!(repo, "var", "GIT_PAGER").text()?;
    // The default pager (`less` for git, `pager` on Debian) may not be installed.
    let is_missing =
        matches!(command.as_str(), "less" | "pager") && which::which(&command).is_err();
    if command.is_empty() || command == "cat" || is_missing {
        return Ok(None);
    }
    let less_options = std::env::var_os("LESS").unwrap_or("FRX".into());
    Ok(Some(
        duct::cmd!("sh", "-c", command).env("LESS", less_options),
    ))
}
