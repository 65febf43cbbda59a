//! `review`: shows a job's diff in git's editor, where a person comments on lines or decides what
//! happens to the job.

mod editor;
mod plan;
mod sheet;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use self::sheet::{Comment, Decision, Sheet};
use super::{Approved, Dropped, MergeRequest, Merged, Selection, approve, require_unnested, tell};
use crate::error::{Result, refuse};
use crate::git::Oid;
use crate::job::{Inbox, Job, JobId, Project, Reason};
use crate::status::{self, Status};
use crate::{files, land, stage};

/// How much of a job's change a review shows.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    /// Only what has changed since the person last commented or decided.
    SinceLastLook,
    Full,
}

/// The input for the text that is shown above the diff.
pub struct Preamble<'a> {
    pub status: &'a Status,
    pub extent: Extent,
}

/// The outcome of reviewing one job.
pub enum Reviewed {
    Skipped,
    /// This many comments were added to the job's inbox.
    Commented(usize),
    /// The job's plan was edited, and still waits for approval.
    Edited,
    Approved(Approved),
    Merged(Merged),
    Dropped(Dropped),
}

/// The job's change, from `ground` to `tip`, as it was when a person last commented or decided.
#[derive(Serialize, Deserialize)]
struct Look {
    ground: Oid,
    tip: Oid,
}

/// Returns the jobs that are ready, held for approval or finished plans, in landing order.
pub fn to_review(project: &Project) -> Result<Vec<JobId>> {
    let statuses = status::survey(project, project.readable(project.store.all_live()?));
    let order = status::landing_order(&statuses);
    let held = statuses.iter().filter(|status| {
        matches!(status.reason, Some(Reason::Approval | Reason::Plan))
            && status.job.attempt_of.is_none()
    });
    let all = order
        .now
        .into_iter()
        .chain(order.later)
        .chain(held)
        .collect();
    Ok(status::with_dependencies_first(all, |status| &status.job)
        .into_iter()
        .map(|status| status.id.clone())
        .collect())
}

/// Opens the job in the editor, and carries out the person's decision. The function passed in
/// renders the text above the diff.
pub fn review(
    project: &Project,
    id: &JobId,
    extent: Extent,
    word: fn(&Project, &Preamble) -> Result<String>,
) -> Result<Reviewed> {
    require_unnested(project)?;
    stage::require_a_person(project)?;
    let job = project.store.require_live(id)?;
    if job.is_plan() {
        return plan::review(project, &job);
    }
    let (sheet, (decision, comments)) = editor::fill_in(
        project,
        &job,
        new_sheet(project, &job, extent, word)?,
        |sheet, edited| take(project, &job, sheet, edited),
    )?;
    if comments == 0 && decision == Decision::Skip {
        return Ok(Reviewed::Skipped);
    }
    if decision != Decision::Skip {
        project.require_unchanged(&project.store.require_live(id)?, &sheet.tip)?;
    }
    let (ground, tip) =
        project
            .repo
            .keep_change(&format!("{}/looked", job.refs()), &sheet.ground, &sheet.tip)?;
    files::write_json(&look_file(project, &job), &Look { ground, tip })?;
    decide(project, id, decision, &sheet.tip, comments)
}

fn look_file(project: &Project, job: &Job) -> PathBuf {
    project.store.dir_of(job).join("looked.json")
}

fn new_sheet(
    project: &Project,
    job: &Job,
    mut extent: Extent,
    word: fn(&Project, &Preamble) -> Result<String>,
) -> Result<Sheet> {
    let repo = &project.repo;
    let status = super::show(project, job.clone())?;
    let tip = job.require_last_commit(repo)?;
    let (ground, _) = status::span(project, job, &tip)?;
    let last = files::read_json_if_intact::<Look>(&look_file(project, job))?;
    let from = match last {
        // Diff against the change that was last reviewed, replayed on the job's current upstream.
        Some(look) if extent == Extent::SinceLastLook && repo.has_object(&look.tip)? => repo
            .transplant(&look.ground, &look.tip, &ground)?
            .into_tree(),
        _ => {
            extent = Extent::Full;
            ground.clone()
        }
    };
    Sheet::new(
        repo,
        ground,
        tip,
        &from,
        &word(
            project,
            &Preamble {
                status: &status,
                extent,
            },
        )?,
    )
}

/// Parses the edited text, and adds all of its comments to the job's inbox or none of them.
/// Returns the decision and the number of comments.
fn take(project: &Project, job: &Job, sheet: &Sheet, edited: &str) -> Result<(Decision, usize)> {
    let (decision, comments) = sheet.read(edited)?;
    if comments.is_empty() {
        return Ok((decision, 0));
    }
    if decision != Decision::Skip {
        refuse!("comments go back to the agent, so they go only with the decision 'skip'");
    }
    let mut texts = Vec::new();
    for Comment { spot, text } in &comments {
        texts.push(match spot {
            Some(spot) => format!(
                "{}\n\n{text}",
                tell::excerpt(
                    &spot.path,
                    &project.repo.text_at(&sheet.tip, &spot.path)?,
                    spot.line
                )
            ),
            None => text.clone(),
        });
    }
    let lock = Inbox::lock(project, &job.id)?;
    Inbox::of(&project.store, &project.store.require_live(&job.id)?).add(&lock, texts)?;
    Ok((decision, comments.len()))
}

fn decide(
    project: &Project,
    id: &JobId,
    decision: Decision,
    shown: &Oid,
    comments: usize,
) -> Result<Reviewed> {
    Ok(match decision {
        Decision::Skip => Reviewed::Commented(comments),
        Decision::Approve => Reviewed::Approved(approve::approve_shown(project, id, shown)?),
        Decision::Drop => Reviewed::Dropped(super::drop_job(project, id)?),
        Decision::Merge => {
            approve::approve_shown(project, id, shown)?;
            let options = land::Options {
                only_commit: Some(shown.clone()),
                ..land::Options::default()
            };
            Reviewed::Merged(super::merge(
                project,
                &MergeRequest {
                    jobs: Selection::These(vec![id.clone()]),
                    options,
                    cleanup: None,
                },
            )?)
        }
    })
}
