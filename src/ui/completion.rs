//! Tab completion. Each shell's script only hands over the words typed so far, and the answer comes
//! from the same tables that parse the command line, so the three can't drift apart.

use clap::{Arg, Command};

use crate::agents::CLIENTS;
use crate::git::{Location, Repo};
use crate::job::{JobId, Store};
use crate::memory::Memory;

/// The hidden command that the scripts call.
pub const COMMAND: &str = "__complete";

/// Each script, and where its shell looks for it under a `share` folder.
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

/// A line for each way to finish the last of `words`: the candidate, a tab, and what it is.
pub fn complete(mut root: Command, words: &[String]) -> String {
    root.build();
    let start = words
        .iter()
        .position(|word| word == "agent" || word.ends_with("git-agent"))
        .map_or(1, |at| at + 1);
    let Some((partial, typed)) = words.get(start..).and_then(<[_]>::split_last) else {
        return String::new();
    };
    let command = typed.iter().fold(&root, |command, word| {
        command.find_subcommand(word).unwrap_or(command)
    });
    let named = |word: &String| {
        let is_it = |arg: &&Arg| spellings(arg).contains(word) && arg.get_action().takes_values();
        command.get_arguments().find(is_it)
    };
    let about =
        |help: Option<&clap::builder::StyledStr>| help.map(ToString::to_string).unwrap_or_default();
    let candidates: Vec<(String, String)> = match typed.last().and_then(named) {
        _ if typed.iter().any(|word| word == "--") => Vec::new(),
        Some(option) => values(command, option),
        None if partial.starts_with('-') => {
            (command.get_arguments().filter(|arg| !arg.is_hide_set()))
                .flat_map(|arg| {
                    spellings(arg)
                        .into_iter()
                        .map(|spelling| (spelling, about(arg.get_help())))
                })
                .collect()
        }
        None if command.has_subcommands() => {
            (command.get_subcommands().filter(|it| !it.is_hide_set()))
                .map(|it| (it.get_name().to_owned(), about(it.get_about())))
                .collect()
        }
        None => command
            .get_positionals()
            .take(1)
            .flat_map(|arg| values(command, arg))
            .filter(|it| !typed.contains(&it.0))
            .collect(),
    };
    let matching = candidates
        .iter()
        .filter(|(word, _)| word.starts_with(partial));
    matching
        .map(|(word, about)| format!("{word}\t{about}\n"))
        .collect()
}

fn spellings(arg: &Arg) -> Vec<String> {
    arg.get_long()
        .map(|long| format!("--{long}"))
        .into_iter()
        .chain(arg.get_short().map(|short| format!("-{short}")))
        .collect()
}

fn values(command: &Command, arg: &Arg) -> Vec<(String, String)> {
    let store = || Store::open(&Location::current().ok()?.common).ok();
    let branches = || {
        Repo::discover().and_then(|repo| {
            Ok([
                repo.refs_under("refs/heads")?,
                repo.refs_under("refs/remotes")?,
            ]
            .concat())
        })
    };
    let ids = |ids: Vec<JobId>| ids.iter().map(ToString::to_string).collect();
    let words: Vec<String> = match (command.get_name(), arg.get_id().as_str()) {
        ("add", "ids") => Vec::new(),
        ("restore", "id") => store()
            .map(|store| ids(store.finished_ids()))
            .unwrap_or_default(),
        (_, "id" | "ids" | "after") => store()
            .map(|store| ids(store.live_ids()))
            .unwrap_or_default(),
        (_, "name") => store()
            .iter()
            .flat_map(|store| Memory(store).list())
            .map(|note| note.name)
            .collect(),
        (_, "agent") => CLIENTS.map(|client| client.name.to_owned()).into(),
        (_, "base" | "into") => (branches().unwrap_or_default().iter())
            .filter_map(|name| {
                name.splitn(3, '/')
                    .nth(2)
                    .filter(|it| !it.starts_with("agent/"))
                    .map(String::from)
            })
            .collect(),
        _ => arg
            .get_possible_values()
            .iter()
            .map(|value| value.get_name().to_owned())
            .collect(),
    };
    words
        .into_iter()
        .map(|word| (word, String::new()))
        .collect()
}
