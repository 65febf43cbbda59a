//! An agent as the settings describe it: a command, its arguments and its model.

use std::ffi::OsString;
use std::path::Path;

use super::acp;
use super::built_in::{CLIENTS, check_known};
use super::client::{Client, CostReport};
use crate::config::{Price, Settings};
use crate::error::{Result, refuse};
use crate::text;

/// A configured agent: a command and its arguments, with the built-in client that it runs, if any.
#[derive(Clone)]
pub struct Agent {
    pub name: String,
    pub client: Option<&'static Client>,
    pub model: Option<String>,
    pub(super) price: Option<Price>,
    pub(super) command: Vec<OsString>,
    pub(super) args: Vec<String>,
}

impl Agent {
    pub(super) fn find(settings: &Settings, home: &Path, name: &str) -> Result<Self> {
        check_known(settings, name)?;
        let (custom_command, args) = match settings.agents.get(name) {
            Some(agent) => (agent.command.get()?.as_slice(), agent.args.get()?.clone()),
            None => ([].as_slice(), Vec::new()),
        };
        let own = settings.agents.get(name);
        let alias_of = own.and_then(|agent| agent.client.as_deref());
        let acp_command = match own {
            Some(agent) => agent.acp.get()?.as_slice(),
            None => &[],
        };
        let built_in = CLIENTS
            .into_iter()
            .find(|client| client.name == alias_of.unwrap_or(name));
        let (client, mut command): (_, Vec<OsString>) = match (custom_command, built_in, alias_of) {
            ([], _, None) if !acp_command.is_empty() => (
                Some(&acp::CLIENT),
                acp_command.iter().map(OsString::from).collect(),
            ),
            _ if !acp_command.is_empty() => {
                refuse!("agent '{name}' has 'acp', which doesn't go with 'command' or 'client'")
            }
            (_, None, Some(other)) => {
                refuse!(
                    "agent '{name}' has the client '{other}', which is not a built-in client";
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
            price: match own {
                Some(agent) => *agent.price.get()?,
                None => None,
            },
            command,
            args,
        })
    }

    pub fn speaks_acp(&self) -> bool {
        self.client
            .is_some_and(|client| client.name == acp::CLIENT.name)
    }

    pub(super) fn built_in_client(&self) -> Option<&'static Client> {
        self.client.filter(|_| !self.speaks_acp())
    }

    /// Refuses an agent whose cost could never be known, so that no budget would bind it.
    pub fn require_cost(&self) -> Result<()> {
        if self.price.is_none()
            && self
                .client
                .is_some_and(|client| client.cost == CostReport::Tokens)
        {
            refuse!(
            "the budget can't be enforced, since agent '{}' reports tokens and no cost", self.name;
            "give its model's price, in dollars for a million tokens, as in:\n\
                             git config agent.{}.price 'input = 1.25, cached = 0.125, output = 10'", self.name
            );
        }
        Ok(())
    }

    /// Returns whether the agent's client can report the windows of a subscription.
    pub fn reports_windows(&self) -> bool {
        self.client.is_some_and(|client| client.reports_windows)
    }

    /// Returns the agent's name with its model. Usage limits and outages are tracked by this label.
    pub fn label(&self) -> String {
        match &self.model {
            Some(model) => format!("{} ({model})", self.name),
            None => self.name.clone(),
        }
    }
}
