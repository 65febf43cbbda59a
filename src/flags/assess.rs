//! Computes all the flags of a job's commit: the flags that need only git, and the flags that need
//! a run of the checks.

use super::change::JobChange;
use super::cross_checks::{self, TestSwap};
use super::evidence::Evidence;
use super::test_changes::TestChanges;
use super::{
    approval, deletes, dependencies, large, protected, reverts, secret, shortcut, unfinished,
    untested, weakened,
};
use crate::checks::{self, CheckEdits, CheckWorktree, Checked, Pass};
use crate::config::{FlagName, Settings};
use crate::error::{Result, refuse};
use crate::git::Oid;
use crate::history::{AddedBlobs, HistoryReader};
use crate::job::{Assessment, Finding, Flag, Job};
use crate::stage::StageContext;
use crate::store::Project;

/// The flags that can be raised by running the checks.
const FLAGS_FROM_CHECKS: [FlagName; 3] = [
    FlagName::BaseTests,
    FlagName::Untested,
    FlagName::CheckEdits,
];

/// Whether [`reassess`] may run the checks to compute the flags that need them.
#[derive(Clone, Copy, PartialEq)]
pub enum AssessmentDepth {
    Checks,
    GitOnly,
}

/// Whether a job's flags were brought up to date, or failing checks prevented that.
#[must_use]
pub enum Reassessed {
    Done,
    /// The commit failed its checks, so the job's flags are still unknown.
    ChecksFailed(Vec<Finding>),
}

/// Computes all the flags of a commit that has just passed its checks in `worktree`. Runs the
/// cross-checks, unless the job's last assessment already has their results.
pub fn assess(
    worktree: &mut CheckWorktree,
    context: &StageContext,
    job: &Job,
    commit: &Oid,
    pass: &Pass,
) -> Result<Assessment> {
    let mut assessment = flags_of(context.project, &context.settings, job, commit)?;
    if assessment.checks.is_some() {
        return Ok(assessment);
    }
    let own = HistoryReader::new(context.project).own_change(job, commit)?;
    let change = JobChange::new(context.project, &context.settings, job, &own)?;
    let cross_check = cross_checks::cross_check(worktree, context, &change, pass)?;
    let mut flags = cross_check.flags;
    flags.extend(check_edits_flag(&pass.edits));
    approval::mark_approved(&context.project.repo, job, &own, &mut flags)?;
    add_flags(&mut assessment, flags);
    assessment.proved = cross_check.proved;
    if cross_check.is_complete {
        assessment.checks = Some(cross_check_digest(&context.settings, job));
    }
    Ok(assessment)
}

/// Computes the flags of `commit` without running any check.
///
/// The flags that need the checks are copied from the job's last assessment, if that assessment was
/// of the same tree with the same checks.
pub fn flags_of(
    project: &Project,
    settings: &Settings,
    job: &Job,
    commit: &Oid,
) -> Result<Assessment> {
    let repo = &project.repo;
    let own = HistoryReader::new(project).own_change(job, commit)?;
    let flags = flags_from_diff(&JobChange::new(project, settings, job, &own)?)?;
    let mut assessment = Assessment {
        tree: repo.tree_of(commit)?,
        flags,
        proved: None,
        checks: None,
    };
    if let Some(earlier) = &job.evidence.assessment
        && has_full_assessment(settings, job, &assessment.tree)
    {
        let by_checks = earlier
            .flags
            .iter()
            .filter(|flag| FLAGS_FROM_CHECKS.contains(&flag.name));
        add_flags(&mut assessment, by_checks.cloned().collect());
        assessment.proved = earlier.proved;
        assessment.checks = earlier.checks.clone();
    }
    approval::mark_approved(repo, job, &own, &mut assessment.flags)?;
    Ok(assessment)
}

/// Adds `flags` to the assessment, keeping one flag of each name. Both the diff and the
/// cross-checks can raise `untested`, in which case the flag from the diff is kept.
fn add_flags(assessment: &mut Assessment, flags: Vec<Flag>) {
    assessment.flags.extend(flags);
    assessment.flags.sort_by_key(|flag| flag.name);
    assessment.flags.dedup_by_key(|flag| flag.name);
}

/// Whether the job's last assessment is of `tree`, and includes the results of the current checks.
pub fn has_full_assessment(settings: &Settings, job: &Job, tree: &Oid) -> bool {
    job.evidence.assessment.as_ref().is_some_and(|earlier| {
        earlier.tree == *tree && earlier.checks == Some(cross_check_digest(settings, job))
    })
}

/// Returns a string that changes whenever a setting that affects the cross-checks changes.
fn cross_check_digest(settings: &Settings, job: &Job) -> String {
    format!(
        "{} {} {}",
        settings.checks_digest(&job.brief.checks),
        settings.cross_checks,
        settings.tests.join(" ")
    )
}

/// Assesses the job's last commit outside a run, and puts the result in the job's state. The checks
/// run only if a flag that needs them could hold the job.
pub fn reassess(
    context: &StageContext,
    job: &mut Job,
    depth: AssessmentDepth,
) -> Result<Reassessed> {
    let settings = &context.settings;
    let commit = job.require_last_commit(&context.project.repo)?;
    let mut assessment = flags_of(context.project, settings, job, &commit)?;
    let could_hold = job.has_agents_work()
        && FLAGS_FROM_CHECKS
            .iter()
            .any(|&flag| settings.hold.covers(flag));
    if could_hold && assessment.checks.is_none() {
        match depth {
            AssessmentDepth::GitOnly => require_tests_unchanged(context, job, &commit)?,
            AssessmentDepth::Checks => {
                // Run the checks even if a pass is cached. The cross-checks need a warm worktree,
                // and take their time limits from this run.
                let mut worktree = CheckWorktree::for_job(context)?;
                match checks::check_job(&mut worktree, context, job, &commit)? {
                    Checked::NoChecks => {}
                    Checked::Passed(pass) => {
                        assessment = assess(&mut worktree, context, job, &commit, &pass)?;
                        require_cross_checked(job, &assessment)?;
                    }
                    failed => {
                        let findings = failed.into_findings().unwrap_or_default();
                        return Ok(Reassessed::ChecksFailed(findings));
                    }
                }
            }
        }
    }
    job.evidence.assessment = Some(assessment);
    Ok(Reassessed::Done)
}

fn require_cross_checked(job: &Job, assessment: &Assessment) -> Result<()> {
    if assessment.checks.is_none() {
        refuse!(
            "it changes tests, and setup failed when they were to be cross-checked";
            "'git agent logs {}' has the failure; try again, or add --force", job.id
        );
    }
    Ok(())
}

/// Refuses a job that changes tests if `base-tests` could hold it, since that flag can't be
/// computed without running the checks.
fn require_tests_unchanged(context: &StageContext, job: &Job, commit: &Oid) -> Result<()> {
    let settings = &context.settings;
    let own = HistoryReader::new(context.project).own_change(job, commit)?;
    let change = JobChange::new(context.project, settings, job, &own)?;
    if settings.hold.covers(FlagName::BaseTests)
        && settings.cross_checks
        && !TestSwap::of(&change)?.is_empty()
    {
        refuse!(
            "it changes tests, and the checks must run to tell whether it needs approval";
            "leave out --no-checks, or add --force"
        );
    }
    Ok(())
}

/// Returns the `check-edits` flag if any check rewrote tracked files.
fn check_edits_flag(edits: &[CheckEdits]) -> Option<Flag> {
    let mut evidence = Evidence::default();
    for CheckEdits { check, files } in edits {
        for file in files {
            evidence.in_file(file.as_ref(), &format!("rewritten by '{check}'"));
        }
    }
    evidence.into_flag(
        FlagName::CheckEdits,
        "a check rewrites tracked files, and the commit lacks those edits",
    )
}

/// Computes the flags that need no run of the checks.
pub(super) fn flags_from_diff(change: &JobChange) -> Result<Vec<Flag>> {
    let blobs = AddedBlobs::of(change.repo, change.own, &change.edits)?;
    let tests = TestChanges::of(change)?;
    let flags = [
        weakened::flag(&tests),
        shortcut::flag(change)?,
        untested::without_assertions(change, &tests),
        protected::flag(change)?,
        dependencies::flag(change)?,
        deletes::flag(change)?,
        secret::flag(change, &blobs.all)?,
        large::flag(&blobs)?,
        reverts::flag(change)?,
        unfinished::flag(change)?,
    ];
    Ok(flags
        .into_iter()
        .flatten()
        .map(|flag| change.redacted(flag))
        .collect())
}
