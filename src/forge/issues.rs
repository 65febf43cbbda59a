//! Fetching GitHub issues to use as tasks.

use serde_json::Value;

use super::{nodes, printable_string, query_all_pages};
use crate::error::Result;
use crate::git::Repo;
use crate::text;

/// Query variables for the current repository. `gh` fills in the placeholders from the remotes.
const THIS_REPOSITORY: [&str; 2] = ["--field=owner={owner}", "--field=name={repo}"];

const ISSUE_QUERY: &str = "query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) { issue(number: $number) { number title body } } }";

const LABELLED_QUERY: &str =
    "query($owner: String!, $name: String!, $label: String!, $after: String) {
  repository(owner: $owner, name: $name) {
    issues(labels: [$label], states: OPEN, first: 50, after: $after) {
      pageInfo { hasNextPage endCursor }
      nodes {
        number title body
        userContentEdits(first: 100) { nodes { editedAt editor { login } } }
        timelineItems(itemTypes: [LABELED_EVENT, RENAMED_TITLE_EVENT], last: 100) { nodes {
          __typename
          ... on LabeledEvent { createdAt actor { login } label { name } }
          ... on RenamedTitleEvent { createdAt actor { login } }
        } } } } } }";

pub struct Issue {
    pub number: u64,
    pub title: String,
    pub body: String,
    /// Someone who edited the title or body after a different person applied the label.
    pub edited_by: Option<String>,
}

impl Issue {
    fn of(node: &Value) -> Option<Self> {
        Some(Self {
            number: node["number"].as_u64()?,
            title: printable_string(&node["title"]),
            body: printable_string(&node["body"]),
            edited_by: None,
        })
    }
}

pub fn issue(repo: &Repo, number: u64) -> Result<Option<Issue>> {
    let mut fields = THIS_REPOSITORY.map(String::from).to_vec();
    fields.push(format!("--field=number={number}"));
    let pointer = "/data/repository/issue";
    Ok(query_all_pages(repo, ISSUE_QUERY, &fields, pointer)?[0]
        .pointer(pointer)
        .and_then(Issue::of))
}

/// Fetches the open issues that have this label.
pub fn labelled(repo: &Repo, label: &str) -> Result<Vec<Issue>> {
    let mut fields = THIS_REPOSITORY.map(String::from).to_vec();
    fields.push(format!("--raw-field=label={label}"));
    let mut issues = Vec::new();
    for page in query_all_pages(repo, LABELLED_QUERY, &fields, "/data/repository/issues")? {
        for node in nodes(&page["data"]["repository"]["issues"]) {
            issues.extend(Issue::of(node).map(|issue| Issue {
                edited_by: later_editor(node, label),
                ..issue
            }));
        }
    }
    Ok(issues)
}

/// Returns someone, other than the person who applied `label`, who has edited the issue since.
/// GitHub's timestamps are all in UTC and of equal length, so they are compared as strings.
fn later_editor(issue: &Value, label: &str) -> Option<String> {
    let events = nodes(&issue["timelineItems"]);
    // If the labelling event is missing, every edit counts as a later edit by someone else.
    let labelling = events
        .iter()
        .rfind(|event| printable_string(&event["label"]["name"]).eq_ignore_ascii_case(label))
        .unwrap_or(&Value::Null);
    let renames = events
        .iter()
        .filter(|event| event["__typename"] == "RenamedTitleEvent")
        .map(|event| (&event["createdAt"], &event["actor"]["login"]));
    let edits = nodes(&issue["userContentEdits"])
        .iter()
        .map(|edit| (&edit["editedAt"], &edit["editor"]["login"]));
    let is_by_another = |who: &Value| who.is_null() || *who != labelling["actor"]["login"];
    let (_, who) = renames.chain(edits).find(|(when, who)| {
        when.as_str() >= labelling["createdAt"].as_str() && is_by_another(who)
    })?;
    Some(who.as_str().map_or("someone".to_owned(), text::printable))
}
