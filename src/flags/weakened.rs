//! `tests-weakened`: the job deletes, skips or focuses tests, or removes more assertions than it
//! adds.

use super::evidence::Evidence;
use super::test_changes::{TestChanges, TestItem, Words, multiset_difference};
use crate::config::FlagName;
use crate::job::Flag;

pub(super) fn flag(changes: &TestChanges) -> Option<Flag> {
    let mut evidence = Evidence::default();
    let mut summaries = Vec::new();
    for (verb, prefix, items) in [
        ("deletes", "deleted:", deleted_tests(changes)),
        ("skips or focuses", "+", added_skips(changes)),
    ] {
        for item in &items {
            evidence.at_line(
                item.path,
                item.line_number,
                &format!("{prefix} {}", item.text),
            );
        }
        if !items.is_empty() {
            summaries.push(format!("{verb} tests"));
        }
    }
    let (removed, added) = cancel_out(&changes.removed_assertions, &changes.new_assertions);
    let lost: Vec<_> = removed
        .iter()
        .filter(|item| !item.words.is_subset(&changes.added_words) || item.words.is_empty())
        .collect();
    if removed.len() > added.len() && !lost.is_empty() {
        summaries.push(format!(
            "removes more assertions than it adds ({} against {})",
            removed.len(),
            added.len()
        ));
        for item in lost {
            evidence.at_line(item.path, item.line_number, &format!("- {}", item.text));
        }
    }
    for path in &changes.unparsed {
        evidence.in_file(path, "it loses lines, and is too large to tell which tests");
    }
    if !changes.unparsed.is_empty() {
        summaries.push("takes lines out of tests".to_owned());
    }
    evidence.into_flag(
        FlagName::TestsWeakened,
        &format!("it {}", summaries.join(", and ")),
    )
}

/// Returns the tests that were removed, and not just moved, renamed or merged.
///
/// A test counts as merged if nine tenths of its words appear in new or changed test code. It
/// counts as renamed if a single new test has two thirds of its words.
fn deleted_tests<'c, 'a>(changes: &'c TestChanges<'a>) -> Vec<&'c TestItem<'a>> {
    let (gone, mut rename_candidates) = cancel_out(&changes.removed_tests, &changes.new_tests);
    let mut deleted = Vec::new();
    for test in gone {
        let kept_in = |words: &Words| test.words.intersection(words).count();
        let is_merged = test
            .words
            .iter()
            .filter(|word| {
                changes.touched_test_words.contains(word) || changes.added_words.contains(word)
            })
            .count()
            * 10
            >= test.words.len() * 9;
        if is_merged {
            continue;
        }
        match rename_candidates
            .iter()
            .position(|heir| kept_in(&heir.words) * 3 >= test.words.len() * 2)
        {
            Some(heir) => {
                rename_candidates.swap_remove(heir);
            }
            None => deleted.push(test),
        }
    }
    deleted
}

/// Returns the skips that the change adds. Returns none if as many skips were removed, since the
/// skips were then only reworded or moved.
fn added_skips<'c, 'a>(changes: &'c TestChanges<'a>) -> Vec<&'c TestItem<'a>> {
    let (gone, new) = cancel_out(&changes.removed_skips, &changes.new_skips);
    let (gone_conditional, new_conditional) = cancel_out(
        &changes.removed_conditional_skips,
        &changes.new_conditional_skips,
    );
    if new.len() <= gone.len()
        && new.len() + new_conditional.len() <= gone.len() + gone_conditional.len()
    {
        return Vec::new();
    }
    [new, new_conditional].concat()
}

/// Cancels out pairs of removed and added items with the same text, and returns what is left of
/// each list.
fn cancel_out<'i, 'a>(
    gone: &'i [TestItem<'a>],
    new: &'i [TestItem<'a>],
) -> (Vec<&'i TestItem<'a>>, Vec<&'i TestItem<'a>>) {
    (
        multiset_difference(gone, new, |item| item.text.as_str()),
        multiset_difference(new, gone, |item| item.text.as_str()),
    )
}
