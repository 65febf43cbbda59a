//! Builds the command line that starts an agent, unattended or on the user's terminal.

use jiff::Timestamp;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::agent::Agent;
use super::client::{AccessNeeds, option_values};
use super::{Footprint, Meter, Transcript, acp};
use crate::error::Result;

impl Agent {
    /// Builds the command line, environment and prompt for one unattended turn.
    pub fn unattended_invocation(&self, request: TurnRequest) -> Result<Invocation> {
        let mut argv = self.command.clone();
        let mut prompt = request.prompt;
        let mut env = Vec::from_iter(self.model.clone().map(|model| ("GIT_AGENT_MODEL", model)));
        let footprint = self.footprint(request.checkout);
        if self.speaks_acp() {
            argv.splice(
                0..0,
                acp::bridge_argv(request.resume, self.model.as_deref())?,
            );
        }
        let Some(client) = self.built_in_client() else {
            env.extend(
                request
                    .meter
                    .budget_usd()
                    .map(|usd| ("GIT_AGENT_BUDGET_USD", usd.to_string())),
            );
            argv.extend(self.args.iter().map(OsString::from));
            return Ok(Invocation {
                argv,
                env,
                prompt,
                footprint,
                meter: request.meter,
                sandbox_trial: None,
                borrowed_settings: None,
            });
        };

        let grants = (client.grants)(&AccessNeeds {
            to_read: request.readable,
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

        if let Some(change) = request.change
            && request.resume.is_none()
            && let Some(apply) = &client.apply
            && request.worktree.join(apply.command_path).exists()
        {
            // The client pastes a command's arguments into a template, in which these two sequences
            // would run a shell command.
            let inert = prompt.replace("!`", "! `").replace("!{", "! {");
            prompt = format!("{}{change}\n\n{inert}", apply.prompt_prefix);
            argv.extend(apply.args.iter().map(OsString::from));
        }
        argv.extend(self.args_with_model());
        argv.extend(grants.last_args);
        if let (Some(option), Some(usd)) =
            (client.budget_option, request.meter.session_budget_usd())
        {
            // The last such option counts, so it must not raise a limit in the user's arguments.
            let own = option_values(&self.args, &[option]).into_iter();
            let usd = own.filter_map(|own| own.parse().ok()).fold(usd, f64::min);
            argv.push(format!("{option}={usd}").into());
        }
        if let Some(session) = request.resume {
            argv.extend([client.resume, session].map(OsString::from));
        }
        argv.extend(client.last_args.iter().map(OsString::from));
        Ok(Invocation {
            argv,
            env,
            prompt: (client.escape)(prompt),
            footprint,
            meter: request.meter,
            sandbox_trial: grants.sandbox_trial,
            borrowed_settings: grants.borrowed_settings,
        })
    }

    /// Returns the command that prints the usage of a turn's subagents, if one is needed.
    pub fn subagent_query(
        &self,
        transcript: &Transcript,
        began: Timestamp,
    ) -> Option<Vec<OsString>> {
        let args = (self.client?.subagent_query)(transcript, began)?;
        Some(
            self.command
                .iter()
                .cloned()
                .chain(args.into_iter().map(OsString::from))
                .collect(),
        )
    }

    /// Returns the user's arguments, with the chosen model replacing any model option among them.
    /// Some clients refuse to be given two models.
    fn args_with_model(&self) -> Vec<OsString> {
        let (Some(model), Some(_)) = (&self.model, self.built_in_client()) else {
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

    /// Returns the argv that resumes a session on the user's terminal, or `None` for an agent
    /// that isn't built in.
    pub fn resume_argv(&self, session: &str) -> Option<Vec<OsString>> {
        let mut argv = self.interactive_argv(None);
        argv.extend([self.built_in_client()?.resume, session].map(OsString::from));
        Some(argv)
    }

    /// Returns the argv of an interactive session on the user's terminal. A custom agent isn't
    /// passed the prompt, and reads its task from a file.
    pub fn interactive_argv(&self, prompt: Option<&str>) -> Vec<OsString> {
        let mut argv = if self.speaks_acp() {
            acp::without_acp_option(&self.command)
        } else {
            self.command.clone()
        };
        argv.extend(self.args_with_model());
        if let (Some(client), Some(prompt)) = (self.built_in_client(), prompt) {
            argv.extend(client.interactive.iter().map(OsString::from));
            argv.push((client.escape)(prompt.to_owned()).into());
        }
        argv
    }
}

/// The request for one unattended turn of an agent.
pub struct TurnRequest<'a> {
    pub prompt: String,
    pub checkout: &'a Path,
    pub worktree: &'a Path,
    /// A folder that only this job's stages can read, for data that must stay off the command line.
    pub scratch: &'a Path,
    /// The folders outside the worktree that the prompt names: project memory and attachments.
    pub readable: Vec<PathBuf>,
    /// The folders outside the worktree that the stage may write.
    pub writable: Vec<PathBuf>,
    pub is_guarded: bool,
    pub meter: Meter,
    /// The OpenSpec change to apply.
    pub change: Option<&'a str>,
    /// The id of the session to resume.
    pub resume: Option<&'a str>,
}

/// Everything needed to start one unattended turn. The prompt goes on standard input.
pub struct Invocation {
    pub argv: Vec<OsString>,
    pub env: Vec<(&'static str, String)>,
    pub prompt: String,
    pub footprint: Footprint,
    pub meter: Meter,
    /// If the user has enabled the client's own sandbox, a command that tests whether that sandbox
    /// can start.
    pub sandbox_trial: Option<Vec<OsString>>,
    /// An untracked settings file in the checkout, which the client must also find at the same path
    /// in the worktree.
    pub borrowed_settings: Option<&'static str>,
}
