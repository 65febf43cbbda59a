//! Opening a pull request, and keeping its text up to date.

use serde_json::json;

use super::{api, gh};
use crate::error::{Result, refusal};
use crate::git::Repo;
use crate::text::{self, KIB};

/// The maximum size in bytes of a pull request's body, kept below what the forge accepts.
pub const BODY_LIMIT: usize = 60 * KIB;

/// Markers around git-agent's part of the body. Text that people write outside them is preserved.
const START: &str = "<!-- git-agent -->\n";
const END: &str = "\n<!-- /git-agent -->";

/// A repository on the forge.
#[derive(PartialEq)]
pub struct Repository {
    pub host: String,
    pub owner: String,
    pub name: String,
}

impl Repository {
    /// Parses a remote's URL, with a scheme or in scp style. Returns `None` for a local path.
    pub fn from_url(url: &str) -> Option<Self> {
        let (host, path) = match url.split_once("://") {
            Some((_, rest)) => rest.split_once('/')?,
            None => url.split_once(':')?,
        };
        let host = host.rsplit('@').next()?.split(':').next()?;
        let mut parts = path.trim_start_matches('/').split('/');
        let (owner, name) = (parts.next()?, parts.next()?.trim_end_matches(".git"));
        (!host.is_empty()).then(|| Self {
            host: host.to_owned(),
            owner: owner.to_owned(),
            name: name.to_owned(),
        })
    }

    /// Parses a pull request's URL into its repository and number.
    pub(super) fn of_pull_request(url: &str) -> Result<(Self, u64)> {
        let number = url
            .rsplit_once("/pull/")
            .and_then(|(_, number)| number.parse().ok());
        Self::from_url(url)
            .zip(number)
            .ok_or_else(|| refusal!("'{url}' is not the address of a pull request"))
    }

    pub(super) fn host_option(&self) -> String {
        format!("--hostname={}", self.host)
    }
}

/// The branches and text that a pull request should have.
pub struct PullRequestSpec<'a> {
    pub head: &'a str,
    pub base: &'a str,
    pub title: &'a str,
    pub body: &'a str,
    /// If the branch is in a fork: the fork, and the repository from which it was forked.
    pub fork: Option<(Repository, Repository)>,
}

impl PullRequestSpec<'_> {
    fn marked_body(&self) -> String {
        format!(
            "{START}{}{END}",
            text::head(&self.body.replace(END, ""), BODY_LIMIT)
        )
    }
}

/// Returns the URL of the branch's open pull request, creating a draft if there is none.
pub fn open_pull_request(repo: &Repo, spec: &PullRequestSpec) -> Result<String> {
    let mut head = format!("--head={}", spec.head);
    let mut list = Vec::from(["pr", "list", &head, "--state=open"].map(String::from));
    let mut upstream = Vec::new();
    match &spec.fork {
        // Other people's forks may have a branch of the same name.
        None => list.extend(
            [
                "--json=url,isCrossRepository",
                "--jq=.[] | select(.isCrossRepository | not) | .url",
            ]
            .map(String::from),
        ),
        Some((fork, Repository { host, owner, name })) => {
            head = format!("--head={}:{}", fork.owner, spec.head);
            upstream.push(format!("--repo={host}/{owner}/{name}"));
            list.push("--json=url,headRepositoryOwner".to_owned());
            list.push(format!(
                "--jq=.[] | select(.headRepositoryOwner.login == {}) | .url",
                json!(fork.owner)
            ));
        }
    }
    let run = |args: &[String], input: &str| {
        gh(
            repo,
            &Vec::from_iter(args.iter().chain(&upstream).map(String::as_str)),
            input,
        )
    };
    if let Some(url) = run(&list, "")?.lines().next() {
        return Ok(text::printable(url));
    }

    let (base, title) = (
        format!("--base={}", spec.base),
        format!("--title={}", spec.title),
    );
    let create = [
        "pr",
        "create",
        "--draft",
        &head,
        &base,
        &title,
        "--body-file=-",
    ]
    .map(String::from);
    Ok(text::printable(
        run(&create, &spec.marked_body())?
            .lines()
            .next_back()
            .unwrap_or_default(),
    ))
}

/// Rewrites git-agent's part of a pull request's body, and retargets a stacked pull request whose
/// base has changed.
pub fn update_pull_request(repo: &Repo, url: &str, spec: &PullRequestSpec) -> Result<()> {
    let (repository, number) = Repository::of_pull_request(url)?;
    let (host, path) = (
        repository.host_option(),
        format!(
            "repos/{}/{}/pulls/{number}",
            repository.owner, repository.name
        ),
    );
    let now = api(repo, &[&host, &path], "")?;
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
        .is_some_and(|base| base.starts_with("agent/") && base != spec.base)
    {
        changes["base"] = spec.base.into();
    }
    if changes != json!({}) {
        api(
            repo,
            &[&host, &path, "--method=PATCH", "--input=-"],
            &changes.to_string(),
        )?;
    }
    Ok(())
}
