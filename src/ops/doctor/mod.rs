//! `doctor`: finds problems with jobs and with the project's settings, and can repair the jobs.

mod cautions;
mod faults;

pub use self::cautions::{Caution, shared_database};
pub use self::faults::Fault;
use crate::agents::{self, KnownAgent};
use crate::cancel::Cancel;
use crate::checks::{GuardVerdict, Readiness};
use crate::error::Result;
use crate::git::Base;
use crate::guard::{self, Backend};
use crate::job::JobId;
use crate::ops::sweep::start_sweeper;
use crate::stage::require_unnested;
use crate::store::{JournalKey, Project, SharedLock};
use crate::worktree;

pub struct DoctorRequest {
    pub fix: bool,
}

/// The result of repairing a fault. It holds the job's new base, if the repair had to choose one.
pub type RepairResult = Result<Option<Base>>;

pub struct Diagnosis {
    /// Each job's faults, with the result of the repair if `--fix` was given.
    pub faults: Vec<(JobId, Fault, Option<RepairResult>)>,
    /// The unreadable journal entries of an interrupted landing or batch of new jobs. Which jobs
    /// were involved is no longer known.
    pub damaged_journal_entries: Vec<JournalKey>,
    /// The warnings about the project. An error means that no job could be started at all.
    pub cautions: Result<Vec<Caution>>,
    /// The guard that stages would run in. If there is none, a warning in `cautions` says why.
    pub guard: Option<Backend>,
    pub acp_agents: Vec<&'static KnownAgent>,
    /// Whether no problem remains.
    pub is_healthy: bool,
}

pub fn doctor(project: &Project, request: &DoctorRequest) -> Result<Diagnosis> {
    if request.fix {
        require_unnested(project)?;
    }
    let mut damaged_journal_entries = vec![JournalKey::Landing, JournalKey::Batch];
    damaged_journal_entries.retain(|subject| project.store.journal().read(subject).is_err());
    if request.fix {
        for subject in &damaged_journal_entries {
            let _lock = project.lock(match subject {
                JournalKey::Batch => SharedLock::Batch,
                _ => SharedLock::Landing,
            })?;
            project.store.journal().clear(subject)?;
        }
    }
    let mut faults = Vec::new();
    if request.fix {
        // Make two passes, since a job's other faults show only once its record is repaired.
        for _ in 0..2 {
            for (id, fault) in faults::find(project)? {
                if faults
                    .iter()
                    .any(|(other, known, _)| *other == id && *known == fault)
                {
                    continue;
                }
                let repaired = faults::repair(project, &id, &fault);
                faults.push((id, fault, Some(repaired)));
            }
            worktree::adopt_all(project)?;
        }
    } else {
        faults.extend(
            faults::find(project)?
                .into_iter()
                .map(|(id, fault)| (id, fault, None)),
        );
    }
    let cautions = cautions::find(project);
    let faults_remain = if request.fix {
        !faults::find(project)?.is_empty()
    } else {
        !damaged_journal_entries.is_empty() || !faults.is_empty()
    };
    Ok(Diagnosis {
        is_healthy: cautions.is_ok() && !faults_remain,
        faults,
        damaged_journal_entries,
        cautions,
        acp_agents: project
            .default_settings()
            .map(|settings| agents::installed_acp_agents(&settings))
            .unwrap_or_default(),
        guard: project
            .default_settings()
            .and_then(|settings| guard::backend(&settings))
            .unwrap_or(None),
    })
}

/// `doctor --checks`: runs the checks on the base that a new job would have, and finds out whether
/// the guard is to blame for a failure.
pub fn try_checks(project: &Project) -> Result<(Readiness, Option<GuardVerdict>)> {
    require_unnested(project)?;
    Cancel::on_signals()?;
    let base = project.base(None)?;
    let tried = Readiness::of(project, &base).and_then(|readiness| {
        let verdict = readiness.blame_guard(project, &base)?;
        Ok((readiness, verdict))
    });
    start_sweeper(project);
    tried
}
