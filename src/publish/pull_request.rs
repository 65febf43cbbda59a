//! A job's pull request: choosing its base branch, writing its description, and fetching feedback.

use super::remote::remote_for;
use crate::error::Result;
use crate::flags::CredentialScanner;
use crate::forge::{self, PullRequestSpec, Repository};
use crate::history;
use crate::history::HistoryReader;
use crate::job::{Finding, Job, JobId, PullRequest};
use crate::status::{self, ChangeSummary, Section};
use crate::store::{Claim, Event, OptionalOperation, Project};
use crate::text;

/// Opens or updates the pull request of a job that has just been pushed, and returns its URL.
pub(super) fn open(
    project: &Project,
    claim: &Claim,
    job: &mut Job,
    target: &str,
) -> Result<String> {
    let remote = remote_for(project, job)?;
    let fork = fork_of(project, job, &remote)?;
    let unlanded = unlanded_dependencies(project, job)?;
    // Stack on a single unlanded dependency only if its branch is in the same repository, since
    // a pull request can only target a branch of the repository that it is opened in.
    let stacked_on = match &unlanded[..] {
        [only]
            if fork.is_none()
                && only
                    .pushed
                    .as_ref()
                    .is_some_and(|pushed| pushed.remote == remote) =>
        {
            Some(only.id.branch())
        }
        _ => None,
    };
    let unlanded_ids: Vec<_> = unlanded.iter().map(|other| &other.id).collect();
    let scanner = CredentialScanner::of_job(project, job)?;
    let title = history::subject_of_job(project, job)?;
    let spec = PullRequestSpec {
        head: &job.id.branch(),
        base: stacked_on.as_deref().unwrap_or(target),
        title: &text::title(&scanner.redact(&title), 250),
        body: &body_of(project, job, &unlanded_ids, &scanner)?,
        fork,
    };

    let url = forge::open_pull_request(&project.repo, &spec)?;
    if job
        .pull_request
        .as_ref()
        .is_some_and(|known| known.url == url)
    {
        project.warn_on_error(
            OptionalOperation::UpdatePullRequest(&job.id),
            forge::update_pull_request(&project.repo, &url, &spec),
        );
    } else {
        job.pull_request = Some(PullRequest {
            url: url.clone(),
            seen: Vec::new(),
        });
        claim.save(job)?;
    }
    Ok(url)
}

/// Returns the repository of the job's branch and that of its base, if they differ.
fn fork_of(project: &Project, job: &Job, remote: &str) -> Result<Option<(Repository, Repository)>> {
    let config = project.repo.config()?;
    let of_base = job.base.remote(config);
    let repository =
        |remote: &str| Repository::from_url(config.get(&format!("remote.{remote}.url"))?);
    Ok(repository(remote)
        .zip(of_base.and_then(repository))
        .filter(|(ours, theirs)| ours != theirs))
}

fn unlanded_dependencies(project: &Project, job: &Job) -> Result<Vec<Job>> {
    let mut unlanded = Vec::new();
    for dependency in &job.after {
        if let Some(other) = project.store.find_by_key(dependency)?
            && !HistoryReader::new(project).job_has_landed(&other)?
        {
            unlanded.push(other);
        }
    }
    Ok(unlanded)
}

fn body_of(
    project: &Project,
    job: &Job,
    after: &[&JobId],
    scanner: &CredentialScanner,
) -> Result<String> {
    let status = status::without_runner(project, job.clone())?;
    let mut text = String::new();
    if let Some(number) = job.brief.issue {
        text += &format!("Closes #{number}.\n\n");
    }
    if !after.is_empty() {
        text += &format!(
            "It builds on the job {}, which has yet to be merged.\n\n",
            text::listed(after)
        );
    }
    let sections = status::brief(&status, &ChangeSummary::of(project, &status)?)?;
    // Indent each section as a code block, so that text from an agent or an issue can't mention
    // people or close other issues.
    for Section { heading, body } in &sections {
        text += &format!(
            "## {heading}\n\n{}\n\n",
            text::indented(&text::head(&scanner.redact(body), forge::BODY_LIMIT / 8))
        );
    }
    if !status.verified {
        text += "No check has run on this commit.\n";
    }
    if !status.is_reviewed {
        text += "No agent has reviewed this commit.\n";
    }
    Ok(text)
}

/// Returns the new comments and failures on the job's pull request, each with its id. If the forge
/// can't be reached, reports that and returns nothing.
pub fn feedback(project: &Project, job: &Job) -> Vec<(String, Finding)> {
    let (Some(request), Some(pushed)) = (&job.pull_request, &job.pushed) else {
        return Vec::new();
    };
    let asked = forge::feedback(&project.repo, request, &pushed.tip);
    let feedback = project
        .warn_on_error(OptionalOperation::ReadForge(&job.id), asked)
        .unwrap_or_default();
    if let Some(error) = &feedback.permission_error {
        project.emit(Event::Failed(OptionalOperation::ReadForge(&job.id), error));
    }
    feedback.findings
}
