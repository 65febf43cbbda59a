//! Landing jobs in their base: the merge queue, archiving and pushing.

mod advance;
mod candidate;
mod checkout;
mod join;
mod push;
mod queue;
mod yard;

use std::collections::BTreeMap;

pub use self::advance::recover;
pub use self::candidate::Candidate;
pub use self::push::{Delivery, Push, push};
pub use self::yard::{YARD, close_if_idle};
use crate::cancel::Cancel;
use crate::error::{Report, Result};
use crate::files::Lock;
use crate::git::Oid;
use crate::job::{Event, Finding, JobId, Progress, Project, Reason, Step};
use crate::{status, text};

#[derive(Clone, Default)]
pub struct Options {
    pub squash: bool,
    pub into: Option<String>,
    pub no_checks: bool,
    pub no_verify: bool,
    pub force: bool,
    pub archive: bool,
    pub allow_incomplete: bool,
    pub cancel: Cancel,
}

pub enum Verdict {
    /// `checked` is false if there are no checks, or they were waived.
    Landed {
        commit: Oid,
        checked: bool,
    },
    AlreadyLanded,
    Conflict(Vec<String>),
    Failed(Vec<Finding>),
    /// The base fails the checks without any job.
    BaseBroken(Vec<Finding>),
    /// A job that it depends on has not landed.
    Waits(JobId),
    /// A hook, a signer or `openspec` said no.
    Rejected(Report),
    /// Landing it would touch something of the user's, or there is nothing to land.
    Refused(Report),
    Interrupted,
}

impl Verdict {
    pub fn has_landed(&self) -> bool {
        matches!(self, Self::Landed { .. } | Self::AlreadyLanded)
    }
}

/// Lands what can land, and gives each candidate its verdict. They end up in the order of landing.
pub fn land(project: &Project, candidates: &mut Vec<Candidate>, options: &Options) -> Result<()> {
    let lock = lock(project)?;
    advance::resume(project)?;
    *candidates = in_order(std::mem::take(candidates));
    candidates
        .iter_mut()
        .for_each(|candidate| candidate.prepare(project, options));
    let mut rest: Vec<_> = candidates.iter_mut().collect();
    while let Some(target) = rest.first().map(|first| first.target.clone()) {
        let mut batch: Vec<_> = rest
            .extract_if(.., |candidate| candidate.target == target)
            .collect();
        queue::run(project, &lock, &target, &mut batch, options)?;
    }
    candidates
        .iter_mut()
        .try_for_each(|candidate| blame(project, candidate))
}

/// Gives the verdicts that can be foreseen, from merges in memory. No ref or file changes.
pub fn rehearse(
    project: &Project,
    candidates: &mut Vec<Candidate>,
    options: &Options,
) -> Result<()> {
    let (repo, surveyor) = (&project.repo, status::Surveyor::new(project));
    *candidates = in_order(std::mem::take(candidates));
    let (mut heads, mut ahead) = (BTreeMap::<String, Oid>::new(), Vec::new());
    for candidate in candidates {
        if let Some(worktree) = candidate
            .worktree
            .as_ref()
            .filter(|it| it.is_dirty(repo).unwrap_or(false))
        {
            candidate.tip = repo.internal_commit(
                &worktree.snapshot(repo)?.files,
                &[&candidate.tip],
                "leftovers",
            )?;
        }
        let start = candidate.starting_point(
            project,
            repo.branch_tip(&candidate.target).ok().flatten().as_ref(),
        )?;
        candidate.screen(
            &surveyor,
            &start,
            checkout::Checkout::of(project, &candidate.target)?.as_ref(),
            options,
        )?;
        if candidate.verdict.is_none() {
            candidate.verdict = candidate
                .missing_dependency(project, &ahead.iter().collect::<Vec<_>>())
                .map(Verdict::Waits);
        }
        if candidate.verdict.is_none() && candidate.merges {
            let (head, tip) = (
                heads.entry(candidate.target.clone()).or_insert(start),
                &candidate.tip,
            );
            let merge = repo.merge(
                &status::bridge(repo, head, tip, &surveyor.foundations(&candidate.job, head))?,
                tip,
            )?;
            if let crate::git::Merge::Conflict { paths } = merge {
                candidate.verdict = Some(Verdict::Conflict(paths));
            } else if let crate::git::Merge::Clean { tree } = merge {
                *head = repo.internal_commit(&tree, &[head, tip], "rehearsal")?;
                ahead.push(candidate.job.clone());
            }
        }
    }
    Ok(())
}

fn in_order(candidates: Vec<Candidate>) -> Vec<Candidate> {
    status::with_dependencies_first(candidates, |it| {
        (
            &it.job.id,
            it.job.after.iter().map(|it| it.id.clone()).collect(),
        )
    })
}

/// One landing at a time, since they share a worktree and race for the base.
fn lock(project: &Project) -> Result<Lock> {
    let path = project.store.path("locks/landing");
    match Lock::try_take(&path)? {
        Some(lock) => Ok(lock),
        None => {
            project.emit(Event::WaitingToLand);
            Lock::wait(&path, &crate::cancel::Cancel::default())
        }
    }
}

/// Blocks a job that is itself the reason why it didn't land, with the evidence for its agent.
fn blame(project: &Project, candidate: &mut Candidate) -> Result<()> {
    let target = &candidate.target;
    let (reason, findings) = match &candidate.verdict {
        Some(Verdict::Conflict(paths)) => (
            Reason::Conflict,
            vec![Finding::new(
                "landing",
                format!("it conflicts with {target} in {}", text::listed(paths)),
            )],
        ),
        Some(Verdict::Failed(findings)) => {
            let merged = |it: &Finding| Finding {
                source: format!("{}, once merged with {target}", it.source),
                ..it.clone()
            };
            (Reason::Checks, findings.iter().map(merged).collect())
        }
        _ => return Ok(()),
    };
    let detail = findings
        .iter()
        .map(Finding::to_string)
        .collect::<Vec<_>>()
        .join("\n");
    // The next run meets a conflict for itself, as it is by then.
    let step = if reason == Reason::Conflict {
        Step::Commit
    } else {
        Step::Code
    };
    candidate.job.block(
        reason,
        detail,
        Progress {
            step,
            ..Progress::default()
        },
    );
    candidate.job.brief.findings = findings;
    project.store.save(&candidate.job)
}
