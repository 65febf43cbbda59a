//! Output to read, which goes through git's pager on a terminal.

use std::io::IsTerminal;

use anstyle::Style;

use super::{BOLD, PLAIN, in_color, paint};
use crate::error::Result;
use crate::git::{self, Repo};
use crate::{process, text};

pub struct Page {
    text: String,
    color: bool,
}

impl Page {
    pub fn new() -> Self {
        Self {
            text: String::new(),
            color: in_color(&std::io::stdout()),
        }
    }

    pub(super) fn put(&mut self, style: Style, words: &str) -> &mut Self {
        self.text += &paint(self.color, style, words);
        self
    }

    pub fn line(&mut self, words: impl AsRef<str>) {
        self.put(PLAIN, words.as_ref()).text.push('\n');
    }

    pub(super) fn heading(&mut self, words: &str) {
        if !self.text.is_empty() {
            self.line("");
        }
        self.put(BOLD, words).line("");
    }

    pub fn print(self) -> Result<()> {
        super::print_raw(self.text.as_bytes())
    }

    pub fn show(self, repo: &Repo) -> Result<()> {
        match Self::pager(repo) {
            Some(pager) => process::foreground(&pager.stdin_bytes(self.text)).map(drop),
            None => self.print(),
        }
    }

    pub fn pager(repo: &Repo) -> Option<duct::Expression> {
        let refused = repo.config().ok()?.get("pager.agent").is_some()
            && !repo.config().ok()?.is_true("pager.agent");
        let chosen = (std::io::stdout().is_terminal() && !refused)
            .then(|| git::git!(repo, "var", "GIT_PAGER").text());
        let command = chosen?.ok().filter(|it| {
            !it.is_empty() && it != "cat" && (it != "less" || which::which(it).is_ok())
        })?;
        let less = std::env::var_os("LESS").unwrap_or("FRX".into());
        Some(duct::cmd!("sh", "-c", command).env("LESS", less))
    }

    /// The plain text, for the board.
    pub(super) fn into_plain(self) -> String {
        text::printable(&self.text)
    }
}
