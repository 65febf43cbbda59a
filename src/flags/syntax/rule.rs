//! The format of the rules in `rules/` that match code. `docs/flags.md` says how to write a rule.

use std::sync::OnceLock;

use regex::bytes::{Regex, RegexBuilder};
use serde::Deserialize;

use super::Language;

/// A rule that matches syntax nodes. `T` is the type of `finds`, which says what a match means.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SyntaxRule<T> {
    pub finds: T,
    /// The languages that the rule applies to. If the list is empty, it applies to all of them.
    #[serde(default)]
    languages: Vec<Language>,
    /// The node kinds to try. `call`, `comment` and `string` stand for those nodes in any grammar.
    pub(super) nodes: Vec<String>,
    #[serde(default)]
    pub(super) part: Part,
    /// Whether the node must lie outside every function and condition.
    #[serde(default)]
    pub(super) top_level: bool,
    /// Whether to ignore a match if the file already had a match before the change.
    #[serde(default)]
    first_in_file: bool,
    pub(super) pattern: Pattern,
    /// Code that also matches this pattern is not a match.
    pub(super) unless: Option<Pattern>,
    /// Code that the rule must match, by file extension. Used only by the tests.
    #[cfg_attr(not(test), expect(dead_code))]
    pub(super) examples: toml::Table,
    /// Code that no rule in the same file may match, by file extension. Used only by the tests.
    #[serde(default)]
    #[cfg_attr(not(test), expect(dead_code))]
    pub(super) innocent: toml::Table,
}

/// The part of a node's code that the pattern is tried on.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Part {
    #[default]
    Whole,
    /// A definition with its decorators and attributes, up to its body.
    Head,
    /// The function that a call invokes. In a chain of calls, it starts after the previous call.
    Callee,
}

/// A regular expression with Unicode support off, which is compiled on first use.
#[derive(Deserialize)]
#[serde(transparent)]
pub struct Pattern {
    pub(super) text: String,
    #[serde(skip)]
    compiled: OnceLock<Regex>,
}

impl Pattern {
    pub fn regex(&self) -> &Regex {
        self.compiled.get_or_init(|| {
            // A long pattern is written on several lines, which are joined without indentation.
            let joined: String = self.text.lines().map(str::trim_start).collect();
            let regex = RegexBuilder::new(&joined).unicode(false).build();
            regex.expect("a test compiles every pattern")
        })
    }
}

impl<T> SyntaxRule<T> {
    /// Whether this is a `first_in_file` rule that already matched the file's old content, in which
    /// case new matches are ignored.
    pub fn already_matched_in(&self, old_content: &str) -> bool {
        self.first_in_file && self.pattern.regex().is_match(old_content.as_bytes())
    }

    pub(super) fn is_for(&self, language: Language) -> bool {
        self.languages.is_empty() || self.languages.contains(&language.family())
    }
}

/// Parses the `[[rule]]` tables from the text of a rule file that is built into the program.
pub fn read_rules<R: for<'de> Deserialize<'de>>(file: &str) -> Vec<R> {
    #[derive(Deserialize)]
    struct RuleFile<R> {
        rule: Vec<R>,
    }
    let file: RuleFile<R> = toml::from_str(file).expect("a test reads every file of rules");
    file.rule
}
