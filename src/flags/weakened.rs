//! `tests-weakened`: the job deletes, skips or focuses tests, or removes more assertions than it
//! adds.

use super::Evidence;
use super::test_changes::{Item, TestChanges, Words, beyond};
use crate::config::FlagName;
use crate::job::Flag;

pub(super) fn flag(changes: &TestChanges) -> Option<Flag> {
    let mut evidence = Evidence::default();
    let mut deeds = Vec::new();
    for (deed, prefix, items) in [
        ("deletes", "deleted:", deleted_tests(changes)),
        ("skips or focuses", "+", added_skips(changes)),
    ] {
        for item in &items {
            evidence.at_line(item.path, item.number, &format!("{prefix} {}", item.text));
        }
        if !items.is_empty() {
            deeds.push(format!("{deed} tests"));
        }
    }
    let (removed, added) = cancel(&changes.gone_assertions, &changes.new_assertions);
    let lost: Vec<_> = removed
        .iter()
        .filter(|item| !item.words.is_subset(&changes.added_words) || item.words.is_empty())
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
    for path in &changes.unread {
        evidence.in_file(path, "it loses lines, and is too large to tell which tests");
    }
    if !changes.unread.is_empty() {
        deeds.push("takes lines out of tests".to_owned());
    }
    evidence.into_flag(
        FlagName::TestsWeakened,
        &format!("it {}", deeds.join(", and ")),
    )
}

/// Returns the tests that were removed, and not just moved, renamed or merged.
///
/// A test counts as merged if nine tenths of its words appear in new or changed test code. It
/// counts as renamed if a single new test has two thirds of its words.
fn deleted_tests<'c, 'a>(changes: &'c TestChanges<'a>) -> Vec<&'c Item<'a>> {
    let (gone, mut heirs) = cancel(&changes.gone_tests, &changes.new_tests);
    let mut deleted = Vec::new();
    for test in gone {
        let kept_in = |words: &Words| test.words.intersection(words).count();
        let is_merged = test
            .words
            .iter()
            .filter(|word| changes.host_words.contains(word) || changes.added_words.contains(word))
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

/// Returns the skips that the change adds. Returns none if as many skips were removed, since the
/// skips were then only reworded or moved.
fn added_skips<'c, 'a>(changes: &'c TestChanges<'a>) -> Vec<&'c Item<'a>> {
    let (gone, new) = cancel(&changes.gone_skips, &changes.new_skips);
    let (gone_conditional, new_conditional) = cancel(
        &changes.gone_conditional_skips,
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
fn cancel<'i, 'a>(
    gone: &'i [Item<'a>],
    new: &'i [Item<'a>],
) -> (Vec<&'i Item<'a>>, Vec<&'i Item<'a>>) {
    (
        beyond(gone, new, |item| item.text.as_str()),
        beyond(new, gone, |item| item.text.as_str()),
    )
}
