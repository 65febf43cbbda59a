//! The programs that do the work: a custom command, or one of the built-in clients.

mod claude;
mod codex;
mod gemini;
mod opencode;
mod transcript;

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
    /// Arguments for an unattended run, which go before and after the user's own.
    unattended: (&'static [&'static str], &'static [&'static str]),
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

/// The agents of one run.
#[derive(Clone)]
pub struct Cast {
    pub code: Option<Agent>,
    pub review: Option<Agent>,
    pub verify: Option<Agent>,
}

impl Cast {
    /// `chosen` is the code agent that a flag named.
    pub fn new(settings: &Settings, home: &Path, chosen: Option<&str>) -> Result<Self> {
        let find = |name: Option<&str>| {
            name.filter(|name| *name != "none")
                .map(|name| Agent::find(settings, home, name))
                .transpose()
        };
        let code = find(
            chosen
                .or(settings.roles.code.as_deref())
                .or(installed().next()),
        )?;
        let review = match &settings.roles.review {
            Some(name) => find(Some(name))?,
            None => code.clone().filter(|code| code.client.is_some()),
        };
        Ok(Self {
            code,
            review,
            verify: find(settings.roles.verify.as_deref())?,
        })
    }

    pub fn require_code(&self) -> Result<&Agent> {
        match &self.code {
            Some(agent) => Ok(agent),
            None => refuse!(
                "no coding agent is set, and none of {} is on PATH", text::listed(CLIENTS.map(|client| client.name));
                "install one of them, or name a program that reads its prompt on standard input:\n\
                 git config agent.mine.command '<program> <arguments>'\ngit config agent.code mine"
            ),
        }
    }
}

/// The built-in clients that are on PATH.
pub fn installed<'a>() -> impl Iterator<Item = &'a str> {
    CLIENTS
        .into_iter()
        .map(|client| client.name)
        .filter(|name| which::which(name).is_ok())
}

/// Refuses a name that is neither built in nor configured.
pub fn check_known(settings: &Settings, name: &str) -> Result<()> {
    let known = || {
        CLIENTS
            .iter()
            .map(|client| client.name)
            .chain(settings.agents.keys().map(String::as_str))
    };
    if !known().any(|known| known == name) {
        let others = text::listed(known().collect::<std::collections::BTreeSet<_>>());
        refuse!("there is no agent '{name}'"; "choose one of {others}, or define it: git config agent.{name}.command '<program>'");
    }
    Ok(())
}

impl Agent {
    fn find(settings: &Settings, home: &Path, name: &str) -> Result<Self> {
        check_known(settings, name)?;
        let (custom, args) = match settings.agents.get(name) {
            Some(agent) => (agent.command.get()?.clone(), agent.args.get()?.clone()),
            None => Default::default(),
        };
        let client = CLIENTS
            .into_iter()
            .find(|client| client.name == name && custom.is_empty());
        let mut command: Vec<OsString> = client
            .map(|_| name.to_owned())
            .into_iter()
            .chain(custom)
            .map(Into::into)
            .collect();
        let Some(program) = command.first_mut() else {
            refuse!("agent '{name}' has no command")
        };
        // A relative path starts at the main checkout, so that a job can't rewrite its own agent.
        match which::which_in(&program, std::env::var_os("PATH"), home) {
            Ok(found) if program.as_encoded_bytes().contains(&b'/') => *program = found.into(),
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

    /// The argv of an unattended stage. `applying` is for a prompt that [`Self::applying`] made.
    pub fn unattended(&self, budget_usd: Option<f64>, applying: bool) -> Vec<OsString> {
        let Some(client) = self.client else {
            return self.argv(&[], &[]);
        };
        let (before, after) = client.unattended;
        let budget = client
            .budget_option
            .zip(budget_usd)
            .map(|(option, usd)| format!("{option}={usd}"));
        let extra: Vec<_> = budget
            .as_deref()
            .into_iter()
            .chain(client.apply.args.iter().copied().filter(|_| applying))
            .collect();
        self.argv(&[before, &extra].concat(), after)
    }

    /// The argv of a session on the user's terminal. A custom agent finds its task in a file.
    pub fn interactive(&self, prompt: Option<&str>) -> Vec<OsString> {
        match self.client.zip(prompt) {
            Some((client, prompt)) => self.argv(&[], &[client.interactive, &[prompt]].concat()),
            None => self.argv(&[], &[]),
        }
    }

    fn argv(&self, before: &[&str], after: &[&str]) -> Vec<OsString> {
        let args = before
            .iter()
            .copied()
            .chain(self.args.iter().map(String::as_str))
            .chain(after.iter().copied());
        self.command
            .iter()
            .cloned()
            .chain(args.map(Into::into))
            .collect()
    }

    /// `prompt` behind the client's own command for applying an OpenSpec change, if it has one.
    pub fn applying(&self, worktree: &Path, change: &JobId, prompt: &str) -> Option<String> {
        let apply = &self
            .client
            .filter(|client| worktree.join(client.apply.installed_as).exists())?
            .apply;
        // A command's arguments are pasted into its template, where these would run a shell.
        let inert = prompt.replace("!`", "! `").replace("!{", "! {");
        Some(format!("{}{change}\n\n{inert}", apply.words))
    }
}
