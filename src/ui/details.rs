//! The page that `git agent show` prints for one job: its state, fields, brief and runs.

use jiff::SignedDuration;

use super::{PLAIN, Page, Table, YELLOW, indented, jobs, local_time};
use crate::error::Result;
use crate::job::{RunRecord, Stage};
use crate::status::{self, ChangeSummary, Section, Status};
use crate::store::Project;
use crate::text;

/// Builds the page for one job. The board's details pane shows the same page.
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
    for Section { heading, body, .. } in
        status::brief(status, &ChangeSummary::of(project, status)?)?
    {
        page.heading(heading);
        page.line(indented(&body));
    }
    if !status.job.runs.is_empty() {
        page.line("");
        runs_table(status).write(&mut page);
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
        "Own checks",
        &text::listed(job.brief.checks.iter().map(|check| format!("`{check}`"))),
    );
    field(
        page,
        "Pull request",
        status.pr_url.as_deref().unwrap_or_default(),
    );
    field(page, "Tasks", &jobs::tasks(status));
    field(page, "Cost", &jobs::cost(status.cost_usd));
    field(page, "Spent on", &spending(project, status)?);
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

/// Lists the activities that took a minute or more, or cost anything.
fn spending(project: &Project, status: &Status) -> Result<String> {
    let mut parts = Vec::new();
    for (activity, (time, usd)) in status::spending(project, &status.job)? {
        if time.as_mins() > 0 || usd.is_some() {
            parts.push(format!(
                "{activity} ({})",
                jobs::with_cost(text::length_of_time(time.as_secs()), usd)
            ));
        }
    }
    Ok(parts.join(", "))
}

/// Writes a `name: value` line, unless the value is empty.
fn field(page: &mut Page, name: &str, value: &str) {
    if !value.is_empty() {
        page.line(format!("{:<10} {value}", format!("{name}:")));
    }
}

fn runs_table(status: &Status) -> Table {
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
            local_time(run.started),
            duration(run),
            code_agents(run),
            run.rounds.to_string(),
            tokens(run),
            jobs::cost(run.usage.cost_usd),
            run.outcome
                .map_or(status.state.to_string(), |ending| ending.to_string()),
        ]);
    }
    table
}

/// Lists the agents that ran a code stage in this run, each with its model. If there was no code
/// stage, it returns the agent recorded for the run.
fn code_agents(run: &RunRecord) -> String {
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

fn duration(run: &RunRecord) -> String {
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
