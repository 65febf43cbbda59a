//! Jobs in a table, and one job in full.

use anstyle::Style;

use super::{CYAN, DIM, GREEN, PLAIN, Page, RED, Table, YELLOW, clock, count, indented};
use crate::error::Result;
use crate::git::Base;
use crate::job::{Finding, JobId, Project, Reason};
use crate::schedule::Skip;
use crate::status::{State, Status};
use crate::workspace::Parting;
use crate::{openspec, text};

pub(super) fn state(status: &Status) -> (Style, String) {
    let style = match status.state {
        State::Ready => GREEN,
        State::Blocked => RED,
        State::Interrupted => YELLOW,
        State::Running | State::Queued => CYAN,
        State::Open => PLAIN,
        State::Merged | State::Archived | State::Dropped => DIM,
    };
    (
        style,
        status.reason.map_or(status.state.to_string(), |reason| {
            format!("{}: {reason}", status.state)
        }),
    )
}

pub(super) fn stage(status: &Status) -> String {
    status
        .stage
        .zip(status.round)
        .map(|(stage, round)| format!("{stage}, round {round}"))
        .unwrap_or_default()
}

pub(super) fn conflicts(status: &Status) -> String {
    let base = Some(status.base.clone()).filter(|_| status.conflicts_with_base == Some(true));
    text::listed(
        base.into_iter()
            .chain(status.conflicts.iter().map(ToString::to_string)),
    )
}

pub(super) fn tasks(status: &Status) -> String {
    status
        .tasks
        .map(|tasks| format!("{}/{}", tasks.done, tasks.total))
        .unwrap_or_default()
}

pub(super) fn cost(usd: Option<f64>) -> String {
    usd.map(|usd| format!("${usd:.2}")).unwrap_or_default()
}

/// What else a person should know about a job at a glance.
fn remarks(status: &Status) -> Vec<&'static str> {
    let live = status.job.end.is_none();
    let remarks = [
        (live && status.path.is_none(), "no worktree"),
        (status.on_branch == Some(false), "off its branch"),
        (live && status.tip.is_none(), "branch deleted"),
        (status.dirty == Some(true), "dirty"),
        (
            status.state == State::Ready && !status.verified,
            "unchecked",
        ),
        (live && status.pushed, "pushed"),
    ];
    remarks
        .into_iter()
        .filter_map(|(holds, remark)| holds.then_some(remark))
        .collect()
}

/// A line for each conflict, with its files.
pub(super) fn conflict_lines(status: &Status) -> Vec<String> {
    let base = Some((status.base.clone(), &status.base_conflict_files))
        .filter(|_| status.conflicts_with_base == Some(true));
    let others = status
        .conflict_files
        .iter()
        .map(|(id, files)| (id.to_string(), files));
    base.into_iter()
        .chain(others)
        .map(|(name, files)| format!("conflicts with {name} in {}", text::listed(files)))
        .collect()
}

pub fn list(statuses: &[Status]) -> Page {
    let mut table = Table::new(&[
        "JOB",
        "STATE",
        "COMMITS",
        "TASKS",
        "COST",
        "NOTES",
        "CONFLICTS",
        "TASK",
    ]);
    for status in statuses {
        let commits = [("+", status.ahead), ("-", status.behind)]
            .map(|(sign, number)| Some(format!("{sign}{}", number.filter(|it| *it > 0)?)));
        let stage = stage(status);
        let notes = text::listed(
            Some(&*stage)
                .filter(|it| !it.is_empty())
                .into_iter()
                .chain(remarks(status)),
        );
        let files: std::collections::BTreeSet<_> = status
            .conflict_files
            .values()
            .flatten()
            .chain(&status.base_conflict_files)
            .collect();
        let conflicts = if files.is_empty() {
            conflicts(status)
        } else {
            format!("{} ({})", conflicts(status), text::listed(files))
        };
        table.styled_row([
            (PLAIN, status.id.to_string()),
            state(status),
            (
                PLAIN,
                commits.into_iter().flatten().collect::<Vec<_>>().join(" "),
            ),
            (PLAIN, tasks(status)),
            (PLAIN, cost(status.cost_usd)),
            (YELLOW, notes),
            (RED, conflicts),
            (PLAIN, status.title.clone().unwrap_or_default()),
        ]);
    }
    let mut page = Page::new();
    table.write(&mut page);
    page
}

pub fn show(project: &Project, status: &Status) -> Page {
    let (mut page, job, (style, word)) = (Page::new(), &status.job, state(status));
    let stage = Some(stage(status)).filter(|it| !it.is_empty());
    let notes = text::listed(stage.as_deref().into_iter().chain(remarks(status)));
    page.put(YELLOW, &format!("job {}", job.id)).line("");
    page.put(PLAIN, "State:     ")
        .put(style, &word)
        .line(if notes.is_empty() {
            notes
        } else {
            format!(" ({notes})")
        });
    let distance = status
        .ahead
        .zip(status.behind)
        .filter(|_| job.end.is_none());
    let fields = [
        ("Branch", Some(status.branch.clone())),
        (
            "Base",
            Some(distance.map_or(status.base.clone(), |(ahead, behind)| {
                format!("{} ({ahead} ahead, {behind} behind)", status.base)
            })),
        ),
        (
            "Worktree",
            status.path.as_ref().map(|path| path.display().to_string()),
        ),
        (
            "Ports",
            job.end
                .is_none()
                .then(|| format!("{}-{}", job.port, job.port + 9)),
        ),
        ("After", Some(text::listed(&status.after))),
        ("Tasks", Some(tasks(status))),
        ("Cost", Some(cost(status.cost_usd))),
        (
            "Saved as",
            project
                .repo
                .find_ref(&job.saved_ref())
                .ok()
                .flatten()
                .filter(|_| job.end.is_some())
                .map(|_| job.saved_ref()),
        ),
        (
            "Records",
            Some(project.store.dir_of(job).display().to_string()),
        ),
    ];
    for (name, value) in fields
        .into_iter()
        .filter_map(|(name, value)| Some((name, value.filter(|it| !it.is_empty())?)))
    {
        page.line(format!("{:<11}{value}", format!("{name}:")));
    }
    let mut section = |heading: &str, body: Option<String>| {
        if let Some(body) = body.filter(|body| !body.is_empty()) {
            page.heading(heading);
            page.line(indented(&body));
        }
    };
    section(
        "OpenSpec change",
        job.brief
            .openspec
            .then(|| openspec::folder(&job.id).display().to_string()),
    );
    section("Task", job.brief.task.clone());
    for follow_up in &job.brief.follow_ups {
        section("Question", follow_up.question.clone());
        section(
            if follow_up.question.is_some() {
                "Answer"
            } else {
                "Follow-up"
            },
            Some(follow_up.text.clone()),
        );
    }
    let findings = Some(
        job.brief
            .findings
            .iter()
            .map(Finding::to_string)
            .collect::<Vec<_>>()
            .join("\n"),
    );
    section(
        if status.reason == Some(Reason::Question) {
            "Question"
        } else {
            "Blocked"
        },
        status.detail.clone(),
    );
    section(
        "Findings",
        findings.filter(|findings| status.detail.as_ref() != Some(findings)),
    );
    section("Review", job.brief.review.clone());
    section("Handoff", job.brief.handoff.clone());
    section("Conflicts", Some(conflict_lines(status).join("\n")));
    if !job.runs.is_empty() {
        page.line("");
        runs(status).write(&mut page);
    }
    page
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
    for (at, run) in status.job.runs.iter().enumerate() {
        let took = run.ended.map(|ended| {
            jiff::SignedDuration::from_secs(ended.duration_since(run.started).as_secs())
        });
        let usage = Some(run.usage).filter(|usage| usage.input_tokens + usage.output_tokens > 0);
        table.row([
            (at + 1).to_string(),
            clock(run.started),
            took.map(|took| format!("{took:#}")).unwrap_or_default(),
            run.agent.clone().unwrap_or_default(),
            run.rounds.to_string(),
            usage
                .map(|usage| format!("{}/{}", usage.input_tokens, usage.output_tokens))
                .unwrap_or_default(),
            cost(run.usage.cost_usd),
            run.outcome.clone().unwrap_or(status.state.to_string()),
        ]);
    }
    table
}

/// The command that gets a blocked or interrupted job going again.
pub fn way_forward(status: &Status) -> String {
    let id = &status.id;
    match status.reason {
        _ if status.path.is_none() => format!("git agent restore {id}"),
        _ if !status.dropped_dependencies.is_empty() => {
            format!("git agent restore {}", status.dropped_dependencies[0])
        }
        Some(Reason::Question) => format!("git agent run {id} -m '<answer>'"),
        Some(Reason::NoChange) => format!("git agent run {id} -m '<what is missing>'"),
        Some(Reason::Dependency) => "git agent run --all".to_owned(),
        _ if !status.job.brief.has_task() => format!("git agent run {id} --from checks"),
        _ => format!("git agent run {id}"),
    }
}

pub fn skipped(id: &JobId, why: Skip) {
    let why = match why {
        Skip::InUse => "someone is working in it",
        Skip::Edited => "it has uncommitted edits that no run made",
        Skip::OffBranch => "its worktree is not on its branch",
        Skip::NoWorktree => "it has no worktree",
    };
    super::warn(format!("skipping '{id}': {why}"));
}

/// How a run has left its jobs, and what to type next.
pub fn summary(statuses: &[Status]) -> Result<()> {
    let mut table = Table::new(&["JOB", "STATE", "ROUNDS", "COST", "NOTES"]);
    for status in statuses {
        let run = status.job.runs.last();
        let note = status.detail.as_deref().map_or_else(
            || remarks(status).join(", "),
            |detail| text::title(detail, 200),
        );
        table.styled_row([
            (PLAIN, status.id.to_string()),
            state(status),
            (
                PLAIN,
                run.map(|run| run.rounds.to_string()).unwrap_or_default(),
            ),
            (PLAIN, cost(run.and_then(|run| run.usage.cost_usd))),
            (PLAIN, note),
        ]);
    }
    let mut page = Page::new();
    table.write(&mut page);
    if !super::is_quiet() {
        page.print()?;
    }
    match statuses {
        _ if statuses.iter().all(|status| status.state.has_landed()) => {}
        [one] if one.state == State::Ready => super::suggest(format!(
            "read it with 'git agent diff {0}', and land it with 'git agent {1} {0}'",
            one.id,
            landing_verb(one)
        )),
        [one] => super::suggest(format!(
            "'git agent show {}' says more; to go on: {}",
            one.id,
            way_forward(one)
        )),
        _ => super::suggest("'git agent next' says what to do with each"),
    }
    Ok(())
}

/// A base on a remote is most likely one that takes only pull requests.
pub(super) fn landing_verb(status: &Status) -> &'static str {
    if matches!(status.job.base, Base::Remote { .. }) {
        "push --pr"
    } else {
        "merge"
    }
}

pub fn dropped(project: &Project, parting: &Parting) {
    let (job, repo) = (&parting.job, &project.repo);
    let tip = job
        .end
        .as_ref()
        .and_then(|end| end.tip.as_ref())
        .filter(|tip| **tip != job.start);
    let ahead = tip
        .and_then(|tip| {
            repo.commits_ahead(tip, &job.base.tip(repo).ok().flatten()?)
                .ok()
        })
        .unwrap_or(0);
    let parts = [
        (ahead > 0).then(|| count(ahead as usize, "commit")),
        parting
            .uncommitted
            .then(|| "uncommitted changes".to_owned()),
    ];
    let saved: Vec<_> = parts.into_iter().flatten().collect();
    let saved = if saved.is_empty() {
        "its worktree".to_owned()
    } else {
        format!("its worktree, with {}", saved.join(" and "))
    };
    super::done(format!(
        "Dropped {0}. Saved {saved}: 'git agent restore {0}' brings it back.",
        job.id
    ));
}
