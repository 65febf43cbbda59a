//! The Gemini CLI client: its arguments, its settings files and the parser for its events.

use std::collections::HashMap;
use std::path::PathBuf;

use jiff::Timestamp;
use serde_json::Value;

use super::client::{AccessNeeds, Client, CostReport, EndSignal, Grants, OpenSpecApply};
use super::client_files::{ClientPaths, Cloud, join_all};
use super::transcript::str_or_empty;
use super::usage::sum;
use super::{AgentOutcome, BreakCause, CumulativeUsage, Transcript, Usage};
use crate::config::Period;
use crate::error::Result;
use crate::files;
use crate::text::{self, KIB};

pub const CLIENT: Client = Client {
    name: "gemini",
    first_args: &["-o", "stream-json", "--skip-trust"],
    last_args: &[],
    interactive: &["--prompt-interactive"],
    resume: "--resume",
    budget_option: None,
    apply: Some(OpenSpecApply {
        command_path: ".gemini/commands/opsx/apply.toml",
        prompt_prefix: "/opsx:apply ",
        args: &[],
    }),
    end: EndSignal::LastEvent,
    cumulative: CumulativeUsage::Nothing,
    cost: CostReport::Tokens,
    reports_windows: false,
    read_own_files: |_| (),
    subagent_query: |_, _| None,
    paths,
    extra_settings: |_, _| Vec::new(),
    clouds: &[
        ("GOOGLE_GENAI_USE_VERTEXAI", Cloud::Google),
        ("vertex-ai", Cloud::Google),
        ("compute-default-credentials", Cloud::Google),
    ],
    grants,
    escape,
    parse_event,
    parse_plain_line,
    status_of_exit,
};

const TRUST: &str = "GEMINI_CLI_TRUST_WORKSPACE";

fn folder() -> PathBuf {
    let home = std::env::var_os("GEMINI_CLI_HOME").map_or(files::home(), PathBuf::from);
    home.join(".gemini")
}

fn paths() -> ClientPaths {
    let folder = folder();
    let names = [
        "settings.json",
        "trustedFolders.json",
        "trusted_hooks.json",
        "GEMINI.md",
        "agents/",
        "commands/",
        "extensions/",
        "policies/",
        "skills/",
    ];
    let mut settings = join_all(&folder, &names);
    // Gemini reads only the first of these two `.env` files that exists. An empty placeholder for
    // `.gemini/.env` would therefore hide the keys in `~/.env`.
    if folder.join(".env").exists() || !files::home().join(".env").exists() {
        settings.push(folder.join(".env"));
    }
    ClientPaths {
        settings,
        settings_files: vec![
            "/etc/gemini-cli/settings.json".into(),
            folder.join("settings.json"),
            ".gemini/settings.json".into(),
        ],
        reads: vec![".gemini/.env".into()],
        folders: vec![folder],
        ..ClientPaths::default()
    }
}

fn grants(needs: &AccessNeeds) -> Result<Grants> {
    let mut grants = Grants::default();
    // Gemini refuses to be given an approval mode twice.
    if !needs
        .user_args
        .iter()
        .any(|arg| arg.starts_with("--approval-mode") || arg == "--yolo" || arg == "-y")
    {
        grants.option("--approval-mode", "yolo");
    }
    for folder in &needs.to_read {
        grants.option("--include-directories", folder);
    }
    // With `--skip-trust` alone, Gemini doesn't read the project's settings.
    if std::env::var_os(TRUST).is_none() && !is_distrusted(needs)? {
        grants.env.push((TRUST, "true".to_owned()));
    }
    Ok(grants)
}

fn is_distrusted(needs: &AccessNeeds) -> Result<bool> {
    let file = folder().join("trustedFolders.json");
    let folders: HashMap<PathBuf, String> = files::read_json_if_intact(&file)?.unwrap_or_default();
    let nearest = needs
        .checkout
        .ancestors()
        .find_map(|folder| folders.get(folder));
    Ok(nearest.is_some_and(|trust| trust == "DO_NOT_TRUST"))
}

/// Puts a backslash before each `@`, since Gemini treats `@word` as a file to find and include. The
/// backslash reaches the model, so a note that explains it is appended.
fn escape(prompt: String) -> String {
    if !prompt.contains('@') {
        return prompt;
    }
    prompt.replace('@', r"\@")
        + "\nIn this message, a backslash has been put before each at sign. It is no part of the \
            text.\n"
}

fn parse_event(event: &Value, transcript: &mut Transcript) {
    match str_or_empty(&event["type"]) {
        "init" => transcript.record_session(&event["session_id"], &event["model"]),
        "message" if event["role"] == "assistant" => {
            // A message arrives in chunks, which are joined here.
            let so_far = std::mem::take(&mut transcript.last_message);
            transcript.record_message(str_or_empty(&event["content"]));
            transcript.last_message =
                text::head(&(so_far + str_or_empty(&event["content"])), 16 * KIB);
        }
        "tool_use" => {
            transcript.record_tool_call(str_or_empty(&event["tool_name"]), &event["parameters"]);
            transcript.running_tool_calls += 1;
            transcript.last_message.clear();
        }
        "tool_result" => {
            transcript.tool_call_ended();
            if matches!(
                str_or_empty(&event["error"]["type"]),
                "policy_violation" | "tool_not_registered"
            ) {
                // A call's id starts with its tool's name.
                let tool = str_or_empty(&event["tool_id"]).split("__").next();
                transcript.record_refusal(tool.unwrap_or_default(), &Value::Null);
            }
            transcript.log_tool_output(
                event["output"]
                    .as_str()
                    .unwrap_or(str_or_empty(&event["error"]["message"])),
            );
        }
        "error" => read_warning(event, transcript),
        "result" => read_result(event, transcript),
        _ => {}
    }
}

/// Reads an `error` event. Gemini goes on after some, and after others it ends with "success".
fn read_warning(event: &Value, transcript: &mut Transcript) {
    let message = str_or_empty(&event["message"]);
    transcript.log(message);
    if message.starts_with("Loop detected") {
        transcript.announced_break = Some(BreakCause::Loop);
    } else if message.starts_with("Maximum session turns") {
        transcript.announced_break = Some(BreakCause::StepLimit);
    } else if event["severity"] == "error" {
        transcript.announced_break = Some(BreakCause::BadAnswer);
    }
}

fn read_result(event: &Value, transcript: &mut Transcript) {
    let stats = &event["stats"];
    transcript.usage += Usage {
        input_tokens: sum(stats, &["input_tokens"]),
        cached_tokens: sum(stats, &["cached"]),
        output_tokens: sum(stats, &["output_tokens"]),
        cost_usd: None,
    };
    let trouble = transcript.retried_error.take();
    if let Some(cause) = transcript.announced_break.take() {
        return transcript.fail(AgentOutcome::BrokenOff(cause));
    }
    if event["status"] == "success" {
        transcript.running_tool_calls = 0;
        // A finished turn ends with the model's words. With a full context, Gemini doesn't ask the
        // model, and says nothing of why.
        transcript.outcome = Some(if transcript.last_message.is_empty() {
            AgentOutcome::BrokenOff(BreakCause::FullContext)
        } else {
            AgentOutcome::Done
        });
        return;
    }
    let message = str_or_empty(&event["error"]["message"]);
    match (AgentOutcome::of_error(None, message), trouble) {
        (AgentOutcome::Failed(_), Some(trouble)) => transcript.fail(trouble),
        (stated, _) => transcript.fail(stated.with_end_time(reset_time(message))),
    }
}

/// Parses the end of a usage limit from a message such as "Your quota will reset after 3h12m5s."
fn reset_time(prose: &str) -> Option<Timestamp> {
    let (_, rest) = prose.split_once("reset after ")?;
    let length: Period = rest
        .split(|c: char| !c.is_ascii_alphanumeric())
        .next()?
        .parse()
        .ok()?;
    Timestamp::now().checked_add(length.0).ok()
}

/// Parses a retry notice. While Gemini retries, the HTTP status appears only on standard error.
fn parse_plain_line(line: &str, transcript: &mut Transcript) {
    if line.starts_with("Attempt ")
        && let Some((_, rest)) = line.split_once("failed with status ")
        && let Some(status) = rest.get(..3).and_then(|digits| digits.parse().ok())
    {
        transcript.retried_error = Some(AgentOutcome::of_error(
            Some(status),
            &format!("the service answered with HTTP {status}"),
        ));
    }
}

/// Maps Gemini's exit code to an HTTP status. Gemini exits with the status, truncated to its low
/// byte, or with 41 if it isn't logged in.
fn status_of_exit(code: u8) -> Option<u64> {
    if code == 41 {
        return Some(401);
    }
    [401, 403, 429, 500, 502, 503, 504, 529]
        .into_iter()
        .find(|status| status % 256 == u64::from(code))
}
