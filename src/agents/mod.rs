//! The programs that do the work: a custom command, or one of the built-in clients.

mod claude;
mod codex;
mod gemini;
mod opencode;
mod transcript;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::Path;

use serde_json::Value;

pub use self::transcript::{Outcome, Transcript};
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
    /// The option by which the client itself stops at a cost in dollars.
    budget_option: Option<&'static str>,
    apply: Apply,
    /// Takes in one event of the client's stream. It must pass over what it doesn't know.
    read: fn(&Value, &mut Transcript),
    /// Takes in a line that isn't an event.
    read_plain: fn(&str, &mut Transcript),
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
        let built_in = CLIENTS.into_iter().find(|client| client.name == name);
        let (client, mut command): (_, Vec<OsString>) = match (custom_command, built_in) {
            ([], None) => refuse!("agent '{name}' has no command"),
            ([], Some(client)) => (Some(client), vec![name.into()]),
            (words, _) => (None, words.iter().map(OsString::from).collect()),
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
            command,
            args,
        })
    }

    /// How to start an unattended stage, with at most `budget_usd` to spend.
    pub fn unattended(&self, prompt: String, budget_usd: Option<f64>) -> Invocation {
        self.invocation(prompt, budget_usd, &[])
    }

    /// The same for coding an OpenSpec change, through the client's own command if it has one.
    pub fn applying(
        &self,
        worktree: &Path,
        change: &JobId,
        prompt: String,
        budget_usd: Option<f64>,
    ) -> Invocation {
        let apply = match self.client {
            Some(client) if worktree.join(client.apply.installed_as).exists() => &client.apply,
            _ => return self.unattended(prompt, budget_usd),
        };
        // A command's arguments are pasted into its template, where these would run a shell.
        let inert = prompt.replace("!`", "! `").replace("!{", "! {");
        self.invocation(
            format!("{}{change}\n\n{inert}", apply.words),
            budget_usd,
            apply.args,
        )
    }

    fn invocation(
        &self,
        prompt: String,
        budget_usd: Option<f64>,
        more_args: &[&str],
    ) -> Invocation {
        let mut argv = self.command.clone();
        if let Some(client) = self.client {
            argv.extend(client.first_args.iter().map(OsString::from));
            if let (Some(option), Some(usd)) = (client.budget_option, budget_usd) {
                argv.push(format!("{option}={usd}").into());
            }
        }
        argv.extend(more_args.iter().map(OsString::from));
        argv.extend(self.args.iter().map(OsString::from));
        if let Some(client) = self.client {
            argv.extend(client.last_args.iter().map(OsString::from));
        }
        Invocation { argv, prompt }
    }

    /// The argv of a session on the user's terminal. A custom agent finds its task in a file.
    pub fn interactive(&self, prompt: Option<&str>) -> Vec<OsString> {
        let mut argv = self.command.clone();
        argv.extend(self.args.iter().map(OsString::from));
        if let (Some(client), Some(prompt)) = (self.client, prompt) {
            argv.extend(client.interactive.iter().map(OsString::from));
            argv.push(prompt.into());
        }
        argv
    }
}

/// A command line, and what goes on its standard input.
pub struct Invocation {
    pub argv: Vec<OsString>,
    pub prompt: String,
}

/// The agents of one run. A stage with no agent is left out.
#[derive(Clone)]
pub struct Roles {
    pub code: Option<Agent>,
    pub review: Option<Agent>,
    pub verify: Option<Agent>,
}

impl Roles {
    /// `chosen` is the code agent that a flag named.
    pub fn new(settings: &Settings, home: &Path, chosen: Option<&str>) -> Result<Self> {
        let find = |name: Option<&str>| match name {
            None | Some("none") => Ok(None),
            Some(name) => Agent::find(settings, home, name).map(Some),
        };
        let names = &settings.roles;
        let code = find(
            chosen
                .or(names.code.as_deref())
                .or_else(|| first_installed()),
        )?;
        let review = match (&names.review, &code) {
            (Some(name), _) => find(Some(name))?,
            (None, Some(coder)) if coder.client.is_some() => Some(coder.clone()),
            (None, _) => None,
        };
        let verify = find(names.verify.as_deref())?;
        Ok(Self {
            code,
            review,
            verify,
        })
    }

    pub fn require_code(&self) -> Result<&Agent> {
        let Some(agent) = &self.code else {
            let clients = text::listed(CLIENTS.map(|client| client.name));
            refuse!(
                "no coding agent is set, and none of {clients} is on PATH";
                "install one of them, or name a program that reads its prompt on standard input:\n\
                 git config agent.mine.command '<program> <arguments>'\ngit config agent.code mine"
            );
        };
        Ok(agent)
    }
}

/// The first built-in client that is on PATH.
pub fn first_installed() -> Option<&'static str> {
    CLIENTS
        .into_iter()
        .map(|client| client.name)
        .find(|name| which::which(name).is_ok())
}

/// Refuses a name that is neither built in nor configured.
pub fn check_known(settings: &Settings, name: &str) -> Result<()> {
    let mut known = BTreeSet::from(CLIENTS.map(|client| client.name));
    known.extend(settings.agents.keys().map(String::as_str));
    if !known.contains(name) {
        refuse!(
            "there is no agent '{name}'";
            "choose one of {}, or define it: git config agent.{name}.command '<program>'",
            text::listed(known)
        );
    }
    Ok(())
}
