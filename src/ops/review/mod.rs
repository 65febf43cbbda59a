//! `review`: shows a job's diff in git's editor, where a person comments on lines or decides what
//! happens to the job.

mod editor;
mod look;
mod outcome;
mod plan;
mod sheet;

pub use self::look::{Decision, Extent, Look, reword};
pub use self::outcome::Reviewed;
use self::sheet::{Answer, Comment, ReviewSheet, SheetDiff};
use crate::error::{Result, refuse};
use crate::history;
use crate::job::{BlockReason, Job, JobId};
use crate::stage::{self, require_unnested};
use crate::status::{self, Status};
use crate::store::Project;

/// The input for the text that is shown above the diff.
pub struct Preamble<'a> {
    pub status: &'a Status,
    pub extent: Extent,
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
    if comments > 0 {
        return Ok(Reviewed::Commented(comments));
    }
    sheet.look.decide(project, id, decision)
}

fn new_sheet(
    project: &Project,
    job: &Job,
    mut extent: Extent,
    render_preamble: fn(&Project, &Preamble) -> Result<String>,
) -> Result<ReviewSheet> {
    let repo = &project.repo;
    let status = super::show(project, job.clone())?;
    let look = Look {
        flags: status
            .flags
            .iter()
            .flatten()
            .map(|flag| flag.name)
            .collect(),
        ..Look::at(project, job, job.require_last_commit(repo)?)?
    };
    let is_full = extent == Extent::Full;
    let from = match look.last_reviewed_tree(project, job)? {
        Some(reviewed) if !is_full => reviewed,
        _ => {
            extent = Extent::Full;
            look.upstream.clone()
        }
    };
    let diff = SheetDiff {
        files: status::changed_files(project, job, &from, &look.tip)?,
        from,
        remarks: status::remarks(&status),
        unfolds: is_full,
    };
    ReviewSheet::new(
        repo,
        look,
        &diff,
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
        refuse!("comments go back to the agent, so line 1 must be 'skip' when you comment");
    }
    if let Some(message) = &answer.message {
        reword(project, &job.id, message)?;
    }
    if !answer.comments.is_empty() {
        let comments = answer.comments.iter().map(|Comment { anchor, text }| {
            (
                anchor
                    .as_ref()
                    .map(|anchor| (anchor.path.as_path(), anchor.line)),
                text.as_str(),
            )
        });
        sheet.look.comment(project, &job.id, comments)?;
    }
    Ok(answer)
}
