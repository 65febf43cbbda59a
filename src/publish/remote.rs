//! Chooses the remote that a job's branch is pushed to, and the repository for its pull request.

use crate::error::{Result, refusal};
use crate::forge::Repository;
use crate::git::{Base, GitConfig};
use crate::job::Job;
use crate::store::Project;

const NO_REMOTE_HINT: &str = "git remote add origin <url>";

/// Returns the remote to push the job's branch to.
pub fn remote_for(project: &Project, job: &Job) -> Result<String> {
    let config = project.repo.config()?;
    let last_used = job.pushed.as_ref().map(|pushed| pushed.remote.as_str());
    first_remote(
        config,
        &[
            last_used,
            config.get("remote.pushDefault"),
            job.base.remote(config),
        ],
    )
    .ok_or_else(|| refusal!("there is no remote to push job '{}' to", job.id; "{NO_REMOTE_HINT}"))
}

/// Returns the repository on the forge that has the base, its issues and its pull requests.
pub fn repository_of(project: &Project, base: &Base) -> Result<Option<Repository>> {
    let config = project.repo.config()?;
    let remote = first_remote(
        config,
        &[
            base.remote(config),
            Some("origin"),
            config.get("remote.pushDefault"),
        ],
    )
    .ok_or_else(|| refusal!("the base '{base}' has no remote"; "{NO_REMOTE_HINT}"))?;
    Repository::of_base_remote(&project.repo, &remote)
}

/// Returns the first of `choices` that exists, or else `origin`, or else the only remote.
fn first_remote(config: &GitConfig, choices: &[Option<&str>]) -> Option<String> {
    let remotes = config.remotes();
    let only = remotes.first().copied().filter(|_| remotes.len() == 1);
    let mut choices = choices
        .iter()
        .copied()
        .chain([Some("origin"), only])
        .flatten();
    choices
        .find(|remote| remotes.contains(remote))
        .map(String::from)
}
