//! Landing jobs in their base: the merge queue, archiving and pushing.

mod candidate;
mod join;
mod push;
mod queue;
mod rehearse;
mod screen;

pub use self::candidate::Candidate;
pub use self::push::{Delivery, push, remote_for};
pub use self::rehearse::{Rehearsed, rehearse};
use crate::cancel::Interrupted;
use crate::error::{self, Report, Result};
use crate::files::Lock;
use crate::git::Hooks;
use crate::job::{Chore, Finding, Job, Project, Reason, Transition, Verdict};
use crate::{status, text, workspace};

#[derive(Clone, Default)]
pub struct Options {
    pub squash: bool,
    pub into: Option<String>,
    pub skip_checks: bool,
    pub hooks: Hooks,
    /// Takes a job that is blocked, or that someone is working in.
    pub force: bool,
    pub archive: bool,
    /// Archives an OpenSpec change that has unticked tasks.
    pub allow_incomplete: bool,
}

/// A job as an attempt to land it has left it.
pub struct Landing {
    pub job: Job,
    pub verdict: Verdict,
}

/// Lands what can land. Each candidate gets a verdict, in the order in which they were tried.
pub fn land(project: &Project, candidates: Vec<Candidate>, options: &Options) -> Vec<Landing> {
    let mut candidates = in_order(candidates);
    let lock = match workspace::lock_landing(project) {
        Ok(lock) => lock,
        Err(error) => return fail_all(candidates, &error),
    };
    let mut landings = Vec::new();
    while let Some(first) = candidates.first() {
        let target = first.target.clone();
        let batch = candidates
            .extract_if(.., |candidate| candidate.target == target)
            .collect();
        landings.extend(land_in_one_branch(project, &lock, batch, options));
    }
    landings
}

fn land_in_one_branch(
    project: &Project,
    lock: &Lock,
    candidates: Vec<Candidate>,
    options: &Options,
) -> Vec<Landing> {
    let mut landings = Vec::new();
    let mut batch = Vec::new();
    for mut candidate in candidates {
        match candidate.commit_leftovers(project, options.hooks) {
            Ok(()) => batch.push(candidate),
            Err(error) if error.is::<Interrupted>() => landings.push(Landing {
                job: candidate.job,
                verdict: Verdict::Interrupted,
            }),
            Err(error) => landings.push(Landing {
                job: candidate.job,
                verdict: Verdict::Rejected(error),
            }),
        }
    }
    let verdicts = match queue::land_batch(project, lock, &batch, options) {
        Ok(verdicts) => verdicts,
        Err(error) => {
            landings.extend(fail_all(batch, &error));
            return landings;
        }
    };
    for (mut candidate, verdict) in batch.into_iter().zip(verdicts) {
        let recorded = record(project, &mut candidate, &verdict, options);
        project.tolerate(Chore::SaveRecord(&candidate.job.id), recorded);
        landings.push(Landing {
            job: candidate.job,
            verdict,
        });
    }
    landings
}

fn fail_all(candidates: Vec<Candidate>, error: &Report) -> Vec<Landing> {
    let mut landings = Vec::new();
    for candidate in candidates {
        let verdict = if error.is::<Interrupted>() {
            Verdict::Interrupted
        } else {
            Verdict::Refused(error::copy_of(error))
        };
        landings.push(Landing {
            job: candidate.job,
            verdict,
        });
    }
    landings
}

fn in_order(candidates: Vec<Candidate>) -> Vec<Candidate> {
    status::with_dependencies_first(candidates, |candidate| &candidate.job)
}

/// Puts the verdict in the job's record. A job that is itself the reason why it didn't land is
/// sent back with the evidence.
fn record(
    project: &Project,
    candidate: &mut Candidate,
    verdict: &Verdict,
    options: &Options,
) -> Result<()> {
    let target = candidate.target.clone();
    match verdict {
        // Moving the base has filed it.
        Verdict::Landed { .. } | Verdict::LandedUnchecked { .. } => {
            candidate.job = project.store.require_any(&candidate.job.id)?;
            Ok(())
        }
        Verdict::AlreadyLanded => {
            status::note_landed(&project.repo, &mut candidate.job, &candidate.tip)?;
            if options.archive {
                candidate.job.apply(Transition::Archived);
            }
            project.store.save(&candidate.job)
        }
        Verdict::Conflict(paths) => {
            let message = format!("it conflicts with {target} in {}", text::listed(paths));
            candidate.send_back(
                project,
                Reason::Conflict,
                vec![Finding::new("landing", message)],
            )
        }
        Verdict::Failed(findings) => {
            let mut findings = findings.clone();
            for finding in &mut findings {
                finding.source += &format!(", once merged with {target}");
            }
            candidate.send_back(project, Reason::Checks, findings)
        }
        Verdict::BaseBroken(_)
        | Verdict::Waits(_)
        | Verdict::Rejected(_)
        | Verdict::Refused(_)
        | Verdict::Interrupted => Ok(()),
    }
}
