//! `add --finding`: makes a job of a problem that an agent noticed outside its task.

use super::add::{Added, add};
use super::{AddRequest, JobNames, NewJobOptions, PerJob};
use crate::error::{Result, refuse};
use crate::files;
use crate::job::JobId;
use crate::memory::NoteKind;
use crate::store::Project;

/// Creates a job with the finding's name and text, and then removes the finding.
pub fn add_finding(
    project: &Project,
    name: &str,
    job_options: NewJobOptions,
) -> Result<PerJob<Added>> {
    let notes = project.memory().list()?;
    let Some(finding) = notes
        .iter()
        .find(|note| note.kind == NoteKind::Finding && note.name == name)
    else {
        refuse!("there is no finding '{name}'"; "'git agent next' lists them");
    };
    let id: JobId = name.parse()?;
    let names = match project.store.live(&id)? {
        None => JobNames::Given(vec![id]),
        Some(_) => JobNames::FromTask,
    };
    let task = format!(
        "{}\n\nAn agent noticed this during another job. Make sure that it is so, and put it right.",
        finding.read()?.trim().trim_start_matches(['#', ' '])
    );
    let added = add(
        project,
        AddRequest {
            names,
            task: Some(task),
            job_options,
        },
    )?;
    if added.failures.is_empty() {
        files::remove(&finding.path)?;
    }
    Ok(added)
}
