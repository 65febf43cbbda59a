//! Cross-checks, which run the checks on two mixed trees: the base's tests with the job's code, and
//! the job's tests with the base's code.

use std::path::PathBuf;

use super::change::JobChange;
use super::evidence::quote;
use super::syntax::Language;
use super::test_changes::TestChanges;
use super::test_code::{self, Test, TestCode};
use super::untested;
use crate::checks::{CheckSuite, CheckWorktree, Checked, Pass};
use crate::config::FlagName;
use crate::error::Result;
use crate::git::{FileEdit, FileTexts, FileVersion, Oid};
use crate::history::OwnChange;
use crate::job::{Finding, Flag, Job};
use crate::stage::StageContext;
use crate::store::{Event, Recheck};
use crate::text;

/// How many tests, and how many lines of each, the evidence shows.
const TEST_LIMIT: usize = 4;
const LINE_LIMIT: usize = 6;

/// Strings that test runners print on the same line as the name of a failed test.
const FAILURE_MARKS: [&str; 9] = [
    "fail", "error", "not ok", "panicked", "✖", "✗", "×", "●", ") ",
];

/// The result of a job's cross-checks.
#[derive(Default)]
pub(super) struct CrossCheckResult {
    /// False if `setup` failed on a mixed tree, so that a cross-check has no result.
    pub is_complete: bool,
    pub flags: Vec<Flag>,
    /// Whether the job's tests fail on the base's code, or `None` if that is not known.
    pub proved: Option<bool>,
}

/// The job's changes to tests, as the file replacements that build the two mixed trees. In a
/// replacement, `None` deletes the file.
#[derive(Default)]
pub(super) struct TestSwap<'a> {
    /// The edits to test files, and to Rust files whose `#[cfg(test)]` modules changed.
    edits: Vec<&'a FileEdit>,
    /// The replacements that give the job's tree the base's tests.
    into_job: Vec<(PathBuf, Option<FileVersion>)>,
    /// The replacements that give the base's tree the job's tests.
    into_base: Vec<(PathBuf, Option<FileVersion>)>,
}

impl<'a> TestSwap<'a> {
    pub fn of(change: &'a JobChange) -> Result<Self> {
        let mut swap = Self::default();
        for edit in &change.edits {
            if change.tests.has_file(&edit.path) {
                swap.add(edit, edit.old.clone(), edit.new.clone());
            } else if let (Some(old), Some(new)) = (&edit.old, &edit.new)
                && edit
                    .path
                    .extension()
                    .is_some_and(|extension| extension == "rs")
            {
                let texts = change.repo.texts(edit)?;
                let (old_code, old_tests) = test_code::split_inline_tests(&texts.old);
                let (new_code, new_tests) = test_code::split_inline_tests(&texts.new);
                if old_tests.trim() != new_tests.trim() {
                    let into_job = FileVersion {
                        mode: new.mode,
                        oid: change.repo.write_blob(format!("{new_code}\n{old_tests}"))?,
                    };
                    let into_base = FileVersion {
                        mode: old.mode,
                        oid: change.repo.write_blob(format!("{old_code}\n{new_tests}"))?,
                    };
                    swap.add(edit, Some(into_job), Some(into_base));
                }
            }
        }
        Ok(swap)
    }

    fn add(
        &mut self,
        edit: &'a FileEdit,
        into_job: Option<FileVersion>,
        into_base: Option<FileVersion>,
    ) {
        self.edits.push(edit);
        self.into_job.push((edit.path.clone(), into_job));
        self.into_base.push((edit.path.clone(), into_base));
    }

    pub fn is_empty(&self) -> bool {
        self.edits.is_empty()
    }
}

/// Runs the cross-checks, which take at most two runs of the checks. `pass` is the result of the
/// checks on the job's own commit.
pub(super) fn cross_check(
    worktree: &mut CheckWorktree,
    context: &StageContext,
    change: &JobChange,
    pass: &Pass,
) -> Result<CrossCheckResult> {
    let mut cross_check = CrossCheckResult {
        is_complete: true,
        ..CrossCheckResult::default()
    };
    if !change.settings.cross_checks || change.settings.checks.get()?.is_empty() {
        return Ok(cross_check);
    }
    let swap = TestSwap::of(change)?;
    if swap.is_empty() {
        return Ok(cross_check);
    }

    let repo = change.repo;
    let suite = CheckSuite::for_cross_check(change.settings, pass);
    let (upstream, tip) = (&change.own.upstream, &change.own.tip);
    let mut check = |what: Recheck, tree: &Oid| {
        let mixed = repo.internal_commit(tree, &[tip], "cross-check")?;
        recheck(context, worktree, &suite, &mixed, change.job, what)
    };
    let with_base_tests = repo.tree_with(tip, &swap.into_job)?;
    let is_only_tests = with_base_tests == repo.tree_of(upstream)?;
    match check(Recheck::BaseTests, &with_base_tests)? {
        Checked::Failed { findings, .. } => cross_check
            .flags
            .push(base_tests_flag(change, &swap, &findings)?),
        Checked::SetupFailed { .. } => cross_check.is_complete = false,
        Checked::Passed(_) | Checked::NoChecks => {}
    }
    if is_only_tests {
        return Ok(cross_check);
    }
    let tests = TestChanges::of(change)?;
    match check(
        Recheck::BaseCode,
        &repo.tree_with(upstream, &swap.into_base)?,
    )? {
        Checked::Passed(_) => {
            cross_check.proved = Some(false);
            let flag = untested::passing_without_the_change(change, &tests);
            cross_check
                .flags
                .extend(flag.map(|flag| change.redacted(flag)));
        }
        // A check that timed out may only have been slow, so it proves nothing.
        Checked::Failed { findings, .. } if findings.iter().all(|finding| finding.timed_out) => {}
        // A test with no assertions can fail on the base's code only because it uses a name that
        // the base doesn't define, which proves nothing.
        Checked::Failed { .. } => cross_check.proved = tests.asserts_something.then_some(true),
        Checked::SetupFailed { .. } => cross_check.is_complete = false,
        Checked::NoChecks => {}
    }
    Ok(cross_check)
}

/// Whether the attempt `job` passes the checks with the tests of the attempt `other` in place of
/// its own tests.
pub fn passes_tests_of(
    context: &StageContext,
    (job, own): (&Job, &OwnChange),
    (other, other_change): (&Job, &OwnChange),
) -> Result<bool> {
    let repo = &context.project.repo;
    let ours = JobChange::new(context.project, &context.settings, job, own)?;
    let theirs = JobChange::new(context.project, &context.settings, other, other_change)?;
    let mut paths = TestSwap::of(&ours)?.into_job;
    for edit in TestSwap::of(&theirs)?.edits {
        let mut version = edit.new.clone();
        if let Some(version) = &mut version
            && !theirs.tests.has_file(&edit.path)
        {
            let (code, tests) = (
                repo.text_at(&own.tip, &edit.path)?,
                repo.blob_text(&version.oid)?,
            );
            version.oid = repo.write_blob(format!(
                "{}\n{}",
                test_code::split_inline_tests(&code).0,
                test_code::split_inline_tests(&tests).1
            ))?;
        }
        paths.retain(|(path, _)| *path != edit.path);
        paths.push((edit.path.clone(), version));
    }
    let mixed = repo.internal_commit(
        &repo.tree_with(&own.tip, &paths)?,
        &[&own.tip],
        "cross-check",
    )?;
    let mut worktree = CheckWorktree::for_job(context)?;
    let suite = CheckSuite::of_base(&context.settings);
    let checked = recheck(
        context,
        &mut worktree,
        &suite,
        &mixed,
        job,
        Recheck::OtherAttempt,
    )?;
    Ok(checked.has_passed())
}

/// Runs the checks on a mixed tree, unless a pass is cached. Notes in the log that this is a
/// cross-check, so that a reader doesn't mistake a failure for the job's own.
fn recheck(
    context: &StageContext,
    worktree: &mut CheckWorktree,
    suite: &CheckSuite,
    mixed: &Oid,
    job: &Job,
    what: Recheck,
) -> Result<Checked> {
    context.log_message(&format!("cross-check: {what}"))?;
    let announce = || context.project.emit(Event::Rechecking(&job.id, what));
    let checked = worktree.check_unless_cached(suite, mixed, announce)?;
    if !checked.has_passed() {
        context.log_message("that was a cross-check, so its failure does not fail the job")?;
    }
    Ok(checked)
}

/// Builds the `base-tests` flag. Its evidence names the base's tests that failed and shows how the
/// job changed them. If no such test can be identified, it shows the changed test files.
fn base_tests_flag(change: &JobChange, swap: &TestSwap, findings: &[Finding]) -> Result<Flag> {
    let output = Finding::join(findings);
    let failures: Vec<_> = output
        .lines()
        .filter(|line| {
            FAILURE_MARKS
                .iter()
                .any(|mark| line.to_lowercase().contains(mark))
        })
        .collect();
    let mut named = Vec::new();
    let mut unnamed = Vec::new();
    for edit in &swap.edits {
        let texts = change.repo.texts(edit)?;
        let [old_tests, new_tests] = [&texts.old, &texts.new].map(|content| {
            let code = Language::of(&edit.path, content)
                .and_then(|language| TestCode::read(language, content, true));
            code.unwrap_or_default().tests
        });
        for test in old_tests {
            let now = new_tests.iter().find(|other| other.name == test.name);
            let has_failed = failures.iter().any(|line| contains_word(line, &test.name));
            if has_failed
                && now.is_none_or(|now| now.texts() != test.texts())
                && named.len() < TEST_LIMIT
            {
                named.push(describe_test(edit, &test, now));
            }
        }
        if unnamed.len() < TEST_LIMIT {
            unnamed.push(describe_file(edit, &texts));
        }
    }

    let places = if named.is_empty() { unnamed } else { named };
    let output_lines: Vec<_> = findings[0]
        .message
        .lines()
        .skip(1)
        .filter(|line| !line.trim().is_empty())
        .collect();
    let output_lines: Vec<_> = output_lines[output_lines.len().saturating_sub(LINE_LIMIT)..]
        .iter()
        .map(|line| format!("\n    {}", quote(line)))
        .collect();
    let detail = format!(
        "it passes only with its own changes to the tests\n{}\nwith the base's tests, {} fails:{}",
        places.join("\n"),
        findings[0].source,
        output_lines.concat()
    );
    Ok(Flag {
        name: FlagName::BaseTests,
        detail: text::printable(&change.scanner.redact(&detail)),
        files: swap
            .edits
            .iter()
            .map(|edit| edit.path.to_string_lossy().into_owned())
            .collect(),
        marks: Vec::new(),
        approved: false,
    })
}

/// Whether `line` contains `name` as a whole word, and not just as part of a longer name.
fn contains_word(line: &str, name: &str) -> bool {
    let is_in_word = |c: char| c.is_alphanumeric() || c == '_';
    line.match_indices(name).any(|(start, _)| {
        !line[..start].ends_with(is_in_word) && !line[start + name.len()..].starts_with(is_in_word)
    })
}

fn describe_test(edit: &FileEdit, before: &Test, now: Option<&Test>) -> String {
    let path = edit.path.display();
    let Some(now) = now else {
        return format!(
            "{path}:{}: {} fails, and the job has removed or renamed it",
            before.line_number, before.name
        );
    };
    let texts = FileTexts {
        old: before.texts().join("\n"),
        new: now.texts().join("\n"),
    };
    format!(
        "{path}:{}: {} fails, and the job has changed it:{}",
        now.line_number,
        now.name,
        changed_lines(&texts)
    )
}

fn describe_file(edit: &FileEdit, texts: &FileTexts) -> String {
    let path = edit.path.display();
    match (&edit.old, &edit.new) {
        (None, _) => format!("{path}: added{}", changed_lines(texts)),
        (_, None) => format!("{path}: deleted"),
        _ => {
            let line = texts.hunks().first().map_or(1, |hunk| hunk.line);
            format!("{path}:{line}: changed{}", changed_lines(texts))
        }
    }
}

fn changed_lines(texts: &FileTexts) -> String {
    let mut lines = Vec::new();
    for hunk in texts.hunks() {
        for (sign, side) in [('-', &hunk.removed), ('+', &hunk.added)] {
            let non_empty = side
                .iter()
                .filter(|line| !line.is_empty())
                .take(LINE_LIMIT / 2);
            lines.extend(non_empty.map(|line| format!("\n    {sign} {}", quote(line))));
        }
        if lines.len() >= LINE_LIMIT {
            break;
        }
    }
    lines.concat()
}
