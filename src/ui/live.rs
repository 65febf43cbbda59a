//! The live display on a terminal: one progress line for each active worktree, redrawn in place
//! below the ordinary messages.

use std::collections::HashMap;
use std::io::IsTerminal;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, Mutex, MutexGuard};
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

use crate::process::lock;
use crate::text;

static LINES: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);
static BY_WORKTREE: LazyLock<Mutex<HashMap<String, ProgressBar>>> = LazyLock::new(Mutex::default);

fn by_worktree() -> MutexGuard<'static, HashMap<String, ProgressBar>> {
    lock(&BY_WORKTREE)
}

pub(super) fn is_enabled() -> bool {
    std::io::stderr().is_terminal() && !is_quiet() && !LINES.is_hidden()
}

/// Hides the progress lines while `print` runs, so that its output appears above them.
pub(super) fn suspend<T>(print: impl FnOnce() -> T) -> T {
    if by_worktree().is_empty() {
        print()
    } else {
        LINES.suspend(print)
    }
}

/// Creates or resets a worktree's progress line, with its elapsed time at zero.
pub(super) fn start(worktree: &str, doing: &str) {
    let style = ProgressStyle::with_template("{prefix} {elapsed:>3}  {wide_msg}")
        .unwrap_or(ProgressStyle::default_spinner());
    let mut lines = by_worktree();
    let new = || {
        LINES.add(
            ProgressBar::no_length()
                .with_style(style)
                .with_finish(ProgressFinish::AndClear),
        )
    };
    let line = lines.entry(worktree.to_owned()).or_insert_with(new);
    line.set_prefix(text::printable(&format!(
        "{:<16} {doing:<24}",
        text::head(worktree, 24)
    )));
    line.set_message("");
    line.reset_elapsed();
    line.enable_steady_tick(Duration::from_secs(1));
}

pub(super) fn has_line(worktree: &str) -> bool {
    by_worktree().contains_key(worktree)
}

pub(super) fn update(worktree: &str, activity: &str) {
    if let Some(line) = by_worktree().get(worktree) {
        line.set_message(text::printable(activity).replace('\t', " "));
    }
}

pub(super) fn end(worktree: &str) {
    if let Some(line) = by_worktree().remove(worktree) {
        line.finish_and_clear();
        LINES.remove(&line);
    }
}

static QUIET: AtomicBool = AtomicBool::new(false);

pub fn set_quiet() {
    QUIET.store(true, Ordering::Relaxed);
}

pub(super) fn is_quiet() -> bool {
    QUIET.load(Ordering::Relaxed)
}
