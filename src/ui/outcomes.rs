//! Messages and questions for the commands that are too simple to need a file of their own here.

use std::path::{Path, PathBuf};

use super::ask::{YesNo, ask};
use super::output::{hint, human_size, suggest};
use super::{UserMessage, count, jobs};
use crate::config::{FILE, SensitiveSettings, StarterSettings};
use crate::job::JobId;
use crate::ops::{
    Collected, Dropped, FollowUpDelivery, GcRequest, Initialised, Restored, RunOutcome, Stopped,
    Written,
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
            "Told {id}. Its agent gets that before the job can be ready."
        )),
        FollowUpDelivery::ForNextRun => UserMessage::result(format!(
            "Told {id}. 'git agent run {id}' hands that to its agent."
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
        .with_hint("they go after two idle weeks, or with 'git agent gc --now'")
        .print();
    }
}

pub fn initialised(outcome: &Initialised) {
    for (name, written) in &outcome.files {
        match written {
            Written::New => UserMessage::result(format!("Wrote {name}")).print(),
            Written::Kept => {
                UserMessage::result(format!("Kept {name}, which already exists")).print()
            }
        }
        if name == FILE
            && let Some(starter) = &outcome.starter
        {
            describe_starter(starter);
        }
    }
    if !outcome.has_agent {
        let warning = "none of claude, codex, gemini and opencode is on PATH; \
                       install one, or define your own under [agents]";
        UserMessage::warning(warning).print();
    }
    if let Some(caution) = &outcome.caution {
        super::doctor::warning(caution).print();
    }
    super::doctor::name_acp_agents(&outcome.acp_agents);
    suggest("start a job: git agent run <id> -m '<task>'");
}

fn describe_starter(starter: &StarterSettings) {
    for command in &starter.setup {
        UserMessage::result(format!("    setup: {command}")).print();
    }
    for command in starter.checks() {
        UserMessage::result(format!("    check: {command}")).print();
    }
    if !starter.unchecked.is_empty() {
        UserMessage::warning(format!(
            "found no check for {}",
            crate::text::listed(&starter.unchecked)
        ))
        .print();
    }
    let advice = format!("add a [[check]] to {FILE}, and try it with 'git agent doctor --checks'");
    if !starter.has_checks() {
        UserMessage::warning(
            "found no check for this project, so nothing will test the agents' work",
        )
        .with_hint(advice)
        .print();
    } else if starter.tests.is_empty() {
        UserMessage::warning("found no check that runs tests")
            .with_hint(advice)
            .print();
    } else {
        suggest(&format!(
            "those are guesses: try them with 'git agent doctor --checks', and commit {FILE}"
        ));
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

/// Asks whether to write the detected setup and checks to the settings file.
pub fn ask_to_use_checks(starter: &StarterSettings) -> bool {
    let setup = starter
        .setup
        .iter()
        .map(|command| format!("\n    setup: {command}"));
    let checks = starter
        .checks()
        .map(|command| format!("\n    check: {command}"));
    let commands: String = setup.chain(checks).collect();
    let question = format!(
        "No checks are set up, and the project seems to have these:{commands}\nWrite them to {FILE}, and use them?"
    );
    ask(&question, YesNo::Yes) == YesNo::Yes
}

pub fn wrote_settings() {
    UserMessage::result(format!("Wrote {FILE}")).print();
}

pub fn ask_for_trust(untrusted: &SensitiveSettings) -> bool {
    ask(&format!("{untrusted}\nTrust them?"), YesNo::No) == YesNo::Yes
}

pub fn installed(pages: usize, man: &Path, scripts: &[PathBuf], zsh_functions: &Path) {
    let pages = count(pages, "man page");
    UserMessage::result(format!("Installed {pages} in {}", man.display())).print();
    for script in scripts {
        UserMessage::result(format!("Installed {}", script.display())).print();
    }
    let dir = text::shell_quoted_path(zsh_functions);
    suggest(&format!(
        "for zsh, put this before 'compinit' in ~/.zshrc: fpath=({dir} $fpath)"
    ));
}

pub fn no_log() {
    UserMessage::progress("Nothing has run there yet.").print();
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
        "that work was done without your follow-up, which 'git agent run {id}' takes up"
    ))
}

pub fn trial_saved(id: &JobId) -> UserMessage {
    UserMessage::progress(format!(
        "Your changes are saved. To get them back: git agent restore {id}"
    ))
}
