//! The review page: one job's brief beside its change. The page has only the files' headings, and
//! fetches each diff as it comes into view.

use std::collections::HashMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};

use super::templates::{self, job_values};
use crate::error::{Result, refusal};
use crate::git::Oid;
use crate::job::{Job, JobId};
use crate::ops::{self, Look};
use crate::stage::{EVIDENCE, LogPart};
use crate::status::{self, ChangeSummary, SectionKind, Status};
use crate::store::Project;
use crate::text::{self, MIB};
use crate::{files, history};

/// How many files' headings are sent at a time.
const FILES_LIMIT: usize = 150;
/// How many lines are shown from the end of each part of the log.
const LOG_LINES: usize = 300;

#[derive(Deserialize)]
pub(super) struct ReviewQuery {
    id: JobId,
    /// The commit that the page already shows. Without it, the job's last commit is shown.
    shown: Option<Oid>,
    /// Whether to show the whole change, and not only what is new since the last look.
    #[serde(default)]
    full: bool,
    /// How many files to leave out, since the page already has them.
    #[serde(default)]
    skip: usize,
}

pub(super) fn render(project: &Project, query: ReviewQuery) -> Result<String> {
    let status = ops::show(project, ops::find(project, Some(&query.id))?)?;
    let job = &status.job;
    let work = ChangeSummary::of(project, &status)?;
    let mut sections = status::brief(&status, &work)?;
    sections.retain(|section| section.kind != SectionKind::Listing);
    let mut spending = Vec::new();
    for (activity, (time, usd)) in status::spending(project, job)? {
        spending.push(json!({ "activity": activity, "seconds": time.as_secs(), "cost": usd }));
    }
    let mut message = None;
    let mut files = Value::Null;
    if !work.commits.is_empty() {
        message = Some(history::message_of_job(project, job)?);
        // The diff is sent once. It must not change under a reader who then decides on it.
        if query.shown.is_none() {
            files = change(project, &status, &query)?;
        }
    }
    templates::render(
        "review.html",
        json!({
            "job": job_values(&status),
            "shown": query.shown.as_ref().or(status.tip.as_ref()),
            "has_moved": query.shown.is_some() && query.shown != status.tip,
            "plan": job.plan()?.and(job.brief.plan.as_ref()),
            "is_attempt_of": job.attempt_of.as_ref().map(|parent| &parent.id),
            "message": message,
            "sections": sections,
            "size": work.size(),
            "evidence": work.evidence,
            "spending": spending,
            "attempts": attempts(project, job)?,
            "change": files,
        }),
    )
}

pub(super) fn render_files(project: &Project, query: ReviewQuery) -> Result<String> {
    let status = status::of(project, project.store.require_any(&query.id)?)?;
    templates::render(
        "files.html",
        json!({ "change": change(project, &status, &query)? }),
    )
}

/// Lists one batch of the changed files, in reading order.
fn change(project: &Project, status: &Status, query: &ReviewQuery) -> Result<Value> {
    let (repo, job) = (&project.repo, &status.job);
    let tip = query
        .shown
        .clone()
        .or(status.tip.clone())
        .ok_or_else(|| refusal!("the job has no commit"))?;
    let look = Look::at(project, job, tip)?;
    let reviewed = look.last_reviewed_tree(project, job)?;
    // With nothing new since the last look, the whole change is more use than an empty page.
    let reviewed = reviewed.filter(|tree| repo.tree_of(&look.tip).is_ok_and(|now| now != *tree));
    let from = reviewed
        .as_ref()
        .filter(|_| !query.full)
        .unwrap_or(&look.upstream);

    let edits = repo.edits(from, &look.tip)?;
    let edits: HashMap<&Path, _> = edits
        .iter()
        .map(|edit| (edit.path.as_path(), edit))
        .collect();
    let remarks = status::remarks(status);
    let all = status::changed_files(project, job, from, &look.tip)?;
    let mut listed = Vec::new();
    for file in all.iter().skip(query.skip).take(FILES_LIMIT) {
        let path = file.stat.new_path();
        let old = file
            .stat
            .names
            .first()
            .and_then(|name| edits.get(name.as_path())?.old.as_ref());
        let new = edits.get(path).and_then(|edit| edit.new.as_ref());
        let mut values = json!(file);
        values["name"] = json!(path.to_string_lossy());
        values["path"] = json!(super::diff::visible(&file.stat.path));
        values["old"] = json!(old.map(|version| &version.oid));
        values["new"] = json!(new.map(|version| &version.oid));
        values["mode"] = json!(
            new.filter(|new| old.map_or(0o100644, |old| old.mode) != new.mode)
                .map(|new| format!("{:o}", new.mode))
        );
        values["is_submodule"] = json!(
            old.into_iter()
                .chain(new)
                .any(|version| version.is_submodule())
        );
        values["remarks"] = json!(
            remarks
                .iter()
                .filter(|remark| remark.is_about(path))
                .count()
        );
        listed.push(values);
    }
    let next = query.skip + listed.len();
    Ok(json!({
        "files": listed,
        "count": all.len(),
        "next": next,
        "has_last_look": reviewed.is_some(),
        "full": query.full,
    }))
}

fn attempts(project: &Project, job: &Job) -> Result<Vec<Value>> {
    let mut attempts = Vec::new();
    for summary in &job.attempts {
        if let Some(attempt) = project.store.find_by_key(&summary.job)? {
            let status = status::of(project, attempt)?;
            let work = ChangeSummary::of(project, &status)?;
            let mut values = job_values(&status);
            values["attempt"] = json!(summary);
            values["summary"] = json!(status.job.brief.summary);
            values["size"] = json!(work.size());
            values["files"] = json!(work.files.iter().take(10).collect::<Vec<_>>());
            attempts.push(values);
        }
    }
    Ok(attempts)
}

#[derive(Deserialize)]
pub(super) struct JobQuery {
    id: JobId,
    #[serde(default)]
    name: String,
}

/// Renders the end of the job's log, in a part for each of its headings.
pub(super) fn render_log(project: &Project, query: JobQuery) -> Result<String> {
    let log = status::end_of_log(project, &project.store.require_any(&query.id)?, 4 * MIB)?;
    let mut parts = Vec::new();
    for LogPart { heading, lines } in LogPart::all_in(&log) {
        let left_out = lines.len().saturating_sub(LOG_LINES);
        let shown: Vec<_> = lines[left_out..]
            .iter()
            .map(|line| text::head(line, 1000))
            .collect();
        parts.push(json!({
            "heading": text::head(heading.unwrap_or("Earlier output"), 1000),
            "count": lines.len(),
            "left_out": left_out,
            "text": shown.join("\n"),
        }));
    }
    templates::render(
        "log.html",
        json!({ "parts": parts[parts.len().saturating_sub(200)..] }),
    )
}

/// Returns a file of evidence. The name is compared with the folder's entries, and never used as a path.
pub(super) fn evidence(project: &Project, query: JobQuery) -> Result<Vec<u8>> {
    let folder = project
        .store
        .dir_of(&project.store.require_any(&query.id)?)
        .join(EVIDENCE);
    let file = files::children(&folder)?
        .into_iter()
        .find(|file| files::name(file) == query.name && !file.is_symlink());
    let file = file.ok_or_else(|| refusal!("the job has no such evidence"))?;
    Ok(files::read(&file)?.unwrap_or_default())
}
