//! Compares all that a command printed with the text that a test expects.
//!
//! The expected text is standard output, then `--- stderr` and standard error. `[..]` matches
//! anything within a line, and a line of `...` matches any number of lines. Running the tests with
//! `SNAPSHOTS=overwrite` rewrites the expected texts in place.

use std::sync::LazyLock;

use regex::Regex;
use snapbox::{Assert, IntoData};

use crate::harness::{Ran, Sandbox};

/// What differs from one run to the next, and the placeholder that stands for it.
const PLACEHOLDERS: [(&str, &str); 5] = [
    (
        r"\b([0-9a-f]{40}|[0-9a-f]{12}|[0-9a-f]{8}|[0-9a-f]{7}\.\.[0-9a-f]{7})\b",
        "[HASH]",
    ),
    (r"\d{4}-\d\d-\d\d \d\d:\d\d(:\d\d)?|\b\d{13}\b", "[DATE]"),
    (r"\[DATE\]  \d+s +", "[DATE]  [TIME]  "),
    (r"\b\d+\.\ds\b", "[TIME]"),
    (r"\b\d{5}-\d{5}\b", "[PORTS]"),
];

static PATTERNS: LazyLock<[(Regex, &str); 5]> = LazyLock::new(|| {
    PLACEHOLDERS.map(|(pattern, placeholder)| (Regex::new(pattern).unwrap(), placeholder))
});

impl Sandbox {
    /// Runs commands that must exit with `code` and print exactly `expected`.
    #[track_caller]
    pub fn prints(&self, code: i32, script: &str, expected: impl IntoData) {
        self.assert_printed(&self.expect(code, script), expected);
    }

    #[track_caller]
    pub fn assert_printed(&self, ran: &Ran, expected: impl IntoData) {
        let mut parts = Vec::new();
        if !ran.out.is_empty() {
            parts.push(ran.out.as_str());
        }
        if !ran.err.is_empty() {
            parts.extend(["--- stderr", &ran.err]);
        }
        let mut printed = parts.join("\n").replace(self.top.to_str().unwrap(), "$T");
        for (pattern, placeholder) in PATTERNS.iter() {
            printed = pattern.replace_all(&printed, *placeholder).into_owned();
        }
        Assert::new()
            .action_env("SNAPSHOTS")
            .normalize_paths(false)
            .eq(printed, expected);
    }
}
