//! The OpenCode client: its arguments, its settings files and the parser for its events. OpenCode
//! has no final event: each step reports its own cost, and the last step has the reason "stop".

use jiff::Timestamp;
use serde_json::Value;

use super::client::{Client, CostReport, EndSignal, Grants, OpenSpecApply};
use super::client_files::{ClientPaths, Cloud, join_all, parse_json};
use super::transcript::str_or_empty;
use super::usage::sum;
use super::{
    AgentOutcome, BreakCause, CumulativeUsage, Transcript, Unavailable, UnavailableCause, Usage,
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
    apply: Some(OpenSpecApply {
        command_path: ".opencode/commands/opsx-apply.md",
        prompt_prefix: "",
        args: &["--command", "opsx-apply"],
    }),
    end: EndSignal::Exit,
    cumulative: CumulativeUsage::Nothing,
    cost: CostReport::Dollars,
    reports_windows: false,
    read_own_files: |_| (),
    subagent_query,
    paths,
    extra_settings: |_, _| {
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
    parse_event,
    parse_plain_line,
    status_of_exit: |_| None,
};

/// How many consecutive failures git-agent allows before giving up, since OpenCode never does.
const RETRIES: u32 = 4;

/// Returns OpenCode's paths. Its settings have a folder of their own, which stays read-only.
fn paths() -> ClientPaths {
    let config = files::in_home(".config/opencode");
    let data = files::in_home(".local/share/opencode");
    let mut settings_files = join_all(&config, &["config.json", "opencode.json", "opencode.jsonc"]);
    settings_files.extend(std::env::var_os("OPENCODE_CONFIG").map(Into::into));
    settings_files.extend(["opencode.json", "opencode.jsonc"].map(Into::into));
    ClientPaths {
        // OpenCode fails if it can neither find nor create this file.
        settings: vec![config.join(".gitignore")],
        self_updated: vec![data.join("bin")],
        settings_files,
        reads: join_all(&files::home(), &[".claude/CLAUDE.md", ".claude/skills"]),
        folders: vec![data, files::in_home(".local/state/opencode")],
        logins: vec![config],
    }
}

fn parse_event(event: &Value, transcript: &mut Transcript) {
    let part = &event["part"];
    transcript.record_session(&event["sessionID"], &Value::Null);
    match str_or_empty(&event["type"]) {
        // OpenCode reports a tool call only once it has ended, so a whole step counts as one call.
        "step_start" => {
            transcript.record_response();
            transcript.running_tool_calls = 1;
        }
        // The step that compacts the context also ends with "stop". This event follows that step,
        // and shows that the turn continues.
        "text" if part["metadata"]["compaction_continue"] == true => transcript.record_response(),
        "text" => transcript.record_message(str_or_empty(&part["text"])),
        "tool_use" => {
            let (tool, input) = (str_or_empty(&part["tool"]), &part["state"]["input"]);
            transcript.record_tool_call(tool, input);
            if tool == "task" {
                transcript.record_subagent(&part["state"]["metadata"]["sessionId"]);
            }
            let error = str_or_empty(&part["state"]["error"]);
            if error.contains("rule which prevents") || error.contains("rejected permission") {
                transcript.record_refusal(tool, input);
            } else if tool == "invalid"
                && str_or_empty(&input["error"]).contains("unavailable tool")
            {
                // A tool that the settings deny altogether is not offered to the model.
                transcript.record_refusal(str_or_empty(&input["tool"]), &Value::Null);
            }
            transcript.log_tool_output(
                part["state"]["output"]
                    .as_str()
                    .unwrap_or(str_or_empty(&part["state"]["error"])),
            );
        }
        "step_finish" => {
            transcript.running_tool_calls = 0;
            transcript.usage += usage_of(part);
            if transcript.outcome.is_none() {
                transcript.outcome = outcome_of_step(str_or_empty(&part["reason"]));
            }
        }
        // A row of the answer to `subagent_query`.
        "subagent_message" => transcript.subagent_usage += usage_of(event),
        "error" => {
            // OpenCode exits with 1 after any error, even one that it then gets over.
            transcript.has_stale_exit_code = true;
            let data = &event["error"]["data"];
            let message = data["message"]
                .as_str()
                .unwrap_or(str_or_empty(&event["error"]["name"]));
            let unanswered = (data["isRetryable"] == true).then_some(503);
            let is_logged_out = (event["error"]["name"] == "ProviderAuthError").then_some(401);
            transcript.fail(AgentOutcome::of_error(
                data["statusCode"].as_u64().or(unanswered).or(is_logged_out),
                message,
            ));
        }
        _ => {}
    }
}

fn usage_of(step: &Value) -> Usage {
    let (tokens, cache) = (&step["tokens"], &step["tokens"]["cache"]);
    Usage {
        input_tokens: sum(tokens, &["input"]).saturating_add(sum(cache, &["read", "write"])),
        cached_tokens: sum(cache, &["read"]),
        output_tokens: sum(tokens, &["output", "reasoning"]),
        cost_usd: step["cost"].as_f64(),
    }
}

/// Asks OpenCode's database for the messages of the session's descendants. A subagent is reported
/// only when it ends, so a turn that ended in the middle of a step may have had one too.
fn subagent_query(transcript: &Transcript, began: Timestamp) -> Option<Vec<String>> {
    let session = transcript.session.as_ref()?;
    if transcript.subagents.is_empty() && !transcript.is_busy() {
        return None;
    }
    let query = format!(
        "WITH RECURSIVE child(id) AS (SELECT id FROM session WHERE parent_id = '{session}' \
         UNION SELECT session.id FROM session JOIN child ON parent_id = child.id) \
         SELECT json_object('type', 'subagent_message', 'cost', data -> 'cost', 'tokens', data -> 'tokens') \
         AS subagents FROM message WHERE session_id IN child AND time_created >= {}",
        began.as_millisecond()
    );
    Some(vec!["db".to_owned(), query])
}

/// Returns the turn's outcome if the step that ended for this reason turns out to be its last.
fn outcome_of_step(reason: &str) -> Option<AgentOutcome> {
    Some(match reason {
        "tool-calls" => return None,
        "stop" => AgentOutcome::Done,
        "length" => AgentOutcome::BrokenOff(BreakCause::OutputLimit),
        "content-filter" => AgentOutcome::Failed("the model refused the task".to_owned()),
        _ => AgentOutcome::BrokenOff(BreakCause::BadAnswer),
    })
}

fn parse_plain_line(line: &str, transcript: &mut Transcript) {
    // Copies of OpenCode that start at the same moment can lock each other out.
    if line.trim() == "database is locked" {
        transcript.retried_error =
            Some(AgentOutcome::of_error(Some(503), "its database is locked"));
    }
    if line.contains("stream error")
        && let AgentOutcome::Unavailable(Unavailable { cause, .. }) =
            AgentOutcome::of_error(None, line)
    {
        transcript.retried_error = Some(match cause {
            UnavailableCause::Limit => {
                AgentOutcome::of_error(Some(429), "the rate limit is reached")
            }
            UnavailableCause::Outage => {
                AgentOutcome::of_error(Some(503), "its service does not answer")
            }
        });
        transcript.retries += 1;
        transcript.should_give_up = transcript.retries >= RETRIES;
    }
}
