//! Tab completion. Each shell's script only passes on the words typed so far. The candidates come
//! from the clap definitions that parse the command line, so bash, zsh and fish cannot drift apart.

use std::sync::Arc;

use clap::builder::StyledStr;
use clap::{Arg, Command};

use crate::agents::CLIENTS;
use crate::error::Result;
use crate::job::JobId;
use crate::store::Project;

/// The hidden subcommand that the completion scripts call.
pub const COMMAND: &str = "__complete";

/// Each completion script's path under a `share` folder, where its shell looks, and its content.
pub const SCRIPTS: [(&str, &str); 4] = [
    (
        "bash-completion/completions/git-agent",
        include_str!("../../completions/git-agent.bash"),
    ),
    (
        "zsh/site-functions/_git-agent",
        include_str!("../../completions/_git-agent"),
    ),
    (
        "fish/vendor_completions.d/git-agent.fish",
        include_str!("../../completions/git-agent.fish"),
    ),
    (
        "fish/vendor_conf.d/git-agent.fish",
        include_str!("../../completions/git-agent.fish"),
    ),
];

struct CompletionCandidate {
    word: String,
    about: String,
}

impl CompletionCandidate {
    fn new(word: impl Into<String>, about: Option<&StyledStr>) -> Self {
        Self {
            word: word.into(),
            about: about.map(ToString::to_string).unwrap_or_default(),
        }
    }
}

/// Returns one line for each completion of the last of `words`: the candidate, a tab, and its
/// description.
pub fn complete(mut root: Command, words: &[String]) -> String {
    root.build();
    let program = words
        .iter()
        .position(|word| word == "agent" || word.ends_with("git-agent"));
    let after_program = words.get(program.unwrap_or(0) + 1..).unwrap_or_default();
    let Some((partial, typed)) = after_program.split_last() else {
        return String::new();
    };
    let mut command = &root;
    for word in typed {
        command = command.find_subcommand(word).unwrap_or(command);
    }
    let mut lines = String::new();
    for CompletionCandidate { word, about } in candidates(command, typed, partial) {
        if word.starts_with(partial) {
            lines += &format!("{word}\t{about}\n");
        }
    }
    lines
}

fn candidates(command: &Command, typed: &[String], partial: &str) -> Vec<CompletionCandidate> {
    if typed.iter().any(|word| word == "--") {
        return Vec::new();
    }
    if let Some(option) = typed
        .last()
        .and_then(|word| option_that_takes_a_value(command, word))
    {
        return values(command, option);
    }
    let mut found = Vec::new();
    if partial.starts_with('-') {
        for arg in command.get_arguments() {
            found.extend(
                spellings(arg)
                    .into_iter()
                    .map(|word| CompletionCandidate::new(word, arg.get_help())),
            );
        }
    } else if command.has_subcommands() {
        for subcommand in command.get_subcommands() {
            found.push(CompletionCandidate::new(
                subcommand.get_name(),
                subcommand.get_about(),
            ));
        }
    } else if let Some(positional) = command.get_positionals().next() {
        found = values(command, positional);
        found.retain(|candidate| !typed.contains(&candidate.word));
    }
    found
}

fn option_that_takes_a_value<'a>(command: &'a Command, word: &String) -> Option<&'a Arg> {
    command
        .get_arguments()
        .find(|arg| arg.get_action().takes_values() && spellings(arg).contains(word))
}

/// Returns an option's long and short forms, such as `--all` and `-a`.
fn spellings(arg: &Arg) -> Vec<String> {
    let mut spellings = Vec::new();
    spellings.extend(arg.get_long().map(|long| format!("--{long}")));
    spellings.extend(arg.get_short().map(|short| format!("-{short}")));
    spellings
}

fn values(command: &Command, arg: &Arg) -> Vec<CompletionCandidate> {
    // Ignore errors, such as being outside a repository: a shell has nowhere to show them.
    let words = possible_values(command, arg).unwrap_or_default();
    words
        .into_iter()
        .map(|word| CompletionCandidate::new(word, None))
        .collect()
}

/// Returns the values that `arg` can take, such as job ids or branch names.
fn possible_values(command: &Command, arg: &Arg) -> Result<Vec<String>> {
    let open = || Project::open(Arc::new(|_| ()));
    let as_words = |ids: Vec<JobId>| ids.iter().map(ToString::to_string).collect();
    Ok(match (command.get_name(), arg.get_id().as_str()) {
        ("add", "ids") | ("plan", "id") => Vec::new(),
        ("pick", _) => {
            let jobs = open()?.store.all_live()?.jobs;
            as_words(
                jobs.into_iter()
                    .flat_map(|job| job.attempts)
                    .map(|attempt| attempt.job.id)
                    .collect(),
            )
        }
        ("restore", "id") => as_words(open()?.store.finished_ids()?),
        (_, "id" | "ids" | "after") => as_words(open()?.store.live_ids()?),
        (_, "name") => open()?
            .memory()
            .list()?
            .into_iter()
            .map(|note| note.name)
            .collect(),
        (_, "agent") => CLIENTS.map(|client| client.name.to_owned()).into(),
        (_, "base" | "into") => branches(&open()?)?,
        _ => arg
            .get_possible_values()
            .iter()
            .map(|value| value.get_name().to_owned())
            .collect(),
    })
}

/// Returns the local and remote branches, except those that belong to jobs.
fn branches(project: &Project) -> Result<Vec<String>> {
    let mut branches = Vec::new();
    for prefix in ["refs/heads/", "refs/remotes/"] {
        for name in project.repo.refs_under(prefix)? {
            branches.push(name.trim_start_matches(prefix).to_owned());
        }
    }
    branches.retain(|branch| JobId::of_branch(branch).is_none());
    Ok(branches)
}
