//! Draws a plan as a tree. Each job's parent is whichever of its dependencies is last in the plan.

use crate::job::{Plan, PlannedJob};
use crate::text;

/// Jobs deeper than this in the tree are indented no further.
const DEPTH_LIMIT: usize = 8;

/// Draws the plan. Tasks and checks are never truncated, since approving the plan runs them.
pub(super) fn tree(plan: &Plan) -> String {
    let mut lines = Vec::new();
    for root in children_of(plan, None) {
        draw(plan, root, "", "", &mut lines);
    }
    lines.join("\n")
}

fn children_of<'a>(plan: &'a Plan, parent: Option<&PlannedJob>) -> Vec<&'a PlannedJob> {
    let hangs_from = |job: &PlannedJob| {
        plan.jobs
            .iter()
            .rfind(|other| job.after.contains(&other.id))
            .map(|other| &other.id)
    };
    let wanted = parent.map(|parent| &parent.id);
    let candidates = plan
        .jobs
        .iter()
        .filter(|job| wanted.is_none_or(|id| job.after.contains(id)));
    candidates.filter(|job| hangs_from(job) == wanted).collect()
}

/// Draws a job and its descendants. `branch` is the prefix of the job's own line, and `margin` is
/// the prefix of every line below that.
fn draw(plan: &Plan, job: &PlannedJob, branch: &str, margin: &str, lines: &mut Vec<String>) {
    if job.after.is_empty() {
        lines.push(format!("{branch}{}", job.id));
    } else {
        let after: Vec<_> = job.after.iter().map(|id| id.get_ref().as_str()).collect();
        lines.push(format!("{branch}{} (after {})", job.id, after.join(", ")));
    }
    let children = children_of(plan, Some(job));
    let stem = if children.is_empty() { "   " } else { "│  " };
    let mut words = job.task.get_ref().trim().to_owned();
    for check in &job.check {
        words += &format!("\ncheck: {check}");
    }
    lines.push(text::prefixed(&format!("{margin}{stem}"), &words));

    let is_deep = margin.chars().count() >= DEPTH_LIMIT * 3;
    for (number, child) in (1..).zip(&children) {
        let (fork, below) = if number == children.len() {
            ("└─ ", "   ")
        } else {
            ("├─ ", "│  ")
        };
        let below = if is_deep { "" } else { below };
        draw(
            plan,
            child,
            &format!("{margin}{fork}"),
            &format!("{margin}{below}"),
            lines,
        );
    }
}
