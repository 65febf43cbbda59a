//! What an agent needs of the user's machine, so that the guard can allow that and no more.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{Agent, CLIENTS};
use crate::files;
use crate::text::MIB;

/// The keys of a client's settings under which it is told of variables to read.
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

/// The keys under which it is told of programs to run.
const PROGRAM_KEYS: [&str; 4] = ["apiKeyHelper", "args", "command", "notify"];

#[derive(Clone, Copy, PartialEq)]
pub enum Cloud {
    Aws,
    Google,
    Azure,
}

/// Where a client keeps its files.
#[derive(Default)]
pub struct Home {
    /// Its login and its sessions, which it writes.
    pub folders: Vec<PathBuf>,
    /// Files that hold a login and lie outside those folders.
    pub logins: Vec<PathBuf>,
    /// What it reads at its start and obeys. A folder's path ends in a slash.
    pub settings: Vec<PathBuf>,
    /// More of those, which the client itself keeps changing.
    pub self_updated: Vec<PathBuf>,
    /// Its files of settings in JSON or TOML. A relative path starts at the checkout.
    pub layers: Vec<PathBuf>,
    /// What else it reads. A relative path starts at the checkout.
    pub reads: Vec<PathBuf>,
}

#[derive(Default)]
pub struct Footprint {
    /// Its command, as it is found on PATH.
    pub program: Option<PathBuf>,
    /// Its client's own folders, which it may write.
    pub folders: Vec<PathBuf>,
    /// What it may not change in them.
    pub settings: Vec<PathBuf>,
    pub self_updated: Vec<PathBuf>,
    /// What it has to read, even in the checkout.
    pub files: Vec<PathBuf>,
    /// The variables that its client's settings name.
    pub variables: BTreeSet<String>,
    /// The clouds that its client is set to reach its model through.
    pub clouds: Vec<Cloud>,
}

/// The folders and files that hold the built-in clients' logins.
pub fn login_folders() -> Vec<PathBuf> {
    let homes = CLIENTS.map(|client| (client.home)());
    homes
        .into_iter()
        .flat_map(|home| [home.folders, home.logins].concat())
        .collect()
}

/// One file of a client's settings. The client itself says what is wrong with a broken one.
pub(super) fn read_layer(file: &Path) -> Value {
    let content = files::read_text(file, file.display(), 64 * MIB).unwrap_or_default();
    let content = content.unwrap_or_default();
    if file.extension().is_some_and(|ending| ending == "toml") {
        toml::from_str(&content).unwrap_or_default()
    } else {
        parse_json(&content)
    }
}

pub(super) fn parse_json(content: &str) -> Value {
    jsonc_parser::parse_to_serde_value(content, &Default::default()).unwrap_or_default()
}

impl Agent {
    /// Settings are read from the checkout and never from the worktree, where an agent could name
    /// any variable in them.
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
        let Some(client) = self.client else {
            return footprint;
        };

        let home = (client.home)();
        let layer_files: Vec<_> = home.layers.iter().map(|file| checkout.join(file)).collect();
        let mut layers: Vec<_> = layer_files.iter().map(|file| read_layer(file)).collect();
        layers.extend((client.more_layers)(&self.args));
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

/// The file that a word of a command line names in full, as in `--settings=/a/b` or `$HOME/b`.
fn file_named_by(word: &str) -> Option<PathBuf> {
    let name = word.split_once('=').map_or(word, |(_, value)| value);
    let path = files::expand_home(&name.replacen("$HOME/", "~/", 1));
    (path.is_absolute() && path.is_file()).then_some(path)
}

/// Every string that lies below one of `keys`, at any depth.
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

/// Whether settings turn on the variable `sign`, or choose the provider of that name.
fn selects(layer: &Value, sign: &str) -> bool {
    let variable = &layer["env"][sign];
    let choices = strings_under(layer, &["model", "model_provider", "selectedType"]);
    variable.as_str().is_some_and(is_on)
        || *variable == true
        || *variable == 1
        || layer["provider"][sign].is_object()
        || choices.iter().any(|choice| choice.starts_with(sign))
}

fn is_on(value: &str) -> bool {
    !matches!(value.to_lowercase().as_str(), "" | "0" | "false")
}

/// `names`, each in `folder`.
pub(super) fn inside(folder: &Path, names: &[&str]) -> Vec<PathBuf> {
    names.iter().map(|name| folder.join(name)).collect()
}
