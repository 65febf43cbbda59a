//! Messages about the outcome of `merge`, `archive` and `push`, and the output of a dry run.

use super::ask::{YesNo, ask};
use super::output::print;
use super::{UserMessage, flags, indented};
use crate::cancel::Interrupted;
use crate::checks::LANDING_LOG_ID;
use crate::error::Result;
use crate::git::Oid;
use crate::job::{Finding, Job, JobId, LandingVerdict, PushOutcome};
use crate::land::{LandOptions, LandingResult};
use crate::ops::Preview;
use crate::{guard, text};

/// How many of a finding's last lines are shown.
const EVIDENCE_LINES: usize = 12;

/// Returns the message that says that the job has landed, or why it has not.
pub fn verdict(job: &Job, verdict: &LandingVerdict) -> UserMessage {
    verdict_on("merged", job, verdict)
}

pub fn verdicts(landings: &[LandingResult]) -> Vec<UserMessage> {
    landings
        .iter()
        .map(|landing| verdict(&landing.job, &landing.verdict))
        .collect()
}

/// Returns the message for a verdict. The first argument is the attempted action, "merged" or
/// "pushed", for a failure such as "fix-login: not pushed".
fn verdict_on(action: &str, job: &Job, verdict: &LandingVerdict) -> UserMessage {
    let id = &job.id;
    let why_not = match verdict {
        LandingVerdict::Landed { commit } => {
            return UserMessage::result(format!("{}.", merged(job, commit)));
        }
        LandingVerdict::LandedUnchecked { commit } => {
            return UserMessage::result(format!("{}, unchecked.", merged(job, commit)));
        }
        LandingVerdict::AlreadyLanded => return already_landed(job),
        LandingVerdict::WouldLand => return UserMessage::result(format!("Would merge {id}.")),
        LandingVerdict::Conflict(paths) => {
            UserMessage::failure(format!("it conflicts in {}", text::listed(paths)))
                .with_hint(fix_hint(job))
        }
        LandingVerdict::Failed(findings) => UserMessage::failure(format!(
            "the merged result fails\n{}",
            findings_excerpt(findings)
        ))
        .with_hint(fix_hint(job)),
        LandingVerdict::BaseBroken(findings) => base_broken(findings),
        LandingVerdict::FollowUpOpen => UserMessage::failure(
            "it has a follow-up that its agent has yet to finish",
        )
        .with_hint(format!(
            "'git agent run {id} --merge' gives the follow-up to the agent; --force lands the job \
             as it is"
        )),
        LandingVerdict::Held(holder, held) => flags::held(id, holder, held),
        LandingVerdict::WaitsForDependency(other) => {
            UserMessage::failure(format!("it comes after '{other}', which has not landed"))
                .with_hint(format!(
                    "land that job first; 'git agent show {other}' gives its state"
                ))
        }
        LandingVerdict::Rejected(why) | LandingVerdict::Refused(why) => UserMessage::error(why),
        LandingVerdict::Interrupted => UserMessage::failure(Interrupted),
    };
    why_not.about(format!("{id}: not {action}"))
}

fn landed_in(job: &Job) -> String {
    match job.landing.last() {
        Some(landed) => landed.branch.clone(),
        None => job.base.to_string(),
    }
}

fn merged(job: &Job, commit: &Oid) -> String {
    let verb = if job.landing.is_archived() {
        "Merged and archived"
    } else {
        "Merged"
    };
    let mut words = format!(
        "{verb} {} into {} as {}",
        job.id,
        landed_in(job),
        commit.short()
    );
    if let Some(original) = &job.reverts {
        words += &format!(", which undoes {}", original.id);
    }
    words
}

fn already_landed(job: &Job) -> UserMessage {
    let (id, branch) = (&job.id, landed_in(job));
    if job.landing.is_archived() {
        return UserMessage::result(format!("Archived {id}, which is already in {branch}."));
    }
    UserMessage::result(format!("{id} is already in {branch}."))
}

fn base_broken(findings: &[Finding]) -> UserMessage {
    let problem = "the base fails its checks by itself, so no job is to blame";
    UserMessage::failure(format!("{problem}\n{}", findings_excerpt(findings))).with_hint(format!(
        "fix the base first, or pass --no-checks; 'git agent logs {LANDING_LOG_ID}' has the whole output\n\
         if they pass in your checkout, {}",
        guard::GUARD_HINT
    ))
}

pub fn nothing_is_ready() {
    UserMessage::progress("No job is ready to land. 'git agent next' shows what needs you.")
        .print();
}

/// Asks one question about removing the worktrees and branches of all these jobs. Returns `true`
/// if there is no terminal to ask on, and `false` if there are no jobs.
pub fn ask_about_cleanup(ids: &[JobId]) -> bool {
    let question = format!("Remove the worktree and branch of {}?", text::listed(ids));
    !ids.is_empty() && ask(&question, YesNo::Yes) == YesNo::Yes
}

/// Prints what `merge --dry-run` would do with each job, and which checks would run.
pub fn print_preview(preview: &Preview, options: &LandOptions) -> Result<()> {
    if preview.jobs.is_empty() {
        nothing_is_ready();
    }
    for job in &preview.jobs {
        print(preview_line(job, options))?;
    }
    match preview.checks.as_deref() {
        None => Ok(()),
        Some([]) => print("No checks are set up"),
        Some(names) => print(format!(
            "The merged result must pass: {}",
            text::listed(names)
        )),
    }
}

fn preview_line(result: &LandingResult, options: &LandOptions) -> String {
    let id = &result.job.id;
    let target = result.base.branch().unwrap_or_default();
    let verb = if options.squash { "squash" } else { "merge" };
    let archive_suffix = if options.archive {
        ", and archive it"
    } else {
        ""
    };
    match &result.verdict {
        LandingVerdict::WouldLand => format!("Would {verb} {id} into {target}{archive_suffix}"),
        LandingVerdict::Conflict(paths) => {
            format!("Would skip {id}: it conflicts in {}", text::listed(paths))
        }
        LandingVerdict::WaitsForDependency(other) => {
            format!("Would skip {id}: it comes after '{other}', which has not landed")
        }
        LandingVerdict::Held(holder, _) => {
            format!("Would skip {id}: it needs 'git agent approve {holder}'")
        }
        LandingVerdict::Rejected(why) | LandingVerdict::Refused(why) => {
            format!("Would skip {id}: {why:#}")
        }
        LandingVerdict::FollowUpOpen => format!("Would skip {id}: it has an open follow-up"),
        LandingVerdict::Interrupted => format!("Would skip {id}: {Interrupted}"),
        _ => format!("Would mark {id} as already merged into {target}{archive_suffix}"),
    }
}

/// Prints the outcome of pushing a job, and the URL of its pull request if it has one.
pub fn print_push_outcome(job: &Job, push_result: &Result<PushOutcome>) {
    push_outcome(job, push_result).print();
    if let Ok(PushOutcome::Pushed {
        pull_request: Some(url),
        ..
    }) = push_result
    {
        // Ignore a closed pipe, so that the outcomes of the other jobs are still reported.
        let _ = print(url);
    }
}

pub(super) fn push_outcome(job: &Job, push_result: &Result<PushOutcome>) -> UserMessage {
    let not_pushed = format!("{}: not pushed", job.id);
    match push_result {
        Ok(PushOutcome::Pushed { remote, .. }) => {
            UserMessage::result(format!("Pushed {} to {remote}.", job.id.branch()))
        }
        Ok(PushOutcome::Failed(findings)) => UserMessage::failure(format!(
            "it fails its checks\n{}",
            findings_excerpt(findings)
        ))
        .about(not_pushed)
        .with_hint(fix_hint(job)),
        Ok(PushOutcome::Refused(verdict)) => verdict_on("pushed", job, verdict),
        Err(error) if error.is::<Interrupted>() => UserMessage::error(error).about(not_pushed),
        Err(error) => UserMessage::error(error).about(&job.id),
    }
}

/// Returns a hint that names the command for fixing a job that failed to land or to be pushed.
fn fix_hint(job: &Job) -> String {
    let id = &job.id;
    if job.brief.has_task() {
        return format!("'git agent run {id}' hands it back to its agent");
    }
    format!(
        "'git agent run {id} --from checks' merges the base into its worktree, where you can fix it"
    )
}

/// Formats findings as indented text, keeping the first line and the last few lines of each.
pub(super) fn findings_excerpt(findings: &[Finding]) -> String {
    let mut shown = Vec::new();
    for finding in findings {
        let whole = finding.to_string();
        let mut lines: Vec<_> = whole.lines().collect();
        if lines.len() > 1 + EVIDENCE_LINES {
            lines.drain(1..lines.len() - EVIDENCE_LINES);
        }
        shown.push(indented(&lines.join("\n")));
    }
    shown.join("\n")
}
