//! `review`: shows a job's diff in git's editor, where a person comments on lines or decides what
//! happens to the job.

mod editor;
mod outcome;
mod plan;
mod sheet;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use self::outcome::Reviewed;
use self::sheet::{Answer, Comment, Decision, ReviewSheet};
use super::{MergeRequest, Selection, approve, tell};
use crate::error::{Result, refuse};
use crate::files;
use crate::git::Oid;
use crate::history;
use crate::history::HistoryReader;
use crate::job::{BlockReason, FollowUp, Job, JobId};
use crate::land::LandOptions;
use crate::saved::recover;
use crate::stage::{self, require_unnested};
use crate::status::{self, Status};
use crate::store::IfRunning;
use crate::store::{Inbox, Project};

/// How much of a job's change a review shows.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    /// Only what has changed since the person last commented or decided.
    SinceLastReview,
    Full,
}

/// The input for the text that is shown above the diff.
pub struct Preamble<'a> {
    pub status: &'a Status,
    pub extent: Extent,
}

/// The job's change, from `upstream` to `tip`, as it was when a person last commented or decided.
#[derive(Serialize, Deserialize)]
struct LastReview {
    #[serde(rename = "ground")]
    upstream: Oid,
    tip: Oid,
}

/// Returns the jobs that are ready, held for approval or finished plans, in landing order.
pub fn to_review(project: &Project) -> Result<Vec<JobId>> {
    let statuses = status::read_all(project, project.readable_jobs(project.store.all_live()?));
    let order = status::landing_order(&statuses);
    let held = statuses.iter().filter(|status| {
        matches!(
            status.reason,
            Some(BlockReason::Approval | BlockReason::Plan)
        ) && status.job.attempt_of.is_none()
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
    render_preamble: fn(&Project, &Preamble) -> Result<String>,
) -> Result<Reviewed> {
    require_unnested(project)?;
    stage::require_user(project)?;
    let job = project.store.require_live(id)?;
    if job.is_plan() {
        return plan::review(project, &job);
    }
    let (sheet, answer) = editor::edit_form(
        project,
        &job,
        new_sheet(project, &job, extent, render_preamble)?,
        |sheet, edited| submit(project, &job, sheet, edited),
    )?;
    let (decision, comments) = (answer.decision, answer.comments.len());
    if comments == 0 && decision == Decision::Skip {
        return Ok(match answer.message {
            Some(_) => Reviewed::Reworded,
            None => Reviewed::Skipped,
        });
    }
    if decision != Decision::Skip {
        project.require_unchanged(&project.store.require_live(id)?, &sheet.tip)?;
    }
    let (upstream, tip) = project.repo.protect_change_from_gc(
        &format!("{}/looked", job.ref_prefix()),
        &sheet.upstream,
        &sheet.tip,
    )?;
    files::write_json(
        &last_review_file(project, &job),
        &LastReview { upstream, tip },
    )?;
    decide(project, id, decision, &sheet.tip, comments)
}

fn last_review_file(project: &Project, job: &Job) -> PathBuf {
    project.store.dir_of(job).join("looked.json")
}

fn new_sheet(
    project: &Project,
    job: &Job,
    mut extent: Extent,
    render_preamble: fn(&Project, &Preamble) -> Result<String>,
) -> Result<ReviewSheet> {
    let repo = &project.repo;
    let status = super::show(project, job.clone())?;
    let tip = job.require_last_commit(repo)?;
    let (upstream, _) = HistoryReader::new(project).own_range(job, &tip)?;
    let last = files::read_json_if_intact::<LastReview>(&last_review_file(project, job))?;
    let from = match last {
        // Diff against the change that was last reviewed, replayed on the job's current upstream.
        Some(look) if extent == Extent::SinceLastReview && repo.has_object(&look.tip)? => repo
            .apply_change(&look.upstream, &look.tip, &upstream)?
            .into_tree(),
        _ => {
            extent = Extent::Full;
            upstream.clone()
        }
    };
    ReviewSheet::new(
        repo,
        upstream,
        tip,
        &from,
        &history::message_of_job(project, job)?,
        &render_preamble(
            project,
            &Preamble {
                status: &status,
                extent,
            },
        )?,
    )
}

/// Parses the edited text, stores a changed message, and adds all of the comments to the job's inbox
/// or none of them.
fn submit(project: &Project, job: &Job, sheet: &ReviewSheet, edited: &str) -> Result<Answer> {
    let answer = sheet.read(edited)?;
    if !answer.comments.is_empty() && answer.decision != Decision::Skip {
        refuse!("comments go back to the agent, so they go only with the decision 'skip'");
    }
    if answer.message.is_some() {
        let claim = recover::claim(project, &job.id, IfRunning::Refuse)?;
        let mut job = project.store.require_live(&job.id)?;
        job.brief.job_message = answer.message.clone();
        claim.save(&job)?;
    }
    if answer.comments.is_empty() {
        return Ok(answer);
    }
    let mut follow_ups = Vec::new();
    for Comment { anchor, text } in &answer.comments {
        follow_ups.push(match anchor {
            Some(anchor) => {
                let content = project.repo.text_at(&sheet.tip, &anchor.path)?;
                tell::comment(&anchor.path, &content, anchor.line, text)
            }
            None => FollowUp::new(text.clone()),
        });
    }
    let lock = Inbox::lock(project, &job.id)?;
    Inbox::of(&project.store, &project.store.require_live(&job.id)?).add(&lock, follow_ups)?;
    Ok(answer)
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
            let options = LandOptions {
                only_commit: Some(shown.clone()),
                ..LandOptions::default()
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
