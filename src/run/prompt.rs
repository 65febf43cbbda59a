//! Prompts: the text files in `prompts/`, with their `{blanks}` filled in.

use std::fmt::Write;
use std::io::Read;

use crate::error::Result;
use crate::git::{Oid, git};
use crate::job::{Job, Project, Stage};
use crate::memory::Memory;
use crate::openspec;
use crate::stage::{OUTBOX, Site};
use crate::text::{self, KIB};

const FINDINGS_LIMIT: usize = 64 * KIB;
const MEMORY_LIMIT: usize = 16 * KIB;
const DIFF_LIMIT: usize = 128 * KIB;

/// `change` is the merge base and the commit that a review or verify agent is to judge.
pub fn write(site: &Site, job: &Job, stage: Stage, change: Option<(&Oid, &Oid)>) -> Result<String> {
    let template = match stage {
        Stage::Review => include_str!("prompts/review.md"),
        Stage::Verify => include_str!("prompts/verify.md"),
        _ => include_str!("prompts/code.md"),
    };
    let commands: Vec<_> = site
        .settings
        .checks
        .get()?
        .iter()
        .map(|check| format!("`{}`", check.run))
        .collect();
    let checks = match (commands.is_empty(), stage) {
        (true, Stage::Code) => "No checks are set up, so test your work yourself.".to_owned(),
        (true, _) => "No checks are set up, so nothing has tested it yet.".to_owned(),
        (false, Stage::Code) => {
            format!(
                "These checks must pass, so run them before you finish: {}.",
                commands.join(", ")
            )
        }
        (false, _) => format!("These checks have passed: {}.", commands.join(", ")),
    };
    let findings: Vec<_> = job
        .brief
        .findings
        .iter()
        .map(|it| format!("- {}", it.to_string().replace('\n', "\n  ")))
        .collect();
    let blanks = [
        ("id", job.id.to_string()),
        ("branch", job.id.branch()),
        ("base", job.base.to_string()),
        ("worktree", site.root().display().to_string()),
        ("outbox", site.root().join(OUTBOX).display().to_string()),
        ("port", job.port.to_string()),
        ("checks", checks),
        ("task", task(job)),
        (
            "handoff",
            section(
                "Notes from the last agent on this job",
                job.brief.handoff.as_deref().unwrap_or_default(),
            ),
        ),
        (
            "findings",
            section(
                "What to fix first",
                &text::head(&findings.join("\n"), FINDINGS_LIMIT),
            ),
        ),
        ("memory", memory(site.project)),
        (
            "change",
            change
                .map(|(fork, commit)| diff(site, fork, commit))
                .transpose()?
                .unwrap_or_default(),
        ),
    ];
    Ok(fill(
        &template.replace("{verdict}\n", include_str!("prompts/verdict.md")),
        &blanks,
    ))
}

/// In one pass, so that braces in what people and agents wrote stay as they are.
fn fill(template: &str, blanks: &[(&str, String)]) -> String {
    let mut parts = template.split('{');
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |filled, part| {
        let blank = part
            .split_once('}')
            .and_then(|(name, rest)| Some((&blanks.iter().find(|it| it.0 == name)?.1, rest)));
        let (value, rest) = blank.map_or(("{", part), |(value, rest)| (value.as_str(), rest));
        filled + value + rest
    })
}

fn section(heading: &str, body: &str) -> String {
    if body.trim().is_empty() {
        String::new()
    } else {
        format!("# {heading}\n\n{}\n\n", body.trim_end())
    }
}

/// The task with everything that the user has added since.
pub fn task(job: &Job) -> String {
    let mut task = String::new();
    if job.brief.openspec {
        let folder = openspec::folder(&job.id);
        let _ = write!(
            task,
            "Implement the OpenSpec change in {}/. Read proposal.md, then design.md and specs/ if they are there. \
             Work through tasks.md, and tick each task (`- [x]`) when it is done. Do not archive the change.\n\n",
            folder.display()
        );
    }
    task.extend(job.brief.task.as_deref());
    let mut whole = section(
        "The task",
        if task.is_empty() {
            "None was written down. Go by the commit messages."
        } else {
            &task
        },
    );
    for follow_up in &job.brief.follow_ups {
        whole += &section(
            "A question that was asked",
            follow_up.question.as_deref().unwrap_or_default(),
        );
        whole += &section(
            if follow_up.question.is_some() {
                "The answer"
            } else {
                "A follow-up to the task"
            },
            &follow_up.text,
        );
    }
    whole
}

fn memory(project: &Project) -> String {
    let notes = Memory(&project.store).list();
    let mut index = String::new();
    for (at, note) in notes.iter().enumerate() {
        if index.len() > MEMORY_LIMIT {
            let _ = writeln!(
                index,
                "- and {} more, which `git agent memory list` shows",
                notes.len() - at
            );
            break;
        }
        let _ = writeln!(index, "- {} `{}`: {}", note.kind, note.name, note.title);
    }
    if !index.is_empty() {
        let state = project.store.path("");
        let _ = write!(
            index,
            "\nRead those that bear on your work: memory/<name>.md or findings/<name>.md in {}",
            state.display()
        );
    }
    section("What other jobs have learned", &index)
}

fn diff(site: &Site, fork: &Oid, commit: &Oid) -> Result<String> {
    let mut patch = Vec::new();
    let command = git!(
        site.worktree,
        "diff-tree",
        "--patch",
        "--stat",
        "--find-renames",
        fork,
        commit
    );
    let mut stream = command.stream()?;
    stream
        .by_ref()
        .take(DIFF_LIMIT as u64)
        .read_to_end(&mut patch)?;
    let cut = std::io::copy(&mut stream, &mut std::io::sink())? > 0;
    let rest = if cut {
        "It is too long to give in full here, so run that command for the rest."
    } else {
        "Here it is."
    };
    let patch = String::from_utf8_lossy(&patch).replace('\n', "\n    ");
    Ok(section(
        "The change",
        &format!("The whole change is `git diff {fork} {commit}`. {rest}\n\n    {patch}"),
    ))
}
