//! The jobs page: what `next` says, with a button for each thing to do.

use serde::Deserialize;
use serde_json::{Value, json};

use super::templates::{self, job_values};
use crate::error::Result;
use crate::status::Status;
use crate::store::Project;
use crate::ui::agenda::{Agenda, Group};
use crate::ui::next;
use crate::{files, ops, text};

#[derive(Deserialize)]
pub(super) struct NoQuery {}

pub(super) fn render(project: &Project, _: NoQuery) -> Result<String> {
    let report = ops::next_without_sizes(project)?;
    let row = |status: &Status| {
        let mut values = job_values(status);
        let comparison = status.comparison.as_ref().filter(|_| status.has_passed());
        let size = comparison.map(|comparison| text::count(comparison.paths.len(), "file"));
        values["evidence"] = json!(size.map(|size| next::evidence(status, &size)));
        values["tip"] = json!(status.tip);
        values
    };
    let mut groups = Vec::new();
    for Group {
        heading,
        is_ready,
        statuses,
    } in Agenda::new(&report).groups()
    {
        let jobs: Value = statuses.into_iter().map(row).collect();
        groups.push(json!({ "heading": heading, "is_ready": is_ready, "jobs": jobs }));
    }
    let goals: Value = report
        .goals
        .iter()
        .map(|goal| {
            let jobs: Value = goal.jobs.iter().map(job_values).collect();
            json!({
                "id": goal.id,
                "title": goal.title,
                "summary": goal.summary,
                "landed": goal.landed,
                "progress": goal.progress(),
                "jobs": jobs,
            })
        })
        .collect();
    templates::render(
        "jobs.html",
        json!({
            "project": files::name(project.repo.home()),
            "groups": groups,
            "goals": goals,
            "unseen": report.unseen,
            "findings": report.findings,
            "flakes": report.flakes,
        }),
    )
}
