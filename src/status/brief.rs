//! Builds a job's brief: the sections that a person needs in order to decide on the job, most
//! urgent first. `show`, `review`, the board and a pull request's body all render these sections.

use super::{ChangedFile, Goal, Status, changed_files};
use crate::error::Result;
use crate::git::{Commit, FileStat};
use crate::history::HistoryReader;
use crate::job::{ApprovalMethod, BlockReason, Finding, Flag, FollowUpState, Job};
use crate::stage::EVIDENCE;
use crate::store::Project;
use crate::{files, text};

const FILE_LIMIT: usize = 10;
const COMMIT_LIMIT: usize = 6;

/// The changed files and the commits of a job's own change. Uncommitted edits are left out.
#[derive(Default)]
pub struct ChangeSummary {
    /// In reading order.
    pub files: Vec<ChangedFile>,
    pub commits: Vec<Commit>,
    /// The names of the files that the job's agents have left as evidence.
    pub evidence: Vec<String>,
    /// Set if the job wrote a plan that was approved.
    pub goal: Option<Goal>,
}

/// One section of a job's brief.
#[derive(serde::Serialize)]
pub struct Section {
    pub heading: &'static str,
    pub kind: SectionKind,
    pub body: String,
}

/// What a section holds, so that a page can set it off.
#[derive(Clone, Copy, PartialEq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum SectionKind {
    Prose,
    /// Something that the reader has to decide on, or may have to put right.
    Urgent,
    /// What a program has printed.
    Output,
    /// The reason why the job is blocked, which is both urgent and often a program's output.
    Failure,
    /// A list of files or attempts, which a page shows in a way of its own.
    Listing,
}

impl ChangeSummary {
    /// Reads the job's own change. It has no files or commits if those have expired.
    pub fn of(project: &Project, status: &Status) -> Result<Self> {
        let (repo, job) = (&project.repo, &status.job);
        let evidence = files::children(&project.store.dir_of(job).join(EVIDENCE))?;
        let mut summary = Self {
            evidence: evidence
                .iter()
                .map(|file| files::name(file).to_owned())
                .collect(),
            goal: Goal::of(project, job)?,
            ..Self::default()
        };
        if let Some(tip) = &status.tip
            && repo.has_object(tip)?
        {
            let (upstream, others) = HistoryReader::new(project).own_range(job, tip)?;
            if repo.has_object(&upstream)? {
                summary.files = changed_files(project, job, &upstream, tip)?;
                summary.commits = repo.log(tip, &others, &[])?;
            }
        }
        Ok(summary)
    }

    /// Returns the size of the change, as in `3 files, +20 -4`.
    pub fn size(&self) -> String {
        size_of(&Vec::from_iter(self.files.iter().map(|file| &file.stat)))
    }

    /// Returns only the size of the job's own change, which is quicker than reading all of this.
    pub fn size_only(project: &Project, status: &Status) -> Result<String> {
        let tip = status.job.require_last_commit(&project.repo)?;
        let (upstream, _) = HistoryReader::new(project).own_range(&status.job, &tip)?;
        Ok(size_of(&Vec::from_iter(
            &project.repo.file_stats(&upstream, &tip)?,
        )))
    }
}

fn size_of(files: &[&FileStat]) -> String {
    let added: u64 = files.iter().filter_map(|file| file.added).sum();
    let removed: u64 = files.iter().filter_map(|file| file.removed).sum();
    format!("{}, +{added} -{removed}", text::count(files.len(), "file"))
}

/// Returns the sections of the job's brief, leaving out any that would be empty.
pub fn brief(status: &Status, work: &ChangeSummary) -> Result<Vec<Section>> {
    use SectionKind::{Failure, Listing, Output, Prose, Urgent};
    let job = &status.job;
    let mut sections = Vec::new();
    let mut add = |kind, heading, body: String| {
        if !body.trim().is_empty() {
            sections.push(Section {
                heading,
                kind,
                body: body.trim_end().to_owned(),
            });
        }
    };
    let detail = status.detail.clone().unwrap_or_default();
    let summary = job.brief.summary.clone().unwrap_or_default();
    if let Some(plan) = job.plan()? {
        add(Prose, "Plan", super::plan_tree::tree(&plan));
    } else if status.reason != Some(BlockReason::Approval) {
        add(
            if status.reason == Some(BlockReason::Question) {
                Urgent
            } else {
                Failure
            },
            detail_heading(status),
            detail.clone(),
        );
    }
    if let Some(goal) = &work.goal {
        add(Prose, "Progress", progress(goal));
    }
    add(Urgent, "Flags", flags(status));
    let findings = Finding::join(job.progress.findings());
    if findings != detail {
        add(Output, "Findings", findings);
    }
    add(Urgent, "Conflicts", status.conflict_lines().join("\n"));
    if !detail.ends_with(&summary) {
        add(Prose, "Summary, in its agent's own words", summary);
    }
    add(
        Urgent,
        "Refused tool calls, whose work may be missing",
        job.brief.refused_tools.join("\n"),
    );
    add(Listing, "Attempts", attempts(job));
    add(Prose, "Checks", checks(status));
    add(Prose, "Review", review(status));
    add(
        Listing,
        "Evidence, in the folder evidence/ of its records",
        work.evidence.join("\n"),
    );
    add(Listing, "Changes", changes(job, work));
    add(Output, "Commits", commits(job, work));

    if job.brief.openspec {
        add(
            Prose,
            "OpenSpec change",
            job.openspec_change().folder().display().to_string(),
        );
    }
    add(Prose, "Task", job.brief.task.clone().unwrap_or_default());
    for follow_up in &job.brief.follow_ups {
        add(
            Prose,
            "Question",
            follow_up.question.clone().unwrap_or_default(),
        );
        add(
            Prose,
            match (&follow_up.question, follow_up.state) {
                (Some(_), _) => "Answer",
                (None, FollowUpState::Done) => "Follow-up",
                (None, FollowUpState::Open) => "Follow-up, still open",
            },
            follow_up.text.clone(),
        );
        add(
            Prose,
            "Its agent's reply",
            follow_up.reply.clone().unwrap_or_default(),
        );
    }
    add(
        Prose,
        "Part of",
        job.brief
            .goal
            .as_deref()
            .map(|goal| text::title(goal, 200))
            .unwrap_or_default(),
    );
    add(
        Prose,
        "Handoff",
        job.brief.handoff.clone().unwrap_or_default(),
    );
    Ok(sections)
}

fn progress(goal: &Goal) -> String {
    let mut lines = vec![goal.progress()];
    for status in &goal.jobs {
        lines.push(match status.reason {
            Some(reason) => format!("{}: {}: {reason}", status.id, status.state),
            None => format!("{}: {}", status.id, status.state),
        });
    }
    lines.join("\n")
}

fn attempts(job: &Job) -> String {
    let mut lines = Vec::new();
    for attempt in &job.attempts {
        let mut line = attempt.job.id.to_string();
        if let Some(agent) = &attempt.choice.agent {
            line += &format!(" by {agent}");
        }
        line += &match attempt.outcome {
            _ if attempt.chosen => " (chosen)".to_owned(),
            Some(ending) => format!(" ({ending})"),
            None => " (not done)".to_owned(),
        };
        if let Some(why) = &attempt.why {
            line += &format!(": {why}");
        }
        lines.push(line);
    }
    if lines.len() > 1 && job.landing.last().is_none() && !job.is_finished() {
        lines.push(format!(
            "To choose for yourself: git agent pick {}.<n>",
            job.id
        ));
    }
    lines.join("\n")
}

/// Returns the heading under which a blocked job's `detail` is shown.
pub fn detail_heading(status: &Status) -> &'static str {
    if status.reason == Some(BlockReason::Question) {
        "Question"
    } else {
        "Blocked"
    }
}

/// Lists the job's current flags, the flags that were sent back to its agent, and the approvals.
fn flags(status: &Status) -> String {
    let evidence = &status.job.evidence;
    let flags = status.flags.as_deref().unwrap_or_default();
    let mut parts: Vec<_> = flags.iter().map(Flag::to_string).collect();
    for flag in &evidence.sent_to_agent {
        if flags.iter().any(|now| now.name == flag.name) {
            parts.push(format!(
                "Its agent was asked to fix or explain {}.",
                flag.name
            ));
        } else {
            parts.push(format!(
                "Raised earlier, and handed back to its agent: {flag}"
            ));
        }
    }
    for approval in &evidence.approvals {
        let how = match approval.by {
            ApprovalMethod::Approve => "",
            ApprovalMethod::Force => " with --force",
        };
        parts.push(format!(
            "Approved{how} on {}: {}",
            text::local_time(approval.at),
            text::listed(approval.flags.iter().map(|flag| flag.name))
        ));
    }
    parts.join("\n")
}

fn checks(status: &Status) -> String {
    let results = &status.job.brief.check_results;
    let mut lines = Vec::new();
    for check in results {
        let how = match (check.passed, check.flaky) {
            (true, false) => "passed",
            (true, true) => "passed at a second try",
            (false, _) => "failed",
        };
        lines.push(format!("{how}: `{}` ({:.1}s)", check.name, check.seconds));
    }
    if !status.verified && results.iter().all(|check| check.passed) && !results.is_empty() {
        lines.push("These results are for another commit, or the checks have changed.".to_owned());
    }
    match status.proved {
        Some(true) => lines.push("Its tests fail without its code.".to_owned()),
        Some(false) => lines.push("Its tests pass without its code too.".to_owned()),
        None => {}
    }
    lines.join("\n")
}

fn review(status: &Status) -> String {
    let brief = &status.job.brief;
    let mut lines = Vec::from_iter(brief.review.clone());
    lines.extend(brief.review_findings.iter().map(Finding::to_string));
    if !lines.is_empty() && !status.is_reviewed {
        lines.push("This review is of an earlier commit.".to_owned());
    }
    lines.join("\n")
}

fn changes(job: &Job, work: &ChangeSummary) -> String {
    let files: Vec<_> = work.files.iter().map(|file| &file.stat).collect();
    let mut lines = Vec::new();
    for file in files.iter().take(FILE_LIMIT) {
        let counts = match (file.added, file.removed) {
            (Some(added), Some(removed)) => format!("+{added} -{removed}"),
            _ => "binary".to_owned(),
        };
        lines.push(format!("{counts:<11} {}", file.path.replace('\n', " ")));
    }
    if files.len() > FILE_LIMIT {
        lines.push(format!(
            "and more, {} in all: git agent diff {} --own --stat",
            work.size(),
            job.id
        ));
    }
    lines.join("\n")
}

fn commits(job: &Job, work: &ChangeSummary) -> String {
    let hidden = work.commits.len().saturating_sub(COMMIT_LIMIT);
    let mut lines: Vec<_> = work.commits[hidden..]
        .iter()
        .map(|commit| format!("{} {}", commit.id.short(), commit.subject))
        .collect();
    if hidden > 0 {
        lines.insert(
            0,
            format!("{hidden} earlier commits: git log {}", job.id.branch()),
        );
    }
    lines.join("\n")
}
