//! The programs that do the work: a custom command, or one of the built-in clients.

mod claude;
mod codex;
mod failure;
mod footprint;
mod gemini;
mod opencode;
mod roles;
mod transcript;

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use serde_json::Value;

pub use self::failure::{Cause, Outcome, Unavailable};
use self::footprint::Home;
pub use self::footprint::{Cloud, Footprint, login_folders};
pub use self::roles::{Choice, Roles, check_known, first_installed};
pub use self::transcript::Transcript;
use crate::config::Settings;
use crate::error::{Result, refuse};
use crate::job::JobId;
use crate::text;

/// In the order of preference when no agent is configured.
pub const CLIENTS: [&Client; 4] = [
    &claude::CLIENT,
    &codex::CLIENT,
    &gemini::CLIENT,
    &opencode::CLIENT,
];

pub struct Client {
    pub name: &'static str,
    /// The arguments of an unattended run that go before the user's own.
    first_args: &'static [&'static str],
    /// The arguments that go after the user's own.
    last_args: &'static [&'static str],
    /// What goes before the prompt of an interactive session.
    interactive: &'static [&'static str],
    /// What goes before a session's id, to go on in that conversation.
    resume: &'static str,
    /// The option by which the client itself stops at a cost in dollars.
    budget_option: Option<&'static str>,
    apply: Apply,
    pub end: End,
    pub cumulative: Cumulative,
    home: fn() -> Home,
    /// The settings that the user's arguments and environment give it.
    more_layers: fn(&[String]) -> Vec<Value>,
    /// The variable or the provider's name by which it is set to use each cloud.
    clouds: &'static [(&'static str, Cloud)],
    /// What it takes for the client to do all that the prompt promises.
    grants: fn(&Needs) -> Result<Grants>,
    /// Keeps the client from reading anything into the prompt's words.
    escape: fn(String) -> String,
    /// The HTTP status that an exit code stands for.
    pub status_of_exit: fn(u8) -> Option<u64>,
    /// Takes in one event of the client's stream. It must pass over what it doesn't know.
    read: fn(&Value, &mut Transcript),
    /// Takes in a line that isn't an event.
    read_plain: fn(&str, &mut Transcript),
}

/// How a client shows that it has finished.
#[derive(PartialEq)]
pub enum End {
    LastEvent,
    /// It may go on after any event.
    Exit,
}

/// What a resumed session reports as its total, earlier turns included.
#[derive(Clone, Copy)]
pub enum Cumulative {
    Nothing,
    Cost,
    Tokens,
}

/// What a stage has to reach outside its worktree.
struct Needs<'a> {
    to_read: Vec<PathBuf>,
    to_write: Vec<PathBuf>,
    is_guarded: bool,
    checkout: &'a Path,
    worktree: &'a Path,
    scratch: &'a Path,
    command: &'a [OsString],
    own_args: &'a [String],
}

#[derive(Default)]
struct Grants {
    args: Vec<OsString>,
    env: Vec<(&'static str, String)>,
    sandbox_trial: Option<Vec<OsString>>,
    borrowed_settings: Option<&'static str>,
}

impl Grants {
    /// In one word, so that an option that takes many values takes no more than this one.
    fn option(&mut self, name: &str, value: impl AsRef<OsStr>) {
        let mut word = OsString::from(format!("{name}="));
        word.push(value);
        self.args.push(word);
    }
}

/// The values that arguments give to an option, as `-x value` or as `--long=value`.
fn option_values<'a>(args: &'a [String], names: &[&str]) -> Vec<&'a str> {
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

/// One unattended turn, as it is asked for.
pub struct Request<'a> {
    pub prompt: String,
    pub checkout: &'a Path,
    pub worktree: &'a Path,
    /// A folder that only this job's stages can read, for what must not be on a command line.
    pub scratch: &'a Path,
    /// The folders of project memory.
    pub notes: Vec<PathBuf>,
    /// The folders outside the worktree that the stage may write.
    pub writable: Vec<PathBuf>,
    pub is_guarded: bool,
    pub budget_usd: Option<f64>,
    /// The OpenSpec change to apply.
    pub change: Option<&'a JobId>,
    /// The session to go on in.
    pub resume: Option<&'a str>,
}

/// How a client is told to apply an OpenSpec change, if `openspec init` gave it the command.
struct Apply {
    installed_as: &'static str,
    /// Starts the prompt, followed by the change's id.
    words: &'static str,
    args: &'static [&'static str],
}

#[derive(Clone)]
pub struct Agent {
    pub name: String,
    pub client: Option<&'static Client>,
    pub model: Option<String>,
    command: Vec<OsString>,
    args: Vec<String>,
}

impl Agent {
    fn find(settings: &Settings, home: &Path, name: &str) -> Result<Self> {
        check_known(settings, name)?;
        let (custom_command, args) = match settings.agents.get(name) {
            Some(agent) => (agent.command.get()?.as_slice(), agent.args.get()?.clone()),
            None => ([].as_slice(), Vec::new()),
        };
        let own = settings.agents.get(name);
        let alias_of = own.and_then(|agent| agent.client.as_deref());
        let built_in = CLIENTS
            .into_iter()
            .find(|client| client.name == alias_of.unwrap_or(name));
        let (client, mut command): (_, Vec<OsString>) = match (custom_command, built_in, alias_of) {
            (_, None, Some(other)) => {
                refuse!(
                    "agent '{name}' has the client '{other}', and there is none of that name";
                    "choose one of {}", text::listed(CLIENTS.map(|client| client.name))
                )
            }
            ([], None, None) => refuse!("agent '{name}' has no command"),
            ([], Some(client), _) => (Some(client), vec![client.name.into()]),
            // A command with a `client` is a way to start that client.
            (words, client, _) => (
                alias_of.and(client),
                words.iter().map(OsString::from).collect(),
            ),
        };
        let program = &mut command[0];
        // A relative path starts at the main checkout, so that a job can't rewrite its own agent.
        match which::which_in(&program, std::env::var_os("PATH"), home) {
            Ok(found) if program.as_encoded_bytes().contains(&b'/') || found.starts_with(home) => {
                *program = found.into();
            }
            Ok(_) => {}
            // Under `wrap` it may be installed only where it runs.
            Err(_) if !settings.wrap.get()?.is_empty() => {}
            Err(_) => refuse!(
                "agent '{name}' needs '{}', which is not an executable on PATH", program.display();
                "install it, or choose another agent with --agent"
            ),
        }
        Ok(Self {
            name: name.to_owned(),
            client,
            model: own.and_then(|agent| agent.model.clone()),
            command,
            args,
        })
    }

    /// Its name with its model, which is what a limit or an outage is taken to be about.
    pub fn label(&self) -> String {
        match &self.model {
            Some(model) => format!("{} ({model})", self.name),
            None => self.name.clone(),
        }
    }

    pub fn unattended(&self, request: Request) -> Result<Invocation> {
        let mut argv = self.command.clone();
        let mut prompt = request.prompt;
        let mut env = Vec::from_iter(self.model.clone().map(|model| ("GIT_AGENT_MODEL", model)));
        let footprint = self.footprint(request.checkout);
        let Some(client) = self.client else {
            argv.extend(self.args.iter().map(OsString::from));
            return Ok(Invocation {
                argv,
                env,
                prompt,
                footprint,
                sandbox_trial: None,
                borrowed_settings: None,
            });
        };

        let grants = (client.grants)(&Needs {
            to_read: request.notes,
            to_write: request.writable,
            is_guarded: request.is_guarded,
            checkout: request.checkout,
            worktree: request.worktree,
            scratch: request.scratch,
            command: &self.command,
            own_args: &self.args,
        })?;
        argv.extend(client.first_args.iter().map(OsString::from));
        argv.extend(grants.args);
        env.extend(grants.env);
        if let (Some(option), Some(usd)) = (client.budget_option, request.budget_usd) {
            argv.push(format!("{option}={usd}").into());
        }
        if let Some(change) = request.change
            && request.resume.is_none()
            && request.worktree.join(client.apply.installed_as).exists()
        {
            // A command's arguments are pasted into its template, where these would run a shell.
            let inert = prompt.replace("!`", "! `").replace("!{", "! {");
            prompt = format!("{}{change}\n\n{inert}", client.apply.words);
            argv.extend(client.apply.args.iter().map(OsString::from));
        }
        argv.extend(self.own_args());
        if let Some(session) = request.resume {
            argv.extend([client.resume, session].map(OsString::from));
        }
        argv.extend(client.last_args.iter().map(OsString::from));
        Ok(Invocation {
            argv,
            env,
            prompt: (client.escape)(prompt),
            footprint,
            sandbox_trial: grants.sandbox_trial,
            borrowed_settings: grants.borrowed_settings,
        })
    }

    /// The user's arguments, with the model in place of any that they name. Some clients refuse
    /// two.
    fn own_args(&self) -> Vec<OsString> {
        let (Some(model), Some(_)) = (&self.model, self.client) else {
            return self.args.iter().map(OsString::from).collect();
        };
        let mut args = vec![format!("--model={model}").into()];
        let mut own = self.args.iter();
        while let Some(arg) = own.next() {
            if arg == "-m" || arg == "--model" {
                own.next();
            } else if !arg.starts_with("--model=") {
                args.push(arg.into());
            }
        }
        args
    }

    /// The argv that opens an earlier session on the user's terminal. None for a custom agent.
    pub fn resuming(&self, session: &str) -> Option<Vec<OsString>> {
        let mut argv = self.interactive(None);
        argv.extend([self.client?.resume, session].map(OsString::from));
        Some(argv)
    }

    /// The argv of a session on the user's terminal. A custom agent finds its task in a file.
    pub fn interactive(&self, prompt: Option<&str>) -> Vec<OsString> {
        let mut argv = self.command.clone();
        argv.extend(self.own_args());
        if let (Some(client), Some(prompt)) = (self.client, prompt) {
            argv.extend(client.interactive.iter().map(OsString::from));
            argv.push((client.escape)(prompt.to_owned()).into());
        }
        argv
    }
}

/// A command line, and what goes on its standard input.
pub struct Invocation {
    pub argv: Vec<OsString>,
    pub env: Vec<(&'static str, String)>,
    pub prompt: String,
    pub footprint: Footprint,
    /// If the user has set a sandbox in the client, a command that succeeds where that can start.
    pub sandbox_trial: Option<Vec<OsString>>,
    /// An untracked file of the checkout that the client has to find at the same path in the worktree.
    pub borrowed_settings: Option<&'static str>,
}
