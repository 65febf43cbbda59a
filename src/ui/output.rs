//! Writes to standard output and standard error.

use std::fmt::Display;
use std::io::Write;

use anstyle::Style;

use super::YELLOW;
use super::live::{self, is_quiet};
use super::style::{DIM, paint, style_for};
use crate::error::Result;
use crate::{files, text};

/// Prints a line to standard output. A closed pipe is an error, which `main` turns into a silent
/// exit.
pub(super) fn print(result: impl Display) -> Result<()> {
    print_raw(text::printable(&format!("{result}\n")).as_bytes())
}

/// Writes bytes to standard output as they are, without removing control characters.
pub fn print_raw(bytes: &[u8]) -> Result<()> {
    live::suspend(|| {
        let mut stdout = std::io::stdout().lock();
        stdout.write_all(bytes)?;
        Ok(stdout.flush()?)
    })
}

/// Prints a path byte for byte, so that `cd "$(git agent path x)"` works for any folder name.
pub fn print_path(path: &std::path::Path) -> Result<()> {
    print_raw(&[files::path_bytes(path), b"\n"].concat())
}

/// Writes a line to standard error. A failure is ignored, since there is nowhere to report it.
pub(super) fn print_to_stderr(style: Style, label: &str, message: &str) {
    let label = paint(style_for(&std::io::stderr(), style), label);
    let line = format!("{label}{}\n", text::printable(message.trim_end()));
    let _ = live::suspend(|| std::io::stderr().write_all(line.as_bytes()));
}

/// Prints a command that is being run, for `--verbose`.
pub fn trace(command: &str) {
    print_to_stderr(DIM, "+ ", command);
}

/// Prints advice after `hint:`, unless `GIT_ADVICE` turns hints off.
pub(super) fn hint(advice: &str) {
    let setting = std::env::var("GIT_ADVICE").unwrap_or_default();
    if matches!(setting.as_str(), "0" | "false" | "no" | "off") {
        return;
    }
    for line in advice.lines() {
        print_to_stderr(YELLOW, "hint: ", line);
    }
}

/// Prints a hint that follows a success. `--quiet` suppresses it.
pub(super) fn suggest(advice: &str) {
    if !is_quiet() {
        hint(advice);
    }
}

pub(super) fn human_size(bytes: u64) -> String {
    indicatif::HumanBytes(bytes).to_string()
}
