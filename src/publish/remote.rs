//! Chooses the remote that a job's branch is pushed to.

use crate::error::{Result, refuse};
use crate::job::Job;
use crate::store::Project;

/// Returns the remote to push the job's branch to.
pub fn remote_for(project: &Project, job: &Job) -> Result<String> {
    let config = project.repo.config()?;
    let remotes = config.remotes();
    let of_base = job.base.remote(config);
    let only = match remotes[..] {
        [only] => Some(only),
        _ => None,
    };
    let last_used = job.pushed.as_ref().map(|pushed| pushed.remote.as_str());
    let choices = [
        last_used,
        config.get("remote.pushDefault"),
        of_base,
        Some("origin"),
        only,
    ];
    match choices
        .into_iter()
        .flatten()
        .find(|remote| remotes.contains(remote))
    {
        Some(remote) => Ok(remote.to_owned()),
        None => {
            refuse!("there is no remote to push job '{}' to", job.id; "git remote add origin <url>")
        }
    }
}
