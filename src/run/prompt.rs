//! Prompts: the text files in `prompts/`, with their `{blanks}` filled in.

use std::io::Read;

use crate::config::FlagName;
use crate::error::Result;
use crate::gate::{self, Exam};
use crate::git::{Oid, git};
use crate::job::{Finding, Flag, Job, Project, Stage};
use crate::stage::{OUTBOX, StageContext};
use crate::text::{self, KIB};
use crate::{memory, openspec};

const FINDINGS_LIMIT: usize = 64 * KIB;
const MEMORY_LIMIT: usize = 16 * KIB;
const DIFF_LIMIT: usize = 128 * KIB;

/// What a review or a verify agent is to judge.
pub(super) struct Change {
    pub fork: Oid,
    pub commit: Oid,
}

pub(super) fn write(
    context: &StageContext,
    job: &Job,
    stage: Stage,
    change: Option<&Change>,
) -> Result<String> {
    let template = match stage {
        Stage::Review => include_str!("prompts/review.md"),
        Stage::Verify => include_str!("prompts/verify.md"),
        _ => include_str!("prompts/code.md"),
    };
    let template = template.replace("{verdict}\n", include_str!("prompts/verdict.md"));
    let change = match change {
        Some(change) => diff(context, change)?,
        None => String::new(),
    };
    let handoff = job.brief.handoff.as_deref().unwrap_or_default();
    let blanks = [
        ("id", job.id.to_string()),
        ("branch", job.id.branch()),
        ("base", job.base.to_string()),
        ("worktree", context.root().display().to_string()),
        ("outbox", context.root().join(OUTBOX).display().to_string()),
        ("port", job.port.to_string()),
        ("checks", checks(context, job, stage)?),
        ("flags", flags(job)),
        ("task", task(job)),
        (
            "handoff",
            section("Notes from the last agent on this job", handoff),
        ),
        ("findings", findings(job)),
        ("memory", memory_index(context.project)?),
        ("change", change),
    ];
    Ok(fill(&template, &blanks))
}

/// In one pass, so that braces in what people and agents wrote stay as they are.
fn fill(template: &str, blanks: &[(&str, String)]) -> String {
    let mut parts = template.split('{');
    let mut filled = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        if let Some((name, rest)) = part.split_once('}')
            && let Some((_, value)) = blanks.iter().find(|(blank, _)| *blank == name)
        {
            filled += value;
            filled += rest;
        } else {
            filled.push('{');
            filled += part;
        }
    }
    filled
}

fn section(heading: &str, body: &str) -> String {
    if body.trim().is_empty() {
        return String::new();
    }
    format!("# {heading}\n\n{}\n\n", body.trim_end())
}

/// The task with everything that the user has added since.
pub fn task(job: &Job) -> String {
    let mut task = String::new();
    if job.brief.openspec {
        task += &format!(
            "Implement the OpenSpec change in {}/. Read proposal.md, then design.md and specs/ if \
             they are there. Work through tasks.md, and tick each task (`- [x]`) when it is done. \
             Do not archive the change.\n\n",
            openspec::folder(&job.id).display()
        );
    }
    task += job.brief.task.as_deref().unwrap_or_default();
    if task.is_empty() {
        task += "None was written down. Go by the commit messages.";
    }
    let mut sections = section("The task", &task);
    for follow_up in &job.brief.follow_ups {
        if let Some(question) = &follow_up.question {
            sections += &section("A question that was asked", question);
            sections += &section("The answer", &follow_up.text);
        } else {
            sections += &section("A follow-up to the task", &follow_up.text);
        }
    }
    sections
}

fn checks(context: &StageContext, job: &Job, stage: Stage) -> Result<String> {
    let checks = Exam::of_jobs(&context.settings, [job]).checks()?;
    let commands: Vec<_> = checks
        .iter()
        .map(|check| format!("`{}`", check.run))
        .collect();
    let commands = commands.join(", ");
    Ok(match (stage, checks.as_slice()) {
        (Stage::Code, []) => "No checks are set up, so test your work yourself.".to_owned(),
        (Stage::Code, _) => {
            format!("These checks must pass, so run them before you finish: {commands}.")
        }
        (_, []) => "No checks are set up, so nothing has tested it yet.".to_owned(),
        (_, _) => format!("These checks have passed: {commands}."),
    })
}

/// The finding that asks the code agent about a flag.
pub(super) fn query(flag: &Flag) -> Finding {
    let how = match flag.name {
        FlagName::Secret | FlagName::Large => {
            "take it out of every commit of the branch, since a later commit that deletes it is not enough"
        }
        FlagName::Reverts => "bring back the base's change, and keep your own beside it",
        _ => "bring the tests back, and make the code pass them",
    };
    Finding::new(
        format!("flag '{}'", flag.name),
        format!(
            "{}\nIf that is a mistake, {how}. If the task calls for it, change nothing, and say why in handoff.md. A person will read that.",
            flag.detail
        ),
    )
}

fn flags(job: &Job) -> String {
    let mut list = String::new();
    for flag in job
        .state()
        .assessment()
        .iter()
        .flat_map(|assessment| &assessment.flags)
    {
        list += &format!("- {}: {}\n", flag.name, flag.detail.replace('\n', "\n  "));
    }
    if !list.is_empty() {
        list += "\nThese are facts that git and the checks have found. Judge each against the task, and say in your summary whether the task calls for it. Ask for rework where it does not.";
        if let Some(handoff) = &job.brief.handoff {
            list += &format!(
                "\n\nThe coding agent's own notes say:\n\n    {}",
                handoff.replace('\n', "\n    ")
            );
        }
    }
    section("Flags", &list)
}

fn findings(job: &Job) -> String {
    let mut list = String::new();
    for finding in job.state().findings() {
        list += &format!("- {}\n", finding.to_string().replace('\n', "\n  "));
    }
    section("What to fix first", &text::head(&list, FINDINGS_LIMIT))
}

fn memory_index(project: &Project) -> Result<String> {
    let notes = memory::list(project)?;
    if notes.is_empty() {
        return Ok(String::new());
    }
    let mut index = String::new();
    for (listed, note) in notes.iter().enumerate() {
        if index.len() > MEMORY_LIMIT {
            let rest = notes.len() - listed;
            index += &format!("- and {rest} more, which `git agent memory list` shows\n");
            break;
        }
        index += &format!("- {} `{}`: {}\n", note.kind, note.name, note.title);
    }
    index += &format!(
        "\nRead those that bear on your work: memory/<name>.md or findings/<name>.md in {}",
        project.store.path("").display()
    );
    Ok(section("What other jobs have learned", &index))
}

fn diff(context: &StageContext, change: &Change) -> Result<String> {
    let Change { fork, commit } = change;
    let mut stream = git!(
        context.worktree,
        "diff-tree",
        "--patch",
        "--stat",
        "--find-renames"
    )
    .args([fork, commit])
    .stream()?;
    let mut patch = Vec::new();
    stream
        .by_ref()
        .take(DIFF_LIMIT as u64)
        .read_to_end(&mut patch)?;
    let left_out = std::io::copy(&mut stream, &mut std::io::sink())?;
    let remark = if left_out > 0 {
        "It is too long to give in full here, so run that command for the rest."
    } else {
        "Here it is."
    };
    let patch = gate::redact(&String::from_utf8_lossy(&patch)).replace('\n', "\n    ");
    let body = format!("The whole change is `git diff {fork} {commit}`. {remark}\n\n    {patch}");
    Ok(section("The change", &body))
}
