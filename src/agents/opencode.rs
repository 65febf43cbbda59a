//! OpenCode. It has no closing event: each step reports its own cost, and the last says "stop".

use serde_json::Value;

use super::transcript::word;
use super::{Apply, Client, Outcome, Transcript};

pub const CLIENT: Client = Client {
    name: "opencode",
    // Without its error log, it retries a rate limit for ever and in silence.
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
    budget_option: None,
    apply: Apply {
        installed_as: ".opencode/commands/opsx-apply.md",
        words: "",
        args: &["--command", "opsx-apply"],
    },
    read,
    read_plain,
};

/// How many rate limits in a row count as giving up, since the client never does.
const RETRIES: u32 = 4;

fn read(event: &Value, transcript: &mut Transcript) {
    let part = &event["part"];
    match word(&event["type"]) {
        "step_start" => transcript.went_on(),
        "text" => transcript.say(word(&part["text"])),
        "tool_use" => {
            transcript.tool(word(&part["tool"]), &part["state"]["input"]);
            transcript.tool_output(
                part["state"]["output"]
                    .as_str()
                    .unwrap_or(word(&part["state"]["error"])),
            );
        }
        "step_finish" => {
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
            transcript.fail(Outcome::of_error(data["statusCode"].as_u64(), message));
        }
        _ => {}
    }
}

fn read_plain(line: &str, transcript: &mut Transcript) {
    if line.contains("stream error")
        && matches!(Outcome::of_error(None, line), Outcome::Limit { .. })
    {
        transcript.trouble = Some(Outcome::of_error(Some(429), "the rate limit is reached"));
        transcript.retries += 1;
        transcript.hopeless = transcript.retries >= RETRIES;
    }
}
