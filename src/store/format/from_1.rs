//! Upgrades a record or a journal entry from format 1 to format 2.

use serde_json::{Map, Value, json};

pub(super) fn upgrade(stored: &mut Value) {
    match stored {
        Value::Object(job) if job.contains_key("standing") => upgrade_job(job),
        Value::Object(entry) if entry.contains_key("advance") => {
            let mut landing = entry["advance"].clone();
            upgrade(&mut landing);
            if let (Some(landing), Some(spares)) = (landing.as_object_mut(), entry.get("spares")) {
                landing.insert("spares".to_owned(), spares.clone());
            }
            *stored = json!({ "landing": landing });
        }
        Value::Object(fields) => fields.values_mut().for_each(upgrade),
        Value::Array(items) => items.iter_mut().for_each(upgrade),
        _ => {}
    }
}

/// Upgrades a job's record from format 1, in which the parts of `state` were top-level fields.
fn upgrade_job(job: &mut Map<String, Value>) {
    let old = Value::Object(job.clone());
    let standing = &old["standing"];
    let block = &standing["blocked"];
    let (phase, progress) = if standing["underway"].is_object() {
        (
            json!({ "underway": step(&standing["underway"]) }),
            &standing["underway"],
        )
    } else if block.is_object() {
        let resume = step(&block["resume"]);
        let block =
            json!({ "reason": block["reason"], "detail": block["detail"], "resume": resume });
        (json!({ "blocked": block }), &standing["blocked"]["resume"])
    } else if standing["passed"].is_object() {
        (json!({ "ready": standing["passed"] }), &Value::Null)
    } else {
        (json!("open"), &Value::Null)
    };
    let state = json!({
        "phase": phase,
        "rounds": progress["round"].as_u64().unwrap_or(0),
        "findings": old["brief"]["findings"],
        "checked": old["checked"],
        "reviewed": old["reviewed"],
        "inspection": inspection(progress),
        "left": progress["left"],
        "landed": old["landed"],
        "archived": old["archived"],
        "end": end(&old["end"]),
    });
    job.insert("state".to_owned(), state);
    // If the job has a proposal or a dependency, `start` may be one of the job's own commits. The
    // upstream commits of such a job are instead found from the reflogs, before anything is merged.
    if old["brief"]["proposal"].is_null() && old["after"] == json!([]) {
        job.insert("taken".to_owned(), json!([old["start"]]));
    }
    job.insert("git_dir_name".to_owned(), old["admin"].clone());
}

fn step(progress: &Value) -> Value {
    match (progress["step"].as_str(), &progress["judged"]) {
        (Some("code"), _) => json!("code"),
        (Some(name @ ("checks" | "review" | "verify")), commit @ Value::String(_)) => {
            json!({ name: { "commit": commit } })
        }
        _ => json!("commit"),
    }
}

fn inspection(progress: &Value) -> Value {
    if progress["judging"] != true || progress["judged"].is_null() {
        return Value::Null;
    }
    let stage = if progress["step"] == "checks" {
        "check"
    } else {
        "review"
    };
    json!({ "stage": stage, "commit": progress["judged"] })
}

fn end(old: &Value) -> Value {
    if old.is_null() {
        return Value::Null;
    }
    let how = if old["dropped"] == true {
        "dropped"
    } else {
        "cleaned_up"
    };
    json!({ "at": old["at"], "how": how, "tip": old["tip"] })
}
