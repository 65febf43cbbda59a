//! All wording and colour. Results go to standard output and everything else to standard error,
//! in git's voice. Whatever is printed is made safe for a terminal on its way out.

pub mod board;
pub mod completion;
mod events;
pub mod health;
pub mod jobs;
pub mod landing;
mod live;
pub mod manual;
pub mod morning;
mod page;
mod table;

use std::fmt::Display;
use std::io::{IsTerminal, Write};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use anstyle::{AnsiColor, Style};

pub use self::events::listen;
pub use self::page::Page;
pub use self::table::Table;
use crate::config::Sensitive;
use crate::error::{Refusal, Report, Result};
use crate::git::GitConfig;
use crate::{files, text};

const PLAIN: Style = Style::new();
const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
const RED: Style = AnsiColor::Red.on_default();
const GREEN: Style = AnsiColor::Green.on_default();
const YELLOW: Style = AnsiColor::Yellow.on_default();
const CYAN: Style = AnsiColor::Cyan.on_default();

static QUIET: AtomicBool = AtomicBool::new(false);
/// What `color.ui` says, where it isn't `auto`.
static COLOR: OnceLock<bool> = OnceLock::new();

pub fn be_quiet() {
    QUIET.store(true, Ordering::Relaxed);
}

pub fn is_quiet() -> bool {
    QUIET.load(Ordering::Relaxed)
}

pub fn follow(config: &GitConfig) {
    match config
        .get("color.agent")
        .or(config.get("color.ui"))
        .map(str::to_lowercase)
        .as_deref()
    {
        Some("always") => drop(COLOR.set(true)),
        Some("never" | "false" | "no" | "off" | "0") => drop(COLOR.set(false)),
        _ => {}
    }
}

fn in_color(stream: &impl IsTerminal) -> bool {
    let wanted =
        || stream.is_terminal() && std::env::var_os("TERM").is_some_and(|term| term != "dumb");
    std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
        && COLOR.get().copied().unwrap_or_else(wanted)
}

fn paint(color: bool, style: Style, words: &str) -> String {
    let words = text::printable(words);
    if color && !words.is_empty() {
        format!("{style}{words}{style:#}")
    } else {
        words
    }
}

/// Prints a result. If nobody is reading any more, that is an error which ends the command quietly.
pub fn print(result: impl Display) -> Result<()> {
    print_raw(text::printable(&format!("{result}\n")).as_bytes())
}

pub fn print_raw(bytes: &[u8]) -> Result<()> {
    Ok(live::above(|| {
        std::io::stdout()
            .write_all(bytes)
            .and_then(|()| std::io::stdout().flush())
    })?)
}

/// Byte for byte, so that `cd "$(git agent path x)"` works whatever the folder is called.
pub fn print_path(path: &std::path::Path) -> Result<()> {
    print_raw(&[files::bytes_of(path), b"\n"].concat())
}

pub fn print_json(value: &impl serde::Serialize) -> Result<()> {
    print_raw((serde_json::to_string_pretty(value)? + "\n").as_bytes())
}

/// Says what a command has done. A closed pipe must not stop it from doing the rest.
pub fn done(result: impl Display) {
    if !is_quiet() {
        let _ = print(result);
    }
}

fn tell(style: Style, label: &str, message: &str) {
    let line = paint(in_color(&std::io::stderr()), style, label)
        + &text::printable(message.trim_end())
        + "\n";
    let _ = live::above(|| std::io::stderr().write_all(line.as_bytes()));
}

pub fn say(progress: impl Display) {
    if !is_quiet() {
        tell(PLAIN, "", &progress.to_string());
    }
}

/// Passes on what another git-agent process said.
pub fn relay(messages: &str) {
    tell(PLAIN, "", messages);
}

pub fn trace(command: &str) {
    tell(DIM, "+ ", command);
}

pub fn warn(message: impl Display) {
    tell(YELLOW, "warning: ", &message.to_string());
}

pub fn error(message: impl Display) {
    tell(RED, "error: ", &message.to_string());
}

pub fn hint(advice: impl Display) {
    if !std::env::var("GIT_ADVICE")
        .is_ok_and(|value| ["0", "false", "no", "off"].contains(&&*value))
    {
        advice
            .to_string()
            .lines()
            .for_each(|line| tell(YELLOW, "hint: ", line));
    }
}

/// A hint after something that went well, which `--quiet` leaves out.
pub fn suggest(advice: impl Display) {
    if !is_quiet() {
        hint(advice);
    }
}

pub fn fatal(report: &Report) {
    tell(RED, "fatal: ", &format!("{report:#}"));
    hints_of(report);
}

pub fn report(report: &Report) {
    error(format!("{report:#}"));
    hints_of(report);
}

pub fn caution(report: &Report) {
    warn(format!("{report:#}"));
    hints_of(report);
}

/// A failure that concerns one job, and doesn't stop the others.
pub fn failure(subject: impl Display, report: &Report) {
    error(format!("{subject}: {report:#}"));
    hints_of(report);
}

fn hints_of(report: &Report) {
    report
        .chain()
        .filter_map(|cause| cause.downcast_ref::<Refusal>()?.hint.as_ref())
        .for_each(hint);
    if let Some(sensitive) = report.downcast_ref::<Sensitive>() {
        hint(format!(
            "if they are safe to run: git agent trust --base {}",
            text::quoted(&sensitive.base.to_string())
        ));
    }
}

/// None without a terminal to ask on.
pub fn ask(question: impl Display, default: bool) -> Option<bool> {
    if !std::io::stdin().is_terminal() || !std::io::stderr().is_terminal() {
        return None;
    }
    let mut answer = String::new();
    let read = live::above(|| {
        eprint!(
            "{} [{}] ",
            text::printable(&question.to_string()),
            if default { "Y/n" } else { "y/N" }
        );
        std::io::stdin().read_line(&mut answer)
    });
    let answer = answer.trim().to_lowercase();
    Some(
        read.is_ok_and(|count| count > 0)
            && (answer.starts_with('y') || (answer.is_empty() && default)),
    )
}

/// `1 job`, `2 jobs`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn size(bytes: u64) -> String {
    indicatif::HumanBytes(bytes).to_string()
}

fn clock(time: jiff::Timestamp) -> String {
    time.to_zoned_datetime(jiff::tz::TimeZone::system())
        .strftime("%F %H:%M")
        .to_string()
}

fn indented(words: &str) -> String {
    format!("    {}", words.trim_end().replace('\n', "\n    "))
}
