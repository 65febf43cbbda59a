//! Summarises what a change does to tests, across all of its files. Anything that is removed in one
//! place and added in another can then cancel out, so tests may be moved, renamed and merged.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::syntax::{self, Language};
use super::test_code::{self, Line, Test, TestCode};
use super::{Change, hash};
use crate::error::Result;
use crate::files;
use crate::git::{Edit, Texts};

/// Words that nearly every test contains, and that are ignored when tests are compared.
const COMMON_WORDS: &str = "assert assert_eq async await const def done end equal expect fn func \
    function it let self t test toBe toEqual var void";

/// Shell commands whose success proves nothing.
const IDLE_COMMANDS: [&str; 6] = [":", "echo", "exit", "printf", "set", "true"];

/// A set of words, each stored as its hash.
pub type Words = HashSet<u64>;

/// A test, an assertion or a skip that the change adds or removes.
pub struct Item<'a> {
    pub path: &'a Path,
    /// The line number, counted from 1.
    pub number: usize,
    /// The test's name, or the code of the assertion or the skip.
    pub text: String,
    /// The words by which the item is recognised if it is renamed or merged into another test.
    pub words: Words,
}

/// The tests, assertions and skips that a change removes from each file or adds to it. An item that
/// moves to another file is listed as both removed and added.
#[derive(Default)]
pub struct TestChanges<'a> {
    pub gone_tests: Vec<Item<'a>>,
    pub new_tests: Vec<Item<'a>>,
    pub gone_assertions: Vec<Item<'a>>,
    pub new_assertions: Vec<Item<'a>>,
    pub gone_skips: Vec<Item<'a>>,
    pub new_skips: Vec<Item<'a>>,
    pub gone_conditional_skips: Vec<Item<'a>>,
    pub new_conditional_skips: Vec<Item<'a>>,
    /// The test files that lose lines and can't be parsed.
    pub unread: Vec<&'a Path>,
    /// The words of all the lines that the change adds to tests.
    pub added_words: Words,
    /// The words of the new and changed tests, into which a removed test may have been merged.
    pub host_words: Words,
    /// Whether anything that the change adds to the tests can fail.
    pub asserts_something: bool,
}

/// The parsed old and new versions of one file with tests.
struct Versions {
    language: Language,
    old: TestCode,
    new: TestCode,
    /// Whether the new version has assertions outside its tests, in helpers that tests may call.
    has_asserting_helpers: bool,
    /// Whether the file is a shell script, itself a test, with a command that can fail.
    is_telling_script: bool,
}

/// The result of reading one edited file for its tests.
enum Reading {
    NoTests,
    /// A file that is not code, such as a fixture or a snapshot.
    Data,
    /// A file that was not parsed because of a limit on size or parser steps.
    Unread {
        loses_lines: bool,
    },
    Parsed(Box<Versions>),
}

impl<'a> TestChanges<'a> {
    pub fn of(change: &'a Change) -> Result<Self> {
        let mut changes = Self::default();
        let may_have_tests = |edit: &&Edit| {
            change.tests.has_file(&edit.path)
                || edit.path.extension().is_some_and(|ending| ending == "rs")
        };
        let edits: Vec<_> = change.edits.iter().filter(may_have_tests).collect();
        let read = |edit: &Edit, texts: &Texts, may_parse| {
            read(edit, texts, change.tests.has_file(&edit.path), may_parse)
        };
        change.read_each(&edits, read, |edit, reading| match reading {
            Reading::NoTests | Reading::Unread { loses_lines: false } => {}
            Reading::Data => changes.asserts_something |= edit.old.is_some() && edit.new.is_some(),
            Reading::Unread { loses_lines: true } => changes.unread.push(&edit.path),
            Reading::Parsed(versions) => {
                changes.add(edit, &versions, change.tests.has_file(&edit.path))
            }
        })?;
        Ok(changes)
    }

    /// Whether the change adds more tests than it removes.
    pub fn adds_tests(&self) -> bool {
        self.new_tests.len() > self.gone_tests.len()
    }

    fn add(&mut self, edit: &'a Edit, versions: &Versions, is_test_file: bool) {
        let Versions {
            old, new, language, ..
        } = versions;
        let path = edit.path.as_path();
        let lines = |these: &[Line],
                     those: &[Line],
                     item: fn(&'a Path, &Line) -> Item<'a>|
         -> Vec<Item<'a>> {
            let own = beyond(these, those, |line| &line.text);
            own.into_iter().map(|line| item(path, line)).collect()
        };
        for (these, those, list) in [
            (&old.tests, &new.tests, &mut self.gone_tests),
            (&new.tests, &old.tests, &mut self.new_tests),
        ] {
            let own = beyond(these, those, |test| &test.name);
            list.extend(own.into_iter().map(|test| Item::of_test(path, test)));
        }
        // A script that declares no tests counts as one test.
        let is_script = *language == Language::Shell || files::name(path).contains("test_");
        if is_test_file && is_script && old.tests.is_empty() && new.tests.is_empty() {
            if edit.new.is_none() {
                self.gone_tests.push(Item::of_script(path, old));
            } else if edit.old.is_none() {
                self.new_tests.push(Item::of_script(path, new));
            }
        }

        self.gone_assertions
            .extend(lines(&old.assertions, &new.assertions, Item::of_assertion));
        self.new_assertions
            .extend(lines(&new.assertions, &old.assertions, Item::of_assertion));
        self.gone_skips
            .extend(lines(&old.skips, &new.skips, Item::of_line));
        self.new_skips
            .extend(lines(&new.skips, &old.skips, Item::of_line));
        self.gone_conditional_skips.extend(lines(
            &old.conditional_skips,
            &new.conditional_skips,
            Item::of_line,
        ));

        let added = beyond(&new.lines, &old.lines, |line| &line.text);
        for line in added
            .iter()
            .filter(|line| !test_code::is_trivial(&line.text))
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
                self.new_skips.push(Item::of_line(path, line));
            }
        }
        for line in beyond(&new.conditional_skips, &old.conditional_skips, |line| {
            &line.text
        }) {
            let skips_file =
                line.text.starts_with("pytestmark") || line.text.contains("allow_module_level");
            if edit.old.is_some() && skips_file {
                self.new_conditional_skips.push(Item::of_line(path, line));
            }
        }
        let touches_a_test = self.add_touched_tests(path, versions);
        // Lines that are added outside any test are taken to be rows in a table of test cases, or
        // similar, which the file's existing assertions check.
        if !touches_a_test && !added.is_empty() {
            self.asserts_something |= !new.assertions.is_empty() || versions.is_telling_script;
        }
    }

    /// Records the words, assertions and skips of the file's new and changed tests. Returns whether
    /// the file has any such test.
    fn add_touched_tests(&mut self, path: &'a Path, versions: &Versions) -> bool {
        let Versions { old, new, .. } = versions;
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
            self.host_words
                .extend(test.lines.iter().flat_map(|line| words(&line.text)));
            self.asserts_something |= !test.among(&new.assertions).is_empty()
                || versions.has_asserting_helpers
                || calls_a_checker(test);
            let Some(before) = before else {
                if test.hides_another && old_tests.contains_key(&test.name) {
                    let text = format!("{} is defined again, which hides the first", test.name);
                    self.new_skips.push(Item {
                        text,
                        ..Item::of_test(path, test)
                    });
                }
                continue;
            };
            let earlier_skips = before.among(&old.conditional_skips);
            let mut skips = beyond(test.among(&new.conditional_skips), earlier_skips, |line| {
                &line.text
            });
            if before.early_return.is_none() {
                skips.extend(&test.early_return);
            }
            self.new_conditional_skips
                .extend(skips.into_iter().map(|line| Item::of_line(path, line)));
        }
        touches_a_test
    }
}

fn read(edit: &Edit, texts: &Texts, is_test_file: bool, may_parse: bool) -> Reading {
    let path = &edit.path;
    let Some(language) = Language::of(path, &texts.old).or(Language::of(path, &texts.new)) else {
        return Reading::Data;
    };
    if !is_test_file
        && !texts.old.contains("test]")
        && !texts.new.contains("test]")
        && !texts.old.contains("test(")
    {
        return Reading::NoTests;
    }
    let read =
        |content: &str| may_parse.then(|| TestCode::read(language, content, is_test_file))?;
    let (Some(old), Some(new)) = (read(&texts.old), read(&texts.new)) else {
        return Reading::Unread {
            loses_lines: is_test_file && edit.new.is_some() && !texts.lost().is_empty(),
        };
    };
    let in_tests: usize = new
        .tests
        .iter()
        .map(|test| test.among(&new.assertions).len())
        .sum();
    let can_fail = |command: &Vec<String>| {
        command
            .first()
            .is_some_and(|name| !IDLE_COMMANDS.contains(&name.as_str()))
    };
    Reading::Parsed(Box::new(Versions {
        language,
        has_asserting_helpers: new.assertions.len() > in_tests,
        is_telling_script: language == Language::Shell
            && syntax::shell_commands(&texts.new).iter().any(can_fail),
        old,
        new,
    }))
}

/// Whether the test's body has a word that starts with `assert`, `check` or similar. An assertion
/// helper that is defined in another file can be recognised only by its name.
fn calls_a_checker(test: &Test) -> bool {
    let is_checker = |word: &str| {
        let word = word.trim_start_matches('_').to_ascii_lowercase();
        ["assert", "check", "expect", "unwrap", "verify"]
            .iter()
            .any(|start| word.starts_with(start))
    };
    let body = test
        .lines
        .iter()
        .filter(|line| line.number > test.number && !test_code::is_trivial(&line.text));
    body.flat_map(|line| split(&line.text)).any(is_checker)
}

impl<'a> Item<'a> {
    fn of_line(path: &'a Path, line: &Line) -> Self {
        Self {
            path,
            number: line.number,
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
                split(part)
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
            number: 1,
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
                words(&line.text).filter(|word| line.number != test.number || !name.contains(word)),
            );
        }
        Self {
            path,
            number: test.number,
            text: test.name.clone(),
            words: body,
        }
    }
}

fn split(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| !word.is_empty())
}

/// Returns the hashes of the words in `text`, leaving out [`COMMON_WORDS`].
fn words(text: &str) -> impl Iterator<Item = u64> {
    split(text)
        .filter(|word| !COMMON_WORDS.split(' ').any(|common| common == *word))
        .map(hash)
}

/// Returns the multiset difference of two lists, compared by `key`. Each item of the second list
/// cancels one item of the first list that has the same key.
pub fn beyond<'i, T>(these: &'i [T], those: &'i [T], key: impl Fn(&'i T) -> &'i str) -> Vec<&'i T> {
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
