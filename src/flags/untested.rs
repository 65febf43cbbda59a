//! `untested`: the job changes source and adds tests, but those tests can't detect whether the
//! change is right.

use super::change::JobChange;
use super::evidence::Evidence;
use super::syntax::Language;
use super::test_changes::TestChanges;
use crate::config::FlagName;
use crate::job::Flag;

/// Returns the flag if the added tests assert nothing. This needs no run of the checks.
pub(super) fn without_assertions(change: &JobChange, tests: &TestChanges) -> Option<Flag> {
    if tests.asserts_something {
        return None;
    }
    flag(change, tests, "the tests that it adds assert nothing")
}

/// Returns the flag for a job whose tests have passed on the base's code in a cross-check.
pub(super) fn passing_without_the_change(change: &JobChange, tests: &TestChanges) -> Option<Flag> {
    flag(
        change,
        tests,
        "the tests that it adds pass without its code",
    )
}

/// Returns `None` unless the job both changes source code and adds tests.
fn flag(change: &JobChange, tests: &TestChanges, summary: &str) -> Option<Flag> {
    let changes_source = change
        .source_edits()
        .iter()
        .any(|edit| Language::of(&edit.path, "").is_some());
    if !changes_source || !tests.adds_tests() {
        return None;
    }
    let mut evidence = Evidence::default();
    for test in &tests.new_tests {
        evidence.at_line(test.path, test.line_number, &test.text);
    }
    evidence.into_flag(FlagName::Untested, summary)
}
