//! `review` for a plan: opens the plan's TOML in the editor, and saves the person's edits.

use serde::{Deserialize, Serialize};

use super::Reviewed;
use super::editor::{self, Form};
use super::look::Decision;
use crate::error::{Result, refuse};
use crate::job::{BlockReason, Job, Plan};
use crate::ops::plan::{approve_plan, require_plan};
use crate::ops::{self, Approved};
use crate::plans;
use crate::saved::recover;
use crate::store::{IfRunning, Project};

const HELP: &str = "# Line 1 is your decision: skip, approve or drop. Your edits to the plan are \
    kept in any case.";

/// The text of the plan at the time that the editor was opened.
#[derive(Serialize, Deserialize)]
struct PlanForm(String);

impl Form for PlanForm {
    const FILE: &str = "plan.toml";

    fn shows_same_work(&self, other: &Self) -> bool {
        self.0 == other.0
    }

    fn text(&self) -> String {
        format!("skip\n{HELP}\n\n{}\n", self.0)
    }
}

pub(super) fn review(project: &Project, job: &Job) -> Result<Reviewed> {
    let id = &job.id;
    require_plan(project, job)?;
    let new = PlanForm(job.brief.plan.clone().unwrap_or_default());
    let (opened, (decision, content)) = editor::edit_form(project, job, new, |opened, edited| {
        save_edits(project, job, opened, edited)
    })?;
    Ok(match decision {
        Decision::Skip if content == opened.0 => Reviewed::Skipped,
        Decision::Skip => Reviewed::Edited,
        Decision::Drop => Reviewed::Dropped(ops::drop_job(project, id)?),
        Decision::Approve | Decision::Merge => Reviewed::Approved(Approved::Plan(
            id.clone(),
            approve_plan(project, id, Some(&content))?,
        )),
    })
}

/// Validates and saves the edited plan, and returns the decision and the plan's text. An empty file
/// changes nothing.
fn save_edits(
    project: &Project,
    job: &Job,
    opened: &PlanForm,
    edited: &str,
) -> Result<(Decision, String)> {
    let first = edited.lines().next().unwrap_or_default();
    // Keep the first line's newline, so that line numbers in errors match the editor's.
    let (decision, rest) = match Decision::parse(first) {
        Some(Decision::Merge) => {
            refuse!("a plan has nothing to merge, so line 1 must be skip, approve or drop")
        }
        Some(decision) => (decision, &edited[first.len()..]),
        None => (Decision::Skip, edited),
    };
    let content = rest.replacen(HELP, "", 1).trim().to_owned();
    if content.is_empty() && decision == Decision::Approve {
        refuse!("there is no plan left to approve");
    }
    if content.is_empty() || content == opened.0 {
        return Ok((decision, opened.0.clone()));
    }
    let plan = Plan::parse(rest, "plan.toml")?;
    plans::draft_plan(project, &plan, &plans::job_template_of(project, job)?)?;

    let claim = recover::claim(project, &job.id, IfRunning::Refuse)?;
    let mut job = project.store.require_live(&job.id)?;
    require_plan(project, &job)?;
    if job.brief.plan.as_ref() != Some(&opened.0) {
        refuse!("the plan was revised while you were editing it");
    }
    job.brief.plan = Some(content.clone());
    job.progress.block(BlockReason::Plan, plan.outline());
    claim.save(&job)?;
    Ok((decision, content))
}
