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
    let state = job.remove("state").unwrap_or_default();
    let progress = without_nulls(json!({
        "purpose": state["purpose"],
        "phase": state["phase"],
        "rounds": state["rounds"],
        "findings": state["findings"],
        "failed_with_base": state["failed_with_base"],
        "read_only_stage": state["inspection"],
        "files_at_end_of_run": state["left"],
    }));
    let checked = state["checked"]
        .as_str()
        .map(|tree| json!({ "tree": tree, "digest": state["checked_by"] }));
    let evidence = without_nulls(json!({
        "checked": checked,
        "reviewed": state["reviewed"],
        "assessment": state["assessment"],
        "queried": state["queried"],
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
