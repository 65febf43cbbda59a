//! `next`: everything that may need a person's attention.

use std::collections::HashMap;

use crate::checks::flake_log::{Flake, flakes};
use crate::error::Result;
use crate::job::JobId;
use crate::memory::{Note, NoteKind};
use crate::process;
use crate::saved::trash;
use crate::stage::Caller;
use crate::status::{self, ChangeSummary, Goal, Status};
use crate::store::{OptionalOperation, Project, RecentUsage, UnseenLanding, UsageLog};

/// Everything that may need a person's attention, which `next` shows.
pub struct NextReport {
    pub jobs: Vec<Status>,
    /// The findings in the project's memory.
    pub findings: Vec<Note>,
    pub flakes: Vec<Flake>,
    /// The jobs that runs have landed since the user last looked.
    pub unseen: Vec<UnseenLanding>,
    pub goals: Vec<Goal>,
    pub usage: Vec<RecentUsage>,
    /// The size of the saved work in the trash, if it is large.
    pub saved_bytes: Option<u64>,
    /// For each job that has passed, the size of its change, as in `3 files, +20 -4`.
    pub sizes: HashMap<JobId, String>,
}

pub fn next(project: &Project) -> Result<NextReport> {
    let mut report = next_without_sizes(project)?;
    let passed: Vec<_> = report
        .jobs
        .iter()
        .filter(|status| status.has_passed())
        .collect();
    let sizes = process::in_parallel(passed, |status| {
        let size = ChangeSummary::size_only(project, status);
        Some((
            status.id.clone(),
            project.warn_on_error(OptionalOperation::ReadStatus(&status.id), size)?,
        ))
    });
    report.sizes = sizes.into_iter().flatten().collect();
    Ok(report)
}

/// Leaves out the sizes, which take a run of git for each job.
pub fn next_without_sizes(project: &Project) -> Result<NextReport> {
    let jobs = status::read_all(project, project.readable_jobs(project.store.all_live()?));
    let mut findings = project.memory().list()?;
    findings.retain(|note| note.kind == NoteKind::Finding);
    Ok(NextReport {
        unseen: project.store.unseen_landings()?,
        goals: Goal::of_live_jobs(project, &jobs)?,
        sizes: HashMap::new(),
        jobs,
        findings,
        flakes: flakes(project)?,
        usage: UsageLog::read(&project.store)?.recent(),
        saved_bytes: trash::size_if_large(project)?,
    })
}

/// Records that the user has seen these landings. A look from inside a job doesn't count.
pub fn mark_seen(project: &Project, landings: &[UnseenLanding]) -> Result<()> {
    if Caller::of(&project.repo.location) != Caller::User {
        return Ok(());
    }
    project.store.mark_landings_seen(landings)
}
