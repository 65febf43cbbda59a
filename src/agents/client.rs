//! What git-agent needs to know about a built-in client: how to start it, and how to read its
//! output.

use jiff::Timestamp;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::client_files::{ClientPaths, Cloud};
use super::{CumulativeUsage, Transcript};
use crate::error::Result;
use crate::text::{self, KIB};

/// A built-in client: how to start the program, and how to parse its output.
pub struct Client {
    pub name: &'static str,
    /// The arguments for an unattended run that go before the user's arguments.
    pub(super) first_args: &'static [&'static str],
    /// The arguments for an unattended run that go after the user's arguments.
    pub(super) last_args: &'static [&'static str],
    /// The arguments that precede the prompt of an interactive session.
    pub(super) interactive: &'static [&'static str],
    /// The argument that precedes a session id in order to resume that session.
    pub(super) resume: &'static str,
    /// The option that makes the client stop itself at a cost in dollars, if it has one.
    pub(super) budget_option: Option<&'static str>,
    pub(super) apply: Option<OpenSpecApply>,
    pub end: EndSignal,
    pub cumulative: CumulativeUsage,
    pub cost: CostReport,
    pub(super) reports_windows: bool,
    /// Reads what the client has added to its own files and leaves out of its events. It is called
    /// throughout the turn.
    pub read_own_files: fn(&mut Transcript),
    /// Returns the arguments that make the client print an event with the usage of the subagents
    /// of a turn that began at the given time, if that turn's events left it out.
    pub(super) subagent_query: fn(&Transcript, Timestamp) -> Option<Vec<String>>,
    pub(super) paths: fn() -> ClientPaths,
    /// Returns the extra layers of settings that the user's arguments and environment supply.
    pub(super) extra_settings: fn(args: &[String], checkout: &Path) -> Vec<Value>,
    /// For each cloud, the environment variable or provider name that makes the client use it.
    pub(super) clouds: &'static [(&'static str, Cloud)],
    /// Returns the arguments and environment that let the client do all that the prompt promises.
    pub(super) grants: fn(&AccessNeeds) -> Result<Grants>,
    /// Escapes a prompt so that the client doesn't interpret any of it as special syntax.
    pub(super) escape: fn(String) -> String,
    /// Maps an exit code of the client to the HTTP status that it stands for.
    pub status_of_exit: fn(u8) -> Option<u64>,
    /// Parses one JSON event of the client's output. Unknown events must be ignored.
    pub(super) parse_event: fn(&Value, &mut Transcript),
    /// Parses a line of output that isn't a JSON event.
    pub(super) parse_plain_line: fn(&str, &mut Transcript),
}

/// How a client shows that it has finished.
#[derive(PartialEq)]
pub enum EndSignal {
    /// The client sends a final event.
    LastEvent,
    /// The client may continue after any event, so only the exit of its process counts.
    Exit,
}

/// What a client tells of a turn's cost.
#[derive(Clone, Copy, PartialEq)]
pub enum CostReport {
    Dollars,
    /// Only tokens, which the setting `price` turns into dollars.
    Tokens,
    /// Dollars, tokens or nothing, depending on the agent.
    Optional,
}

/// What a stage must be able to reach outside its worktree, and the context needed to grant that.
pub(super) struct AccessNeeds<'a> {
    pub(super) to_read: Vec<PathBuf>,
    pub(super) to_write: Vec<PathBuf>,
    pub(super) is_guarded: bool,
    pub(super) checkout: &'a Path,
    pub(super) worktree: &'a Path,
    pub(super) scratch: &'a Path,
    pub(super) command: &'a [OsString],
    pub(super) user_args: &'a [String],
}

/// The additions to a client's invocation that give it the permissions that a stage needs.
#[derive(Default)]
pub(super) struct Grants {
    pub(super) args: Vec<OsString>,
    /// The arguments that go after the user's, and so override them.
    pub(super) last_args: Vec<OsString>,
    pub(super) env: Vec<(&'static str, String)>,
    pub(super) sandbox_trial: Option<Vec<OsString>>,
    pub(super) borrowed_settings: Option<&'static str>,
}

impl Grants {
    /// Adds `name=value` as one argument, so that an option which accepts many values doesn't
    /// swallow the arguments that follow.
    pub(super) fn option(&mut self, name: &str, value: impl AsRef<OsStr>) {
        let mut word = OsString::from(format!("{name}="));
        word.push(value);
        self.args.push(word);
    }
}

/// Returns every value that `args` gives to an option, written as `-x value` or `--long=value`.
pub(super) fn option_values<'a>(args: &'a [String], names: &[&str]) -> Vec<&'a str> {
    let mut values = Vec::new();
    let mut args = args.iter();
    while let Some(arg) = args.next() {
        match arg.split_once('=') {
            Some((name, value)) if names.contains(&name) => values.push(value),
            _ if names.contains(&arg.as_str()) => values.extend(args.next().map(String::as_str)),
            _ => {}
        }
    }
    values
}

/// How to tell a client to apply an OpenSpec change, if `openspec init` installed the command.
pub(super) struct OpenSpecApply {
    /// The path, relative to the worktree, that exists if the command is installed.
    pub(super) command_path: &'static str,
    /// The prefix of the prompt. The change's id follows it.
    pub(super) prompt_prefix: &'static str,
    pub(super) args: &'static [&'static str],
}

impl Client {
    /// Parses one line of the client's output, which is either a JSON event or plain text.
    pub fn read_line(&self, line: &[u8], transcript: &mut Transcript) {
        if line.starts_with(b"{")
            && let Ok(event) = serde_json::from_slice::<Value>(line)
        {
            (self.parse_event)(&event, transcript);
            return;
        }
        let line = String::from_utf8_lossy(line);
        transcript.log(&text::head(&line, 2 * KIB));
        (self.parse_plain_line)(&line, transcript);
    }
}
