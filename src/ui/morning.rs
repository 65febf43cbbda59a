//! `next`: what is ready, what needs a person, and the command for each.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{CYAN, PLAIN, Page, indented, jobs};
use crate::job::JobId;
use crate::memory::Note;
use crate::status::{self, State, Status};
use crate::text;

#[derive(Serialize)]
pub struct Report<'a> {
    version: u32,
    /// The jobs to land now, in order.
    order: Vec<&'a JobId>,
    ready: Vec<Item<'a>>,
    /// Ready, but in conflict with the base or with one of `order`, or behind one that is.
    later: Vec<Item<'a>>,
    pushed: Vec<Item<'a>>,
    blocked: Vec<Item<'a>>,
    interrupted: Vec<Item<'a>>,
    active: Vec<Item<'a>>,
    open: Vec<Item<'a>>,
    landed: Vec<Item<'a>>,
    findings: Vec<Finding>,
    command: Option<String>,
}

#[derive(Serialize)]
struct Item<'a> {
    #[serde(flatten)]
    status: &'a Status,
    command: String,
}

#[derive(Serialize)]
struct Finding {
    #[serde(flatten)]
    note: Note,
    command: String,
}

impl<'a> Report<'a> {
    pub fn new(statuses: &'a [Status], findings: Vec<Note>) -> Self {
        let having = |states: &[State]| {
            statuses
                .iter()
                .filter(|it| states.contains(&it.state))
                .collect::<Vec<_>>()
        };
        let items = |jobs: Vec<&'a Status>, command: &dyn Fn(&Status) -> String| {
            jobs.into_iter()
                .map(|status| Item {
                    status,
                    command: command(status),
                })
                .collect()
        };
        let (now, later) = status::landing_order(statuses);
        let verb = jobs::landing_verb;
        let (pushed, now): (Vec<_>, Vec<_>) = now.into_iter().partition(|status| status.pushed);
        let catch_up = |status: &Status| match status.facts {
            None => "git agent doctor --fix".to_owned(),
            Some(_) if !status.dropped_dependencies.is_empty() || verb(status) != "merge" => {
                jobs::way_forward(status)
            }
            Some(_) => format!("git agent run {} --merge", status.id),
        };
        let mut by_verb: BTreeMap<_, Vec<_>> = BTreeMap::new();
        now.iter().for_each(|status| {
            by_verb
                .entry(verb(status))
                .or_default()
                .push(status.id.as_str())
        });
        let commands: Vec<_> = by_verb
            .iter()
            .map(|(verb, ids)| format!("git agent {verb} {}", ids.join(" ")))
            .collect();
        let start = |status: &Status| match status.ahead.is_some_and(|ahead| ahead > 0)
            || status.dirty == Some(true)
        {
            true if status.path.is_some() => format!("git agent run {} --from checks", status.id),
            false if status.path.is_some() && !status.job.brief.has_task() => {
                format!("git agent run {} -m '<task>'", status.id)
            }
            _ => jobs::way_forward(status),
        };
        let finding = |note: Note| Finding {
            command: format!("git agent memory show {}", note.name),
            note,
        };
        Self {
            version: 1,
            order: now.iter().map(|status| &status.id).collect(),
            command: (!commands.is_empty()).then(|| commands.join(" && ")),
            ready: items(now, &|status| {
                format!("git agent {} {}", verb(status), status.id)
            }),
            later: items(later, &catch_up),
            pushed: items(pushed, &|_| "git fetch && git agent gc".to_owned()),
            blocked: items(having(&[State::Blocked]), &jobs::way_forward),
            interrupted: items(having(&[State::Interrupted]), &jobs::way_forward),
            active: items(having(&[State::Running, State::Queued]), &|status| {
                format!("git agent logs -f {}", status.id)
            }),
            open: items(having(&[State::Open]), &start),
            landed: items(having(&[State::Merged, State::Archived]), &|_| {
                "git agent gc".to_owned()
            }),
            findings: findings.into_iter().map(finding).collect(),
        }
    }

    pub fn page(&self) -> Page {
        let mut page = Page::new();
        let sections = [
            ("Ready to land, in this order", &self.ready),
            ("Ready, but cannot land yet", &self.later),
            ("Pushed, and waiting to be merged", &self.pushed),
            ("Blocked", &self.blocked),
            ("Interrupted", &self.interrupted),
            ("At work", &self.active),
            ("Open", &self.open),
            ("Landed, and still in a worktree", &self.landed),
        ];
        let nothing =
            sections.iter().all(|(_, items)| items.is_empty()) && self.findings.is_empty();
        for (at, (heading, items)) in sections
            .into_iter()
            .enumerate()
            .filter(|(_, (_, items))| !items.is_empty())
        {
            page.heading(heading);
            for Item { status, command } in items {
                describe(&mut page, status, at == 0);
                if at > 0 {
                    page.put(CYAN, &indented(command)).line("");
                }
            }
            if let Some(command) = self.command.as_ref().filter(|_| at == 0) {
                page.put(CYAN, &indented(command)).line("");
            }
        }
        if !self.findings.is_empty() {
            page.heading("Open findings");
        }
        for Finding { note, command } in &self.findings {
            page.line(format!("  {}: {}", note.name, note.title));
            page.put(CYAN, &indented(command)).line("");
        }
        if nothing {
            page.line("Nothing needs you. Start a job with: git agent run <id> -m '<task>'");
        }
        page
    }
}

fn describe(page: &mut Page, status: &Status, lands_now: bool) {
    let (style, state) = jobs::state(status);
    page.put(PLAIN, &format!("  {}", status.id));
    if status.reason.is_some() {
        page.put(PLAIN, " (").put(style, &state).put(PLAIN, ")");
    } else if status.state == State::Ready && !status.verified {
        page.put(PLAIN, " (no checks ran)");
    }
    page.line(
        status
            .title
            .as_ref()
            .map(|title| format!(": {title}"))
            .unwrap_or_default(),
    );
    let detail = status
        .detail
        .iter()
        .flat_map(|detail| detail.lines().take(8))
        .map(|line| text::head(line, 300));
    let after = (status.state == State::Ready && !lands_now && !status.after.is_empty())
        .then(|| format!("comes after {}", text::listed(&status.after)));
    detail
        .chain(jobs::conflict_lines(status))
        .chain(after)
        .for_each(|line| page.line(indented(&line)));
}
