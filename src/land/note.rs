//! The git note on a landing's commit, under `refs/notes/agent`, which outlasts the job's record.

use crate::error::Result;
use crate::flags::CredentialScanner;
use crate::git::{Oid, git};
use crate::job::{ApprovalMethod, Job};
use crate::store::Project;
use crate::text::{self, KIB};

/// Writes the job's note on `commit`. `checks` are the commands that the merged result has passed.
pub(super) fn write(project: &Project, job: &Job, commit: &Oid, checks: &[String]) -> Result<()> {
    let scanner = CredentialScanner::of_job(project, job)?;
    git!(
        project.repo,
        "notes",
        "--ref=agent",
        "add",
        "--force",
        "--file=-",
        commit
    )
    .input(text::printable(&scanner.redact(&text_of(job, checks))))
    .run()
}

fn text_of(job: &Job, checks: &[String]) -> String {
    let mut lines = vec![format!("Job: {}", job.id)];
    for record in job.runs.iter().flat_map(|run| &run.stages) {
        let model = record
            .model
            .as_ref()
            .map(|model| format!(" ({model})"))
            .unwrap_or_default();
        let line = format!("Agent: {}{model}, for {}", record.agent, record.stage);
        if !lines.contains(&line) {
            lines.push(line);
        }
    }
    lines.extend(
        checks
            .iter()
            .map(|check| format!("Check: {}", text::title(check, 200))),
    );
    if checks.is_empty() {
        lines.push("Check: none ran".to_owned());
    }
    for flag in job.evidence.flags() {
        lines.push(format!(
            "Flag: {}, in {}",
            flag.name,
            text::listed(&flag.files)
        ));
    }
    for approval in &job.evidence.approvals {
        let how = if approval.by == ApprovalMethod::Force {
            ", by --force"
        } else {
            ""
        };
        lines.push(format!(
            "Approved: {}, on {}{how}",
            text::listed(approval.flags.iter().map(|flag| flag.name)),
            text::local_time(approval.at)
        ));
    }
    lines.extend(
        job.brief
            .review
            .iter()
            .map(|summary| format!("Review: {}", summary.replace('\n', " "))),
    );
    lines.extend(job.cost_usd().map(|usd| format!("Cost: ${usd:.2}")));
    let words = job
        .brief
        .task
        .iter()
        .chain(job.brief.follow_ups.iter().map(|follow_up| &follow_up.text));
    lines.extend(words.map(|words| format!("\n{}", text::head(words, 16 * KIB))));
    lines.join("\n") + "\n"
}
