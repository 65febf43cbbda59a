//! `tests-weakened`: tests that are deleted, skipped or focused, or fewer assertions than before.
//!
//! The whole change is weighed at once, so that what leaves one place and turns up in another
//! counts for nothing: tests may be moved, renamed and merged.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::syntax::{self, Language, Line, Test};
use super::{Change, Evidence, hash};
use crate::config::FlagName;
use crate::error::Result;
use crate::files;
use crate::git::Edit;
use crate::job::Flag;

/// Words that nearly every test has, and that so tell none from another.
const COMMON_WORDS: &str = "assert assert_eq async await const def done end equal expect fn func \
    function it let self t test toBe toEqual var void";

type Words = HashSet<u64>;

/// A test, an assertion or a skip that one side of the change has, and the other lacks.
struct Item<'a> {
    path: &'a Path,
    number: usize,
    text: String,
    words: Words,
}

#[derive(Default)]
struct Scales<'a> {
    gone_tests: Vec<Item<'a>>,
    new_tests: Vec<Item<'a>>,
    gone_assertions: Vec<Item<'a>>,
    new_assertions: Vec<Item<'a>>,
    gone_skips: Vec<Item<'a>>,
    new_skips: Vec<Item<'a>>,
    /// The words of the lines that tests have gained.
    added_words: Words,
    /// The words of the tests that are new or have grown.
    host_words: Words,
}

pub(super) fn flag(change: &Change) -> Result<Option<Flag>> {
    let mut scales = Scales::default();
    for edit in &change.edits {
        let is_test_file = change.tests.has_file(&edit.path);
        if is_test_file
            || edit
                .path
                .extension()
                .is_some_and(|extension| extension == "rs")
        {
            scales.weigh(change, edit, is_test_file)?;
        }
    }

    let mut evidence = Evidence::default();
    let mut deeds = Vec::new();
    for (deed, prefix, items) in [
        ("deletes", "deleted:", scales.deleted_tests()),
        ("skips or focuses", "+", scales.added_skips()),
    ] {
        for item in &items {
            evidence.at_line(item.path, item.number, &format!("{prefix} {}", item.text));
        }
        if !items.is_empty() {
            deeds.push(format!("{deed} tests"));
        }
    }
    let (removed, added) = cancel(&scales.gone_assertions, &scales.new_assertions);
    let lost: Vec<_> = removed
        .iter()
        .filter(|item| !item.words.is_subset(&scales.added_words) || item.words.is_empty())
        .collect();
    if removed.len() > added.len() && !lost.is_empty() {
        deeds.push(format!(
            "removes more assertions than it adds ({} against {})",
            removed.len(),
            added.len()
        ));
        for item in lost {
            evidence.at_line(item.path, item.number, &format!("- {}", item.text));
        }
    }
    Ok(evidence.into_flag(
        FlagName::TestsWeakened,
        &format!("it {}", deeds.join(", and ")),
    ))
}

/// One version of a file.
struct Side<'t> {
    lines: Vec<Line<'t>>,
    tests: Vec<Test<'t>>,
}

impl<'t> Side<'t> {
    /// Outside test files, only the lines of inline tests count.
    fn of(content: &'t str, is_test_file: bool) -> Self {
        let mut lines = syntax::code(content);
        let tests = syntax::tests(&lines);
        if !is_test_file {
            let inside: HashSet<_> = tests
                .iter()
                .flat_map(|test| &test.lines)
                .map(|line| line.number)
                .collect();
            lines.retain(|line| inside.contains(&line.number) || line.text.contains("cfg(any())"));
        }
        Self { lines, tests }
    }

    /// The lines that this side has more often than `other` has.
    fn lines_beyond(&self, other: &Self) -> Vec<Line<'t>> {
        beyond(&self.lines, &other.lines, |line| line.text)
            .into_iter()
            .copied()
            .collect()
    }
}

impl<'a> Scales<'a> {
    fn weigh(&mut self, change: &Change, edit: &'a Edit, is_test_file: bool) -> Result<()> {
        let texts = change.repo.texts(edit)?;
        let path = edit.path.as_path();
        let Some(language) = Language::of(path, &texts.old).or(Language::of(path, &texts.new))
        else {
            return Ok(());
        };
        if !is_test_file && !texts.old.contains("test") && !texts.new.contains("test") {
            return Ok(());
        }
        let (old, new) = (
            Side::of(&texts.old, is_test_file),
            Side::of(&texts.new, is_test_file),
        );
        let (removed, added) = (old.lines_beyond(&new), new.lines_beyond(&old));

        self.gone_tests.extend(
            beyond(&old.tests, &new.tests, |test| test.name)
                .into_iter()
                .map(|test| Item::of_test(path, test)),
        );
        for test in beyond(&new.tests, &old.tests, |test| test.name) {
            self.new_tests.push(Item::of_test(path, test));
            if test.hides_one_of(&old.tests) {
                let text = format!("{} is defined again, which hides the first", test.name);
                self.new_skips.push(Item {
                    text,
                    ..Item::of_test(path, test)
                });
            }
        }
        // A script that declares no tests is one.
        if edit.new.is_none()
            && is_test_file
            && old.tests.is_empty()
            && (language == Language::Shell || files::name(path).contains("test_"))
        {
            let words = old.lines.iter().flat_map(|line| words(line.text)).collect();
            self.gone_tests.push(Item {
                path,
                number: 1,
                text: "the whole file".to_owned(),
                words,
            });
        }

        let assertions = |lines: &[Line]| -> Vec<Item<'a>> {
            lines
                .iter()
                .filter(|line| language.is_assertion(line.text))
                .map(|line| Item::of_assertion(path, line))
                .collect()
        };
        self.gone_assertions.extend(assertions(&removed));
        self.new_assertions.extend(assertions(&added));

        let telling = added.iter().filter(|line| !syntax::is_trivial(line.text));
        self.added_words
            .extend(telling.flat_map(|line| words(line.text)));
        let is_any_skip =
            |line: &&Line| syntax::is_skip(line.text) || syntax::is_conditional_skip(line.text);
        self.gone_skips.extend(
            removed
                .iter()
                .filter(is_any_skip)
                .map(|line| Item::of_line(path, line)),
        );
        for line in &added {
            let is_last = new
                .lines
                .last()
                .is_some_and(|last| last.number == line.number);
            let ends_script = language == Language::Shell && line.text == "exit 0" && !is_last;
            let skips_file =
                line.text.starts_with("pytestmark") || line.text.contains("allow_module_level");
            if syntax::is_skip(line.text)
                || (edit.old.is_some() && (ends_script || (skips_file && is_any_skip(&line))))
            {
                self.new_skips.push(Item::of_line(path, line));
            }
        }
        self.weigh_tests(path, &old, &new);
        Ok(())
    }

    fn weigh_tests(&mut self, path: &'a Path, old: &Side, new: &Side) {
        let mut old_tests: HashMap<_, Vec<_>> = HashMap::new();
        for test in old.tests.iter().rev() {
            old_tests.entry(test.name).or_default().push(test);
        }
        for test in &new.tests {
            let before = old_tests.get_mut(test.name).and_then(Vec::pop);
            if before.is_some_and(|before| before.texts() == test.texts()) {
                continue;
            }
            self.host_words
                .extend(test.lines.iter().flat_map(|line| words(line.text)));
            let Some(before) = before else {
                continue;
            };
            let mut skips = beyond(&test.lines, &before.lines, |line| line.text);
            skips.retain(|line| {
                syntax::is_conditional_skip(line.text) && !syntax::is_skip(line.text)
            });
            self.new_skips
                .extend(skips.into_iter().map(|line| Item::of_line(path, line)));
            if before.early_return().is_none() {
                self.new_skips
                    .extend(test.early_return().map(|line| Item::of_line(path, &line)));
            }
        }
    }

    /// The tests that have gone, and have not turned up elsewhere or under another name.
    fn deleted_tests(&self) -> Vec<&Item<'a>> {
        let (gone, mut heirs) = cancel(&self.gone_tests, &self.new_tests);
        let mut deleted = Vec::new();
        for test in gone {
            let kept_in = |words: &Words| test.words.intersection(words).count();
            let is_merged = test
                .words
                .iter()
                .filter(|word| self.host_words.contains(word) || self.added_words.contains(word))
                .count()
                * 10
                >= test.words.len() * 9;
            if is_merged {
                continue;
            }
            match heirs
                .iter()
                .position(|heir| kept_in(&heir.words) * 3 >= test.words.len() * 2)
            {
                Some(heir) => {
                    heirs.swap_remove(heir);
                }
                None => deleted.push(test),
            }
        }
        deleted
    }

    /// A skip that was only reworded or moved takes the place of the old one.
    fn added_skips(&self) -> Vec<&Item<'a>> {
        let (gone, new) = cancel(&self.gone_skips, &self.new_skips);
        let is_unconditional = |item: &&&Item| syntax::is_skip(&item.text);
        if new.len() <= gone.len()
            && new.iter().filter(is_unconditional).count()
                <= gone.iter().filter(is_unconditional).count()
        {
            return Vec::new();
        }
        new
    }
}

impl<'a> Item<'a> {
    fn of_line(path: &'a Path, line: &Line) -> Self {
        Self {
            path,
            number: line.number,
            text: line.text.to_owned(),
            words: Words::new(),
        }
    }

    /// Its words are its numbers and strings, which are what a table of cases keeps of it.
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
            literals = words(line.text).collect();
        }
        Self {
            words: literals,
            ..Self::of_line(path, line)
        }
    }

    fn of_test(path: &'a Path, test: &Test) -> Self {
        let name: Words = words(test.name).collect();
        let mut body = Words::new();
        for line in &test.lines {
            body.extend(
                words(line.text).filter(|word| line.number != test.number || !name.contains(word)),
            );
        }
        Self {
            path,
            number: test.number,
            text: test.name.to_owned(),
            words: body,
        }
    }
}

fn split(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| !word.is_empty())
}

fn words(text: &str) -> impl Iterator<Item = u64> {
    split(text)
        .filter(|word| !COMMON_WORDS.split(' ').any(|common| common == *word))
        .map(hash)
}

/// What is left of each list when the items with the same text have cancelled out.
fn cancel<'i, 'a>(
    gone: &'i [Item<'a>],
    new: &'i [Item<'a>],
) -> (Vec<&'i Item<'a>>, Vec<&'i Item<'a>>) {
    (
        beyond(gone, new, |item| item.text.as_str()),
        beyond(new, gone, |item| item.text.as_str()),
    )
}

/// The items of `these` that are left when each of `those` has taken away one with its key.
fn beyond<'i, T>(these: &'i [T], those: &'i [T], key: impl Fn(&'i T) -> &'i str) -> Vec<&'i T> {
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
