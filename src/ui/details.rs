//! One job in full.

use jiff::SignedDuration;

use super::{PLAIN, Page, Table, YELLOW, clock, flags, indented, jobs};
use crate::error::Result;
use crate::job::{Finding, Project, Reason, RunRecord, Stage};
use crate::status::Status;
use crate::{openspec, text};

pub fn page(project: &Project, status: &Status) -> Result<Page> {
    let mut page = Page::new();
    page.put(YELLOW, &format!("job {}", status.id)).line("");
    page.put(PLAIN, "State:     ")
        .put(jobs::style(status), &jobs::state(status));
    match jobs::notes(status).as_str() {
        "" => page.line(""),
        notes => page.line(format!(" ({notes})")),
    }
    write_fields(&mut page, project, status)?;
    write_sections(&mut page, status);
    if !status.job.runs.is_empty() {
        page.line("");
        runs(status).write(&mut page);
    }
    Ok(page)
}

fn write_fields(page: &mut Page, project: &Project, status: &Status) -> Result<()> {
    let job = &status.job;
    field(page, "Branch", &status.branch);
    match (status.ahead, status.behind) {
        (Some(ahead), Some(behind)) if !job.is_finished() => {
            field(
                page,
                "Base",
                &format!("{} ({ahead} ahead, {behind} behind)", status.base),
            );
        }
        _ => field(page, "Base", &status.base),
    }
    if let Some(path) = &status.path {
        field(page, "Worktree", &path.to_string_lossy());
    }
    if !job.is_finished() {
        field(page, "Ports", &format!("{}-{}", job.port, job.port + 9));
    }
    field(page, "After", &text::listed(&status.after));
    field(
        page,
        "Checks",
        &text::listed(job.brief.checks.iter().map(|check| format!("`{check}`"))),
    );
    match status.proved {
        Some(true) => field(page, "Proved", "yes: its tests fail on the base's code"),
        Some(false) => field(page, "Proved", "no: its tests pass on the base's code too"),
        None => {}
    }
    field(page, "Tasks", &jobs::tasks(status));
    field(page, "Cost", &jobs::cost(status.cost_usd));
    if job.is_finished() && project.repo.find_ref(&job.saved_ref())?.is_some() {
        field(page, "Saved as", &job.saved_ref());
    }
    field(
        page,
        "Records",
        &project.store.dir_of(job).to_string_lossy(),
    );
    Ok(())
}

fn field(page: &mut Page, name: &str, value: &str) {
    if !value.is_empty() {
        page.line(format!("{:<11}{value}", format!("{name}:")));
    }
}

fn write_sections(page: &mut Page, status: &Status) {
    let job = &status.job;
    let brief = &job.brief;
    if brief.openspec {
        section(
            page,
            "OpenSpec change",
            &openspec::folder(&job.id).to_string_lossy(),
        );
    }
    section(page, "Task", brief.task.as_deref().unwrap_or_default());
    for follow_up in &brief.follow_ups {
        if let Some(question) = &follow_up.question {
            section(page, "Question", question);
            section(page, "Answer", &follow_up.text);
        } else {
            section(page, "Follow-up", &follow_up.text);
        }
    }
    let detail = status.detail.as_deref().unwrap_or_default();
    if status.reason != Some(Reason::Approval) {
        section(page, detail_heading(status), detail);
    }
    section(page, "Flags", &flags::history(status));
    let findings = Finding::join(job.state().findings());
    if findings != detail {
        section(page, "Findings", &findings);
    }
    section(
        page,
        "Summary",
        brief.summary.as_deref().unwrap_or_default(),
    );
    section(page, "Review", brief.review.as_deref().unwrap_or_default());
    section(
        page,
        "Handoff",
        brief.handoff.as_deref().unwrap_or_default(),
    );
    section(page, "Conflicts", &jobs::conflict_lines(status).join("\n"));
}

pub fn detail_heading(status: &Status) -> &'static str {
    if status.reason == Some(Reason::Question) {
        "Question"
    } else {
        "Blocked"
    }
}

fn section(page: &mut Page, heading: &str, body: &str) {
    if !body.is_empty() {
        page.heading(heading);
        page.line(indented(body));
    }
}

fn runs(status: &Status) -> Table {
    let mut table = Table::new(&[
        "RUN",
        "STARTED",
        "TOOK",
        "AGENT",
        "ROUNDS",
        "TOKENS IN/OUT",
        "COST",
        "OUTCOME",
    ]);
    for (run, number) in status.job.runs.iter().zip(1..) {
        table.row([
            format!("{number}"),
            clock(run.started),
            took(run),
            agents(run),
            run.rounds.to_string(),
            tokens(run),
            jobs::cost(run.usage.cost_usd),
            run.outcome.clone().unwrap_or(status.state.to_string()),
        ]);
    }
    table
}

/// The agents that have coded, each with its model.
fn agents(run: &RunRecord) -> String {
    let mut labels = Vec::new();
    for record in run
        .stages
        .iter()
        .filter(|record| record.stage == Stage::Code)
    {
        let label = match &record.model {
            Some(model) => format!("{} ({model})", record.agent),
            None => record.agent.clone(),
        };
        if !labels.contains(&label) {
            labels.push(label);
        }
    }
    if labels.is_empty() {
        labels.extend(run.agent.clone());
    }
    labels.join(", ")
}

fn took(run: &RunRecord) -> String {
    let Some(ended) = run.ended else {
        return String::new();
    };
    let whole_seconds = ended.duration_since(run.started).as_secs();
    format!("{:#}", SignedDuration::from_secs(whole_seconds))
}

fn tokens(run: &RunRecord) -> String {
    match (run.usage.input_tokens, run.usage.output_tokens) {
        (0, 0) => String::new(),
        (input, output) => format!("{input}/{output}"),
    }
}
