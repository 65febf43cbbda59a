//! The `unfinished` flag.

use super::change::JobChange;
use super::evidence::Evidence;
use crate::config::FlagName;
use crate::error::Result;
use crate::job::Flag;
use crate::openspec;

/// Returns the `unfinished` flag if the job's OpenSpec change has unticked tasks.
pub(super) fn flag(job_change: &JobChange) -> Result<Option<Flag>> {
    let change = job_change.job.openspec_change();
    let lists = if change.is_ignored {
        change.task_lists(&job_change.repo.home().join(&job_change.job.folder))?
    } else {
        change.task_lists_in(job_change.repo, &job_change.own.tip)?
    };
    let mut evidence = Evidence::default();
    let mut total = 0;
    for (file, content) in &lists {
        for (number, task) in openspec::unticked(content) {
            evidence.at_line(file, number, task);
        }
        total += openspec::count_tasks(content).total;
    }
    let summary = format!(
        "it leaves {} of {total} tasks unticked",
        evidence.places.len()
    );
    Ok(evidence.into_flag(FlagName::Unfinished, &summary))
}
