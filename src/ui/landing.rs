//! Messages about the outcome of `merge`, `archive` and `push`, and the output of a dry run.

use super::{Answer, Message, ask, flags, indented, print};
use crate::cancel::Interrupted;
use crate::checks::LANDING;
use crate::error::Result;
use crate::git::Oid;
use crate::job::{Delivery, Finding, Job, JobId, Verdict};
use crate::land::{Options, Passage, Rehearsed};
use crate::ops::Preview;
use crate::{guard, text};

/// How many of a finding's last lines are shown.
const EVIDENCE_LINES: usize = 12;

/// Returns the message that says that the job has landed, or why it has not.
pub fn verdict(job: &Job, verdict: &Verdict) -> Message {
    verdict_on("merged", job, verdict)
}

/// Returns the message for a verdict. The first argument is the attempted action, "merged" or
/// "pushed", for a failure such as "fix-login: not pushed".
fn verdict_on(deed: &str, job: &Job, verdict: &Verdict) -> Message {
    let id = &job.id;
    let why_not = match verdict {
        Verdict::Landed { commit } => return Message::result(format!("{}.", merged(job, commit))),
        Verdict::LandedUnchecked { commit } => {
            return Message::result(format!("{}, unchecked.", merged(job, commit)));
        }
        Verdict::AlreadyLanded => return already_landed(job),
        Verdict::Conflict(paths) => {
            Message::failure(format!("it conflicts in {}", text::listed(paths)))
                .with_hint(hand_back(job))
        }
        Verdict::Failed(findings) => {
            Message::failure(format!("the merged result fails\n{}", evidence(findings)))
                .with_hint(hand_back(job))
        }
        Verdict::BaseBroken(findings) => base_broken(findings),
        Verdict::Held(holder, held) => flags::held(id, holder, held),
        Verdict::Waits(other) => {
            Message::failure(format!("it comes after '{other}', which has not landed")).with_hint(
                format!("land that first; 'git agent show {other}' says how it stands"),
            )
        }
        Verdict::Rejected(why) | Verdict::Refused(why) => Message::error(why),
        Verdict::Interrupted => Message::failure(Interrupted),
    };
    why_not.about(format!("{id}: not {deed}"))
}

fn landed_in(job: &Job) -> String {
    match job.state().landed() {
        Some(landed) => landed.branch.clone(),
        None => job.base.to_string(),
    }
}

fn merged(job: &Job, commit: &Oid) -> String {
    let verb = if job.state().is_archived() {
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

fn already_landed(job: &Job) -> Message {
    let (id, branch) = (&job.id, landed_in(job));
    if job.state().is_archived() {
        return Message::result(format!("Archived {id}, which is already in {branch}."));
    }
    Message::result(format!("{id} is already in {branch}."))
}

fn base_broken(findings: &[Finding]) -> Message {
    let problem = "the base fails its checks by itself, so no job is to blame";
    Message::failure(format!("{problem}\n{}", evidence(findings))).with_hint(format!(
        "fix the base first, or pass --no-checks; 'git agent logs {LANDING}' has the whole output\n\
         if they pass in your checkout, {}",
        guard::MAY_BE_THE_CAUSE
    ))
}

pub fn nothing_is_ready() {
    Message::progress("No job is ready to land. 'git agent next' shows what needs you.").print();
}

/// Asks one question about removing the worktrees and branches of all these jobs. Returns `true`
/// if there is no terminal to ask on, and `false` if there are no jobs.
pub fn ask_about_cleanup(ids: &[JobId]) -> bool {
    let question = format!("Remove the worktree and branch of {}?", text::listed(ids));
    !ids.is_empty() && ask(&question, Answer::Yes) == Answer::Yes
}

/// Prints what `merge --dry-run` would do with each job, and which checks would run.
pub fn preview(preview: &Preview, options: &Options) -> Result<()> {
    if preview.jobs.is_empty() {
        nothing_is_ready();
    }
    for job in &preview.jobs {
        print(foreseen(job, options))?;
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

fn foreseen(job: &Rehearsed, options: &Options) -> String {
    let Rehearsed { id, target, .. } = job;
    let verb = if options.squash { "squash" } else { "merge" };
    let filing = if options.archive {
        ", and archive it"
    } else {
        ""
    };
    let Passage::Barred(verdict) = &job.passage else {
        return format!("Would {verb} {id} into {target}{filing}");
    };
    match verdict {
        Verdict::Conflict(paths) => {
            format!("Would skip {id}: it conflicts in {}", text::listed(paths))
        }
        Verdict::Waits(other) => {
            format!("Would skip {id}: it comes after '{other}', which has not landed")
        }
        Verdict::Held(holder, _) => {
            format!("Would skip {id}: it needs 'git agent approve {holder}'")
        }
        Verdict::Refused(why) => format!("Would skip {id}: {why:#}"),
        _ => format!("Would find {id} already in {target}{filing}"),
    }
}

/// Prints the outcome of pushing a job, and the URL of its pull request if it has one.
pub fn delivery(job: &Job, delivery: &Result<Delivery>) {
    delivered(job, delivery).print();
    if let Ok(Delivery::Pushed {
        pull_request: Some(url),
        ..
    }) = delivery
    {
        // Ignore a closed pipe, so that the outcomes of the other jobs are still reported.
        let _ = print(url);
    }
}

pub(super) fn delivered(job: &Job, delivery: &Result<Delivery>) -> Message {
    let not_pushed = format!("{}: not pushed", job.id);
    match delivery {
        Ok(Delivery::Pushed { remote, .. }) => {
            Message::result(format!("Pushed {} to {remote}.", job.id.branch()))
        }
        Ok(Delivery::Failed(findings)) => {
            Message::failure(format!("it fails its checks\n{}", evidence(findings)))
                .about(not_pushed)
                .with_hint(hand_back(job))
        }
        Ok(Delivery::Withheld(verdict)) => verdict_on("pushed", job, verdict),
        Err(error) if error.is::<Interrupted>() => Message::error(error).about(not_pushed),
        Err(error) => Message::error(error).about(&job.id),
    }
}

/// Returns a hint that names the command for fixing a job that failed to land or to be pushed.
fn hand_back(job: &Job) -> String {
    let id = &job.id;
    if job.brief.has_task() {
        return format!("'git agent run {id}' hands it back to its agent");
    }
    format!(
        "'git agent run {id} --from checks' merges the base into its worktree, to put right there"
    )
}

/// Formats findings as indented text, keeping the first line and the last few lines of each.
pub(super) fn evidence(findings: &[Finding]) -> String {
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
