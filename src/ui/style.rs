//! Colours, and what the terminal can show.

use std::io::IsTerminal;
use std::sync::OnceLock;

use anstyle::{AnsiColor, Style};

use crate::git::GitConfig;
use crate::text;

pub const PLAIN: Style = Style::new();

pub(super) const BOLD: Style = Style::new().bold();

pub(super) const DIM: Style = Style::new().dimmed();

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

static COLOR: OnceLock<Color> = OnceLock::new();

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
pub(super) fn terminal_width() -> Option<usize> {
    let size = rustix::termios::tcgetwinsize(std::io::stdout()).ok()?;
    let chosen = std::env::var("COLUMNS").unwrap_or_default();
    match chosen.parse().unwrap_or(usize::from(size.ws_col)) {
        0 => None,
        width => Some(width),
    }
}

/// Returns `style` if output to `stream` is coloured, and the plain style otherwise.
pub(super) fn style_for(stream: &impl IsTerminal, style: Style) -> Style {
    if uses_color(stream) { style } else { PLAIN }
}

pub(super) fn paint(style: Style, words: &str) -> String {
    let words = text::printable(words);
    if words.is_empty() {
        return words;
    }
    format!("{style}{words}{style:#}")
}
