//! Upgrades a record or a journal entry from format 2 to format 3.

use serde_json::{Map, Value, json};

pub(super) fn upgrade(stored: &mut Value) {
    match stored {
        Value::Object(job) if job.contains_key("state") => upgrade_job(job),
        Value::Object(fields) => fields.values_mut().for_each(upgrade),
        Value::Array(items) => items.iter_mut().for_each(upgrade),
        _ => {}
    }
}

/// In format 2, a job's progress, evidence and landings were all in one object, `state`.
fn upgrade_job(job: &mut Map<String, Value>) {
    let mut state = job.remove("state").unwrap_or_default();
    items_of(&mut state, "findings").for_each(upgrade_finding);
    if let Some(brief) = job.get_mut("brief") {
        items_of(brief, "review_findings").for_each(upgrade_finding);
        items_of(brief, "earlier_findings").for_each(upgrade_finding);
        items_of(brief, "follow_ups").for_each(upgrade_follow_up);
        set_follow_up_states(brief, &state);
    }

    let worktree_user = if !state["left"].is_null() {
        json!({ "run_left": state["left"] })
    } else if !state["phase"]["underway"].is_null() {
        json!("run")
    } else {
        json!("person")
    };
    let progress = without_nulls(json!({
        "purpose": state["purpose"],
        "phase": state["phase"],
        "rounds": state["rounds"],
        "findings": state["findings"],
        "failed_with_base": state["failed_with_base"],
        "read_only_stage": state["inspection"],
        "worktree_user": worktree_user,
    }));
    let checked = state["checked"]
        .as_str()
        .map(|tree| json!({ "tree": tree, "digest": state["checked_by"] }));
    let evidence = without_nulls(json!({
        "checked": checked,
        "reviewed": state["reviewed"],
        "assessment": state["assessment"],
        "sent_to_agent": state["queried"],
        "approvals": state["approvals"],
    }));
    let mut landings = state["landed_before"]
        .as_array()
        .cloned()
        .unwrap_or_default();
    if !state["landed"].is_null() {
        landings.push(state["landed"].clone());
    }
    let landing = without_nulls(json!({
        "landings": landings,
        "reverted_by": state["reverted_by"],
        "archived": state["archived"],
    }));
    job.insert("progress".to_owned(), progress);
    job.insert("evidence".to_owned(), evidence);
    job.insert("landing".to_owned(), landing);
    job.insert("end".to_owned(), state["end"].clone());
}

/// Removes the fields that the old record lacked, so that they get their defaults.
fn without_nulls(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    object
}

fn items_of<'a>(object: &'a mut Value, key: &str) -> impl Iterator<Item = &'a mut Value> {
    object
        .get_mut(key)
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
}

/// In format 2, a finding's source and circumstance were one English phrase.
fn upgrade_finding(finding: &mut Value) {
    let Some(finding) = finding.as_object_mut() else {
        return;
    };
    let label = finding
        .get("source")
        .and_then(Value::as_str)
        .unwrap_or_default();
    let (source, circumstance) =
        if let Some((source, branch)) = label.rsplit_once(", once merged with ") {
            (source, json!({ "merged_with": branch }))
        } else if let Some((source, base)) = label.rsplit_once(", which fails on ") {
            (
                source,
                json!({ "also_fails_on": base.trim_end_matches(" too") }),
            )
        } else {
            (label, Value::Null)
        };
    let quoted_after = |prefix: &str| source.strip_prefix(prefix)?.strip_suffix('\'');
    let source = match source {
        "setup" | "teardown" | "review" | "verify" => json!({ "stage": source }),
        "git" => json!("wrong_branch"),
        "git commit" => json!("commit"),
        "merge" | "landing" => json!(source),
        "clean checkout" => json!("ignored_files"),
        "the base" => json!("base"),
        "the plan" => json!("plan"),
        "the pull request" => json!("pull_request"),
        "CI" => json!("ci"),
        _ => match quoted_after("flag '") {
            Some(name) => json!({ "flag": name }),
            None => {
                let id = finding
                    .get("check")
                    .and_then(Value::as_str)
                    .unwrap_or_default();
                json!({ "check": { "id": id, "name": quoted_after("check '").unwrap_or(source) } })
            }
        },
    };
    finding.insert("source".to_owned(), source);
    finding.insert("circumstance".to_owned(), circumstance);
}

/// In format 2, an entry of the inbox was only its text.
pub(super) fn upgrade_inbox_entry(entry: &mut Value) {
    if entry.is_string() {
        *entry = json!({ "text": entry });
        upgrade_follow_up(entry);
    }
}

/// In format 2, a comment on a line was only its text: `At <path>:<line>:`, an excerpt and the
/// user's words, with an empty line between them.
fn upgrade_follow_up(follow_up: &mut Value) {
    let text = follow_up["text"].as_str().unwrap_or_default().to_owned();
    let first_line = text.lines().next().unwrap_or_default();
    if let Some(place) = first_line
        .strip_prefix("At ")
        .and_then(|rest| rest.strip_suffix(':'))
        && let Some((path, line)) = place.rsplit_once(':')
        && let Ok(line) = line.parse::<usize>()
    {
        follow_up["file"] = json!(path);
        follow_up["line"] = json!(line);
        follow_up["comment"] = json!(text.splitn(3, "\n\n").last());
    }
}

/// Format 2 didn't record which follow-ups were done. The last one is taken to be open if the job
/// was waiting for its agent, with no findings to explain that.
fn set_follow_up_states(brief: &mut Value, state: &Value) {
    let phase = &state["phase"];
    let is_agents_turn =
        phase == "open" || phase["underway"] == "code" || phase["blocked"]["resume"] == "code";
    let has_findings = state["findings"]
        .as_array()
        .is_some_and(|findings| !findings.is_empty());
    let has_finished = phase["blocked"]["reason"] == "no-change" || !state["end"].is_null();
    for follow_up in items_of(brief, "follow_ups") {
        follow_up["state"] = json!("done");
    }
    if is_agents_turn
        && !has_findings
        && !has_finished
        && let Some(last) = items_of(brief, "follow_ups").last()
    {
        last["state"] = json!("open");
    }
}
