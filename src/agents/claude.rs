//! Claude Code.

use jiff::Timestamp;
use serde_json::Value;

use super::transcript::{items, word};
use super::{Apply, Client, Outcome, Transcript};

pub const CLIENT: Client = Client {
    name: "claude",

    first_args: &[
        "-p",
        "--output-format",
        "stream-json",
        "--verbose",
        "--permission-mode",
        "acceptEdits",
    ],
    // `--allowedTools` takes every word after it for a tool's name.
    last_args: &["--allowedTools", "Bash"],
    interactive: &["--"],
    budget_option: Some("--max-budget-usd"),
    apply: Apply {
        installed_as: ".claude/commands/opsx/apply.md",
        words: "/opsx:apply ",
        args: &[],
    },
    read,
    read_plain: |_, _| (),
};

fn read(event: &Value, transcript: &mut Transcript) {
    match (word(&event["type"]), word(&event["subtype"])) {
        ("assistant" | "user", _) => {
            for block in items(&event["message"]["content"]) {
                read_block(block, transcript);
            }
        }
        ("system", "api_retry") => {
            let status = event["error_status"].as_u64();
            transcript.say(&format!(
                "retrying after {} (HTTP {})",
                word(&event["error"]),
                event["error_status"]
            ));
            transcript.trouble = Some(Outcome::of_error(status, word(&event["error"])));
            // It would retry a bad key for three minutes. The first retries may renew a login.
            transcript.hopeless = status == Some(401) && event["attempt"].as_u64() >= Some(3);
        }
        ("rate_limit_event", _) if event["rate_limit_info"]["status"] == "rejected" => {
            let resets = event["rate_limit_info"]["resetsAt"]
                .as_i64()
                .and_then(|at| Timestamp::from_second(at).ok());
            transcript.trouble = Some(Outcome::Limit {
                message: "the usage limit is reached".into(),
                resets,
            });
        }
        ("result", subtype) => read_result(event, subtype, transcript),
        _ => {}
    }
}

fn read_block(block: &Value, transcript: &mut Transcript) {
    match word(&block["type"]) {
        "text" => transcript.say(word(&block["text"])),
        "tool_use" => transcript.tool(word(&block["name"]), &block["input"]),
        "tool_result" => transcript.tool_output(
            block["content"]
                .as_str()
                .unwrap_or(word(&block["content"][0]["text"])),
        ),
        _ => {}
    }
}

fn read_result(event: &Value, subtype: &str, transcript: &mut Transcript) {
    let usage = &event["usage"];
    let input = [
        &usage["input_tokens"],
        &usage["cache_creation_input_tokens"],
        &usage["cache_read_input_tokens"],
    ];
    // The cost is the session's so far, so a later result replaces it.
    transcript.usage.cost_usd = None;
    transcript.spend(
        &input,
        &[&usage["output_tokens"]],
        event["total_cost_usd"].as_f64(),
    );
    for denial in items(&event["permission_denials"]) {
        transcript.say(&format!("denied: {}", word(&denial["tool_name"])));
    }
    let message = event["result"]
        .as_str()
        .or(event["errors"][0].as_str())
        .unwrap_or(subtype);
    let trouble = transcript.trouble.take();
    // An API failure comes as the subtype "success" with `is_error` set.
    let failed = event["is_error"] == true || subtype.starts_with("error");
    let outcome = if subtype == "error_max_budget_usd" {
        Outcome::OverBudget
    } else if !failed {
        Outcome::Done
    } else if let Some(
        limit @ Outcome::Limit {
            resets: Some(_), ..
        },
    ) = trouble
    {
        limit
    } else {
        Outcome::of_error(event["api_error_status"].as_u64(), message)
    };
    transcript.outcome = Some(outcome);
}
