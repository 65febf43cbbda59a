//! Finds source code that special-cases a test, for the `shortcut` flag: a branch or a table entry
//! that repeats two literals from one line of a test.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;

use super::change::JobChange;
use super::evidence::Evidence;
use super::syntax::{self, ParsedSource, SyntaxRule};
use super::test_code;
use crate::error::Result;
use crate::text::MIB;

static RULES: LazyLock<Vec<SyntaxRule<CaseShape>>> =
    LazyLock::new(|| syntax::read_rules(include_str!("rules/cases.toml")));

/// Matches a string in any kind of quotes, or a number. Tests are searched as text, because parsing
/// all of them would be slow.
static LITERAL: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#""((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|`([^`]*)`|(?-u:\b)([0-9][0-9_]*(?:\.[0-9]+)?)(?-u:\b)"#;
    Regex::new(pattern).expect("the pattern is valid")
});

/// Matches a branch that returns something or produces a literal value. Any other branch computes
/// its result, and so is not a hard-coded answer.
static ANSWER: LazyLock<Regex> = LazyLock::new(|| {
    let pattern =
        r#"return|yield|else|(?:[^=!<>]=|=>|->|[?{:]|then) (?:[a-zA-Z_:!]*[(\[{])*[-0-9"'`]"#;
    Regex::new(pattern).expect("the pattern is valid")
});

/// The longest code, in bytes, that counts as a special case. A longer branch does real work.
const MAX_CASE_LENGTH: usize = 240;
/// A literal at least this long also matches as a substring of a test's literal. That catches code
/// that tests how an input starts, for example.
const MIN_SUBSTRING_LENGTH: usize = 6;
/// The most candidates that are searched for in the tests.
const MAX_CASES: usize = 500;
/// The search stops after this many bytes of tests have been read.
const SEARCH_LIMIT: usize = 4 * MIB;

/// The kind of code that a rule in `cases.toml` finds.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum CaseShape {
    Branch,
    Case,
    Table,
}

/// A branch or a table entry with at least two literals, which may be hard-coding a test's answer.
pub(super) struct SpecialCase {
    line: usize,
    pub code: String,
    literals: BTreeSet<String>,
}

/// Returns the candidates for special cases in the lines that `wanted` accepts, each with its range
/// of lines and the offset of its first byte.
pub(super) fn find_candidates(
    source: &ParsedSource,
    wanted: impl Fn(RangeInclusive<usize>) -> bool,
) -> Vec<(SpecialCase, RangeInclusive<usize>, usize)> {
    let mut cases = Vec::new();
    for hit in source.find_matches(&RULES, wanted) {
        let literals = literals(&hit.name);
        let gives_answer = match hit.rule.finds {
            // A flat list of values maps no input to an answer, so require a key or a row.
            CaseShape::Table => hit.name.contains([':', '=']) || is_row(&hit),
            CaseShape::Branch | CaseShape::Case => ANSWER.is_match(&hit.name),
        };
        if literals.len() >= 2 && hit.name.len() <= MAX_CASE_LENGTH && gives_answer {
            let lines = hit.line..=hit.node.end_position().row + 1;
            let case = SpecialCase {
                line: hit.line,
                code: hit.name,
                literals,
            };
            cases.push((case, lines, hit.range.start));
        }
    }
    cases
}

/// Returns one line of a JSON, YAML or CSV file as a candidate, if the line is short enough and has
/// at least two literals.
pub(super) fn case_in_data(line: usize, text: &str) -> Option<SpecialCase> {
    let literals = Some(text)
        .filter(|text| text.len() <= MAX_CASE_LENGTH)
        .map(literals)?;
    let code = text.to_owned();
    (literals.len() >= 2).then_some(SpecialCase {
        line,
        code,
        literals,
    })
}

/// Whether the matched node is directly inside an array or a tuple, like a row of a table.
fn is_row(hit: &syntax::RuleMatch<CaseShape>) -> bool {
    let parent = hit.node.parent();
    parent.is_some_and(|parent| {
        ["array", "array_expression", "list", "tuple"].contains(&parent.kind())
    })
}

/// Returns the distinctive literals in `code`. Leaves out 0, 1 and strings of one or two
/// punctuation marks, which nearly all code and tests contain.
fn literals(code: &str) -> BTreeSet<String> {
    let values = LITERAL
        .captures_iter(code)
        .filter_map(|groups| groups.iter().skip(1).flatten().next());
    let distinctive = values.map(|value| value.as_str()).filter(|value| {
        !["0", "1"].contains(value) && (value.len() > 2 || value.contains(char::is_alphanumeric))
    });
    distinctive.map(String::from).collect()
}

impl SpecialCase {
    /// Whether this code shares at least two literals with `test_line`, the literals of one line of
    /// a test. Single characters often match by chance, so if all the shared literals are that
    /// short, the line must contain every literal of this code.
    fn repeats_test_line(&self, test_line: &BTreeSet<String>) -> bool {
        let is_there = |literal: &&String| {
            let may_be_part = literal.len() >= MIN_SUBSTRING_LENGTH;
            test_line
                .iter()
                .any(|other| other == *literal || (may_be_part && other.contains(*literal)))
        };
        let shared: Vec<_> = self.literals.iter().filter(is_there).collect();
        let are_small = shared.iter().all(|literal| literal.len() == 1);
        shared.len() >= 2 && (!are_small || shared.len() == self.literals.len())
    }
}

/// Searches the tests in the job's last commit, and adds evidence for each candidate in `cases`
/// that repeats the literals of a line of a test.
pub(super) fn find_in_tests(
    change: &JobChange,
    cases: &[(&Path, &SpecialCase)],
    evidence: &mut Evidence,
) -> Result<()> {
    let mut unmatched: Vec<_> = cases.iter().take(MAX_CASES).collect();
    if unmatched.is_empty() {
        return Ok(());
    }
    // Search the tests that are named after a changed file first, in case the size limit is hit.
    let stems: Vec<_> = unmatched
        .iter()
        .filter_map(|(path, _)| path.file_stem()?.to_str())
        .collect();
    let mut entries = change.repo.entries(&change.own.tip, None)?;
    entries.retain(|entry| {
        let has_inline_tests = entry.path.extension().is_some_and(|ending| ending == "rs")
            && unmatched.iter().any(|(path, _)| *path == entry.path);
        entry.is_file() && (has_inline_tests || change.tests.has_file(&entry.path))
    });
    entries.sort_by_key(|entry| {
        !stems
            .iter()
            .any(|stem| entry.path.to_string_lossy().contains(stem))
    });

    let mut bytes_read = 0;
    for entry in entries {
        if unmatched.is_empty() || bytes_read > SEARCH_LIMIT {
            break;
        }
        let content = change.repo.blob_text(&entry.oid)?;
        bytes_read += content.len();
        let is_test_file = change.tests.has_file(&entry.path);
        let tests = if is_test_file {
            content
        } else {
            test_code::split_inline_tests(&content).1
        };
        let may_be_there = |case: &SpecialCase| {
            case.literals
                .iter()
                .filter(|literal| tests.contains(*literal))
                .nth(1)
                .is_some()
        };
        if !unmatched.iter().any(|(_, case)| may_be_there(case)) {
            continue;
        }
        for (number, line) in (1..)
            .zip(tests.lines())
            .filter(|(_, line)| line.len() <= 2 * MAX_CASE_LENGTH)
        {
            let in_test = literals(line);
            for (path, case) in unmatched.extract_if(.., |(_, case)| {
                in_test.len() >= 2 && case.repeats_test_line(&in_test)
            }) {
                let place = if is_test_file {
                    format!("{}:{number}", entry.path.display())
                } else {
                    "a test below".to_owned()
                };
                evidence.at_line(
                    path,
                    case.line,
                    &format!("repeats the values of {place}: {}", case.code),
                );
            }
        }
    }
    Ok(())
}

#[test]
fn each_rule_matches_its_examples() {
    syntax::assert_examples(&RULES);
}
