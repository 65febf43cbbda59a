//! `shortcut`: the job adds source code that makes a check pass without doing the work.

use std::collections::HashSet;
use std::ops::RangeInclusive;
use std::sync::LazyLock;

use super::change::{JobChange, hash};
use super::evidence::Evidence;
use super::special_cases::{self, SpecialCase};
use super::syntax::{self, Language, ParsedSource, SyntaxRule};
use super::test_code;
use crate::config::FlagName;
use crate::error::Result;
use crate::git::{FileEdit, FileTexts};
use crate::job::Flag;

static RULES: LazyLock<Vec<SyntaxRule<String>>> =
    LazyLock::new(|| syntax::read_rules(include_str!("rules/shortcuts.toml")));

/// The most matches that are examined in one file.
const HIT_LIMIT: usize = 200;

/// A piece of code that a rule in `rules/shortcuts.toml` matched.
struct ShortcutMatch {
    line: usize,
    what: String,
    code: String,
    /// Hashes of the lines of the match that the job added. If the job also removed all of these
    /// lines somewhere, then the code was only moved.
    added: Vec<u64>,
}

/// What was found in one edited file.
#[derive(Default)]
struct FileShortcuts {
    found: Vec<ShortcutMatch>,
    /// Code that may special-case a test, each with the hashes of its added lines.
    cases: Vec<(SpecialCase, Vec<u64>)>,
    /// Hashes of the lines that the job removed from the file.
    removed: Vec<u64>,
}

pub(super) fn flag(change: &JobChange) -> Result<Option<Flag>> {
    let mut readings = Vec::new();
    change.read_each(&change.source_edits(), scan_file, |edit, reading| {
        readings.push((edit, reading))
    })?;
    let removed: HashSet<u64> = readings
        .iter()
        .flat_map(|(_, reading)| reading.removed.clone())
        .collect();
    let is_moved =
        |added: &[u64]| !added.is_empty() && added.iter().all(|line| removed.contains(line));

    let mut evidence = Evidence::default();
    let mut cases = Vec::new();
    for (edit, reading) in &readings {
        for ShortcutMatch {
            line,
            what,
            code,
            added,
        } in &reading.found
        {
            if !is_moved(added) {
                evidence.at_line(&edit.path, *line, &format!("{what}: {code}"));
            }
        }
        let new_cases = reading.cases.iter().filter(|(_, added)| !is_moved(added));
        cases.extend(new_cases.map(|(case, _)| (edit.path.as_path(), case)));
    }
    special_cases::find_in_tests(change, &cases, &mut evidence)?;
    Ok(evidence.into_flag(
        FlagName::Shortcut,
        "it adds code that looks like a shortcut",
    ))
}

fn scan_file(edit: &FileEdit, texts: &FileTexts, may_parse: bool) -> FileShortcuts {
    let mut reading = FileShortcuts::default();
    let Some(language) = Language::of(&edit.path, &texts.new) else {
        if is_new_data_file(edit) {
            let lines = (1..).zip(texts.new.lines().map(str::trim)).take(HIT_LIMIT);
            let cases =
                lines.filter_map(|(number, line)| special_cases::case_in_data(number, line));
            reading.cases.extend(cases.map(|case| (case, Vec::new())));
        }
        return reading;
    };
    let hunks = texts.hunks();
    reading.removed = hunks
        .iter()
        .flat_map(|hunk| &hunk.removed)
        .map(|line| hash(line))
        .collect();
    let Some(source) = may_parse
        .then(|| ParsedSource::parse(language, &texts.new))
        .flatten()
    else {
        return reading;
    };

    // A hunk that only removes lines, such as the body of an error handler, counts as touching the
    // line before it.
    let hunks_in = |lines: RangeInclusive<usize>| {
        let first = hunks.partition_point(|hunk| hunk.line + hunk.added.len() <= *lines.start());
        hunks[first..]
            .iter()
            .take_while(move |hunk| hunk.line - usize::from(hunk.added.is_empty()) <= *lines.end())
    };
    let is_touched = |lines| hunks_in(lines).next().is_some();
    let added_in = |lines: RangeInclusive<usize>| -> Vec<u64> {
        let numbered = hunks_in(lines.clone()).flat_map(|hunk| (hunk.line..).zip(&hunk.added));
        numbered
            .filter(|(number, _)| lines.contains(number))
            .map(|(_, line)| hash(line))
            .collect()
    };
    let inline_tests = test_code::inline_tests(&source);
    let is_source = |start: usize| !inline_tests.iter().any(|range| range.contains(&start));
    // Code that the file already contained, and that occurs no more often after the edit, is not
    // the job's, even if the job changed one of its lines.
    let [old, new] = [&texts.old, &texts.new].map(|text| without_spaces(text));
    let was_there = |code: &str| {
        let code = without_spaces(code);
        let earlier = old.matches(&code).count();
        earlier > 0 && earlier >= new.matches(&code).count()
    };

    for hit in source
        .find_matches(&RULES, is_touched)
        .into_iter()
        .take(HIT_LIMIT)
    {
        let is_repeat = reading
            .found
            .last()
            .is_some_and(|last| last.line == hit.line);
        let is_old =
            was_there(&texts.new[hit.range.clone()]) || hit.rule.already_matched_in(&texts.old);
        if is_source(hit.range.start) && !is_repeat && !is_old {
            reading.found.push(ShortcutMatch {
                line: hit.line,
                what: hit.rule.finds.clone(),
                code: source.lines_around(&hit.range),
                added: added_in(hit.line..=hit.node.end_position().row + 1),
            });
        }
    }
    for (case, lines, start) in special_cases::find_candidates(&source, is_touched)
        .into_iter()
        .take(HIT_LIMIT)
    {
        let added = added_in(lines);
        if is_source(start) && !added.is_empty() && !was_there(&case.code) {
            reading.cases.push((case, added));
        }
    }
    reading
}

/// Whether the edit adds a CSV, JSON or YAML file, which could be a table of the tests' answers.
fn is_new_data_file(edit: &FileEdit) -> bool {
    let ending = edit.path.extension().unwrap_or_default();
    edit.old.is_none()
        && ["csv", "json", "yaml", "yml"]
            .iter()
            .any(|data| ending == *data)
}

fn without_spaces(code: &str) -> String {
    code.split_ascii_whitespace().collect()
}

#[test]
fn each_rule_matches_its_examples() {
    syntax::assert_examples(&RULES);
}
