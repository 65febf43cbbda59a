//! Running `gh`, and reading the answers of GitHub's GraphQL API.

use serde_json::Value;

use crate::error::{Result, WrapErr, refuse};
use crate::git::{self, Repo};
use crate::process::{Helper, HelperInput};
use crate::text;

/// The variables that make `gh` colour, page or trace its output even in a pipe.
const DISPLAY_VARIABLES: [&str; 4] = ["CLICOLOR_FORCE", "GH_FORCE_TTY", "GH_DEBUG", "DEBUG"];

pub fn require_program() -> Result<()> {
    if which::which("gh").is_err() {
        refuse!(
            "this needs GitHub's 'gh', which is not on PATH";
            "install it, and log in with 'gh auth login'"
        );
    }
    Ok(())
}

pub(super) fn gh(repo: &Repo, args: &[String], input: &str) -> Result<String> {
    let mut env = git::environment();
    for name in DISPLAY_VARIABLES {
        env.remove(name);
    }
    env.set("NO_COLOR", "1");
    env.set("GH_PAGER", "cat");
    let mut gh = Helper::new("gh", repo.home(), env);
    gh.args = args.iter().map(Into::into).collect();
    gh.input = HelperInput::Bytes(input.into());
    let output = gh.run(&repo.stop_conditions)?;
    if !output.succeeded() {
        refuse!("gh failed: {}", output.message());
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

/// Calls `gh api`, with `body` as the request's JSON unless it is null.
pub(super) fn api(repo: &Repo, host: &str, args: &[&str], body: &Value) -> Result<Value> {
    let mut words = vec!["api".to_owned(), format!("--hostname={host}")];
    words.extend(args.iter().map(|&arg| arg.to_owned()));
    let mut input = String::new();
    if !body.is_null() {
        words.push("--input=-".to_owned());
        input = body.to_string();
    }
    serde_json::from_str(&gh(repo, &words, &input)?).wrap_err("the forge's answer is not JSON")
}

/// Runs a GraphQL query, and returns the object at the JSON pointer `pointer` in its data.
pub(super) fn graphql(
    repo: &Repo,
    host: &str,
    query: &str,
    variables: &Value,
    pointer: &str,
) -> Result<Value> {
    let request = serde_json::json!({ "query": query, "variables": variables });
    match api(repo, host, &["graphql"], &request)?["data"].pointer_mut(pointer) {
        Some(object) if object.is_object() => Ok(object.take()),
        _ => refuse!("the forge's answer lacks {pointer}"),
    }
}

/// Runs a query until it has every page of its connections, and returns the object at `pointer`
/// with all their nodes. Each connection is given as the variable for its cursor, and its pointer
/// in that object.
pub(super) fn graphql_all_pages(
    repo: &Repo,
    host: &str,
    query: &str,
    mut variables: Value,
    pointer: &str,
    connections: &[(&str, &str)],
) -> Result<Value> {
    let mut whole = graphql(repo, host, query, &variables, pointer)?;
    loop {
        let mut unfinished = Vec::new();
        for &(cursor, path) in connections {
            let info = &whole.pointer(path).unwrap_or(&Value::Null)["pageInfo"];
            if info["hasNextPage"] == true && info["endCursor"] != variables[cursor] {
                variables[cursor] = info["endCursor"].clone();
                unfinished.push(path);
            }
        }
        if unfinished.is_empty() {
            return Ok(whole);
        }
        let page = graphql(repo, host, query, &variables, pointer)?;
        for path in unfinished {
            let (Some(so_far), Some(more)) = (whole.pointer_mut(path), page.pointer(path)) else {
                refuse!("the forge's answer lacks {pointer}{path}");
            };
            so_far["nodes"] = [nodes(so_far), nodes(more)].concat().into();
            so_far["pageInfo"] = more["pageInfo"].clone();
        }
    }
}

pub(super) fn nodes(connection: &Value) -> &[Value] {
    connection["nodes"]
        .as_array()
        .map(Vec::as_slice)
        .unwrap_or_default()
}

/// Returns a string value made safe to print on a terminal, or an empty string for any other value.
pub(super) fn printable_string(value: &Value) -> String {
    text::printable(value.as_str().unwrap_or_default())
}

/// Truncates text from the forge and quotes it for an agent's prompt. Every line gets a prefix, so
/// that no line can pass for part of the prompt itself.
pub fn quoted(words: &str, limit: usize) -> String {
    text::prefixed("| ", &text::head(words.trim(), limit))
}
