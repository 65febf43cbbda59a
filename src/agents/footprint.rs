//! The files, environment variables and clouds that an agent needs on the user's machine. The guard
//! allows these and no more.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::KnownAgent;
use super::agent::Agent;
use super::client_files::{Cloud, read_settings_file};
use crate::files;

/// The keys in a client's settings whose values may name environment variables that it reads.
const VARIABLE_KEYS: [&str; 8] = [
    "apiKeyHelper",
    "env",
    "mcp",
    "mcpServers",
    "mcp_servers",
    "model_providers",
    "otel",
    "provider",
];

/// The keys in a client's settings whose values may name programs that it runs.
const PROGRAM_KEYS: [&str; 4] = ["apiKeyHelper", "args", "command", "notify"];

/// Everything on the user's machine that one agent needs the guard to allow.
#[derive(Default)]
pub struct Footprint {
    /// The agent's program, resolved on PATH.
    pub program: Option<PathBuf>,
    /// The client's own folders, which the agent may write.
    pub folders: Vec<PathBuf>,
    /// The client's settings, which the agent may not change even inside `folders`.
    pub settings: Vec<PathBuf>,
    /// Further settings and plugins, which the client itself updates regularly.
    pub self_updated: Vec<PathBuf>,
    /// The files that the agent must be able to read, even if they are in the checkout.
    pub files: Vec<PathBuf>,
    /// The environment variables that the client's settings mention.
    pub variables: BTreeSet<String>,
    /// The clouds through which the client is configured to reach its model.
    pub clouds: Vec<Cloud>,
}

impl Agent {
    /// Works out what the agent needs. The client's settings are read from the checkout and never
    /// from the worktree, where an agent could edit them to ask for any environment variable.
    pub(super) fn footprint(&self, checkout: &Path) -> Footprint {
        let mut words: Vec<_> = self
            .command
            .iter()
            .map(|word| word.to_string_lossy())
            .collect();
        words.extend(self.args.iter().map(Into::into));
        let mut footprint = Footprint {
            program: which::which_global(&self.command[0])
                .ok()
                .or(Some(self.command[0].clone().into())),
            files: words
                .iter()
                .filter_map(|word| file_named_by(word))
                .collect(),
            ..Footprint::default()
        };
        let Some(mut client) = self.client else {
            return footprint;
        };
        let mut home = (client.paths)();
        if self.speaks_acp()
            && let Some(known) = KnownAgent::started_by(&self.command)
        {
            client = known.built_in_client().unwrap_or(client);
            home = known.paths();
        }
        let layer_files: Vec<_> = home
            .settings_files
            .iter()
            .map(|file| checkout.join(file))
            .collect();
        let mut layers: Vec<_> = layer_files
            .iter()
            .map(|file| read_settings_file(file))
            .collect();
        layers.extend((client.extra_settings)(&self.args, checkout));
        for layer in &layers {
            for text in strings_under(layer, &VARIABLE_KEYS) {
                let names = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
                footprint.variables.extend(names.map(String::from));
            }
        }
        footprint.settings = home.settings;
        for text in layers
            .iter()
            .flat_map(|layer| strings_under(layer, &PROGRAM_KEYS))
        {
            let words = shlex::split(text).unwrap_or_default();
            for script in words.iter().filter_map(|word| file_named_by(word)) {
                if home.folders.iter().any(|folder| script.starts_with(folder)) {
                    footprint.settings.push(script);
                } else if script.starts_with(checkout) {
                    footprint.files.push(script);
                }
            }
        }

        words.extend(self.model.iter().map(Into::into));
        for &(sign, cloud) in client.clouds {
            let is_set = std::env::var(sign).is_ok_and(|value| is_on(&value))
                || words.iter().any(|word| word.contains(sign))
                || layers.iter().any(|layer| selects(layer, sign));
            if is_set {
                footprint.clouds.push(cloud);
            }
        }
        footprint.files.extend(layer_files);
        footprint.files.extend(home.logins);
        footprint
            .files
            .extend(home.reads.iter().map(|path| checkout.join(path)));
        footprint.folders = home.folders;
        footprint.self_updated = home.self_updated;
        footprint
    }
}

/// Returns the existing file that a command-line argument names by absolute path, as in
/// `--settings=/a/b` or `$HOME/b`.
fn file_named_by(word: &str) -> Option<PathBuf> {
    let name = word.split_once('=').map_or(word, |(_, value)| value);
    let path = files::expand_home(&name.replacen("$HOME/", "~/", 1));
    (path.is_absolute() && path.is_file()).then_some(path)
}

/// Returns every string nested under one of `keys`, at any depth.
fn strings_under<'a>(value: &'a Value, keys: &[&str]) -> Vec<&'a str> {
    let mut strings = Vec::new();
    let mut pending = vec![(value, false)];
    while let Some((value, is_wanted)) = pending.pop() {
        match value {
            Value::String(text) if is_wanted => strings.push(text.as_str()),
            Value::Array(items) => pending.extend(items.iter().map(|item| (item, is_wanted))),
            Value::Object(table) => {
                for (key, item) in table {
                    pending.push((item, is_wanted || keys.contains(&key.as_str())));
                }
            }
            _ => {}
        }
    }
    strings
}

/// Returns whether the settings turn on the variable, or select the provider, with the given name.
fn selects(layer: &Value, name: &str) -> bool {
    let variable = &layer["env"][name];
    let choices = strings_under(layer, &["model", "model_provider", "selectedType"]);
    variable.as_str().is_some_and(is_on)
        || *variable == true
        || *variable == 1
        || layer["provider"][name].is_object()
        || choices.iter().any(|choice| choice.starts_with(name))
}

fn is_on(value: &str) -> bool {
    !matches!(value.to_lowercase().as_str(), "" | "0" | "false")
}
