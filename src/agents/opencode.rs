//! The OpenCode client: its arguments, its settings files and the parser for its events. OpenCode
//! has no final event: each step reports its own cost, and the last step has the reason "stop".

use serde_json::Value;

use super::footprint::{Home, inside, parse_json};
use super::transcript::word;
use super::{
    Apply, Cause, Client, Cloud, Cumulative, End, Grants, Outcome, Transcript, Unavailable,
};
use crate::files;

pub const CLIENT: Client = Client {
    name: "opencode",
    // OpenCode retries a rate limit for ever, and only its error log shows that it is doing so.
    first_args: &[
        "run",
        "--format",
        "json",
        "--auto",
        "--print-logs",
        "--log-level",
        "ERROR",
    ],
    last_args: &[],
    interactive: &["--prompt"],
    resume: "--session",
    budget_option: None,
    apply: Apply {
        installed_as: ".opencode/commands/opsx-apply.md",
        words: "",
        args: &["--command", "opsx-apply"],
    },
    end: End::Exit,
    cumulative: Cumulative::Nothing,
    home,
    more_layers: |_| {
        Vec::from_iter(
            std::env::var("OPENCODE_CONFIG_CONTENT")
                .as_deref()
                .map(parse_json),
        )
    },
    clouds: &[
        ("amazon-bedrock", Cloud::Aws),
        ("google-vertex", Cloud::Google),
        ("azure", Cloud::Azure),
    ],
    grants: |_| Ok(Grants::default()),
    escape: |prompt| prompt,
    read,
    read_plain,
    status_of_exit: |_| None,
};

/// How many consecutive failures git-agent allows before giving up, since OpenCode never does.
const RETRIES: u32 = 4;

/// Returns OpenCode's paths. Its settings have a folder of their own, which stays read-only.
fn home() -> Home {
    let config = files::in_home(".config/opencode");
    let data = files::in_home(".local/share/opencode");
    let mut layers = inside(&config, &["config.json", "opencode.json", "opencode.jsonc"]);
    layers.extend(std::env::var_os("OPENCODE_CONFIG").map(Into::into));
    layers.extend(["opencode.json", "opencode.jsonc"].map(Into::into));
    Home {
        // OpenCode fails if it can neither find nor create this file.
        settings: vec![config.join(".gitignore")],
        self_updated: vec![data.join("bin")],
        layers,
        reads: inside(&files::home(), &[".claude/CLAUDE.md", ".claude/skills"]),
        folders: vec![data, files::in_home(".local/state/opencode")],
        logins: vec![config],
    }
}

fn read(event: &Value, transcript: &mut Transcript) {
    let part = &event["part"];
    transcript.introduce(&event["sessionID"], &Value::Null);
    match word(&event["type"]) {
        // OpenCode reports a tool call only once it has ended, so a whole step counts as one call.
        "step_start" => {
            transcript.went_on();
            transcript.commands = 1;
        }
        // The step that compacts the context also ends with "stop". This event follows that step,
        // and shows that the turn continues.
        "text" if part["metadata"]["compaction_continue"] == true => transcript.went_on(),
        "text" => transcript.answer(word(&part["text"])),
        "tool_use" => {
            transcript.tool(word(&part["tool"]), &part["state"]["input"]);
            transcript.tool_output(
                part["state"]["output"]
                    .as_str()
                    .unwrap_or(word(&part["state"]["error"])),
            );
        }
        "step_finish" => {
            transcript.commands = 0;
            let tokens = &part["tokens"];
            let input = [
                &tokens["input"],
                &tokens["cache"]["read"],
                &tokens["cache"]["write"],
            ];
            transcript.spend(
                &input,
                &[&tokens["output"], &tokens["reasoning"]],
                part["cost"].as_f64(),
            );
            if part["reason"] != "tool-calls" {
                transcript.outcome.get_or_insert(Outcome::Done);
            }
        }
        "error" => {
            let data = &event["error"]["data"];
            let message = data["message"]
                .as_str()
                .unwrap_or(word(&event["error"]["name"]));
            let unanswered = (data["isRetryable"] == true).then_some(503);
            let is_logged_out = (event["error"]["name"] == "ProviderAuthError").then_some(401);
            transcript.fail(Outcome::of_error(
                data["statusCode"].as_u64().or(unanswered).or(is_logged_out),
                message,
            ));
        }
        _ => {}
    }
}

fn read_plain(line: &str, transcript: &mut Transcript) {
    if line.contains("stream error")
        && let Outcome::Unavailable(Unavailable { cause, .. }) = Outcome::of_error(None, line)
    {
        transcript.trouble = Some(match cause {
            Cause::Limit => Outcome::of_error(Some(429), "the rate limit is reached"),
            Cause::Outage => Outcome::of_error(Some(503), "its service does not answer"),
        });
        transcript.retries += 1;
        transcript.hopeless = transcript.retries >= RETRIES;
    }
}
