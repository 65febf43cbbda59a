//! Building agents' prompts from the templates in `prompts/`, by filling in their `{placeholders}`.

use std::io::Read;

use crate::checks::CheckSuite;
use crate::config::FlagName;
use crate::error::Result;
use crate::flags::CredentialScanner;
use crate::git::{Oid, git};
use crate::history::{HistoryReader, OwnChange};
use crate::job::{Circumstance, Finding, FindingSource, Flag, Job, Stage, Step};
use crate::stage::{OUTBOX, StageContext};
use crate::store::{Presence, Project};
use crate::text::{self, KIB};

/// The labels that stand for the attempts in the judge's prompt.
pub const ATTEMPT_LETTERS: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";
const FINDINGS_LIMIT: usize = 64 * KIB;
const COMMITS_LIMIT: usize = 16 * KIB;
const RUNNING_JOBS_LIMIT: usize = 12;
const MEMORY_LIMIT: usize = 16 * KIB;
const DIFF_LIMIT: usize = 128 * KIB;

/// Returns the prompt for a stage. `changes` are the changes that a review, verify or judge agent
/// is shown.
pub(super) fn render(
    context: &StageContext,
    job: &Job,
    stage: Stage,
    changes: &[OwnChange],
) -> Result<String> {
    let template = match stage {
        Stage::Review => include_str!("prompts/review.md"),
        Stage::Verify => include_str!("prompts/verify.md"),
        Stage::Plan => include_str!("prompts/plan.md"),
        Stage::Judge => include_str!("prompts/judge.md"),
        _ => include_str!("prompts/code.md"),
    };
    let template = template.replace("{verdict}\n", include_str!("prompts/verdict.md"));
    let mut change = String::new();
    for (letter, one) in ATTEMPT_LETTERS.chars().zip(changes) {
        change += &if stage == Stage::Judge {
            // Diff trees, not commits, so that the judge sees no author and no commit message.
            let [from, to] = [
                context.project.repo.tree_of(&one.upstream)?,
                context.project.repo.tree_of(&one.tip)?,
            ];
            section(
                &format!("Attempt {letter}"),
                &diff(context, &from, &to, DIFF_LIMIT / changes.len())?,
            )
        } else {
            section(
                "The change",
                &diff(context, &one.upstream, &one.tip, DIFF_LIMIT)?,
            )
        };
    }
    let handoff = job.brief.handoff.as_deref().unwrap_or_default();
    let mut blanks = [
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
        ("summary", summary_so_far(job)),
        ("findings", findings(context, job)),
        ("commits", commits(context.project, job, stage)?),
        ("earlier", earlier_findings(job)),
        ("neighbours", other_running_jobs(context.project, job)?),
        ("memory", memory_index(context.project)?),
        ("change", change),
        (
            "plan",
            section(
                "The plan so far",
                &text::indented(job.brief.plan.as_deref().unwrap_or_default()),
            ),
        ),
    ];
    // The prompt is sent to the model's provider, so credentials are redacted from everything
    // but the user's own text and the paths that the agent needs.
    let scanner = CredentialScanner::new(context.project, &context.settings, &job.base)?;
    for (_, value) in blanks
        .iter_mut()
        .filter(|(name, _)| !["task", "checks", "worktree", "outbox"].contains(name))
    {
        *value = scanner.redact(value);
    }
    Ok(fill(&template, &blanks))
}

/// Replaces each `{name}` in the template with its value. This is done in one pass, so braces
/// inside the values are left alone.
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

/// Returns the prompt's sections for the job's task, its goal and all of its follow-ups.
pub fn task(job: &Job) -> String {
    let mut task = String::new();
    if job.brief.openspec {
        task += &format!(
            "Implement the OpenSpec change in {}/. Read proposal.md, then design.md and specs/ if \
             they are there. Work through {}, and tick each task (`- [x]`) when it is done. \
             Do not archive the change.\n\n",
            job.openspec_change().folder().display(),
            job.openspec_change().tasks_pattern()
        );
    }
    task += job.brief.task.as_deref().unwrap_or_default();
    if task.is_empty() {
        task += "None was written down. Go by the commit messages.";
    }
    let mut sections = section("The task", &task);
    if let Some(goal) = &job.brief.goal {
        sections += &section(
            "The goal that it is part of",
            &format!(
                "Other jobs do the rest of this, so do only your own task.\n\n{}",
                text::indented(goal)
            ),
        );
    }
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
    let checks = CheckSuite::of_jobs(&context.settings, [job]).checks()?;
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
        (Stage::Plan, []) => "The project has no checks of its own.".to_owned(),
        (Stage::Plan, _) => {
            format!("Each job must pass these in any case, so do not repeat them: {commands}.")
        }
        (_, []) => "No checks are set up, so nothing has tested it yet.".to_owned(),
        (_, _) => format!("These checks have passed: {commands}."),
    })
}

/// Returns the finding that asks the code agent to fix or explain a flag.
pub(super) fn flag_finding(flag: &Flag) -> Finding {
    let how = match flag.name {
        FlagName::Secret | FlagName::Large => {
            "take it out of every commit of the branch, since a later commit that deletes it is \
             not enough"
        }
        FlagName::Reverts => "bring back the base's change, and keep your own beside it",
        FlagName::Shortcut => "do the work properly, so that it is right for any input",
        FlagName::Untested => {
            "give it a test that asserts the new behaviour, and fails without your change"
        }
        _ => "bring the tests back, and make the code pass them",
    };
    Finding::new(
        FindingSource::Flag(flag.name),
        format!(
            "{}\nIf that is a mistake, {how}. If the task calls for it, change nothing, and say \
             why in handoff.md. A person will read that.",
            flag.detail
        ),
    )
}

fn flags(job: &Job) -> String {
    let mut list = String::new();
    for flag in job.evidence.flags() {
        list += &format!("- {}: {}\n", flag.name, flag.detail.replace('\n', "\n  "));
    }
    if !list.is_empty() {
        list += "\nThese are facts that git and the checks have found. Judge each against the \
            task, and say in your summary whether the task calls for it. Ask for rework where it \
            does not.";
        if let Some(handoff) = &job.brief.handoff {
            list += &format!(
                "\n\nThe coding agent's own notes say:\n\n    {}",
                handoff.replace('\n', "\n    ")
            );
        }
    }
    section("Flags", &list)
}

fn summary_so_far(job: &Job) -> String {
    let Some(summary) = &job.brief.summary else {
        return String::new();
    };
    section(
        "The summary so far",
        &format!(
            "Your summary or last message replaces this, so keep in it what still holds.\n\n{}",
            text::indented(summary)
        ),
    )
}

fn findings(context: &StageContext, job: &Job) -> String {
    let findings = job.progress.findings();
    let mut list = bullets(findings);
    if findings.iter().any(|finding| finding.check().is_some()) {
        let log = if findings
            .iter()
            .any(|finding| matches!(finding.circumstance, Some(Circumstance::MergedWith(_))))
        {
            context.project.store.path("landing/log")
        } else {
            context.records_dir.join("log")
        };
        list += &format!(
            "\nThat is only the end of what a check printed. The whole of it is at the end of {}",
            log.display()
        );
    }
    section("What to fix first", &list)
}

fn bullets(findings: &[Finding]) -> String {
    let lines: Vec<_> = findings
        .iter()
        .map(|finding| format!("- {}\n", finding.to_string().replace('\n', "\n  ")))
        .collect();
    text::head(&lines.concat(), FINDINGS_LIMIT)
}

fn earlier_findings(job: &Job) -> String {
    let mut earlier = job.brief.earlier_findings.clone();
    earlier.retain(|finding| {
        !job.progress.findings().contains(finding) || job.progress.step() != Some(&Step::Code)
    });
    section("What earlier reviews found", &bullets(&earlier))
}

/// Lists the job's own commits. The code stage gets only their subjects. Other stages get the whole
/// messages, which give the reasons for the changes.
fn commits(project: &Project, job: &Job, stage: Stage) -> Result<String> {
    let own =
        HistoryReader::new(project).own_change(job, &job.require_last_commit(&project.repo)?)?;
    let mut list = String::new();
    for commit in project.repo.log(&own.tip, &own.upstream_commits, &[])? {
        let words = if stage == Stage::Code {
            commit.subject
        } else {
            commit.message
        };
        list += &format!("- {} {}\n", commit.id.short(), words.replace('\n', "\n  "));
    }
    Ok(section(
        "The job's commits so far",
        &text::tail(&list, COMMITS_LIMIT),
    ))
}

/// Lists the other jobs that are running, leaving out other attempts at the same job.
fn other_running_jobs(project: &Project, job: &Job) -> Result<String> {
    let mut list = String::new();
    let mut count = 0;
    for id in project.store.live_ids()? {
        // Another job's unreadable record is skipped, so that it can't fail this job.
        if id != job.id
            && count < RUNNING_JOBS_LIMIT
            && Presence::Running.is_present(&project.store, &id)?
            && let Ok(Some(other)) = project.store.live(&id)
            && other.family_key() != job.family_key()
        {
            list += &format!("- `{id}`: {}\n", other.title());
            count += 1;
        }
    }
    if count > 0 {
        list +=
            "\nLeave their work to them, and keep your own change narrow, so that they all merge.";
    }
    Ok(section("Jobs at work beside this one", &list))
}

fn memory_index(project: &Project) -> Result<String> {
    let notes = project.memory().list()?;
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

fn diff(context: &StageContext, fork: &Oid, commit: &Oid, limit: usize) -> Result<String> {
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
    stream.by_ref().take(limit as u64).read_to_end(&mut patch)?;
    let left_out = std::io::copy(&mut stream, &mut std::io::sink())?;
    let remark = if left_out > 0 {
        "It is too long to give in full here, so run that command for the rest."
    } else {
        "Here it is."
    };
    let patch = String::from_utf8_lossy(&patch).replace('\n', "\n    ");
    Ok(format!(
        "The whole change is `git diff {fork} {commit}`. {remark}\n\n    {patch}"
    ))
}
