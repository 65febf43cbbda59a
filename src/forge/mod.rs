//! Access to GitHub through `gh`: issues, pull requests, review comments and CI results.

mod feedback;
mod issues;
mod pull_requests;

use serde_json::Value;

pub use self::feedback::feedback;
pub use self::issues::{Issue, issue, labelled};
pub use self::pull_requests::{
    BODY_LIMIT, PullRequestSpec, Repository, open_pull_request, update_pull_request,
};
use crate::error::{Result, WrapErr, refuse};
use crate::git::{self, Repo};
use crate::process::{Helper, HelperInput};
use crate::text;

pub fn require_program() -> Result<()> {
    if which::which("gh").is_err() {
        refuse!(
            "this needs GitHub's 'gh', which is not on PATH";
            "install it, and log in with 'gh auth login'"
        );
    }
    Ok(())
}

fn gh(repo: &Repo, args: &[&str], input: &str) -> Result<String> {
    let mut gh = Helper::new("gh", repo.home(), git::environment());
    gh.args = args.iter().map(Into::into).collect();
    gh.input = HelperInput::Bytes(input.into());
    let output = gh.run(&repo.stop_conditions)?;
    if !output.succeeded() {
        refuse!("gh failed: {}", output.message());
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

fn api(repo: &Repo, args: &[&str], input: &str) -> Result<Value> {
    serde_json::from_str(&gh(repo, &[&["api"], args].concat(), input)?)
        .wrap_err("the forge's answer is not JSON")
}

/// Runs a GraphQL query once for each page of the connection at the JSON pointer `pointer`, and
/// returns the responses. The query must take the cursor in the variable `after`. `fields` are the
/// `gh` options that set its other variables.
fn query_all_pages(
    repo: &Repo,
    query: &str,
    fields: &[String],
    pointer: &str,
) -> Result<Vec<Value>> {
    let mut pages: Vec<Value> = Vec::new();
    let mut after = None;
    loop {
        let mut args = vec!["graphql".to_owned(), format!("--raw-field=query={query}")];
        args.extend(fields.iter().cloned().chain(after));
        let page = api(repo, &Vec::from_iter(args.iter().map(String::as_str)), "")?;
        let Some(connection) = page
            .pointer(pointer)
            .filter(|connection| connection.is_object())
        else {
            refuse!("the forge's answer lacks {pointer}");
        };
        after = match (
            &connection["pageInfo"]["hasNextPage"],
            &connection["pageInfo"]["endCursor"],
        ) {
            (Value::Bool(true), Value::String(cursor)) => {
                Some(format!("--raw-field=after={cursor}"))
            }
            _ => None,
        };
        pages.push(page);
        if after.is_none() {
            return Ok(pages);
        }
    }
}

fn nodes(connection: &Value) -> &[Value] {
    connection["nodes"]
        .as_array()
        .map(Vec::as_slice)
        .unwrap_or_default()
}

/// Returns a string value made safe to print on a terminal, or an empty string for any other value.
fn printable_string(value: &Value) -> String {
    text::printable(value.as_str().unwrap_or_default())
}

/// Truncates text from the forge and quotes it for an agent's prompt. Every line gets a prefix, so
/// that no line can pass for part of the prompt itself.
pub fn quoted(words: &str, limit: usize) -> String {
    text::prefixed("| ", &text::head(words.trim(), limit))
}
