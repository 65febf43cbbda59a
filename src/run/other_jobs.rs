//! What an agent is told about other jobs: those that its own builds on, and those that it could
//! conflict with.

use serde::Serialize;

use crate::error::Result;
use crate::history::HistoryReader;
use crate::job::{Job, JobId};
use crate::store::{Presence, Project};
use crate::text::{self, KIB};

/// How many jobs are listed of each kind.
const JOBS_LIMIT: usize = 12;
/// How many files are listed for each job.
const FILES_LIMIT: usize = 10;
const SUMMARY_LIMIT: usize = 2 * KIB;

#[derive(Default, Serialize)]
pub(super) struct OtherJobs {
    dependencies: Vec<Dependency>,
    running: Vec<Neighbour>,
    /// The newest of the jobs that wait to land in the same base.
    ready: Vec<Neighbour>,
}

#[derive(Serialize)]
struct Dependency {
    id: JobId,
    title: String,
    /// Its agent's summary, or else the message of its change.
    summary: Option<String>,
}

#[derive(Serialize)]
struct Neighbour {
    id: JobId,
    title: String,
    files: Vec<String>,
    more_files: usize,
}

impl OtherJobs {
    /// Another job whose record or history can't be read is left out, so that it can't fail `job`.
    pub fn of(project: &Project, job: &Job) -> Result<Self> {
        let mut others = Self::default();
        for key in job.after.iter().take(JOBS_LIMIT) {
            if let Ok(Some(dependency)) = project.store.find_by_key(key) {
                others.dependencies.push(Dependency::of(&dependency));
            }
        }

        let history = HistoryReader::new(project);
        let mut live = project.store.all_live()?.jobs;
        live.sort_by_key(|other| std::cmp::Reverse(other.created));
        for other in &live {
            if other.family_key() == job.family_key() || job.after.contains(&other.key()) {
                continue;
            }
            if Presence::Running.is_present(&project.store, &other.id)? {
                if others.running.len() < JOBS_LIMIT {
                    others.running.push(Neighbour::of(other, &[]));
                }
            } else if others.ready.len() < JOBS_LIMIT
                && other.base == job.base
                && other.attempt_of.is_none()
                && other.progress.is_ready()
                && let Ok(files) = unlanded_files(project, &history, other)
                && !files.is_empty()
            {
                others.ready.push(Neighbour::of(other, &files));
            }
        }
        Ok(others)
    }
}

impl Dependency {
    fn of(job: &Job) -> Self {
        let summary = job
            .brief
            .summary
            .as_ref()
            .or(job.brief.job_message.as_ref());
        Self {
            id: job.id.clone(),
            title: job.title(),
            summary: summary.map(|summary| text::head(summary, SUMMARY_LIMIT)),
        }
    }
}

impl Neighbour {
    fn of(job: &Job, files: &[String]) -> Self {
        let listed = files.iter().take(FILES_LIMIT);
        Self {
            id: job.id.clone(),
            title: job.title(),
            files: listed.map(|file| text::title(file, 200)).collect(),
            more_files: files.len().saturating_sub(FILES_LIMIT),
        }
    }
}

/// Returns the files in which the job has changes that its base lacks.
fn unlanded_files(project: &Project, history: &HistoryReader, job: &Job) -> Result<Vec<String>> {
    let tip = job.require_last_commit(&project.repo)?;
    Ok(match history.compare_with_base(job, &tip)? {
        Some(comparison) if !comparison.absorbed => comparison.paths.clone(),
        _ => Vec::new(),
    })
}
