//! The agents that are known to speak the protocol, and where each keeps its login and sessions.

use std::ffi::OsString;
use std::path::Path;

use crate::agents::client::Client;
use crate::agents::client_files::{ClientPaths, join_all};
use crate::agents::{claude, codex, gemini, opencode};
use crate::config::Settings;
use crate::files;

pub struct KnownAgent {
    pub name: &'static str,
    /// The command that starts it in the protocol's mode.
    pub command: &'static [&'static str],
    /// The last part of its package's name, for a command such as `npx @qwen-code/qwen-code`.
    package: &'static str,
    home: Home,
}

enum Home {
    /// It is a built-in client, or starts one.
    OfClient(&'static Client),
    /// A folder in the user's home, and the settings in it that a stage must not change.
    Folder(&'static str, &'static [&'static str]),
}

#[rustfmt::skip]
pub(in crate::agents) static KNOWN_AGENTS: [KnownAgent; 7] = [
    KnownAgent { name: "claude", command: &["claude-agent-acp"], package: "claude-agent-acp", home: Home::OfClient(&claude::CLIENT) },
    KnownAgent { name: "codex", command: &["codex-acp"], package: "codex-acp", home: Home::OfClient(&codex::CLIENT) },
    KnownAgent { name: "gemini", command: &["gemini", "--acp"], package: "gemini-cli", home: Home::OfClient(&gemini::CLIENT) },
    KnownAgent { name: "opencode", command: &["opencode", "acp"], package: "opencode-ai", home: Home::OfClient(&opencode::CLIENT) },
    KnownAgent {
        name: "qwen", command: &["qwen", "--acp"], package: "qwen-code",
        home: Home::Folder(".qwen", &["settings.json", "trustedFolders.json", ".env", "QWEN.md", "agents/", "commands/", "extensions/", "skills/"]),
    },
    KnownAgent {
        name: "copilot", command: &["copilot", "--acp"], package: "copilot",
        home: Home::Folder(".copilot", &["config.json", "settings.json", "mcp-config.json", "copilot-instructions.md", "agents/", "hooks/", "skills/"]),
    },
    KnownAgent {
        name: "pi", command: &["pi-acp"], package: "pi-acp",
        home: Home::Folder(".pi", &["agent/settings.json", "agent/AGENTS.md", "agent/extensions/", "agent/prompts/", "agent/skills/"]),
    },
];

impl KnownAgent {
    /// Finds the agent that a command starts, directly or through a launcher.
    pub(in crate::agents) fn started_by(command: &[OsString]) -> Option<&'static Self> {
        command.iter().find_map(|word| {
            let name = files::name(Path::new(word)).split('@').next()?;
            KNOWN_AGENTS
                .iter()
                .find(|known| name == known.command[0] || name == known.package)
        })
    }

    pub(in crate::agents) fn built_in_client(&self) -> Option<&'static Client> {
        match self.home {
            Home::OfClient(client) => Some(client),
            Home::Folder(..) => None,
        }
    }

    pub(in crate::agents) fn paths(&self) -> ClientPaths {
        match self.home {
            Home::OfClient(client) => (client.paths)(),
            Home::Folder(name, settings) => {
                let folder = files::home().join(name);
                let settings = join_all(&folder, settings);
                let is_json = |path: &&std::path::PathBuf| files::name(path).ends_with(".json");
                ClientPaths {
                    settings_files: settings.iter().filter(is_json).cloned().collect(),
                    settings,
                    folders: vec![folder],
                    ..ClientPaths::default()
                }
            }
        }
    }
}

/// Returns the known agents that are on PATH, and are neither built in nor set up yet.
pub fn installed_acp_agents(settings: &Settings) -> Vec<&'static KnownAgent> {
    KNOWN_AGENTS
        .iter()
        .filter(|known| {
            known.built_in_client().is_none() && !settings.agents.contains_key(known.name)
        })
        .filter(|known| which::which(known.command[0]).is_ok())
        .collect()
}

/// Returns the command that starts the same agent on a terminal.
pub(in crate::agents) fn without_acp_option(command: &[OsString]) -> Vec<OsString> {
    let is_option = |word: &OsString| {
        ["acp", "--acp", "--experimental-acp"]
            .iter()
            .any(|option| word == option)
    };
    command
        .iter()
        .filter(|word| !is_option(word))
        .cloned()
        .collect()
}
