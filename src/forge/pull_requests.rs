//! Opening a pull request, and keeping its text up to date.

use serde_json::{Value, json};

use super::gh::{api, gh};
use super::repository::Repository;
use crate::error::Result;
use crate::git::Repo;
use crate::job::JobId;
use crate::text::{self, KIB};

/// The maximum size in bytes of a pull request's body, kept below what the forge accepts.
pub const BODY_LIMIT: usize = 60 * KIB;

/// Markers around git-agent's part of the body. Text that people write outside them is preserved.
const START: &str = "<!-- git-agent -->\n";
const END: &str = "\n<!-- /git-agent -->";

/// The branches and text that a pull request should have.
pub struct PullRequestSpec<'a> {
    pub head: &'a str,
    pub base: &'a str,
    pub title: &'a str,
    pub body: &'a str,
    /// The base's repository.
    pub repository: Option<&'a Repository>,
    /// The repository that has the branch, if that is another one.
    pub fork: Option<&'a Repository>,
}

impl PullRequestSpec<'_> {
    fn marked_body(&self) -> String {
        format!(
            "{START}{}{END}",
            text::head(&self.body.replace(END, ""), BODY_LIMIT)
        )
    }
}

/// Returns the URL of the branch's open pull request. If there is none, creates a draft, or an
/// ordinary one where the repository has no drafts.
pub fn open_pull_request(repo: &Repo, spec: &PullRequestSpec) -> Result<String> {
    let pr = |args: &[&str], input: &str| {
        let mut words: Vec<_> = ["pr"]
            .iter()
            .chain(args)
            .map(|&arg| arg.to_owned())
            .collect();
        words.extend(
            spec.repository
                .map(|repository| format!("--repo={repository}")),
        );
        gh(repo, &words, input)
    };
    // Other people's forks may have a branch of the same name.
    let (is_ours, head) = match spec.fork {
        None => (".isCrossRepository | not".to_owned(), spec.head.to_owned()),
        Some(fork) => (
            format!(
                r#".headRepositoryOwner.login // "" | ascii_downcase == {}"#,
                json!(fork.owner)
            ),
            format!("{}:{}", fork.owner, spec.head),
        ),
    };
    let list = [
        "list",
        &format!("--head={}", spec.head),
        "--state=open",
        "--json=url,isCrossRepository,headRepositoryOwner",
        &format!("--jq=.[] | select({is_ours}) | .url"),
    ];
    if let Some(url) = pr(&list, "")?.lines().next() {
        return Ok(text::printable(url));
    }

    let create = [
        "create",
        &format!("--head={head}"),
        &format!("--base={}", spec.base),
        &format!("--title={}", spec.title),
        "--body-file=-",
    ];
    let body = spec.marked_body();
    let said = match pr(&[&create[..], &["--draft"]].concat(), &body) {
        Err(error)
            if error
                .to_string()
                .contains("Draft pull requests are not supported") =>
        {
            pr(&create, &body)?
        }
        said => said?,
    };
    Ok(text::printable(
        said.lines().next_back().unwrap_or_default(),
    ))
}

/// Rewrites git-agent's part of a pull request's body, and retargets a stacked pull request whose
/// base has changed.
pub fn update_pull_request(repo: &Repo, url: &str, spec: &PullRequestSpec) -> Result<()> {
    let (repository, number) = Repository::of_pull_request(url)?;
    let path = repository.path(&format!("pulls/{number}"));
    let now = api(repo, &repository.host, &[&path], &Value::Null)?;
    let mut changes = json!({});
    // Editing the body in a browser saves it with CRLF line endings.
    let old = now["body"]
        .as_str()
        .unwrap_or_default()
        .replace("\r\n", "\n");
    if let Some((before, rest)) = old.split_once(START)
        && let Some((_, after)) = rest.split_once(END)
    {
        let new = format!("{before}{}{after}", spec.marked_body());
        if new != old {
            changes["body"] = new.into();
        }
    }
    // A stacked pull request is retargeted once its dependency has landed.
    if now["base"]["ref"]
        .as_str()
        .is_some_and(|base| JobId::of_branch(base).is_some() && base != spec.base)
    {
        changes["base"] = spec.base.into();
    }
    if changes != json!({}) {
        api(repo, &repository.host, &[&path, "--method=PATCH"], &changes)?;
    }
    Ok(())
}
