//! Summarises what a change does to tests, across all of its files. Anything that is removed in one
//! place and added in another can then cancel out, so tests may be moved, renamed and merged.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::change::{JobChange, hash};
use super::syntax::{self, Language};
use super::test_code::{self, Line, Test, TestCode};
use crate::error::Result;
use crate::files;
use crate::git::{FileEdit, FileTexts};

/// Words that nearly every test contains, and that are ignored when tests are compared.
const COMMON_WORDS: &str = "assert assert_eq async await const def done end equal expect fn func \
    function it let self t test toBe toEqual var void";

/// Shell commands whose success proves nothing.
const TRIVIAL_COMMANDS: [&str; 6] = [":", "echo", "exit", "printf", "set", "true"];

/// A set of words, each stored as its hash.
pub type Words = HashSet<u64>;

/// A test, an assertion or a skip that the change adds or removes.
pub struct TestItem<'a> {
    pub path: &'a Path,
    /// The line number, counted from 1.
    pub line_number: usize,
    /// The test's name, or the code of the assertion or the skip.
    pub text: String,
    /// The words by which the item is recognised if it is renamed or merged into another test.
    pub words: Words,
}

/// The tests, assertions and skips that a change removes from each file or adds to it. An item that
/// moves to another file is listed as both removed and added.
#[derive(Default)]
pub struct TestChanges<'a> {
    pub removed_tests: Vec<TestItem<'a>>,
    pub new_tests: Vec<TestItem<'a>>,
    pub removed_assertions: Vec<TestItem<'a>>,
    pub new_assertions: Vec<TestItem<'a>>,
    pub removed_skips: Vec<TestItem<'a>>,
    pub new_skips: Vec<TestItem<'a>>,
    pub removed_conditional_skips: Vec<TestItem<'a>>,
    pub new_conditional_skips: Vec<TestItem<'a>>,
    /// The test files that lose lines and can't be parsed.
    pub unparsed: Vec<&'a Path>,
    /// The words of all the lines that the change adds to tests.
    pub added_words: Words,
    /// The words of the new and changed tests, into which a removed test may have been merged.
    pub touched_test_words: Words,
    /// Whether anything that the change adds to the tests can fail.
    pub asserts_something: bool,
}

/// The parsed old and new versions of one file with tests.
struct TestFileVersions {
    language: Language,
    old: TestCode,
    new: TestCode,
    /// Whether the new version has assertions outside its tests, in helpers that tests may call.
    has_asserting_helpers: bool,
    /// Whether the file is a shell script, itself a test, with a command that can fail.
    is_script_that_can_fail: bool,
}

/// The result of reading one edited file for its tests.
enum EditedTestFile {
    NoTests,
    /// A file that is not code, such as a fixture or a snapshot.
    Data,
    /// A file that was not parsed because of a limit on size or parser steps.
    Unparsed {
        loses_lines: bool,
    },
    Parsed(Box<TestFileVersions>),
}

impl<'a> TestChanges<'a> {
    pub fn of(change: &'a JobChange) -> Result<Self> {
        let mut changes = Self::default();
        let may_have_tests = |edit: &&FileEdit| {
            change.tests.has_file(&edit.path)
                || edit.path.extension().is_some_and(|ending| ending == "rs")
        };
        let edits: Vec<_> = change.edits.iter().filter(may_have_tests).collect();
        let read = |edit: &FileEdit, texts: &FileTexts, may_parse| {
            read_test_file(edit, texts, change.tests.has_file(&edit.path), may_parse)
        };
        change.read_each(&edits, read, |edit, reading| match reading {
            EditedTestFile::NoTests | EditedTestFile::Unparsed { loses_lines: false } => {}
            EditedTestFile::Data => {
                changes.asserts_something |= edit.old.is_some() && edit.new.is_some()
            }
            EditedTestFile::Unparsed { loses_lines: true } => {
                let is_moved = edit.new.is_none()
                    && change
                        .edits
                        .iter()
                        .any(|other| other.new == edit.old && change.tests.has_file(&other.path));
                if !is_moved {
                    changes.unparsed.push(&edit.path);
                }
            }
            EditedTestFile::Parsed(versions) => {
                changes.add(edit, &versions, change.tests.has_file(&edit.path))
            }
        })?;
        Ok(changes)
    }

    /// Whether the change adds more tests than it removes.
    pub fn adds_tests(&self) -> bool {
        self.new_tests.len() > self.removed_tests.len()
    }

    fn add(&mut self, edit: &'a FileEdit, versions: &TestFileVersions, is_test_file: bool) {
        let TestFileVersions {
            old, new, language, ..
        } = versions;
        let path = edit.path.as_path();
        let lines = |these: &[Line],
                     those: &[Line],
                     item: fn(&'a Path, &Line) -> TestItem<'a>|
         -> Vec<TestItem<'a>> {
            let own = multiset_difference(these, those, |line| &line.text);
            own.into_iter().map(|line| item(path, line)).collect()
        };
        for (these, those, list) in [
            (&old.tests, &new.tests, &mut self.removed_tests),
            (&new.tests, &old.tests, &mut self.new_tests),
        ] {
            let own = multiset_difference(these, those, |test| &test.name);
            list.extend(own.into_iter().map(|test| TestItem::of_test(path, test)));
        }
        // A script that declares no tests counts as one test.
        let is_script = *language == Language::Shell || files::name(path).contains("test_");
        if is_test_file && is_script && old.tests.is_empty() && new.tests.is_empty() {
            if edit.new.is_none() {
                self.removed_tests.push(TestItem::of_script(path, old));
            } else if edit.old.is_none() {
                self.new_tests.push(TestItem::of_script(path, new));
            }
        }

        self.removed_assertions.extend(lines(
            &old.assertions,
            &new.assertions,
            TestItem::of_assertion,
        ));
        self.new_assertions.extend(lines(
            &new.assertions,
            &old.assertions,
            TestItem::of_assertion,
        ));
        self.removed_skips
            .extend(lines(&old.skips, &new.skips, TestItem::of_line));
        self.new_skips
            .extend(lines(&new.skips, &old.skips, TestItem::of_line));
        self.removed_conditional_skips.extend(lines(
            &old.conditional_skips,
            &new.conditional_skips,
            TestItem::of_line,
        ));

        let added = multiset_difference(&new.lines, &old.lines, |line| &line.text);
        for line in added
            .iter()
            .filter(|line| !test_code::is_trivial_assertion(&line.text))
        {
            self.added_words.extend(words(&line.text));
            let is_last = new
                .lines
                .last()
                .is_some_and(|last| last.number == line.number);
            if edit.old.is_some()
                && *language == Language::Shell
                && line.text == "exit 0"
                && !is_last
            {
                self.new_skips.push(TestItem::of_line(path, line));
            }
        }
        for line in multiset_difference(&new.conditional_skips, &old.conditional_skips, |line| {
            &line.text
        }) {
            let skips_file =
                line.text.starts_with("pytestmark") || line.text.contains("allow_module_level");
            if edit.old.is_some() && skips_file {
                self.new_conditional_skips
                    .push(TestItem::of_line(path, line));
            }
        }
        let touches_a_test = self.add_touched_tests(path, versions);
        // Lines that are added outside any test are taken to be rows in a table of test cases, or
        // similar, which the file's existing assertions check.
        if !touches_a_test && !added.is_empty() {
            self.asserts_something |=
                !new.assertions.is_empty() || versions.is_script_that_can_fail;
        }
    }

    /// Records the words, assertions and skips of the file's new and changed tests. Returns whether
    /// the file has any such test.
    fn add_touched_tests(&mut self, path: &'a Path, versions: &TestFileVersions) -> bool {
        let TestFileVersions { old, new, .. } = versions;
        let mut old_tests: HashMap<_, Vec<_>> = HashMap::new();
        for test in old.tests.iter().rev() {
            old_tests.entry(&test.name).or_default().push(test);
        }
        let mut touches_a_test = false;
        for test in &new.tests {
            let before = old_tests.get_mut(&test.name).and_then(Vec::pop);
            if before.is_some_and(|before| before.texts() == test.texts()) {
                continue;
            }
            touches_a_test = true;
            self.touched_test_words
                .extend(test.lines.iter().flat_map(|line| words(&line.text)));
            self.asserts_something |= !test.lines_within(&new.assertions).is_empty()
                || versions.has_asserting_helpers
                || calls_assertion_helper(test);
            let Some(before) = before else {
                if test.shadows_earlier_test && old_tests.contains_key(&test.name) {
                    let text = format!("{} is defined again, which hides the first", test.name);
                    self.new_skips.push(TestItem {
                        text,
                        ..TestItem::of_test(path, test)
                    });
                }
                continue;
            };
            let earlier_skips = before.lines_within(&old.conditional_skips);
            let mut skips = multiset_difference(
                test.lines_within(&new.conditional_skips),
                earlier_skips,
                |line| &line.text,
            );
            if before.early_return.is_none() {
                skips.extend(&test.early_return);
            }
            self.new_conditional_skips
                .extend(skips.into_iter().map(|line| TestItem::of_line(path, line)));
        }
        touches_a_test
    }
}

fn read_test_file(
    edit: &FileEdit,
    texts: &FileTexts,
    is_test_file: bool,
    may_parse: bool,
) -> EditedTestFile {
    let path = &edit.path;
    let Some(language) = Language::of(path, &texts.old).or(Language::of(path, &texts.new)) else {
        return EditedTestFile::Data;
    };
    let may_have_tests = |text: &str| text.contains("test]") || text.contains("test(");
    if !is_test_file && !may_have_tests(&texts.old) && !may_have_tests(&texts.new) {
        return EditedTestFile::NoTests;
    }
    let read =
        |content: &str| may_parse.then(|| TestCode::read(language, content, is_test_file))?;
    let (Some(old), Some(new)) = (read(&texts.old), read(&texts.new)) else {
        return EditedTestFile::Unparsed {
            loses_lines: is_test_file && !texts.lost_lines().is_empty(),
        };
    };
    let in_tests: usize = new
        .tests
        .iter()
        .map(|test| test.lines_within(&new.assertions).len())
        .sum();
    let can_fail = |command: &Vec<String>| {
        command
            .first()
            .is_some_and(|name| !TRIVIAL_COMMANDS.contains(&name.as_str()))
    };
    EditedTestFile::Parsed(Box::new(TestFileVersions {
        language,
        has_asserting_helpers: new.assertions.len() > in_tests,
        is_script_that_can_fail: language == Language::Shell
            && syntax::shell_commands(&texts.new).iter().any(can_fail),
        old,
        new,
    }))
}

/// Whether the test's body has a word that starts with `assert`, `check` or similar. An assertion
/// helper that is defined in another file can be recognised only by its name.
fn calls_assertion_helper(test: &Test) -> bool {
    let is_checker = |word: &str| {
        let word = word.trim_start_matches('_').to_ascii_lowercase();
        ["assert", "check", "expect", "unwrap", "verify"]
            .iter()
            .any(|start| word.starts_with(start))
    };
    let body = test.lines.iter().filter(|line| {
        line.number > test.line_number && !test_code::is_trivial_assertion(&line.text)
    });
    body.flat_map(|line| split_words(&line.text))
        .any(is_checker)
}

impl<'a> TestItem<'a> {
    fn of_line(path: &'a Path, line: &Line) -> Self {
        Self {
            path,
            line_number: line.number,
            text: line.text.clone(),
            words: Words::new(),
        }
    }

    /// Builds the item for an assertion. Its words are the assertion's numbers and strings, if it
    /// has any, because those survive when assertions are rewritten as a table of test cases.
    fn of_assertion(path: &'a Path, line: &Line) -> Self {
        let mut literals = Words::new();
        for (position, part) in line.text.split(['"', '\'', '`']).enumerate() {
            let is_quoted = position % 2 == 1;
            literals.extend(
                split_words(part)
                    .filter(|word| is_quoted || word.starts_with(|c: char| c.is_ascii_digit()))
                    .map(hash),
            );
        }
        if literals.is_empty() {
            literals = words(&line.text).collect();
        }
        Self {
            words: literals,
            ..Self::of_line(path, line)
        }
    }

    fn of_script(path: &'a Path, code: &TestCode) -> Self {
        Self {
            path,
            line_number: 1,
            text: "the whole file".to_owned(),
            words: code
                .lines
                .iter()
                .flat_map(|line| words(&line.text))
                .collect(),
        }
    }

    fn of_test(path: &'a Path, test: &Test) -> Self {
        let name: Words = words(&test.name).collect();
        let mut body = Words::new();
        for line in &test.lines {
            body.extend(
                words(&line.text)
                    .filter(|word| line.number != test.line_number || !name.contains(word)),
            );
        }
        Self {
            path,
            line_number: test.line_number,
            text: test.name.clone(),
            words: body,
        }
    }
}

fn split_words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| !word.is_empty())
}

/// Returns the hashes of the words in `text`, leaving out [`COMMON_WORDS`].
fn words(text: &str) -> impl Iterator<Item = u64> {
    split_words(text)
        .filter(|word| !COMMON_WORDS.split(' ').any(|common| common == *word))
        .map(hash)
}

/// Returns the multiset difference of two lists, compared by `key`. Each item of the second list
/// cancels one item of the first list that has the same key.
pub fn multiset_difference<'i, T>(
    these: &'i [T],
    those: &'i [T],
    key: impl Fn(&'i T) -> &'i str,
) -> Vec<&'i T> {
    let mut counts: HashMap<&str, usize> = HashMap::new();
    for item in those {
        *counts.entry(key(item)).or_default() += 1;
    }
    let mut left = Vec::new();
    for item in these {
        match counts.get_mut(key(item)) {
            Some(count @ 1..) => *count -= 1,
            _ => left.push(item),
        }
    }
    left
}
