//! The output of `git agent next`: which jobs are ready, which need the user, and the command to
//! run for each.

use super::agenda::{Agenda, AgendaItem, OpenFinding, READY_HEADING};
use super::jobs::{self, LandingRoute};
use super::output::human_size;
use super::overnight::{write_unseen, write_usage};
use super::{CYAN, PLAIN, Page, YELLOW, count, flags, indented, local_time};
use crate::checks::flake_log::Flake;
use crate::job::{Block, BlockReason, JobId};
use crate::status::{State, Status};
use crate::text;

/// The most jobs that can be read at a glance. A longer section has a count in its heading, and a
/// longer list of jobs to merge may be replaced by `--all`.
const SHORT_LIST_LIMIT: usize = 5;

impl Agenda<'_> {
    pub fn page(&self) -> Page {
        let mut page = Page::new();
        write_unseen(&mut page, self.unseen);
        if let Some(command) = &self.command {
            page.heading(&heading_with_count(READY_HEADING, &self.ready));
            for item in &self.ready {
                self.describe(&mut page, item.status);
            }
            let is_all = self.later.is_empty()
                && self.pushed.is_empty()
                && self
                    .ready
                    .iter()
                    .all(|item| jobs::landing_route(item.status) == LandingRoute::Merge);
            let command = if is_all && self.ready.len() > SHORT_LIST_LIMIT {
                "git agent merge --all"
            } else {
                command
            };
            page.put(CYAN, &format!("  {command}")).line("");
        }
        for (heading, items) in self.other_groups() {
            self.write_section(&mut page, heading, items);
        }
        if !self.goals.is_empty() {
            page.heading("Goals");
        }
        for goal in self.goals {
            page.wrap(
                PLAIN,
                &format!("  {} ({}): {}", goal.id, goal.progress(), goal.title),
            );
            if let Some(summary) = &goal.summary {
                page.wrap(PLAIN, &indented(&abridged(summary, &goal.id)));
            }
        }
        if !self.flaky.is_empty() {
            page.heading("Flaky checks");
        }
        for Flake {
            name,
            count: times,
            last,
            ..
        } in self.flaky
        {
            page.line(format!(
                "  {name}: failed and then passed {}, last on {}",
                count(*times as usize, "time"),
                local_time(*last)
            ));
        }
        if !self.findings.is_empty() {
            page.heading("Open findings");
        }
        for OpenFinding { note, command } in &self.findings {
            page.wrap(PLAIN, &format!("  {}: {}", note.name, note.title));
            write_command(&mut page, command);
            write_command(
                &mut page,
                &format!("or make it a job: git agent add --finding {}", note.name),
            );
        }
        if page.is_empty() {
            page.line("Nothing needs you. Start a job with: git agent run <id> -m '<task>'");
        }
        if !self.usage.is_empty() {
            page.heading("Used in the last 24 hours");
        }
        for recent in self.usage {
            write_usage(&mut page, recent);
        }
        if let Some(bytes) = self.saved_bytes {
            page.heading(&format!("Saved work takes {}", human_size(bytes)));
            page.line(format!("  {}", super::doctor::SAVED_WORK_ADVICE));
        }
        page
    }

    fn write_section(&self, page: &mut Page, heading: &str, items: &[AgendaItem]) {
        if !items.is_empty() {
            page.heading(&heading_with_count(heading, items));
        }
        for AgendaItem { status, command } in items {
            self.describe(page, status);
            if status.state == State::Ready && !status.after.is_empty() {
                page.line(indented(&format!(
                    "comes after {}",
                    text::listed(&status.after)
                )));
            }
            for lost in &status.lost_dependencies {
                page.line(indented(&format!(
                    "waits for {}, whose work is not in its base",
                    lost.id
                )));
            }
            write_command(page, command);
            if let Some(other) = alternative_command(status) {
                write_command(page, &other);
            }
        }
    }

    fn describe(&self, page: &mut Page, status: &Status) {
        page.put(PLAIN, &format!("  {}", status.id));
        if status.reason.is_some() {
            page.put(PLAIN, " (")
                .put(jobs::style(status), &jobs::state(status))
                .put(PLAIN, ")");
        } else if status.state == State::Ready && !status.verified {
            let has_passed_once = status.job.evidence.checked.is_some();
            page.put(
                PLAIN,
                if has_passed_once {
                    " (the checks have changed since)"
                } else {
                    " (no checks ran)"
                },
            );
        }
        match &status.title {
            Some(title) => page.wrap(PLAIN, &format!(": {title}")),
            None => page.line(""),
        }

        if let Some(size) = self.sizes.get(&status.id) {
            page.wrap(PLAIN, &indented(&evidence(status, size)));
        } else if let Some(detail) = &status.detail {
            page.wrap(PLAIN, &indented(&abridged(detail, &status.id)));
        }
        if let Some(block) = landed_while_blocked(status) {
            let warning = format!(
                "it was merged into {} without passing: {}",
                status.base,
                text::title(&block.detail, 200)
            );
            page.wrap(YELLOW, &indented(&warning));
        }
        if status.in_use {
            page.wrap(
                YELLOW,
                &indented("someone is using its worktree, and it can't land until they have left"),
            );
        }
        for flag in status.flags.iter().flatten() {
            page.wrap(YELLOW, &indented(&flags::summary(flag)));
        }
        if let Some(news) = status.pr.as_ref().and_then(jobs::pull_request_news) {
            page.wrap(YELLOW, &indented(&news));
        }
        for line in status.conflict_lines().iter().chain(&status.pr_url) {
            page.wrap(PLAIN, &indented(line));
        }
    }
}

fn heading_with_count(heading: &str, items: &[AgendaItem]) -> String {
    if items.len() > SHORT_LIST_LIMIT {
        format!("{heading} ({})", items.len())
    } else {
        heading.to_owned()
    }
}

/// Returns an alternative to the job's suggested command, if there is a likely one.
fn alternative_command(status: &Status) -> Option<String> {
    let id = &status.id;
    match status.reason {
        Some(BlockReason::Approval | BlockReason::Plan) => {
            Some(format!("or read it first: git agent review {id}"))
        }
        Some(BlockReason::NoChange) => {
            Some(format!("or if no change is needed: git agent drop {id}"))
        }
        None if landed_while_blocked(status).is_some() => {
            Some(format!("or undo it: git agent revert {id}"))
        }
        None if status.reverted => Some(format!(
            "or, as it is reverted, land it again: git agent merge {id}"
        )),
        _ => None,
    }
}

/// Returns one line of evidence for a job that has passed: its size, checks and review.
pub fn evidence(status: &Status, size: &str) -> String {
    let brief = &status.job.brief;
    let findings = format!(
        "{} from the review",
        count(brief.review_findings.len(), "finding")
    );
    let candidates = [
        (true, size),
        (status.verified, "checks pass"),
        (
            status.proved == Some(true),
            "its tests fail without its code",
        ),
        (
            status.proved == Some(false),
            "its tests pass without its code",
        ),
        (status.is_reviewed, "reviewed"),
        (!brief.review_findings.is_empty(), &findings),
        (
            !brief.refused_tools.is_empty(),
            "its agent was refused a tool",
        ),
    ];
    let parts: Vec<_> = candidates
        .into_iter()
        .filter(|(applies, _)| *applies)
        .map(|(_, part)| part)
        .collect();
    parts.join("; ")
}

/// Shortens a long text to its first two and last three lines, where a question or the cause of a
/// failure tends to be.
pub fn abridged(detail: &str, id: &JobId) -> String {
    let mut lines: Vec<_> = detail.lines().map(|line| text::head(line, 300)).collect();
    if lines.len() > 6 {
        let hidden = lines.len() - 5;
        lines.splice(
            2..2 + hidden,
            [format!("… {hidden} more lines: git agent show {id}")],
        );
    }
    lines.join("\n")
}

fn write_command(page: &mut Page, command: &str) {
    page.put(CYAN, &indented(command)).line("");
}

/// Returns what blocked a job that has since got into its base by plain git, if its checks or its
/// review had failed.
fn landed_while_blocked(status: &Status) -> Option<&Block> {
    let was_merged_by_us = status
        .job
        .landing
        .last()
        .is_some_and(|landed| landed.onto.is_some());
    if !status.state.has_landed() || was_merged_by_us || status.reverted {
        return None;
    }
    let has_failed =
        |block: &&Block| matches!(block.reason, BlockReason::Checks | BlockReason::Review);
    status.job.progress.blocked().filter(has_failed)
}
