//! A rule about code, as the files in `rules/` give it. `docs/flags.md` says how to write one.

use std::sync::OnceLock;

use regex::bytes::{Regex, RegexBuilder};
use serde::Deserialize;

use super::Language;

/// `T` says what a match means.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule<T> {
    pub finds: T,
    /// With none, the rule is for every language.
    #[serde(default)]
    languages: Vec<Language>,
    /// Kinds of node in the grammar, or `call`, `comment` or `string` for those of any grammar.
    pub(super) nodes: Vec<String>,
    #[serde(default)]
    pub(super) part: Part,
    /// Whether the node must lie outside every function and condition.
    #[serde(default)]
    pub(super) top_level: bool,
    /// Whether a match is no news in a file that had one before the change.
    #[serde(default)]
    first_in_file: bool,
    pub(super) pattern: Pattern,
    pub(super) unless: Option<Pattern>,
    /// Code that it must match, by file extension. Only the tests read these.
    #[cfg_attr(not(test), expect(dead_code))]
    examples: toml::Table,
    /// Code that no rule of its file may match.
    #[serde(default)]
    #[cfg_attr(not(test), expect(dead_code))]
    innocent: toml::Table,
}

/// The part of a node's code that the pattern is tried on.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Part {
    #[default]
    Whole,
    /// A definition with its decorators and attributes, up to its body.
    Head,
    /// What a call calls, from the end of any earlier call in its chain.
    Callee,
}

/// A regular expression on ASCII, which is compiled when it is first needed.
#[derive(Deserialize)]
#[serde(transparent)]
pub struct Pattern {
    text: String,
    #[serde(skip)]
    compiled: OnceLock<Regex>,
}

impl Pattern {
    pub fn regex(&self) -> &Regex {
        self.compiled.get_or_init(|| {
            // A long pattern is written on several lines.
            let joined: String = self.text.lines().map(str::trim_start).collect();
            let regex = RegexBuilder::new(&joined).unicode(false).build();
            regex.expect("a test compiles every pattern")
        })
    }
}

impl<T> Rule<T> {
    pub fn is_customary_in(&self, old_content: &str) -> bool {
        self.first_in_file && self.pattern.regex().is_match(old_content.as_bytes())
    }

    pub(super) fn is_for(&self, language: Language) -> bool {
        self.languages.is_empty() || self.languages.contains(&language.family())
    }
}

/// Reads the `[[rule]]` tables of a file that is built into the program.
pub fn read_rules<R: for<'de> Deserialize<'de>>(file: &str) -> Vec<R> {
    #[derive(Deserialize)]
    struct File<R> {
        rule: Vec<R>,
    }
    let file: File<R> = toml::from_str(file).expect("a test reads every file of rules");
    file.rule
}

/// Holds each rule to its examples.
#[cfg(test)]
pub fn assert_examples<T>(rules: &[Rule<T>]) {
    let mut wrong = Vec::new();
    let hits = |extension: &str, code: &toml::Value, rules: &[Rule<T>]| {
        let code = code.as_str().unwrap();
        let language = Language::of(format!("example.{extension}").as_ref(), code).unwrap();
        super::Source::parse(language, code)
            .unwrap()
            .hits(rules, |_| true)
            .len()
    };
    for rule in rules {
        assert!(
            !rule.examples.is_empty(),
            "{} has no example",
            rule.pattern.text
        );
        for (extension, code) in &rule.examples {
            if hits(extension, code, std::slice::from_ref(rule)) == 0 {
                wrong.push(format!("not matched, in {extension}: {code}"));
            }
        }
        for (extension, code) in &rule.innocent {
            if hits(extension, code, rules) > 0 {
                wrong.push(format!("matched, in {extension}: {code}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
