//! A person's approval of flags, and how long it lasts.

use std::collections::HashSet;

use jiff::Timestamp;

use crate::error::{Result, refuse};
use crate::git::Repo;
use crate::history::{HistoryReader, OwnChange};
use crate::job::{Approval, ApprovalMethod, Flag, Job, Transition};
use crate::store::{Claim, Project};

/// Approves all the flags in the job's last assessment, releases the hold and saves the job.
/// Returns the flags that were not already approved.
pub fn approve(
    project: &Project,
    claim: &Claim,
    job: &mut Job,
    by: ApprovalMethod,
) -> Result<Vec<Flag>> {
    let repo = &project.repo;
    let Some(mut assessment) = job.evidence.assessment.as_ref().cloned() else {
        return Ok(Vec::new());
    };
    let flags: Vec<_> = assessment
        .flags
        .iter()
        .filter(|flag| !flag.approved)
        .cloned()
        .collect();
    if !flags.is_empty() {
        let OwnChange { upstream, tip, .. } =
            HistoryReader::new(project).own_change(job, &job.require_last_commit(repo)?)?;
        if repo.tree_of(&tip)? != assessment.tree {
            refuse!(
                "job '{}' got another commit while its flags were computed", job.id;
                "read that commit, and try again"
            );
        }
        let name = format!(
            "{}/approved/{}",
            job.ref_prefix(),
            job.evidence.approvals.len() + 1
        );
        let (upstream, tip) = repo.protect_change_from_gc(&name, &upstream, &tip)?;
        job.evidence.approvals.push(Approval {
            at: Timestamp::now(),
            upstream,
            tip,
            flags: flags.clone(),
            by,
        });
    }
    for flag in &mut assessment.flags {
        flag.approved = true;
    }
    job.evidence.assessment = Some(assessment);
    if job.progress.is_held() {
        job.progress.apply(Transition::Released)?;
    }
    claim.save(job)?;
    Ok(flags)
}

/// Sets `approved` on each flag that one of the job's approvals still covers.
///
/// The approved change is reapplied to the job's current upstream. The approval covers a flag only
/// if each of the flag's files is the same in that result as in the job's last commit.
pub(super) fn mark_approved(
    repo: &Repo,
    job: &Job,
    own: &OwnChange,
    flags: &mut [Flag],
) -> Result<()> {
    for flag in flags.iter_mut() {
        flag.approved = false;
    }
    for approval in job.evidence.approvals.iter().rev() {
        if flags.iter().all(|flag| flag.approved) || !repo.has_object(&approval.tip)? {
            continue;
        }
        let expected = repo
            .apply_change(&approval.upstream, &approval.tip, &own.upstream)?
            .into_tree();
        let changed_since: HashSet<_> = repo
            .changed_paths(&expected, &own.tip)?
            .iter()
            .map(|path| path.to_string_lossy().into_owned())
            .collect();
        for flag in flags.iter_mut() {
            let is_covered = approval.flags.iter().any(|approved| covers(approved, flag));
            flag.approved |=
                is_covered && !flag.files.iter().any(|file| changed_since.contains(file));
        }
    }
    Ok(())
}

/// Whether `approved` is the same kind of flag as `flag`, and has all of its files and marks.
fn covers(approved: &Flag, flag: &Flag) -> bool {
    let has_all = |old: &[String], new: &[String]| {
        new.iter()
            .collect::<HashSet<_>>()
            .is_subset(&old.iter().collect())
    };
    approved.name == flag.name
        && has_all(&approved.files, &flag.files)
        && has_all(&approved.marks, &flag.marks)
}
