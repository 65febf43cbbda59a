//! Gemini CLI.

use serde_json::Value;

use super::transcript::word;
use super::{Apply, Client, Outcome, Transcript};

pub const CLIENT: Client = Client {
    name: "gemini",
    first_args: &[
        "-o",
        "stream-json",
        "--skip-trust",
        "--approval-mode",
        "yolo",
    ],
    last_args: &[],
    interactive: &["--prompt-interactive"],
    budget_option: None,
    apply: Apply {
        installed_as: ".gemini/commands/opsx/apply.toml",
        words: "/opsx:apply ",
        args: &[],
    },
    read,
    read_plain,
};

fn read(event: &Value, transcript: &mut Transcript) {
    match word(&event["type"]) {
        "message" if event["role"] == "assistant" => {
            transcript.went_on();
            transcript.say(word(&event["content"]));
        }
        "tool_use" => transcript.tool(word(&event["tool_name"]), &event["parameters"]),
        "tool_result" => transcript.tool_output(
            event["output"]
                .as_str()
                .unwrap_or(word(&event["error"]["message"])),
        ),
        "error" => transcript.say(word(&event["message"])),
        "result" => {
            transcript.spend(
                &[&event["stats"]["input_tokens"]],
                &[&event["stats"]["output_tokens"]],
                None,
            );
            let trouble = transcript.trouble.take();
            if event["status"] == "success" {
                transcript.outcome = Some(Outcome::Done);
            } else {
                let stated = Outcome::of_error(None, word(&event["error"]["message"]));
                transcript.fail(trouble.unwrap_or(stated));
            }
        }
        _ => {}
    }
}

/// The HTTP status of a failure is only on standard error.
fn read_plain(line: &str, transcript: &mut Transcript) {
    if line.starts_with("Attempt ") && line.contains("failed with status 429") {
        transcript.trouble = Some(Outcome::of_error(
            Some(429),
            "the rate limit is reached (HTTP 429)",
        ));
    }
}
