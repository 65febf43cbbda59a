//! The guard: a sandbox that keeps unattended commands on a job's files from harming anything
//! outside their own worktree.
//!
//! `rules` builds one [`Policy`] for each stage, and a back end enforces it. `docs/safety.md` says
//! what each back end prevents.

mod backend;
mod caches;
mod client_settings;
mod command;
mod credentials;
mod explain;
mod policy;
mod resources;
mod rules;
mod scratch;
mod ssh_config;

use std::ffi::OsString;
use std::path::PathBuf;

pub use self::backend::{Backend, ENTER_COMMAND, INSIDE_COMMAND, enter, finish_entering};
use self::backend::{BackendChoice, PolicyFile, enter_prefix};
pub use self::caches::delete_orphaned_caches;
use self::client_settings::Placeholders;
pub use self::client_settings::SettingsWatch;
pub use self::command::{GuardedCommand, Rights};
pub use self::explain::{candidate_settings, docker_socket, withheld};
use self::policy::Policy;
pub use self::resources::{ResourceExhausted, ResourceMonitor, disk_reserve};
pub use self::scratch::Scratch;
use crate::config::{GuardMode, Settings};
use crate::error::{AtPath, Result};
use crate::files;
use crate::git::{self, ConfigScope};
use crate::process::{self, Env};
use crate::store::Project;

/// The hint that is shown when a command fails on the base, where no job can be the cause.
pub const GUARD_HINT: &str = "the guard may be the cause: 'git agent doctor --checks' tries \
    without it, and names the setting that is needed";

/// Returns the back end that stages use on this machine, or `None` if the guard is off. Returns an
/// error if no suitable back end works, or if the guard's settings are not trusted.
pub fn backend(settings: &Settings) -> Result<Option<Backend>> {
    let mode = *settings.guard.get()?;
    if mode == GuardMode::Off {
        return Ok(None);
    }
    settings.writable.require_trust()?;
    settings.readable.require_trust()?;
    settings.pass_env.require_trust()?;
    backend::strongest(mode).map(Some)
}

/// Returns the writable folders that all stages share: the package caches and, with the guard on,
/// the `writable` folders. A client that has its own sandbox needs this list.
pub fn shared_folders(project: &Project, settings: &Settings) -> Result<Vec<PathBuf>> {
    if backend(settings)?.is_none() {
        return Ok(caches::user_cache_folders(&git::environment()));
    }
    let mut folders = vec![caches::folder(&project.repo)];
    for name in settings.writable.get()? {
        let path = project.repo.home().join(files::expand_home(name));
        folders.extend(path.is_dir().then_some(path));
    }
    Ok(folders)
}

/// The guard of one command.
pub struct Guard {
    /// The command prefix that enters the guard.
    pub command_prefix: Vec<OsString>,
    pub monitor: ResourceMonitor,
    /// Whether the client's settings are read-only. If not, a [`SettingsWatch`] is needed.
    pub protects_settings: bool,
    _placeholders: Option<Placeholders>,
}

impl Guard {
    /// Writes the command's policy file, and adjusts its environment. Returns `None` if the guard
    /// is off.
    pub fn prepare(command: &GuardedCommand, env: &mut Env) -> Result<Option<Self>> {
        let Some(backend) = backend(command.settings)? else {
            return Ok(None);
        };
        let mode = *command.settings.guard.get()?;
        let is_complete = if command.is_wrapped {
            mode == GuardMode::On
        } else {
            backend.is_complete()
        };
        let root = command.root;
        let caches = caches::folder(&command.project.repo);
        caches::prepare(&command.project.repo, root, env)?;
        let mut placeholders = None;
        if let Some(agent) = command.agent.filter(|agent| !agent.folders.is_empty()) {
            for folder in &agent.folders {
                std::fs::create_dir_all(folder).at(folder)?;
            }
            placeholders = Some(Placeholders::create(&agent.settings)?);
        }
        if command.rights != Rights::UserCredentials {
            disable_git_credentials_and_signing(command, env)?;
        }

        let mut policy = rules::PolicyBuilder {
            command,
            env,
            caches: &caches,
            can_mount: is_complete,
            policy: Policy::default(),
        }
        .build()?;
        let file = command.scratch.folder().join("policy.json");
        files::write(&file, "")?;
        let mut own_folders = vec![root.to_owned(), command.scratch.folder().to_owned()];
        own_folders.extend(command.own_folders.iter().cloned());
        let monitor = ResourceMonitor::new(
            command.settings.jobs,
            own_folders,
            &caches,
            files::changed_at(&file),
        );
        policy.limits = monitor.limits();

        let (backend, program) = if command.is_wrapped {
            // The other machine has its own process limits, which its scheduler enforces.
            policy.limits.own_tasks = None;
            policy.limits.users_tasks = None;
            (BackendChoice::WhereItRuns(mode), std::env::current_exe()?)
        } else {
            (BackendChoice::Proved(backend), process::own_program()?)
        };
        files::write(&file, serde_json::to_vec(&PolicyFile { policy, backend })?)?;
        Ok(Some(Self {
            command_prefix: enter_prefix(program, &file),
            monitor,
            protects_settings: is_complete,
            _placeholders: placeholders,
        }))
    }
}

/// Turns off credentials and signing for every git command in the stage. This is done through the
/// environment, so it also covers repositories that tests create.
fn disable_git_credentials_and_signing(command: &GuardedCommand, env: &mut Env) -> Result<()> {
    credentials::blank_in_git_variables(env);
    git::add_config(env, "credential.helper", "");
    for (key, helper) in command.config.entries() {
        if key.starts_with("credential.") && credentials::is_helper_with_hidden_login(helper) {
            git::add_config(env, key, helper);
        }
    }
    git::add_config(env, "commit.gpgSign", "false");
    git::add_config(env, "tag.gpgSign", "false");
    env.set("GIT_TERMINAL_PROMPT", "0");
    // The guard hides a config file that holds a credential, so git is pointed at a copy with the
    // credentials removed.
    for (scope, variable) in [
        (ConfigScope::Global, "GIT_CONFIG_GLOBAL"),
        (ConfigScope::System, "GIT_CONFIG_SYSTEM"),
    ] {
        let entries = || command.config.iter().filter(|entry| entry.scope == scope);
        if entries().any(|entry| entry.contains_credential()) {
            let copy = command.scratch.folder().join(variable);
            files::write(&copy, git::config_without_credentials(entries()))?;
            env.set(variable, copy);
        }
    }
    Ok(())
}
