//! What a job's pull request asks of it: comments to answer, and failures of CI to fix.

use crate::error::Result;
use crate::flags::CredentialScanner;
use crate::forge::{self, CheckOutcome, CiCheck, Comment, PullRequestReading};
use crate::git::Oid;
use crate::job::{
    Finding, FindingSource, FollowUp, Job, JobId, PullRequest, PullRequestNews, PullRequestState,
    Transition,
};
use crate::store::{Claim, Event, OptionalOperation, Project};

/// How many comments one run hands over. The others wait for the next run.
const COMMENTS_LIMIT: usize = 20;

/// The comments and failures that the job's agent has yet to be given.
#[derive(Default)]
pub struct Feedback {
    comments: Vec<Comment>,
    /// Each with its id.
    failures: Vec<(String, CiCheck)>,
}

impl Feedback {
    /// Reads the job's pull request, and records how it stands. If the forge can't be reached,
    /// reports that and returns no feedback.
    pub fn fetch(project: &Project, job: &Job) -> Self {
        project
            .warn_on_error(
                OptionalOperation::ReadForge(&job.id),
                Self::try_fetch(project, job),
            )
            .unwrap_or_default()
    }

    fn try_fetch(project: &Project, job: &Job) -> Result<Self> {
        let (Some(request), Some(pushed)) = (&job.pull_request, &job.pushed) else {
            return Ok(Self::default());
        };
        let mut reading = forge::read_pull_request(&project.repo, request, &pushed.tip)?;
        if let Some(error) = &reading.access_error {
            project.emit(Event::Failed(OptionalOperation::ReadForge(&job.id), error));
        }
        let earlier = project.store.pull_request_news(job)?.unwrap_or_default();
        let was_open = earlier.state == PullRequestState::Open;
        let news = updated(earlier, &request.url, &reading, &pushed.tip);
        project.store.save_pull_request_news(job, &news)?;
        if was_open && news.state == PullRequestState::Closed && !news.has_lost_base {
            project.emit(Event::PullRequestClosed(&job.id));
        }

        let rounds = project.settings(&job.base)?.rounds;
        let mut failures = Vec::new();
        for check in reading.checks {
            let id = PullRequest::failure_id(&pushed.tip, &check.name);
            let has_tries_left = news
                .failing_on(&pushed.tip)
                .any(|(name, tries)| name == check.name && tries < rounds);
            if check.outcome == CheckOutcome::Failed
                && has_tries_left
                && !request.seen.contains(&id)
            {
                failures.push((id, check));
            }
        }
        reading.comments.truncate(COMMENTS_LIMIT);
        Ok(Self {
            comments: reading.comments,
            failures,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.comments.is_empty() && self.failures.is_empty()
    }

    /// Gives the job each comment as a follow-up, and sends it back with the failures.
    pub fn hand_to(self, project: &Project, claim: &Claim, job: &mut Job) -> Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        let mut ids = Vec::new();
        if !self.comments.is_empty() {
            project.emit(Event::Commented(&job.id, self.comments.len()));
        }
        let scanner = CredentialScanner::of_job(project, job)?;
        for Comment {
            origin,
            file,
            line,
            body,
            text,
        } in self.comments
        {
            ids.push(origin.id.clone());
            job.brief.follow_ups.push(FollowUp {
                comment: Some(scanner.redact(&body)),
                file,
                line,
                origin: Some(origin),
                ..FollowUp::new(scanner.redact(&text))
            });
        }
        let mut findings = Vec::new();
        for (id, check) in self.failures {
            ids.push(id);
            findings.push(Finding::new(
                FindingSource::Ci,
                check.describe(&project.repo),
            ));
        }
        if !findings.is_empty() {
            project.emit(Event::SentBack(&job.id, &findings));
            job.progress.apply(Transition::FeedbackReceived(findings))?;
        }
        if let Some(request) = &mut job.pull_request {
            request.seen.extend(ids);
        }
        job.evidence.reviewed = None;
        claim.save(job)
    }
}

fn updated(
    mut news: PullRequestNews,
    url: &str,
    reading: &PullRequestReading,
    pushed: &Oid,
) -> PullRequestNews {
    let is_closed = reading.state == PullRequestState::Closed;
    let was_closed_by_someone = news.state == PullRequestState::Closed && !news.has_lost_base;
    news.has_lost_base = is_closed
        && !was_closed_by_someone
        && !reading.base_exists
        && JobId::of_branch(&reading.base).is_some();
    news.url = url.to_owned();
    news.state = reading.state;
    news.base = reading.base.clone();

    news.failures.retain(|name, _| {
        let mut runs = reading
            .checks
            .iter()
            .filter(|check| check.name == *name)
            .peekable();
        runs.peek().is_none() || runs.any(|check| check.outcome != CheckOutcome::Passed)
    });
    for check in reading
        .checks
        .iter()
        .filter(|check| check.outcome == CheckOutcome::Failed)
    {
        let commits = news.failures.entry(check.name.clone()).or_default();
        if commits.last() != Some(pushed) {
            commits.push(pushed.clone());
        }
    }
    news
}

/// Posts the agent's replies to comments. One that fails is posted by a later run.
pub(super) fn post_replies(
    project: &Project,
    claim: &Claim,
    job: &mut Job,
    url: &str,
) -> Result<()> {
    let scanner = CredentialScanner::of_job(project, job)?;
    loop {
        let Some((index, origin, reply)) = job.brief.unposted_replies().next() else {
            return Ok(());
        };
        forge::post_reply(&project.repo, url, origin, &scanner.redact(reply))?;
        if let Some(origin) = &mut job.brief.follow_ups[index].origin {
            origin.is_answered = true;
        }
        claim.save(job)?;
    }
}
