//! Choosing the agent for each kind of stage.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::agent::Agent;
use super::built_in::{CLIENTS, first_installed};
use crate::config::Settings;
use crate::error::{Result, refuse};
use crate::text;

/// The code agent and model chosen with `--agent` and `--model`.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct AgentChoice {
    pub agent: Option<String>,
    pub model: Option<String>,
}

impl AgentChoice {
    /// Fills in what this choice leaves open from an earlier choice. The earlier model is dropped
    /// if it was chosen for a different agent.
    pub fn or(self, earlier: Self) -> Self {
        if self.agent.is_some() && earlier.agent.is_some() && self.agent != earlier.agent {
            return self;
        }
        Self {
            agent: self.agent.or(earlier.agent),
            model: self.model.or(earlier.model),
        }
    }
}

/// The agents of one run. A stage that has no agent is skipped.
#[derive(Clone)]
pub struct Roles {
    pub code: Option<Agent>,
    pub review: Option<Agent>,
    pub verify: Option<Agent>,
    /// The agents to try, in order, while a stage's own agent is unavailable.
    pub fallback: Vec<Agent>,
    pub choice: AgentChoice,
}

impl Roles {
    pub fn new(settings: &Settings, home: &Path, choice: AgentChoice) -> Result<Self> {
        let find = |name: Option<&str>| match name {
            None | Some("none") => Ok(None),
            Some(name) => Agent::find(settings, home, name).map(Some),
        };
        let names = &settings.roles;
        let mut code = find(
            choice
                .agent
                .as_deref()
                .or(names.code.as_deref())
                .or_else(|| first_installed()),
        )?;
        let review = match (&names.review, &code) {
            (Some(name), _) => find(Some(name))?,
            (None, Some(coder)) if coder.client.is_some() => Some(coder.clone()),
            (None, _) => None,
        };
        let verify = find(names.verify.as_deref())?;
        if let Some(code) = &mut code
            && choice.model.is_some()
        {
            code.model = choice.model.clone();
        }
        let mut fallback = Vec::new();
        for name in names.fallback.iter().flatten() {
            fallback.extend(find(Some(name))?);
        }
        Ok(Self {
            code,
            review,
            verify,
            fallback,
            choice,
        })
    }

    /// Returns every agent that the run may start.
    pub fn all(&self) -> impl Iterator<Item = &Agent> {
        [&self.code, &self.review, &self.verify]
            .into_iter()
            .flatten()
            .chain(&self.fallback)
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
