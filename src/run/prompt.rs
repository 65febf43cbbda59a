//! Gathers what an agent is told about its job. The wording is in the templates in `prompts/`.

use std::io::Read;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::other_jobs::OtherJobs;
use super::{numbered_diff, templates};
use crate::agents::BreakCause;
use crate::checks::CheckSuite;
use crate::files;

use crate::error::Result;
use crate::flags::CredentialScanner;
use crate::git::{Commit, Oid, git};
use crate::history::{HistoryReader, OwnChange};
use crate::job::{Circumstance, Finding, FindingSource, Flag, Job, Stage};
use crate::stage::{OUTBOX, StageContext};
use crate::store::Project;
use crate::text::{self, KIB};

/// The labels that stand for the attempts in the judge's prompt.
pub const ATTEMPT_LETTERS: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";
const FINDINGS_LIMIT: usize = 64 * KIB;
const COMMITS_LIMIT: usize = 16 * KIB;

const MEMORY_LIMIT: usize = 16 * KIB;
const DIFF_LIMIT: usize = 128 * KIB;

/// Returns the prompt for an agent's stage. `changes` are the changes that a review, verify or judge
/// agent is shown.
pub(super) fn render(
    context: &StageContext,
    job: &Job,
    stage: Stage,
    changes: &[OwnChange],
) -> Result<String> {
    let project = context.project;
    let mut values = json!({
        "id": job.id,
        "branch": job.id.branch(),
        "base": job.base.to_string(),
        "port": job.port,
        "flags": job.evidence.flags(),
        "handoff": job.brief.handoff,
        "summary": job.brief.summary,
        "plan": job.brief.plan,
        "findings": bullets(job.progress.findings()),
        "check_log": check_log(context, job),
        "earlier_findings": earlier_findings(job, stage),
        "commits": commits(project, job, stage)?,
        "other_jobs": OtherJobs::of(project, job)?,
        "proved": job.evidence.assessment.as_ref().and_then(|assessment| assessment.proved),
        "memory": memory_index(project)?,
        "diffs": diffs(context, stage, changes)?,
    });
    // The prompt is sent to the model's provider, so credentials are redacted from everything
    // but the user's own text and the paths that the agent needs.
    redact(
        &mut values,
        &CredentialScanner::new(project, &context.settings, &job.base)?,
    );
    add_task(&mut values, job);
    values["is_judging"] = json!(!matches!(stage, Stage::Code | Stage::Plan));
    add_settings(&mut values, context, stage)?;
    let checks = CheckSuite::of_jobs(&context.settings, [job]).checks()?;
    values["checks"] = checks
        .iter()
        .map(|check| format!("`{}`", check.run))
        .collect();
    let attachments = files::children(&project.store.attachments_folder(job))?;
    values["attachments"] = attachments
        .iter()
        .map(|file| file.to_string_lossy())
        .collect();
    values["worktree"] = json!(context.root().to_string_lossy());
    values["outbox"] = json!(context.root().join(OUTBOX).to_string_lossy());
    templates::render(&format!("{stage}.md"), values)
}

/// Returns what is put before the prompt of a stage that goes on after it was cut off.
pub(super) fn resume_preamble(cause: Option<BreakCause>) -> Result<String> {
    templates::render(
        "resume.md",
        json!({ "cause": cause.map(|cause| cause.to_string()) }),
    )
}

/// Returns only the sections of a prompt that have the job's task, its goal and its follow-ups.
pub fn task(job: &Job) -> Result<String> {
    let mut values = json!({ "is_judging": false, "attachments": [] });
    add_task(&mut values, job);
    templates::render("sections/task.md", values)
}

/// Returns the finding that asks the code agent to fix or explain a flag.
pub(super) fn flag_finding(flag: &Flag) -> Result<Finding> {
    let message = templates::render("flag.md", flag)?;
    Ok(Finding::new(
        FindingSource::Flag(flag.name),
        message.trim_end(),
    ))
}

/// Returns the finding that asks the code agent to resolve the merge of the branch `name`.
/// `incoming` are that branch's commits to the conflicted files, oldest first.
pub(super) fn conflict_finding(
    name: &str,
    paths: &[PathBuf],
    incoming: &[Commit],
) -> Result<Finding> {
    let mut commits = Vec::new();
    for commit in incoming.iter().rev().take(5) {
        let message = text::head(&commit.message, 1000);
        commits.push(json!({ "id": commit.id.short(), "message": message }));
    }
    let paths = text::listed(paths.iter().map(|path| path.display()));
    let message = templates::render(
        "conflict.md",
        json!({ "name": name, "paths": paths, "commits": commits }),
    )?;
    Ok(Finding::new(FindingSource::Merge, message.trim_end()))
}

fn redact(value: &mut Value, scanner: &CredentialScanner) {
    match value {
        Value::String(text) => *text = scanner.redact(text),
        Value::Array(items) => items.iter_mut().for_each(|item| redact(item, scanner)),
        Value::Object(fields) => fields.values_mut().for_each(|field| redact(field, scanner)),
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

fn add_task(values: &mut Value, job: &Job) {
    values["openspec"] = Value::Null;
    if job.brief.openspec {
        let change = job.openspec_change();
        values["openspec"] = json!({
            "folder": change.folder().to_string_lossy(),
            "tasks": change.tasks_pattern(),
        });
    }
    values["task"] = json!(job.brief.task);
    values["goal"] = json!(job.brief.goal);
    values["follow_ups"] = json!(job.brief.follow_ups);
}

/// Adds the project's instructions for the stage, and what the agent should know of its worktree.
fn add_settings(values: &mut Value, context: &StageContext, stage: Stage) -> Result<()> {
    let settings = &context.settings;
    values["instructions"] = json!(match stage {
        Stage::Review | Stage::Judge => &settings.instructions.review,
        Stage::Verify => &settings.instructions.verify,
        _ => &settings.instructions.code,
    });
    // `setup` is put off while a merge has conflicts.
    let has_run = !context.worktree.is_merging();
    let setup = settings.setup.get()?.iter().filter(|_| has_run);
    values["setup"] = setup
        .map(|command| format!("`{}`", text::title(command, 200)))
        .collect();
    values["is_guarded"] = json!(settings.is_guarded());
    Ok(())
}

/// Returns the path of the log with the whole output of the checks that failed, if any did.
fn check_log(context: &StageContext, job: &Job) -> Option<String> {
    let failure = job
        .progress
        .findings()
        .iter()
        .find(|finding| finding.check().is_some())?;
    let log = match failure.circumstance {
        Some(Circumstance::MergedWith(_)) => context.project.store.path("landing/log"),
        _ => context.records_dir.join("log"),
    };
    Some(log.display().to_string())
}

fn bullets(findings: &[Finding]) -> String {
    let lines: Vec<_> = findings
        .iter()
        .map(|finding| format!("- {}\n", finding.to_string().replace('\n', "\n  ")))
        .collect();
    text::head(&lines.concat(), FINDINGS_LIMIT)
}

/// Lists what earlier rounds were to fix, except what the code stage is told to fix now. A stage
/// that judges the work is not told of failed checks, since those have passed by then.
fn earlier_findings(job: &Job, stage: Stage) -> String {
    let mut earlier = job.brief.earlier_findings.clone();
    if stage == Stage::Code {
        earlier.retain(|finding| !job.progress.findings().contains(finding));
    } else {
        earlier.retain(|finding| finding.check().is_none());
    }
    bullets(&earlier)
}

/// Lists the job's own commits. The code stage gets only their subjects. Other stages get the whole
/// messages, which give the reasons for the changes.
fn commits(project: &Project, job: &Job, stage: Stage) -> Result<String> {
    let own =
        HistoryReader::new(project).own_change(job, &job.require_last_commit(&project.repo)?)?;
    let mut list = String::new();
    for commit in project.repo.log(&own.tip, &own.upstream_commits, &[])? {
        let words = if stage == Stage::Code {
            commit.subject
        } else {
            commit.message
        };
        list += &format!("- {} {}\n", commit.id.short(), words.replace('\n', "\n  "));
    }
    Ok(text::tail(&list, COMMITS_LIMIT))
}

/// Lists as many of the notes in project memory as fit in [`MEMORY_LIMIT`].
fn memory_index(project: &Project) -> Result<Value> {
    let memory = project.memory();
    let all = memory.list()?;
    let mut notes = Vec::new();
    let mut size = 0;
    for note in &all {
        // The last term is for the note's kind and the punctuation of its line.
        size += note.name.len() + note.title.len() + 15;
        if size > MEMORY_LIMIT {
            break;
        }
        notes.push(json!({ "kind": note.kind, "name": note.name, "title": note.title }));
    }
    Ok(json!({
        "left_out": all.len() - notes.len(),
        "notes": notes,
        "folder": memory.folder.to_string_lossy(),
    }))
}

fn diffs(context: &StageContext, stage: Stage, changes: &[OwnChange]) -> Result<Vec<Value>> {
    let repo = &context.project.repo;
    let mut diffs = Vec::new();
    for (letter, change) in ATTEMPT_LETTERS.chars().zip(changes) {
        // The judge is given trees, not commits, so that it sees no author and no commit message.
        let (from, to) = match stage {
            Stage::Judge => (repo.tree_of(&change.upstream)?, repo.tree_of(&change.tip)?),
            _ => (change.upstream.clone(), change.tip.clone()),
        };
        let (mut patch, is_whole) = patch(context, &from, &to, DIFF_LIMIT / changes.len())?;
        // A review's findings name lines.
        if stage != Stage::Judge {
            patch = numbered_diff::number_lines(&patch);
        }
        diffs.push(json!({ "letter": letter, "from": from, "to": to, "patch": patch, "is_whole": is_whole }));
    }
    Ok(diffs)
}

/// Returns at most `limit` bytes of the diff, and whether that is all of it.
fn patch(context: &StageContext, from: &Oid, to: &Oid, limit: usize) -> Result<(String, bool)> {
    let mut stream = git!(
        context.worktree,
        "diff-tree",
        "--patch",
        "--stat",
        "--find-renames"
    )
    .args([from, to])
    .stream()?;
    let mut patch = Vec::new();
    stream.by_ref().take(limit as u64).read_to_end(&mut patch)?;
    let left_out = std::io::copy(&mut stream, &mut std::io::sink())?;
    Ok((String::from_utf8_lossy(&patch).into_owned(), left_out == 0))
}
