//! The list of the built-in clients.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::acp::{KNOWN_AGENTS, KnownAgent};
use super::client::Client;
use super::{claude, codex, gemini, opencode};
use crate::config::Settings;
use crate::error::{Result, refuse};
use crate::text;

/// The built-in clients, in order of preference for when no agent is configured.
pub const CLIENTS: [&Client; 4] = [
    &claude::CLIENT,
    &codex::CLIENT,
    &gemini::CLIENT,
    &opencode::CLIENT,
];

/// Returns the name of the first built-in client that is on PATH.
pub fn first_installed() -> Option<&'static str> {
    CLIENTS
        .into_iter()
        .map(|client| client.name)
        .find(|name| which::which(name).is_ok())
}

/// Returns an error if `name` is neither a built-in client nor a configured agent.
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

/// Returns the folders and files that hold the known clients' logins.
pub fn login_folders() -> Vec<PathBuf> {
    // Every built-in client is also a known agent of the protocol.
    KNOWN_AGENTS
        .iter()
        .map(KnownAgent::paths)
        .flat_map(|home| [home.folders, home.logins].concat())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::CLIENTS;
    use crate::agents::Transcript;

    #[test]
    fn unknown_and_misshapen_events_are_no_error() {
        for client in CLIENTS {
            let mut transcript = Transcript::default();
            for line in [
                r#"{"type":"novel"}"#,
                r#"{"type":7}"#,
                r#"{"type":"assistant","message":[]}"#,
                "{",
                "\u{fffd}",
            ] {
                client.read_line(line.as_bytes(), &mut transcript);
            }
            assert_eq!(transcript.outcome, None, "{}", client.name);
        }
    }
}
