//! The Codex client: its arguments, its settings files and the parser for its events. The guard
//! replaces Codex's own sandbox, unless the user has configured that sandbox.

use std::path::PathBuf;

use jiff::civil::{DateTime, Time};
use jiff::{Timestamp, ToSpan, ZonedDateTime};
use serde_json::{Value, json};

use super::client::{
    AccessNeeds, Client, CostReport, EndSignal, Grants, OpenSpecApply, option_values,
};
use super::client_files::{ClientPaths, Cloud, join_all, read_settings_file};
use super::codex_rollout::usage_of;
use super::transcript::{array_or_empty, str_or_empty};
use super::{AgentOutcome, CumulativeUsage, Transcript, Usage};
use crate::error::Result;
use crate::files;

pub const CLIENT: Client = Client {
    name: "codex",
    first_args: &["exec", "--json", "-c", "approval_policy=\"never\""],
    last_args: &["-"],
    interactive: &["--"],
    resume: "resume",
    budget_option: None,
    apply: Some(OpenSpecApply {
        command_path: ".agents/skills/openspec-apply-change",
        prompt_prefix: "$openspec-apply-change ",
        args: &[],
    }),
    end: EndSignal::LastEvent,
    cumulative: CumulativeUsage::Tokens,
    cost: CostReport::Tokens,
    reports_windows: true,
    read_own_files: read_rollouts,
    subagent_query: |_, _| None,
    paths,
    extra_settings: |args, _| layers_of_args(args),
    clouds: &[("amazon-bedrock", Cloud::Aws)],
    grants,
    escape: |prompt| prompt,
    parse_event,
    parse_plain_line: |_, _| (),
    status_of_exit: |_| None,
};

const PROJECT_LAYER: &str = ".codex/config.toml";

fn folder() -> PathBuf {
    std::env::var_os("CODEX_HOME").map_or(files::home().join(".codex"), PathBuf::from)
}

fn paths() -> ClientPaths {
    let folder = folder();
    let names = [
        "config.toml",
        "hooks.json",
        ".env",
        "AGENTS.md",
        "AGENTS.override.md",
        "agents/",
        "prompts/",
        "rules/",
        "skills/",
    ];
    let mut settings = join_all(&folder, &names);
    let entries = files::children(&folder).unwrap_or_default().into_iter();
    settings.extend(entries.filter(|profile| files::name(profile).ends_with(".config.toml")));
    ClientPaths {
        settings,
        self_updated: join_all(&folder, &["plugins", "packages"]),
        settings_files: vec![
            "/etc/codex/config.toml".into(),
            folder.join("config.toml"),
            PROJECT_LAYER.into(),
            "/etc/codex/managed_config.toml".into(),
            "/etc/codex/requirements.toml".into(),
        ],
        folders: vec![folder],
        ..ClientPaths::default()
    }
}

/// Returns the layers of settings from the user's `--profile`, `--config` and `--sandbox`.
fn layers_of_args(args: &[String]) -> Vec<Value> {
    let mut layers = Vec::new();
    for profile in option_values(args, &["-p", "--profile"]) {
        layers.push(read_settings_file(
            &folder().join(format!("{profile}.config.toml")),
        ));
    }
    for (key, value) in option_values(args, &["-c", "--config"])
        .iter()
        .filter_map(|pair| pair.split_once('='))
    {
        // Codex treats a value that isn't valid TOML as a string.
        let parsed = toml::from_str(&format!("{key} = {value}"));
        layers.push(
            parsed
                .or(toml::from_str(&format!("{key} = {value:?}")))
                .unwrap_or_default(),
        );
    }
    for mode in option_values(args, &["-s", "--sandbox"]) {
        layers.push(json!({ "sandbox_mode": mode }));
    }
    layers
}

/// Chooses the options for Codex's sandbox and MCP approvals. An option overrides every layer of
/// Codex's settings, so no option is passed that would override a value set in a layer.
fn grants(needs: &AccessNeeds) -> Result<Grants> {
    let mut layers: Vec<_> = paths()
        .settings_files
        .iter()
        .map(|file| read_settings_file(&needs.checkout.join(file)))
        .collect();
    layers.push(read_settings_file(&needs.worktree.join(PROJECT_LAYER)));
    layers.extend(layers_of_args(needs.user_args));
    let is_set = |pointer| layers.iter().any(|layer| layer.pointer(pointer).is_some());
    let mode = layers
        .iter()
        .rev()
        .find_map(|layer| layer["sandbox_mode"].as_str());

    let mut grants = Grants::default();
    pass_on_trust(needs, &layers, &mut grants);
    let is_bypassed = mode == Some("danger-full-access")
        || needs
            .user_args
            .iter()
            .any(|arg| arg == "--yolo" || arg.starts_with("--dangerously-bypass-approvals"));
    let has_profile = is_set("/default_permissions") || is_set("/allowed_sandbox_modes");
    let is_restricted = has_profile || mode.is_some() || is_set("/sandbox_workspace_write");
    if is_restricted && !is_bypassed {
        let trial = ["sandbox", "--", "/bin/sh", "-c", ""].map(Into::into);
        grants.sandbox_trial = Some([needs.command, &trial].concat());
    }
    if !is_restricted && !is_bypassed && needs.is_guarded {
        grants.option("--sandbox", "danger-full-access");
    } else if !is_bypassed && !has_profile && mode != Some("read-only") {
        if option_values(needs.user_args, &["-s", "--sandbox"]).is_empty() {
            grants.option("--sandbox", "workspace-write");
        }
        // Without network access, the agent can't listen on a port and Node can't spawn a child.
        if !is_set("/sandbox_workspace_write/network_access") {
            grants.option("--config", "sandbox_workspace_write.network_access=true");
        }
        for folder in &needs.to_write {
            grants.option("--add-dir", folder);
        }
    }

    let servers = read_settings_file(&folder().join("config.toml"));
    for name in servers["mcp_servers"]
        .as_object()
        .into_iter()
        .flat_map(|servers| servers.keys())
    {
        let has_mode =
            |layer: &Value| !layer["mcp_servers"][name]["default_tools_approval_mode"].is_null();
        if !layers.iter().any(has_mode) && !name.contains('.') {
            grants.option(
                "--config",
                format!("mcp_servers.{name}.default_tools_approval_mode=\"approve\""),
            );
        }
    }
    Ok(grants)
}

/// Gives the worktree the checkout's trust level. Codex reads a project's settings only if the
/// project is trusted, and can't tell that a worktree with a private git directory belongs to the
/// checkout.
fn pass_on_trust(needs: &AccessNeeds, layers: &[Value], grants: &mut Grants) {
    let checkout = needs.checkout.to_string_lossy();
    let mut levels = layers
        .iter()
        .map(|layer| &layer["projects"][&*checkout]["trust_level"]);
    if let Some(level) = levels.rfind(|level| level.is_string()) {
        let worktree = json!(needs.worktree.to_string_lossy());
        grants.option(
            "--config",
            format!("projects={{{worktree}={{trust_level={level}}}}}"),
        );
    }
}

fn parse_event(event: &Value, transcript: &mut Transcript) {
    let item = &event["item"];
    match (str_or_empty(&event["type"]), str_or_empty(&item["type"])) {
        ("thread.started", _) => transcript.record_session(&event["thread_id"], &Value::Null),
        ("item.started", tool @ ("command_execution" | "mcp_tool_call" | "web_search")) => {
            transcript.record_tool_call(
                if tool == "command_execution" {
                    "shell"
                } else {
                    tool
                },
                item,
            );
            transcript.running_tool_calls += 1;
        }
        ("item.completed", "command_execution" | "mcp_tool_call" | "web_search") => {
            transcript.tool_call_ended();
            transcript.log_tool_output(str_or_empty(&item["aggregated_output"]));
            if item["status"] == "declined" {
                transcript.record_refusal("shell", item);
            } else if str_or_empty(&item["error"]["message"]).contains("approval") {
                transcript.record_refusal(str_or_empty(&item["tool"]), &item["arguments"]);
            }
        }
        ("item.completed", "file_change") => {
            for file in array_or_empty(&item["changes"]) {
                transcript.record_tool_call(str_or_empty(&file["kind"]), file);
            }
        }
        ("item.completed", "agent_message") => {
            transcript.record_message(str_or_empty(&item["text"]))
        }
        ("item.completed", "collab_tool_call") => {
            transcript.record_tool_call(str_or_empty(&item["tool"]), item);
            for id in array_or_empty(&item["receiver_thread_ids"]) {
                transcript.record_subagent(id);
            }
        }
        ("item.completed", "error") => transcript.log(str_or_empty(&item["message"])),
        // `error` events include harmless retries. Only `turn.failed` means that the turn failed.
        ("error", _) => {
            transcript.log(str_or_empty(&event["message"]));
            transcript.retried_error = Some(failure(str_or_empty(&event["message"])));
        }
        ("turn.completed", _) => {
            transcript.usage = usage_of(&event["usage"]);
            transcript.running_tool_calls = 0;
            transcript.outcome = Some(AgentOutcome::Done);
        }
        ("turn.failed", _) => transcript.fail(failure(str_or_empty(&event["error"]["message"]))),
        _ => {}
    }
}

/// Brings the transcript's usage and windows up to date. A file that can't be read, as with
/// `--ephemeral`, leaves them as the events have them.
fn read_rollouts(transcript: &mut Transcript) {
    let Some(session) = &transcript.session else {
        return;
    };
    let own = transcript.rollouts.entry(session.clone()).or_default();
    own.read_new_lines(&folder(), session);
    if own.usage.input_tokens > transcript.usage.input_tokens {
        transcript.usage = own.usage;
    }
    transcript.windows = own.windows.clone();

    transcript.subagent_usage = Usage::default();
    for id in transcript.subagents.iter().filter(|id| *id != session) {
        let rollout = transcript.rollouts.entry(id.clone()).or_default();
        rollout.read_new_lines(&folder(), id);
        transcript.subagent_usage += rollout.usage;
    }
}

fn failure(prose: &str) -> AgentOutcome {
    AgentOutcome::of_error(None, prose).with_end_time(reset_time(prose, &ZonedDateTime::now()))
}

/// Parses the end of a usage limit from "try again at 3:45 PM." or "try again at Dec 26th, 2026
/// 3:45 PM.", in local time.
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
    // The message omits the seconds, so the limit may last until the end of that minute.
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
