//! Words for how landing went.

use super::{done, error, failure, hint, indented};
use crate::error::Result;
use crate::job::{Finding, Job, Project};
use crate::land::{Candidate, Delivery, Options, Verdict, YARD};
use crate::text;

pub fn verdict(job: &Job, verdict: &Verdict) {
    let id = &job.id;
    let target = job
        .landed
        .as_ref()
        .map_or(job.base.to_string(), |landed| landed.branch.clone());
    match verdict {
        Verdict::Landed { commit, checked } => {
            let verb = if job.archived {
                "Merged and archived"
            } else {
                "Merged"
            };
            done(format!(
                "{verb} {id} into {target} as {}{}.",
                commit.short(),
                if *checked { "" } else { ", unchecked" }
            ));
        }
        Verdict::AlreadyLanded if job.archived => {
            done(format!("Archived {id}, which is already in {target}."))
        }
        Verdict::AlreadyLanded => done(format!("{id} is already in {target}.")),
        Verdict::Conflict(paths) => {
            error(format!(
                "{id}: not merged: it conflicts in {}",
                text::listed(paths)
            ));
            hand_back(job);
        }
        Verdict::Failed(findings) => {
            error(format!(
                "{id}: not merged: the merged result fails\n{}",
                evidence(findings)
            ));
            hand_back(job);
        }
        Verdict::BaseBroken(findings) => {
            error(format!(
                "{id}: not merged: the base fails its checks by itself, so no job is to blame\n{}",
                evidence(findings)
            ));
            hint(format!(
                "fix the base first, or pass --no-checks; 'git agent logs {YARD}' has the whole output"
            ));
        }
        Verdict::Waits(other) => {
            error(format!(
                "{id}: not merged: it comes after '{other}', which has not landed"
            ));
            hint(format!(
                "land that first; 'git agent show {other}' says how it stands"
            ));
        }
        Verdict::Rejected(why) | Verdict::Refused(why) => failure(format!("{id}: not merged"), why),
        Verdict::Interrupted => error(format!("{id}: not merged: interrupted")),
    }
}

/// What `--dry-run` foresees.
pub fn plan(project: &Project, candidates: &[Candidate], options: &Options) -> Result<()> {
    let verb = if options.squash { "squash" } else { "merge" };
    let filing = if options.archive {
        ", and archive it"
    } else {
        ""
    };
    for Candidate {
        job: Job { id, .. },
        target,
        verdict,
        ..
    } in candidates
    {
        super::print(match verdict {
            None => format!("Would {verb} {id} into {target}{filing}"),
            Some(Verdict::Conflict(paths)) => {
                format!("Would skip {id}: it conflicts in {}", text::listed(paths))
            }
            Some(Verdict::Waits(other)) => {
                format!("Would skip {id}: it comes after '{other}', which has not landed")
            }
            Some(Verdict::Refused(why)) => format!("Would skip {id}: {why:#}"),
            Some(_) => format!("Would find {id} already in {target}{filing}"),
        })?;
    }
    let Some(first) = candidates
        .iter()
        .find(|it| it.verdict.is_none())
        .filter(|_| !options.no_checks)
    else {
        return Ok(());
    };
    match &project.settings(&first.job.base)?.checks.get()?[..] {
        [] => super::print("No checks are set up"),
        checks => super::print(format!(
            "The merged result must pass: {}",
            text::listed(checks.iter().map(|it| it.name()))
        )),
    }
}

pub fn delivery(job: &Job, delivery: &Delivery) {
    match delivery {
        Delivery::Pushed {
            remote,
            pull_request,
        } => {
            done(format!("Pushed {} to {remote}.", job.id.branch()));
            let _ = pull_request.as_ref().map(super::print);
        }
        Delivery::Failed(findings) => {
            error(format!(
                "{}: not pushed: it fails its checks\n{}",
                job.id,
                evidence(findings)
            ));
            hand_back(job);
        }
        Delivery::Interrupted => error(format!("{}: not pushed: interrupted", job.id)),
    }
}

fn hand_back(job: &Job) {
    let id = &job.id;
    match job.brief.has_task() {
        true => hint(format!("'git agent run {id}' hands it back to its agent")),
        false => hint(format!(
            "'git agent run {id} --from checks' merges the base into its worktree, to put right there"
        )),
    }
}

/// The first line of each finding, and the last few.
fn evidence(findings: &[Finding]) -> String {
    let brief = |finding: &Finding| {
        let whole = finding.to_string();
        let lines: Vec<_> = whole.lines().collect();
        indented(
            &[&lines[..1], &lines[lines.len().saturating_sub(12).max(1)..]]
                .concat()
                .join("\n"),
        )
    };
    findings.iter().map(brief).collect::<Vec<_>>().join("\n")
}
