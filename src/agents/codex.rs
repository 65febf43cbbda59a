//! Codex. Its own sandbox keeps it from committing, so git-agent commits for it.

use jiff::civil::{DateTime, Time};
use jiff::{Timestamp, ToSpan, ZonedDateTime};
use serde_json::Value;

use super::transcript::{items, word};
use super::{Apply, Client, Outcome, Transcript};

pub const CLIENT: Client = Client {
    name: "codex",
    first_args: &[
        "exec",
        "--json",
        "-s",
        "workspace-write",
        "-c",
        "approval_policy=\"never\"",
    ],
    last_args: &["-"],
    interactive: &["--"],
    budget_option: None,
    apply: Apply {
        installed_as: ".agents/skills/openspec-apply-change",
        words: "$openspec-apply-change ",
        args: &[],
    },
    read,
    read_plain: |_, _| (),
};

fn read(event: &Value, transcript: &mut Transcript) {
    let item = &event["item"];
    match (word(&event["type"]), word(&item["type"])) {
        ("item.started", "command_execution") => transcript.tool("shell", item),
        ("item.started", tool @ ("mcp_tool_call" | "web_search")) => transcript.tool(tool, item),
        ("item.completed", "command_execution") => {
            transcript.tool_output(word(&item["aggregated_output"]))
        }
        ("item.completed", "file_change") => {
            for file in items(&item["changes"]) {
                transcript.tool(word(&file["kind"]), file);
            }
        }
        ("item.completed", "agent_message") => transcript.say(word(&item["text"])),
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
            transcript.outcome = Some(Outcome::Done);
        }
        ("turn.failed", _) => transcript.fail(failure(word(&event["error"]["message"]))),
        _ => {}
    }
}

fn failure(prose: &str) -> Outcome {
    match Outcome::of_error(None, prose) {
        Outcome::Limit { message, .. } => Outcome::Limit {
            message,
            resets: reset_time(prose, &ZonedDateTime::now()),
        },
        other => other,
    }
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
