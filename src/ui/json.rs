//! The output of `--json`. Its fields are a public interface.

use serde::Serialize;

use super::output;
use crate::config::{CheckId, FlagName};
use crate::error::Result;
use crate::git::Commit;
use crate::history;
use crate::job::{
    ApprovalMethod, AttemptSummary, CheckRecord, Finding, Flag, FollowUp, PlannedJob, RunRecord,
};
use crate::memory::Note;
use crate::status::ChangedFile;
use crate::status::{ChangeSummary, Status};
use crate::store::Project;

const VERSION: u32 = 1;

#[derive(Serialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    content: T,
}

#[derive(Serialize)]
struct JobListJson<'a> {
    jobs: &'a [Status],
}

/// The JSON of `git agent show`: the job's status and its details.
#[derive(Serialize)]
struct JobJson<'a> {
    #[serde(flatten)]
    status: &'a Status,
    task: Option<&'a str>,
    follow_ups: &'a [FollowUp],
    findings: Vec<FindingJson<'a>>,
    handoff: Option<&'a str>,
    review: Option<&'a str>,
    /// The folder with the job's log, and the prompts of each run under `runs/<n>/`.
    records: String,
    runs: &'a [RunRecord],
    files: &'a [ChangedFile],
    commits: &'a [Commit],
    review_findings: Vec<FindingJson<'a>>,
    summary: Option<&'a str>,
    /// The message for the job's whole change, which a squash and a pull request use.
    message: String,
    checks: &'a [CheckRecord],
    /// The commands that were given to this job with `--check`.
    own_checks: &'a [String],
    /// The flags that the job's agent was asked to fix or explain.
    queried_flags: Vec<FlagName>,
    approvals: Vec<ApprovalJson>,
    attempts: &'a [AttemptSummary],
    /// For a plan that awaits approval, the jobs that it proposes.
    plan: Option<Vec<PlannedJob>>,
    goal: Option<&'a str>,
}

#[derive(Serialize)]
struct ApprovalJson {
    at: jiff::Timestamp,
    by: ApprovalMethod,
    flags: Vec<FlagName>,
}

#[derive(Serialize)]
struct FindingJson<'a> {
    source: String,
    message: &'a str,
    severity: Option<&'a str>,
    file: Option<&'a str>,
    line: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    check: Option<&'a CheckId>,
}

fn findings(findings: &[Finding]) -> Vec<FindingJson<'_>> {
    findings
        .iter()
        .map(|finding| FindingJson {
            source: finding.label(),
            message: &finding.message,
            severity: finding.severity.as_deref(),
            file: finding.file.as_deref(),
            line: finding.line,
            check: finding.check(),
        })
        .collect()
}

fn names(flags: &[Flag]) -> Vec<FlagName> {
    flags.iter().map(|flag| flag.name).collect()
}

/// Serialises `content` as indented JSON, with a `version` field added.
pub fn versioned(content: &impl Serialize) -> Result<String> {
    Ok(serde_json::to_string_pretty(&Versioned {
        version: VERSION,
        content,
    })? + "\n")
}

pub fn print(content: &impl Serialize) -> Result<()> {
    output::print_raw(versioned(content)?.as_bytes())
}

/// Returns the JSON of `git agent list`.
pub fn listing(jobs: &[Status]) -> Result<String> {
    versioned(&JobListJson { jobs })
}

pub fn print_job_details(project: &Project, status: &Status) -> Result<()> {
    output::print_raw(job_details(project, status)?.as_bytes())
}

/// Returns the JSON of `git agent show`.
pub fn job_details(project: &Project, status: &Status) -> Result<String> {
    let job = &status.job;
    let work = ChangeSummary::of(project, status)?;
    versioned(&JobJson {
        files: &work.files,
        commits: &work.commits,
        review_findings: findings(&job.brief.review_findings),
        summary: job.brief.summary.as_deref(),
        message: history::message_for_commits(job, &work.commits),
        checks: &job.brief.check_results,
        status,
        task: job.brief.task.as_deref(),
        follow_ups: &job.brief.follow_ups,
        findings: findings(job.progress.findings()),
        handoff: job.brief.handoff.as_deref(),
        review: job.brief.review.as_deref(),
        records: project.store.dir_of(job).to_string_lossy().into_owned(),
        runs: &job.runs,
        attempts: &job.attempts,
        plan: job.plan()?.map(|plan| plan.jobs),
        goal: job.brief.goal.as_deref(),
        own_checks: &job.brief.checks,
        queried_flags: names(&job.evidence.sent_to_agent),
        approvals: job
            .evidence
            .approvals
            .iter()
            .map(|approval| ApprovalJson {
                at: approval.at,
                by: approval.by,
                flags: names(&approval.flags),
            })
            .collect(),
    })
}

pub fn notes(notes: &[Note]) -> Result<()> {
    print(&serde_json::json!({ "notes": notes }))
}
