//! Fetching GitHub issues to use as tasks.

use serde_json::Value;

use super::access::Writers;
use super::gh::{graphql, graphql_all_pages, nodes, printable_string};
use super::repository::Repository;
use crate::error::Result;
use crate::git::Repo;
use crate::text;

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
          ... on LabeledEvent { createdAt actor { __typename login } label { name } }
          ... on RenamedTitleEvent { createdAt actor { login } }
        } } } } } }";

pub struct Issue {
    pub number: u64,
    pub title: String,
    pub body: String,
    /// Why the issue's label doesn't vouch for its text.
    pub doubt: Option<Doubt>,
}

pub enum Doubt {
    /// This person applied the label and has no write access. An issue template applies its labels
    /// in the name of whoever files the issue.
    LabelledBy(String),
    /// This person edited the title or the body after someone else had applied the label.
    EditedBy(String),
}

impl Issue {
    fn of(node: &Value) -> Option<Self> {
        Some(Self {
            number: node["number"].as_u64()?,
            title: printable_string(&node["title"]),
            body: printable_string(&node["body"]),
            doubt: None,
        })
    }
}

pub fn issue(repo: &Repo, repository: &Repository, number: u64) -> Result<Option<Issue>> {
    let variables = repository.variables("number", number);
    Ok(Issue::of(
        &graphql(
            repo,
            &repository.host,
            ISSUE_QUERY,
            &variables,
            "/repository",
        )?["issue"],
    ))
}

/// Fetches the open issues that have this label, and that `is_wanted` accepts by their numbers.
pub fn labelled(
    repo: &Repo,
    repository: &Repository,
    label: &str,
    is_wanted: impl Fn(u64) -> Result<bool>,
) -> Result<Vec<Issue>> {
    let variables = repository.variables("label", label);
    let found = graphql_all_pages(
        repo,
        &repository.host,
        LABELLED_QUERY,
        variables,
        "/repository",
        &[("after", "/issues")],
    )?;
    let mut writers = Writers::of(repo, repository);
    let mut issues = Vec::new();
    for node in nodes(&found["issues"]) {
        if let Some(issue) = Issue::of(node)
            && is_wanted(issue.number)?
        {
            issues.push(Issue {
                doubt: doubt_about(node, label, &mut writers),
                ..issue
            });
        }
    }
    writers.error.map_or(Ok(issues), Err)
}

fn doubt_about(issue: &Value, label: &str, writers: &mut Writers) -> Option<Doubt> {
    let labelling = nodes(&issue["timelineItems"])
        .iter()
        .rfind(|event| {
            printable_string(&event["label"]["name"]).to_lowercase() == label.to_lowercase()
        })
        .unwrap_or(&Value::Null);
    if !writers.include(&labelling["actor"]) {
        return Some(Doubt::LabelledBy(name_of(&labelling["actor"]["login"])));
    }
    later_editor(issue, labelling).map(Doubt::EditedBy)
}

fn name_of(login: &Value) -> String {
    login.as_str().map_or("someone".to_owned(), text::printable)
}

/// Returns someone, other than the person who applied the label, who has edited the issue since.
/// GitHub's timestamps are all in UTC and of equal length, so they are compared as strings.
fn later_editor(issue: &Value, labelling: &Value) -> Option<String> {
    let renames = nodes(&issue["timelineItems"])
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
    Some(name_of(who))
}
