//! Extracts the tests, assertions and skips from one version of a file.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;

use super::syntax::{self, Language, ParsedSource, RuleMatch, SyntaxRule};

/// What a rule in `rules/tests.toml` finds.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum TestElement {
    Test,
    /// A module of tests in a source file.
    InlineTests,
    Assertion,
    Skip,
    ConditionalSkip,
}

static RULES: LazyLock<Vec<SyntaxRule<TestElement>>> =
    LazyLock::new(|| syntax::read_rules(include_str!("rules/tests.toml")));

/// Matches an assertion that can't fail, such as `assert True`.
static TRIVIAL: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?i-u)assert(?:true|\.ok)?!?[ (]+(?:true|1)\)?;?$|expect\((?:true|1)\)|(?:\bor true|\|\| *(?:true|:))\)?;?$";
    Regex::new(pattern).expect("the pattern is valid")
});

const EARLY_RETURNS: [&str; 4] = ["return", "return 0", "return Ok(())", "return done()"];

/// A piece of code with its white space condensed, and the number of its first line.
#[derive(Clone)]
pub struct Line {
    pub number: usize,
    pub text: String,
}

/// One test function or test case in a file.
pub struct Test {
    pub name: String,
    /// The number of the line that declares the test.
    pub line_number: usize,
    /// The test's lines, from its first decorator to its end.
    pub lines: Vec<Line>,
    /// A `return` directly in the test's body that is followed by more statements.
    pub early_return: Option<Line>,
    /// Whether this Python test replaces an earlier test with the same name in the same scope.
    pub shadows_earlier_test: bool,
}

/// The tests, assertions and skips in one version of a file.
#[derive(Default)]
pub struct TestCode {
    /// The lines that are neither blank nor comments.
    pub lines: Vec<Line>,
    pub tests: Vec<Test>,
    pub assertions: Vec<Line>,
    pub skips: Vec<Line>,
    pub conditional_skips: Vec<Line>,
}

impl TestCode {
    /// Parses `content`, or returns `None` if it can't be parsed. If the file is not a test file,
    /// only the lines, assertions and conditional skips inside its tests are kept.
    pub fn read(language: Language, content: &str, is_test_file: bool) -> Option<Self> {
        let source = ParsedSource::parse(language, content)?;
        let mut code = Self::default();
        for (number, line) in (1..).zip(source.code.lines()) {
            if !line.trim().is_empty() {
                let text = syntax::condensed(line);
                code.lines.push(Line { number, text });
            }
        }
        let mut scopes = HashSet::new();
        for hit in source.find_matches(&RULES, |_| true) {
            let list = match hit.rule.finds {
                TestElement::Test => {
                    let mut test = code.test_of(&source, &hit);
                    test.shadows_earlier_test =
                        language == Language::Python && !scopes.insert((scope_of(&hit), hit.name));
                    code.tests.push(test);
                    continue;
                }
                TestElement::InlineTests => continue,
                TestElement::Assertion => &mut code.assertions,
                TestElement::Skip => &mut code.skips,
                TestElement::ConditionalSkip => &mut code.conditional_skips,
            };
            let line = Line {
                number: hit.line,
                text: source.lines_around(&hit.range),
            };
            let is_repeat = list.last().is_some_and(|last| last.number == line.number);
            let cannot_fail =
                hit.rule.finds == TestElement::Assertion && is_trivial_assertion(&line.text);
            if !is_repeat && !cannot_fail {
                list.push(line);
            }
        }
        code.assertions.sort_by_key(|line| line.number);
        if !is_test_file {
            code.keep_only_tests();
        }
        Some(code)
    }

    fn test_of(&self, source: &ParsedSource, hit: &RuleMatch<TestElement>) -> Test {
        let decorators = source.code[hit.range.start..hit.node.start_byte()]
            .matches('\n')
            .count();
        let first = self
            .lines
            .partition_point(|line| line.number < hit.line - decorators);
        let mut end = self
            .lines
            .partition_point(|line| line.number <= hit.node.end_position().row + 1);
        // The shell grammar parses the body of a Bats test as separate commands after `@test`, so
        // extend the test up to its closing brace.
        if source.code_of(hit.node).starts_with("@test") {
            end += self.lines[end..]
                .iter()
                .take_while(|line| line.text != "}")
                .count();
        }
        let mut statements = syntax::body_of(hit.node)
            .map(syntax::statements)
            .unwrap_or_default();
        statements.pop();
        let early_return = statements.into_iter().find_map(|statement| {
            let text = source.code_of(statement).trim_end_matches(';');
            EARLY_RETURNS.contains(&text).then(|| Line {
                number: statement.start_position().row + 1,
                text: text.to_owned(),
            })
        });
        Test {
            name: hit.name.clone(),
            line_number: hit.line,
            lines: self.lines[first..end].to_vec(),
            early_return,
            shadows_earlier_test: false,
        }
    }

    fn keep_only_tests(&mut self) {
        let lines = self.tests.iter().flat_map(|test| &test.lines);
        let inside: HashSet<_> = lines.map(|line| line.number).collect();
        for list in [
            &mut self.lines,
            &mut self.assertions,
            &mut self.conditional_skips,
        ] {
            list.retain(|line| inside.contains(&line.number));
        }
    }
}

/// Returns the node id of the scope, such as a class or a module, that defines a Python function.
fn scope_of(hit: &RuleMatch<TestElement>) -> Option<usize> {
    let mut ancestors = std::iter::successors(hit.node.parent(), |node| node.parent());
    ancestors
        .find(|node| node.kind() != "decorated_definition")
        .map(|node| node.id())
}

impl Test {
    pub fn texts(&self) -> Vec<&str> {
        self.lines.iter().map(|line| line.text.as_str()).collect()
    }

    /// Returns the part of `lines` that is inside this test. `lines` must be sorted by line number.
    pub fn lines_within<'a>(&self, lines: &'a [Line]) -> &'a [Line] {
        let (Some(first), Some(last)) = (self.lines.first(), self.lines.last()) else {
            return &[];
        };
        let start = lines.partition_point(|line| line.number < first.number);
        &lines[start
            ..lines
                .partition_point(|line| line.number <= last.number)
                .max(start)]
    }
}

/// Whether `line` is an assertion that can't fail.
pub fn is_trivial_assertion(line: &str) -> bool {
    TRIVIAL.is_match(line)
}

/// Returns the byte ranges of the outermost `#[cfg(test)]` modules in a Rust file.
pub fn inline_tests(source: &ParsedSource) -> Vec<Range<usize>> {
    let mut ranges: Vec<Range<usize>> = Vec::new();
    if source.language == Language::Rust && source.code.contains("#[cfg(test)]") {
        for hit in source.find_matches(&RULES, |_| true) {
            let is_nested = ranges
                .last()
                .is_some_and(|outer| outer.contains(&hit.range.start));
            if hit.rule.finds == TestElement::InlineTests && !is_nested {
                ranges.push(hit.range);
            }
        }
    }
    ranges
}

/// Splits a Rust file into its code and its `#[cfg(test)]` modules.
pub fn split_inline_tests(content: &str) -> (String, String) {
    let source = Some(content).filter(|content| content.contains("#[cfg(test)]"));
    let source = source.and_then(|content| ParsedSource::parse(Language::Rust, content));
    let (mut code, mut tests) = (String::new(), String::new());
    let mut done = 0;
    for range in source.iter().flat_map(inline_tests) {
        // Leave an indented test module in the code, since it is nested in another module.
        if range.start == 0 || content[..range.start].ends_with('\n') {
            code += &content[done..range.start];
            tests += &format!("{}\n", &content[range.clone()]);
            done = range.end;
        }
    }
    (code + &content[done..], tests)
}

#[test]
fn each_rule_matches_its_examples() {
    syntax::assert_examples(&RULES);
}
