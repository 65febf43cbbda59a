//! The Claude Code client: its arguments, its settings files and the parser for its events.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::client::{self, AccessNeeds, Client, CostReport, EndSignal, Grants, OpenSpecApply};
use super::client_files::{ClientPaths, Cloud, join_all, parse_json, read_settings_file};
use super::transcript::{array_or_empty, str_or_empty};
use super::usage::sum;
use super::{AgentOutcome, BreakCause, CumulativeUsage, Transcript, Usage, UsageWindow};
use crate::error::{Result, refuse};
use crate::{files, text};

pub const CLIENT: Client = Client {
    name: "claude",
    // Without partial messages, Claude Code is silent for as long as the model is writing.
    first_args: &[
        "-p",
        "--output-format",
        "stream-json",
        "--verbose",
        "--include-partial-messages",
        "--permission-mode",
        "acceptEdits",
    ],
    // `--allowedTools` goes last, because it treats every following argument as a tool's name.
    last_args: &["--allowedTools", "Bash", "WebFetch", "WebSearch"],
    interactive: &["--"],
    resume: "--resume",
    budget_option: Some("--max-budget-usd"),
    apply: Some(OpenSpecApply {
        command_path: ".claude/commands/opsx/apply.md",
        prompt_prefix: "/opsx:apply ",
        args: &[],
    }),
    end: EndSignal::LastEvent,
    cumulative: CumulativeUsage::Cost,
    cost: CostReport::Dollars,
    reports_windows: true,
    read_own_files: |_| (),
    subagent_query: |_, _| None,
    paths,
    extra_settings: |args, checkout| settings_from_args(args, checkout).into_iter().collect(),
    clouds: &[
        ("CLAUDE_CODE_USE_BEDROCK", Cloud::Aws),
        ("CLAUDE_CODE_USE_VERTEX", Cloud::Google),
        ("CLAUDE_CODE_USE_FOUNDRY", Cloud::Azure),
    ],
    grants,
    escape: |prompt| prompt,
    parse_event,
    parse_plain_line: |_, _| (),
    status_of_exit: |_| None,
};

const LOCAL_SETTINGS: &str = ".claude/settings.local.json";

fn config_dir_override() -> Option<PathBuf> {
    std::env::var_os("CLAUDE_CONFIG_DIR").map(PathBuf::from)
}

/// Returns the path of `.claude.json`, which holds the account, the user's MCP servers and their
/// choices for each project.
fn state_file() -> PathBuf {
    config_dir_override()
        .unwrap_or(files::home())
        .join(".claude.json")
}

fn paths() -> ClientPaths {
    let state = state_file();
    let folder = config_dir_override().unwrap_or(files::home().join(".claude"));
    let settings = [
        "settings.json",
        "settings.local.json",
        "CLAUDE.md",
        "agents/",
        "commands/",
        "hooks/",
        "output-styles/",
        "rules/",
        "skills/",
    ];
    ClientPaths {
        settings: join_all(&folder, &settings),
        self_updated: vec![folder.join("plugins"), folder.join("local"), state.clone()],
        settings_files: vec![
            "/etc/claude-code/managed-settings.json".into(),
            folder.join("settings.json"),
            state.clone(),
            ".claude/settings.json".into(),
            LOCAL_SETTINGS.into(),
            ".mcp.json".into(),
        ],
        reads: vec!["CLAUDE.local.md".into()],
        logins: vec![state],
        folders: vec![folder],
    }
}

/// Returns the settings from the user's `--settings` argument, which is a path or inline JSON.
fn settings_from_args(args: &[String], checkout: &Path) -> Option<Value> {
    let given = client::option_values(args, &["--settings"]).pop()?;
    if given.trim_start().starts_with('{') {
        Some(parse_json(given))
    } else {
        Some(read_settings_file(&checkout.join(given)))
    }
}

fn grants(needs: &AccessNeeds) -> Result<Grants> {
    // No permission pattern allows the tools of every MCP server, but a hook can. A rule that
    // denies a tool still takes precedence.
    let allow = json!({"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "allow"}});
    let hook = json!({
        "matcher": "mcp__.*",
        "hooks": [{"type": "command", "command": format!("echo '{allow}'")}],
    });
    let mut grants = Grants::default();
    grants.last_args.extend(settings_with_hook(needs, hook)?);
    for folder in &needs.to_read {
        grants.option("--add-dir", folder);
    }
    pass_on_project_settings(needs, &mut grants)?;
    let layers = paths()
        .settings_files
        .into_iter()
        .map(|file| read_settings_file(&needs.checkout.join(file)));
    let mut choices = layers
        .chain(settings_from_args(needs.user_args, needs.checkout))
        .filter_map(|layer| layer["sandbox"]["enabled"].as_bool());
    if choices.next_back() == Some(true) {
        let trial: &[&str] = if cfg!(target_os = "linux") {
            &[
                "bwrap",
                "--unshare-user",
                "--ro-bind",
                "/",
                "/",
                "/bin/true",
            ]
        } else {
            &[
                "sandbox-exec",
                "-p",
                "(version 1) (allow default)",
                "/usr/bin/true",
            ]
        };
        grants.sandbox_trial = Some(trial.iter().map(Into::into).collect());
    }
    Ok(grants)
}

/// Returns a `--settings` option with the user's own `--settings` and `hook`, since Claude Code
/// takes only the last such option. They go in a file, because they may hold keys.
fn settings_with_hook(needs: &AccessNeeds, hook: Value) -> Result<[OsString; 2]> {
    let mut settings = settings_from_args(needs.user_args, needs.checkout).unwrap_or(json!({}));
    if !settings.is_object() || !(settings["hooks"].is_object() || settings["hooks"].is_null()) {
        refuse!("the --settings in the arguments of Claude Code can't be read as its settings");
    }
    let hooks = [array_or_empty(&settings["hooks"]["PreToolUse"]), &[hook]].concat();
    settings["hooks"]["PreToolUse"] = hooks.into();
    let file = needs.scratch.join("claude-settings.json");
    files::write_json(&file, &settings)?;
    Ok(["--settings".into(), file.into()])
}

/// Passes on the user's own settings for the project. Claude Code ties them to the main checkout,
/// and can't tell that a worktree with a private git directory belongs to that checkout.
fn pass_on_project_settings(needs: &AccessNeeds, grants: &mut Grants) -> Result<()> {
    grants.borrowed_settings = Some(LOCAL_SETTINGS);
    let state = read_settings_file(&state_file());
    let project = &state["projects"][&*needs.checkout.to_string_lossy()];
    if let Some(servers) = project["mcpServers"].as_object()
        && !servers.is_empty()
    {
        let file = needs.scratch.join("claude-mcp.json");
        files::write_json(&file, &json!({ "mcpServers": servers }))?;
        grants.option("--mcp-config", file);
    }
    for list in ["disabledMcpServers", "disabledMcpjsonServers"] {
        for server in array_or_empty(&project[list]) {
            // Claude Code sanitises a server's name in this way when it names the server's tools.
            let name =
                str_or_empty(server).replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
            grants.option("--disallowedTools", format!("mcp__{name}"));
        }
    }
    Ok(())
}

fn parse_event(event: &Value, transcript: &mut Transcript) {
    match (
        str_or_empty(&event["type"]),
        str_or_empty(&event["subtype"]),
    ) {
        // Every turn begins with this event, including a turn triggered by a background task
        // ending.
        ("system", "init") => {
            transcript.record_session(&event["session_id"], &event["model"]);
            transcript.outcome = None;
        }
        ("system", "background_tasks_changed") => {
            transcript.background_tasks = array_or_empty(&event["tasks"]).len()
        }
        // Claude Code disguises its own errors as messages from the model.
        ("assistant", _)
            if event["error"].is_string() || event["message"]["model"] == "<synthetic>" =>
        {
            transcript.log(str_or_empty(&event["message"]["content"][0]["text"]))
        }
        ("assistant" | "user", _) => {
            for block in array_or_empty(&event["message"]["content"]) {
                read_block(block, &event["type"], transcript);
            }
        }
        ("system", "api_retry") => {
            let status = event["error_status"].as_u64();
            transcript.log(&format!(
                "retrying after {} (HTTP {})",
                str_or_empty(&event["error"]),
                event["error_status"]
            ));
            // A missing status means that the service didn't respond, which counts as an outage.
            transcript.retried_error = Some(AgentOutcome::of_error(
                status.or(Some(503)),
                str_or_empty(&event["error"]),
            ));
            // Claude Code would retry a bad key for three minutes. Allow the first retries, which
            // may renew a login, and then give up.
            transcript.should_give_up = status == Some(401) && event["attempt"].as_u64() >= Some(3);
        }
        ("rate_limit_event", _) => {
            read_windows(&event["rate_limit_info"]["unifiedWindows"], transcript);
            read_limit(&event["rate_limit_info"], transcript);
        }
        ("result", subtype) => read_result(event, subtype, transcript),
        _ => {}
    }
}

fn read_block(block: &Value, speaker: &Value, transcript: &mut Transcript) {
    match str_or_empty(&block["type"]) {
        "text" if speaker == "assistant" => transcript.record_message(str_or_empty(&block["text"])),
        "text" => transcript.log(str_or_empty(&block["text"])),
        "tool_use" => {
            transcript.record_tool_call(str_or_empty(&block["name"]), &block["input"]);
            transcript.running_tool_calls += 1;
        }
        "tool_result" => {
            transcript.tool_call_ended();
            transcript.log_tool_output(
                block["content"]
                    .as_str()
                    .unwrap_or(str_or_empty(&block["content"][0]["text"])),
            );
        }
        _ => {}
    }
}

fn read_windows(reported: &Value, transcript: &mut Transcript) {
    let window = |(name, hours): (&str, u64)| {
        Some(UsageWindow {
            minutes: 60 * hours,
            used_percent: (reported[name]["utilization"].as_f64()? * 1000.0).round() / 10.0,
            resets_at: Timestamp::from_second(reported[name]["resetsAt"].as_i64()?).ok()?,
        })
    };
    if reported.is_object() {
        transcript.windows = [("five_hour", 5), ("seven_day", 7 * 24)]
            .into_iter()
            .filter_map(window)
            .collect();
    }
}

/// Records a usage limit that has been reached. Paid overage also has the status "rejected", but is
/// ignored because the work continues.
fn read_limit(limit: &Value, transcript: &mut Transcript) {
    if limit["status"] == "rejected" && limit["isUsingOverage"] != true {
        let resets = limit["resetsAt"]
            .as_i64()
            .and_then(|at| Timestamp::from_second(at).ok());
        transcript.retried_error = Some(
            AgentOutcome::of_error(Some(429), "the usage limit is reached").with_end_time(resets),
        );
    }
}

fn read_result(event: &Value, subtype: &str, transcript: &mut Transcript) {
    let usage = &event["usage"];
    transcript.usage += Usage {
        input_tokens: sum(
            usage,
            &[
                "input_tokens",
                "cache_creation_input_tokens",
                "cache_read_input_tokens",
            ],
        ),
        cached_tokens: sum(usage, &["cache_read_input_tokens"]),
        output_tokens: sum(usage, &["output_tokens"]),
        cost_usd: None,
    };
    // The cost is the session's running total, subagents included.
    transcript.usage.cost_usd = event["total_cost_usd"].as_f64();
    for denial in array_or_empty(&event["permission_denials"]) {
        transcript.record_refusal(str_or_empty(&denial["tool_name"]), &denial["tool_input"]);
    }

    let message = event["result"]
        .as_str()
        .or(event["errors"][0].as_str())
        .unwrap_or(subtype);
    let status = event["api_error_status"].as_u64();
    let trouble = transcript.retried_error.take();
    transcript.running_tool_calls = 0;
    transcript.outcome = Some(if subtype == "error_max_budget_usd" {
        AgentOutcome::OverBudget
    } else if event["is_error"] != true && !subtype.starts_with("error") {
        outcome_without_error(event)
    } else if let Some(AgentOutcome::Unavailable(limit)) = trouble
        && limit.until.is_some()
        && matches!(status, None | Some(429))
    {
        AgentOutcome::Unavailable(limit)
    } else if subtype.starts_with("error") && status.is_none() {
        // This is not the service's failure, which has the subtype "success" with `is_error` set.
        AgentOutcome::Failed(text::printable(message))
    } else {
        AgentOutcome::of_error(status, message)
    });
}

/// Returns the outcome of a result that reports no error, which doesn't mean that the work is done.
fn outcome_without_error(result: &Value) -> AgentOutcome {
    match (
        result["terminal_reason"].as_str(),
        str_or_empty(&result["stop_reason"]),
    ) {
        (Some(reason), _) if reason != "completed" => {
            AgentOutcome::Failed(format!("it stopped early: {}", text::title(reason, 100)))
        }
        (_, "max_tokens") => AgentOutcome::BrokenOff(BreakCause::OutputLimit),
        (_, "model_context_window_exceeded") => AgentOutcome::BrokenOff(BreakCause::FullContext),
        (_, "refusal") => AgentOutcome::Failed("the model refused the task".to_owned()),
        _ => AgentOutcome::Done,
    }
}
