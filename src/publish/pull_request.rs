//! A job's pull request: choosing its base branch, writing its text, and keeping both up to date.

use super::feedback::{self, Feedback};
use super::remote::{remote_for, repository_of};
use crate::error::Result;
use crate::flags::CredentialScanner;
use crate::forge::{self, PullRequestSpec, Repository, UrlKind};
use crate::history;
use crate::history::HistoryReader;
use crate::job::{Job, JobId, PullRequest, PullRequestState};
use crate::status::{self, ChangeSummary, Section, Status};
use crate::store::{Claim, OptionalOperation, Project};
use crate::text;

/// Opens or updates the pull request of a job that has just been pushed, and returns its URL.
pub(super) fn open(
    project: &Project,
    claim: &Claim,
    job: &mut Job,
    target: &str,
) -> Result<String> {
    let remote = remote_for(project, job)?;
    let repository = repository_of(project, &job.base)?;
    let fork = Repository::of_remote(&project.repo, &remote, UrlKind::Push)?
        .filter(|ours| repository.as_ref() != Some(ours));
    let unlanded = unlanded_dependencies(project, job)?;
    // A pull request can only target a branch of the repository that it is opened in.
    let stacked_on = stacked_on(project, job)?.filter(|_| fork.is_none());
    let unlanded_ids: Vec<_> = unlanded.iter().map(|other| &other.id).collect();
    let scanner = CredentialScanner::of_job(project, job)?;
    let mut title = history::subject_of_job(project, job)?;
    if job.brief.issue.is_some() {
        title = job.brief.closing_only_its_issues(&title);
    }
    let spec = PullRequestSpec {
        head: &job.id.branch(),
        base: stacked_on.as_deref().unwrap_or(target),
        title: &text::title(&scanner.redact(&title), 250),
        body: &body_of(project, job, &unlanded_ids, &scanner)?,
        repository: repository.as_ref(),
        fork: fork.as_ref(),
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
        // Their threads are on an earlier pull request.
        for follow_up in &mut job.brief.follow_ups {
            if let Some(origin) = &mut follow_up.origin {
                origin.is_answered = true;
            }
        }
        claim.save(job)?;
    }
    let posted = feedback::post_replies(project, claim, job, &url);
    project.warn_on_error(OptionalOperation::UpdatePullRequest(&job.id), posted);
    Ok(url)
}

/// Returns the branch of the job's one unlanded dependency, if that was pushed to the same remote.
/// If its pull request has been merged into another job's branch, that branch takes its place.
fn stacked_on(project: &Project, job: &Job) -> Result<Option<String>> {
    let [lower] = &unlanded_dependencies(project, job)?[..] else {
        return Ok(None);
    };
    let remote = remote_for(project, job)?;
    if lower
        .pushed
        .as_ref()
        .is_none_or(|pushed| pushed.remote != remote)
    {
        return Ok(None);
    }
    Ok(Some(
        merged_into(project, lower)?.unwrap_or(lower.id.branch()),
    ))
}

/// Returns the branch that the job's pull request was merged into, as far as is known.
fn merged_into(project: &Project, job: &Job) -> Result<Option<String>> {
    let news = project.store.pull_request_news(job)?;
    Ok(news
        .filter(|news| news.state == PullRequestState::Merged)
        .map(|news| news.base))
}

fn unlanded_dependencies(project: &Project, job: &Job) -> Result<Vec<Job>> {
    let mut unlanded = Vec::new();
    for dependency in &job.after {
        if let Some(other) = project.store.find_by_key(dependency)?
            && !HistoryReader::new(project).job_has_landed(&other)?
            && merged_into(project, &other)?
                .is_none_or(|branch| JobId::of_branch(&branch).is_some())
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
    for Section { heading, body, .. } in &sections {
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
    // A squash on the forge may make this the commit's message, where indentation protects nothing.
    Ok(job.brief.closing_only_its_issues(&text))
}

/// Returns whether a ready job needs a push or a pull request, has feedback or replies waiting, or
/// is stacked on a pull request that has been merged.
pub fn needs_publishing(project: &Project, status: &Status) -> Result<bool> {
    let job = &status.job;
    let has_feedback = !Feedback::fetch(project, job).is_empty();
    let Some(news) = project.store.pull_request_news(job)? else {
        return Ok(!status.pushed || job.pull_request.is_none());
    };
    Ok(match news.state {
        PullRequestState::Closed => news.has_lost_base,
        PullRequestState::Merged => false,
        PullRequestState::Open => {
            let has_dead_base = JobId::of_branch(&news.base).is_some()
                && stacked_on(project, job)?.as_ref() != Some(&news.base);
            has_feedback
                || has_dead_base
                || !status.pushed
                || job.brief.unposted_replies().next().is_some()
        }
    })
}
