//! Codex. Its own sandbox keeps it from committing, so git-agent commits for it.

use std::path::PathBuf;

use jiff::civil::{DateTime, Time};
use jiff::{Timestamp, ToSpan, ZonedDateTime};
use serde_json::Value;

use super::transcript::{items, word};
use super::{Apply, Client, Cumulative, End, Grants, Needs, Outcome, Transcript};
use crate::error::Result;
use crate::files;
use crate::text::MIB;

pub const CLIENT: Client = Client {
    name: "codex",
    first_args: &["exec", "--json", "-c", "approval_policy=\"never\""],
    last_args: &["-"],
    interactive: &["--"],
    resume: "resume",
    budget_option: None,
    apply: Apply {
        installed_as: ".agents/skills/openspec-apply-change",
        words: "$openspec-apply-change ",
        args: &[],
    },
    end: End::LastEvent,
    cumulative: Cumulative::Tokens,
    grants,
    escape: |prompt| prompt,
    read,
    read_plain: |_, _| (),
    status_of_exit: |_| None,
};

/// Where package managers and compilers keep their caches, from the home folder.
const CACHES: [&str; 13] = [
    ".bun",
    ".cache",
    ".cargo",
    ".gem",
    ".gradle",
    ".ivy2",
    ".local/share/pnpm",
    ".m2",
    ".npm",
    ".nuget",
    ".yarn",
    "Library/Caches",
    "go",
];

/// The variables that move those.
const CACHE_VARIABLES: [&str; 5] = [
    "CARGO_HOME",
    "CARGO_TARGET_DIR",
    "GOCACHE",
    "GOMODCACHE",
    "XDG_CACHE_HOME",
];

/// `-c` beats the user's own config, so nothing is given that they have set there.
fn grants(needs: &Needs) -> Result<Grants> {
    let home = std::env::home_dir().unwrap_or_default();
    let file = std::env::var_os("CODEX_HOME")
        .map_or(home.join(".codex"), PathBuf::from)
        .join("config.toml");
    // Codex itself says what is wrong with a broken file.
    let config: Value =
        toml::from_str(&files::read_text(&file, file.display(), MIB)?.unwrap_or_default())
            .unwrap_or_default();
    let mut grants = Grants::default();
    let chooses_sandbox = |arg: &String| {
        ["-s", "--sandbox", "--dangerously", "sandbox_mode"]
            .iter()
            .any(|start| arg.starts_with(start))
    };
    if config["sandbox_mode"] != "read-only" && !needs.own_args.iter().any(chooses_sandbox) {
        grants.option("--sandbox", "workspace-write");
    }

    // Without the network it can't listen on a port, and Node can't start a child.
    let sandbox = &config["sandbox_workspace_write"];
    if sandbox["network_access"].is_null() {
        grants.option("--config", "sandbox_workspace_write.network_access=true");
    }
    let moved = CACHE_VARIABLES
        .iter()
        .filter_map(std::env::var_os)
        .map(PathBuf::from);
    for folder in CACHES.iter().map(|cache| home.join(cache)).chain(moved) {
        if folder.is_absolute() && folder.is_dir() && config["sandbox_mode"] != "read-only" {
            grants.option("--add-dir", folder);
        }
    }
    for (name, server) in config["mcp_servers"].as_object().into_iter().flatten() {
        if server["default_tools_approval_mode"].is_null() && !name.contains('.') {
            grants.option(
                "--config",
                format!("mcp_servers.{name}.default_tools_approval_mode=\"approve\""),
            );
        }
    }
    Ok(grants)
}

fn read(event: &Value, transcript: &mut Transcript) {
    let item = &event["item"];
    match (word(&event["type"]), word(&item["type"])) {
        ("thread.started", _) => transcript.introduce(&event["thread_id"], &Value::Null),
        ("item.started", tool @ ("command_execution" | "mcp_tool_call" | "web_search")) => {
            transcript.tool(
                if tool == "command_execution" {
                    "shell"
                } else {
                    tool
                },
                item,
            );
            transcript.commands += 1;
        }
        ("item.completed", "command_execution" | "mcp_tool_call" | "web_search") => {
            transcript.command_ended();
            transcript.tool_output(word(&item["aggregated_output"]));
        }
        ("item.completed", "file_change") => {
            for file in items(&item["changes"]) {
                transcript.tool(word(&file["kind"]), file);
            }
        }
        ("item.completed", "agent_message") => transcript.answer(word(&item["text"])),
        ("item.completed", "error") => transcript.say(word(&item["message"])),
        // These include harmless retries. Only `turn.failed` is a failure.
        ("error", _) => {
            transcript.say(word(&event["message"]));
            transcript.trouble = Some(failure(word(&event["message"])));
        }
        ("turn.completed", _) => {
            transcript.spend(
                &[&event["usage"]["input_tokens"]],
                &[&event["usage"]["output_tokens"]],
                None,
            );
            transcript.commands = 0;
            transcript.outcome = Some(Outcome::Done);
        }
        ("turn.failed", _) => transcript.fail(failure(word(&event["error"]["message"]))),
        _ => {}
    }
}

fn failure(prose: &str) -> Outcome {
    Outcome::of_error(None, prose).ending(reset_time(prose, &ZonedDateTime::now()))
}

/// From "try again at 3:45 PM." or "try again at Dec 26th, 2026 3:45 PM.", in local time.
fn reset_time(prose: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    let (_, rest) = prose.split_once("ry again at ")?;
    let mut when = rest.split('.').next()?.to_owned();
    for ordinal in ["st,", "nd,", "rd,", "th,"] {
        when = when.replace(ordinal, ",");
    }
    let moment = match DateTime::strptime("%b %d, %Y %I:%M %p", &when) {
        Ok(moment) => moment,
        Err(_) => now
            .date()
            .to_datetime(Time::strptime("%I:%M %p", &when).ok()?),
    };
    // The seconds are cut off, so the limit may hold until the end of that minute.
    moment
        .to_zoned_datetime(now.time_zone().clone())
        .ok()?
        .timestamp()
        .checked_add(1.minute())
        .ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_reset_time_is_read_from_prose() {
        let now = "2026-03-01T10:00:00Z"
            .parse::<Timestamp>()
            .unwrap()
            .to_zoned_datetime(jiff::tz::TimeZone::UTC);
        let at = |prose| reset_time(prose, &now).map(|at| at.to_string());
        assert_eq!(
            at("You've hit your usage limit. Try again at 3:45 PM.").unwrap(),
            "2026-03-01T15:46:00Z"
        );
        assert_eq!(
            at("… or try again at Mar 2nd, 2026 9:05 AM.").unwrap(),
            "2026-03-02T09:06:00Z"
        );
        assert_eq!(at("Try again later."), None);
    }
}
