//! Messages and questions for the commands that are too simple to need a file of their own here.

use super::ask::{YesNo, ask};
use super::output::{hint, human_size, suggest};
use super::{UserMessage, count, jobs};
use crate::config::{FILE, SensitiveSettings};
use crate::job::JobId;
use crate::ops::{
    Collected, Dropped, FollowUpDelivery, GcRequest, Installed, Restored, RunOutcome, Stopped,
};
use crate::status::Status;
use crate::store::Project;
use crate::text;

pub fn dropped(dropped: &Dropped) -> UserMessage {
    let mut parts = Vec::new();
    if dropped.commits > 0 {
        parts.push(count(dropped.commits as usize, "commit"));
    }
    if dropped.had_uncommitted_changes {
        parts.push("uncommitted changes".to_owned());
    }
    let mut saved = "its worktree".to_owned();
    if !parts.is_empty() {
        saved += &format!(", with {}", parts.join(" and "));
    }
    let id = &dropped.id;
    UserMessage::result(format!(
        "Dropped {id}. Saved {saved}: 'git agent restore {id}' brings it back."
    ))
}

pub fn restored(restored: &Restored) -> UserMessage {
    UserMessage::progress(format!("Restored {}.", restored.job.id))
}

pub fn stopped(outcome: &Stopped) -> Vec<UserMessage> {
    let mut messages = Vec::new();
    for id in &outcome.idle {
        messages.push(UserMessage::progress(format!("{id} is not running.")));
    }
    for id in &outcome.stopped {
        messages.push(UserMessage::result(format!("Stopped {id}.")));
    }
    if messages.is_empty() {
        messages.push(UserMessage::progress("No job is running."));
    }
    messages
}

pub fn follow_up_added(id: &str, told: &FollowUpDelivery) -> UserMessage {
    match told {
        FollowUpDelivery::WhileRunning => UserMessage::result(format!(
            "Told {id}. Its agent gets the message before the job can be ready."
        )),
        FollowUpDelivery::ForNextRun => UserMessage::result(format!(
            "Told {id}. 'git agent run {id}' gives the message to its agent."
        )),
    }
}

/// Returns the message for a `run` that ran no job in this process: it either detached or found
/// nothing to run.
pub fn detached_or_idle(outcome: &RunOutcome) -> UserMessage {
    match outcome {
        RunOutcome::Detached(ids) => {
            UserMessage::result(format!("Running in the background: {}", text::listed(ids)))
                .with_hint(
                    "watch with 'git agent board' or 'git agent logs -f <id>', and end with 'git \
                 agent stop'",
                )
        }
        RunOutcome::NothingToRun | RunOutcome::Ended(_) => UserMessage::progress(
            "No job is waiting to run. 'git agent next' shows what needs you.",
        ),
    }
}

/// Prints a hint if the worktree that the command was started in no longer exists.
pub fn warn_if_folder_is_gone(project: &Project) {
    if project
        .repo
        .location
        .here
        .as_ref()
        .is_some_and(|here| !here.exists())
    {
        let home = text::shell_quoted_path(project.repo.home());
        hint(&format!("the folder that you are in is gone: cd {home}"));
    }
}

/// Prints what `gc` has removed, or would remove in a dry run.
pub fn print_gc_result(collected: &Collected, request: &GcRequest) {
    let (expired, cleaned_up) = if request.dry_run {
        ("Would expire", "Would clean up")
    } else {
        ("Expired", "Cleaned up")
    };
    for (id, bytes) in &collected.expired {
        UserMessage::result(format!(
            "{expired} the saved work of {id} ({})",
            human_size(*bytes)
        ))
        .print();
    }
    for (id, bytes) in &collected.cleaned_up {
        UserMessage::result(format!(
            "{cleaned_up} {id}, which has landed ({})",
            human_size(*bytes)
        ))
        .print();
    }
    let pool = &collected.pool;
    if pool.expiring > 0 {
        UserMessage::result(format!(
            "{expired} the worktrees for checks ({})",
            human_size(pool.expiring)
        ))
        .print();
    } else if collected.expired.is_empty()
        && collected.cleaned_up.is_empty()
        && collected.failed.is_empty()
    {
        UserMessage::progress("Nothing to clean up.").print();
    }
    if pool.staying > 0 {
        UserMessage::result(format!(
            "The worktrees for checks take {}.",
            human_size(pool.staying)
        ))
        .with_hint("they are deleted after two idle weeks, or with 'git agent gc --now'")
        .print();
    }
}

pub fn trusted(trusted: &SensitiveSettings) {
    let base = &trusted.base;
    let lines = [trusted.lines.as_slice(), &trusted.retention_lines].concat();
    if lines.is_empty() {
        UserMessage::result(format!("Nothing in {FILE} on '{base}' needs trust.")).print();
        return;
    }
    let lines = lines.join("\n    ");
    UserMessage::result(format!(
        "Trusted these settings of {FILE} on '{base}':\n    {lines}"
    ))
    .print();
}

pub fn ask_for_trust(untrusted: &SensitiveSettings) -> bool {
    ask(&format!("{untrusted}\nTrust them?"), YesNo::No) == YesNo::Yes
}

pub fn installed(installed: &Installed) {
    let pages = count(installed.page_count, "man page");
    UserMessage::result(format!(
        "Installed {pages} in {}",
        installed.man_folder.display()
    ))
    .print();
    for script in &installed.scripts {
        UserMessage::result(format!("Installed {}", script.display())).print();
    }
    let dir = text::shell_quoted_path(&installed.zsh_functions);
    suggest(&format!(
        "for zsh, put this before 'compinit' in ~/.zshrc: fpath=({dir} $fpath)"
    ));
}

pub fn no_log() {
    UserMessage::progress("The log is empty: nothing has run yet.").print();
}

pub fn reading_from_terminal() {
    UserMessage::progress("(reading from standard input; end with Ctrl-D)").print();
}

pub fn picked(attempt: &JobId, job: &Status) -> UserMessage {
    let id = &job.id;
    let message = UserMessage::result(format!(
        "{id} now has the work of {attempt}, and is {}.",
        jobs::state(job)
    ));
    if !job.has_unread_follow_up {
        return message;
    }
    message.with_hint(format!(
        "that attempt never got your follow-up; 'git agent run {id}' gives it to the agent"
    ))
}

pub fn trial_saved(id: &JobId) -> UserMessage {
    UserMessage::progress(format!(
        "Your changes are saved. To get them back: git agent restore {id}"
    ))
}
