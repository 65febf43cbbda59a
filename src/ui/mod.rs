//! All wording and colour. Results go to standard output and everything else to standard error,
//! with git's prefixes (`warning:`, `error:`, `fatal:`, `hint:`). Escape sequences and control
//! characters are removed from text before it is printed, so that it cannot drive the terminal.

pub mod details;
pub mod doctor;
pub mod doctor_checks;
mod events;
pub mod flags;
pub mod jobs;
pub mod json;
pub mod landing;
mod live;
pub mod manual;
pub mod memory;
mod message;
pub mod next;
pub mod outcomes;
mod page;
pub mod review;
mod table;

use std::fmt::Display;
use std::io::{IsTerminal, Write};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use anstyle::{AnsiColor, Style};

pub use self::events::{describe, listener};
pub use self::message::UserMessage;
use self::page::Page;
pub use self::page::pager;
pub use self::table::Table;
use crate::error::{Report, Result};
use crate::files;
use crate::git::GitConfig;
use crate::text::{self, count, indented, local_time};

pub const PLAIN: Style = Style::new();
const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
pub const RED: Style = AnsiColor::Red.on_default();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const CYAN: Style = AnsiColor::Cyan.on_default();

#[derive(Clone, Copy)]
enum Color {
    Always,
    Never,
    Auto,
}

static QUIET: AtomicBool = AtomicBool::new(false);
static COLOR: OnceLock<Color> = OnceLock::new();

pub fn set_quiet() {
    QUIET.store(true, Ordering::Relaxed);
}

fn is_quiet() -> bool {
    QUIET.load(Ordering::Relaxed)
}

/// Sets the colour mode from `color.agent` or `color.ui` in git config. Only the first call counts.
pub fn configure_color(config: &GitConfig) {
    let chosen = config
        .get("color.agent")
        .or(config.get("color.ui"))
        .unwrap_or_default();
    COLOR.get_or_init(|| match chosen.to_lowercase().as_str() {
        "always" => Color::Always,
        "never" | "false" | "no" | "off" | "0" => Color::Never,
        _ => Color::Auto,
    });
}

/// Returns whether output to `stream` should be coloured.
pub fn uses_color(stream: &impl IsTerminal) -> bool {
    if std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty()) {
        return false;
    }
    match COLOR.get().unwrap_or(&Color::Auto) {
        Color::Always => true,
        Color::Never => false,
        Color::Auto => {
            stream.is_terminal() && std::env::var_os("TERM").is_some_and(|term| term != "dumb")
        }
    }
}

/// Returns the terminal's width, which `COLUMNS` overrides. Returns `None` if standard output is
/// not a terminal, or the width is zero.
fn terminal_width() -> Option<usize> {
    let size = rustix::termios::tcgetwinsize(std::io::stdout()).ok()?;
    let chosen = std::env::var("COLUMNS").unwrap_or_default();
    match chosen.parse().unwrap_or(usize::from(size.ws_col)) {
        0 => None,
        width => Some(width),
    }
}

/// Returns `style` if output to `stream` is coloured, and the plain style otherwise.
fn style_for(stream: &impl IsTerminal, style: Style) -> Style {
    if uses_color(stream) { style } else { PLAIN }
}

fn paint(style: Style, words: &str) -> String {
    let words = text::printable(words);
    if words.is_empty() {
        return words;
    }
    format!("{style}{words}{style:#}")
}

/// Prints a line to standard output. A closed pipe is an error, which `main` turns into a silent
/// exit.
fn print(result: impl Display) -> Result<()> {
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
fn print_to_stderr(style: Style, label: &str, message: &str) {
    let label = paint(style_for(&std::io::stderr(), style), label);
    let line = format!("{label}{}\n", text::printable(message.trim_end()));
    let _ = live::suspend(|| std::io::stderr().write_all(line.as_bytes()));
}

/// Prints a command that is being run, for `--verbose`.
pub fn trace(command: &str) {
    print_to_stderr(DIM, "+ ", command);
}

pub fn fatal(report: &Report) {
    UserMessage::fatal(report).print();
}

/// Prints advice after `hint:`, unless `GIT_ADVICE` turns hints off.
fn hint(advice: &str) {
    let setting = std::env::var("GIT_ADVICE").unwrap_or_default();
    if matches!(setting.as_str(), "0" | "false" | "no" | "off") {
        return;
    }
    for line in advice.lines() {
        print_to_stderr(YELLOW, "hint: ", line);
    }
}

/// Prints a hint that follows a success. `--quiet` suppresses it.
fn suggest(advice: &str) {
    if !is_quiet() {
        hint(advice);
    }
}

#[derive(Clone, Copy, PartialEq)]
enum YesNo {
    Yes,
    No,
}

/// Returns whether there is a terminal on which to ask the user a question.
pub fn can_ask() -> bool {
    std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

/// Asks a yes-or-no question. Returns `default` if there is no terminal or the reply is empty.
fn ask(question: &str, default: YesNo) -> YesNo {
    if !can_ask() {
        return default;
    }
    let choices = match default {
        YesNo::Yes => "Y/n",
        YesNo::No => "y/N",
    };
    let mut typed = String::new();
    let read = live::suspend(|| {
        eprint!("{} [{choices}] ", text::printable(question));
        std::io::stdin().read_line(&mut typed)
    });
    match (read, typed.trim().chars().next()) {
        (Ok(0) | Err(_), _) => YesNo::No,
        (Ok(_), None) => default,
        (Ok(_), Some('y' | 'Y')) => YesNo::Yes,
        (Ok(_), Some(_)) => YesNo::No,
    }
}

fn size(bytes: u64) -> String {
    indicatif::HumanBytes(bytes).to_string()
}
