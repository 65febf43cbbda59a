//! Agents, and the command lines that start them. An agent is either a custom command or one of the
//! built-in clients.

mod claude;
mod codex;
mod footprint;
mod gemini;
mod opencode;
mod outcome;
mod roles;
mod transcript;
mod usage;

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use serde_json::Value;

use self::footprint::ClientPaths;
pub use self::footprint::{Cloud, Footprint, login_folders};
pub use self::outcome::{AgentOutcome, Unavailable, UnavailableCause};
pub use self::roles::{AgentChoice, Roles, check_known, first_installed};
pub use self::transcript::Transcript;
pub use self::usage::Usage;
use crate::config::Settings;
use crate::error::{Result, refuse};
use crate::job::JobId;
use crate::text;

/// The built-in clients, in order of preference for when no agent is configured.
pub const CLIENTS: [&Client; 4] = [
    &claude::CLIENT,
    &codex::CLIENT,
    &gemini::CLIENT,
    &opencode::CLIENT,
];

/// A built-in client: how to start the program, and how to parse its output.
pub struct Client {
    pub name: &'static str,
    /// The arguments for an unattended run that go before the user's arguments.
    first_args: &'static [&'static str],
    /// The arguments for an unattended run that go after the user's arguments.
    last_args: &'static [&'static str],
    /// The arguments that precede the prompt of an interactive session.
    interactive: &'static [&'static str],
    /// The argument that precedes a session id in order to resume that session.
    resume: &'static str,
    /// The option that makes the client stop itself at a cost in dollars, if it has one.
    budget_option: Option<&'static str>,
    apply: OpenSpecApply,
    pub end: EndSignal,
    pub cumulative: CumulativeUsage,
    paths: fn() -> ClientPaths,
    /// Returns the extra layers of settings that the user's arguments and environment supply.
    extra_settings: fn(&[String]) -> Vec<Value>,
    /// For each cloud, the environment variable or provider name that makes the client use it.
    clouds: &'static [(&'static str, Cloud)],
    /// Returns the arguments and environment that let the client do all that the prompt promises.
    grants: fn(&AccessNeeds) -> Result<Grants>,
    /// Escapes a prompt so that the client doesn't interpret any of it as special syntax.
    escape: fn(String) -> String,
    /// Maps an exit code of the client to the HTTP status that it stands for.
    pub status_of_exit: fn(u8) -> Option<u64>,
    /// Parses one JSON event of the client's output. Unknown events must be ignored.
    parse_event: fn(&Value, &mut Transcript),
    /// Parses a line of output that isn't a JSON event.
    parse_plain_line: fn(&str, &mut Transcript),
}

/// How a client shows that it has finished.
#[derive(PartialEq)]
pub enum EndSignal {
    /// The client sends a final event.
    LastEvent,
    /// The client may continue after any event, so only the exit of its process counts.
    Exit,
}

/// Which figure a resumed session reports as a running total that includes its earlier turns.
#[derive(Clone, Copy)]
pub enum CumulativeUsage {
    Nothing,
    Cost,
    Tokens,
}

/// What a stage must be able to reach outside its worktree, and the context needed to grant that.
struct AccessNeeds<'a> {
    to_read: Vec<PathBuf>,
    to_write: Vec<PathBuf>,
    is_guarded: bool,
    checkout: &'a Path,
    worktree: &'a Path,
    scratch: &'a Path,
    command: &'a [OsString],
    user_args: &'a [String],
}

/// The additions to a client's invocation that give it the permissions that a stage needs.
#[derive(Default)]
struct Grants {
    args: Vec<OsString>,
    env: Vec<(&'static str, String)>,
    sandbox_trial: Option<Vec<OsString>>,
    borrowed_settings: Option<&'static str>,
}

impl Grants {
    /// Adds `name=value` as one argument, so that an option which accepts many values doesn't
    /// swallow the arguments that follow.
    fn option(&mut self, name: &str, value: impl AsRef<OsStr>) {
        let mut word = OsString::from(format!("{name}="));
        word.push(value);
        self.args.push(word);
    }
}

/// Returns every value that `args` gives to an option, written as `-x value` or `--long=value`.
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

/// The request for one unattended turn of an agent.
pub struct TurnRequest<'a> {
    pub prompt: String,
    pub checkout: &'a Path,
    pub worktree: &'a Path,
    /// A folder that only this job's stages can read, for data that must stay off the command line.
    pub scratch: &'a Path,
    /// The folders of project memory.
    pub memory_folders: Vec<PathBuf>,
    /// The folders outside the worktree that the stage may write.
    pub writable: Vec<PathBuf>,
    pub is_guarded: bool,
    pub budget_usd: Option<f64>,
    /// The OpenSpec change to apply.
    pub change: Option<&'a JobId>,
    /// The id of the session to resume.
    pub resume: Option<&'a str>,
}

/// How to tell a client to apply an OpenSpec change, if `openspec init` installed the command.
struct OpenSpecApply {
    /// The path, relative to the worktree, that exists if the command is installed.
    command_path: &'static str,
    /// The prefix of the prompt. The change's id follows it.
    prompt_prefix: &'static str,
    args: &'static [&'static str],
}

/// A configured agent: a command and its arguments, with the built-in client that it runs, if any.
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
            // A custom command with a `client` setting is a wrapper that starts that client.
            (words, client, _) => (
                alias_of.and(client),
                words.iter().map(OsString::from).collect(),
            ),
        };
        let program = &mut command[0];
        // Resolve a relative path from the main checkout, so that a job can't rewrite its own
        // agent.
        match which::which_in(&program, std::env::var_os("PATH"), home) {
            Ok(found) if program.as_encoded_bytes().contains(&b'/') || found.starts_with(home) => {
                *program = found.into();
            }
            Ok(_) => {}
            // Under `wrap`, the program may be installed only on the machine where it runs.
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

    /// Returns the agent's name with its model. Usage limits and outages are tracked by this label.
    pub fn label(&self) -> String {
        match &self.model {
            Some(model) => format!("{} ({model})", self.name),
            None => self.name.clone(),
        }
    }

    /// Builds the command line, environment and prompt for one unattended turn.
    pub fn unattended_invocation(&self, request: TurnRequest) -> Result<Invocation> {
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

        let grants = (client.grants)(&AccessNeeds {
            to_read: request.memory_folders,
            to_write: request.writable,
            is_guarded: request.is_guarded,
            checkout: request.checkout,
            worktree: request.worktree,
            scratch: request.scratch,
            command: &self.command,
            user_args: &self.args,
        })?;
        argv.extend(client.first_args.iter().map(OsString::from));
        argv.extend(grants.args);
        env.extend(grants.env);
        if let (Some(option), Some(usd)) = (client.budget_option, request.budget_usd) {
            argv.push(format!("{option}={usd}").into());
        }
        if let Some(change) = request.change
            && request.resume.is_none()
            && request.worktree.join(client.apply.command_path).exists()
        {
            // The client pastes a command's arguments into a template, in which these two sequences
            // would run a shell command.
            let inert = prompt.replace("!`", "! `").replace("!{", "! {");
            prompt = format!("{}{change}\n\n{inert}", client.apply.prompt_prefix);
            argv.extend(client.apply.args.iter().map(OsString::from));
        }
        argv.extend(self.args_with_model());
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

    /// Returns the user's arguments, with the chosen model replacing any model option among them.
    /// Some clients refuse to be given two models.
    fn args_with_model(&self) -> Vec<OsString> {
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

    /// Returns the argv that resumes a session on the user's terminal, or `None` for a custom
    /// agent.
    pub fn resume_argv(&self, session: &str) -> Option<Vec<OsString>> {
        let mut argv = self.interactive_argv(None);
        argv.extend([self.client?.resume, session].map(OsString::from));
        Some(argv)
    }

    /// Returns the argv of an interactive session on the user's terminal. A custom agent isn't
    /// passed the prompt, and reads its task from a file.
    pub fn interactive_argv(&self, prompt: Option<&str>) -> Vec<OsString> {
        let mut argv = self.command.clone();
        argv.extend(self.args_with_model());
        if let (Some(client), Some(prompt)) = (self.client, prompt) {
            argv.extend(client.interactive.iter().map(OsString::from));
            argv.push((client.escape)(prompt.to_owned()).into());
        }
        argv
    }
}

/// Everything needed to start one unattended turn. The prompt goes on standard input.
pub struct Invocation {
    pub argv: Vec<OsString>,
    pub env: Vec<(&'static str, String)>,
    pub prompt: String,
    pub footprint: Footprint,
    /// If the user has enabled the client's own sandbox, a command that tests whether that sandbox
    /// can start.
    pub sandbox_trial: Option<Vec<OsString>>,
    /// An untracked settings file in the checkout, which the client must also find at the same path
    /// in the worktree.
    pub borrowed_settings: Option<&'static str>,
}
