//! `logs`: where a job's log is.

use std::path::PathBuf;

use crate::job::Job;
use crate::store::Project;

/// Returns the path of the job's log, or with no job, of the log of the last merge's checks.
pub fn log_file(project: &Project, job: Option<&Job>) -> PathBuf {
    match job {
        Some(job) => project.store.dir_of(job).join("log"),
        None => project.store.path("landing/log"),
    }
}
