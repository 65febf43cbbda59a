//! Draws a plan as a tree. Each job's parent is whichever of its dependencies is last in the plan.

use std::collections::HashMap;

use crate::job::{JobId, Plan, PlannedJob};
use crate::text;

/// Jobs deeper than this in the tree are indented no further.
const DEPTH_LIMIT: usize = 8;

/// Draws the plan. Tasks and checks are never truncated, since approving the plan runs them.
pub(super) fn tree(plan: &Plan) -> String {
    let mut lines = Vec::new();
    let tree = children_in(plan);
    for root in tree.get(&None).into_iter().flatten() {
        draw(&tree, root, "", "", &mut lines);
    }
    lines.join("\n")
}

/// The jobs that hang from each job, in the plan's order. The key `None` has the roots.
type Children<'a> = HashMap<Option<&'a JobId>, Vec<&'a PlannedJob>>;

/// Hangs each job from the last of its dependencies that is in the plan.
fn children_in(plan: &Plan) -> Children<'_> {
    let positions: HashMap<_, _> = plan
        .jobs
        .iter()
        .map(|job| job.id.get_ref())
        .zip(0..)
        .collect();
    let mut children = Children::new();
    for job in &plan.jobs {
        let in_plan = job
            .after
            .iter()
            .map(|id| id.get_ref())
            .filter(|id| positions.contains_key(id));
        children
            .entry(in_plan.max_by_key(|id| positions[id]))
            .or_default()
            .push(job);
    }
    children
}

/// Draws a job and its descendants. `branch` is the prefix of the job's own line, and `margin` is
/// the prefix of every line below that.
fn draw(tree: &Children, job: &PlannedJob, branch: &str, margin: &str, lines: &mut Vec<String>) {
    if job.after.is_empty() {
        lines.push(format!("{branch}{}", job.id));
    } else {
        let after: Vec<_> = job.after.iter().map(|id| id.get_ref().as_str()).collect();
        lines.push(format!("{branch}{} (after {})", job.id, after.join(", ")));
    }
    let children = tree
        .get(&Some(job.id.get_ref()))
        .map_or(&[][..], Vec::as_slice);
    let stem = if children.is_empty() { "   " } else { "│  " };
    let mut words = job.task.get_ref().trim().to_owned();
    for check in &job.check {
        words += &format!("\ncheck: {check}");
    }
    lines.push(text::prefixed(&format!("{margin}{stem}"), &words));

    let is_deep = margin.chars().count() >= DEPTH_LIMIT * 3;
    for (number, child) in (1..).zip(children) {
        let (fork, below) = if number == children.len() {
            ("└─ ", "   ")
        } else {
            ("├─ ", "│  ")
        };
        let below = if is_deep { "" } else { below };
        draw(
            tree,
            child,
            &format!("{margin}{fork}"),
            &format!("{margin}{below}"),
            lines,
        );
    }
}
