//! Pull requests, through GitHub's `gh`.

use std::path::Path;

use crate::error::{Result, refuse};
use crate::git::{self, Repo};
use crate::process::{Helper, Input};
use crate::text::{self, KIB};

/// A forge takes no longer text for a pull request.
pub const BODY_LIMIT: usize = 60 * KIB;

pub struct PullRequest<'a> {
    pub head: &'a str,
    pub base: &'a str,
    pub title: &'a str,
    pub body: &'a str,
}

pub fn require_program() -> Result<()> {
    if which::which("gh").is_err() {
        refuse!(
            "--pr needs GitHub's 'gh', which is not on PATH";
            "install it, or push without --pr"
        );
    }
    Ok(())
}

/// Returns the address of the branch's open pull request, which is made as a draft if there is none.
pub fn open_pull_request(repo: &Repo, dir: &Path, request: &PullRequest) -> Result<String> {
    let head = format!("--head={}", request.head);
    let list = [
        "pr",
        "list",
        &head,
        "--state=open",
        "--json=url",
        "--jq=.[].url",
    ];
    if let Some(url) = gh(repo, dir, &list, "")?.lines().next() {
        return Ok(url.to_owned());
    }
    let base = format!("--base={}", request.base);
    let title = format!("--title={}", request.title);
    let create = [
        "pr",
        "create",
        "--draft",
        &head,
        &base,
        &title,
        "--body-file=-",
    ];
    let printed = gh(repo, dir, &create, &text::head(request.body, BODY_LIMIT))?;
    Ok(printed.lines().next_back().unwrap_or_default().to_owned())
}

fn gh(repo: &Repo, dir: &Path, args: &[&str], input: &str) -> Result<String> {
    let mut gh = Helper::new("gh", dir, git::environment());
    gh.args = args.iter().map(Into::into).collect();
    gh.input = Input::Bytes(input.into());
    let output = gh.run(&repo.oversight)?;
    if !output.succeeded() {
        refuse!("gh failed: {}", output.said());
    }
    Ok(text::printable_bytes(&output.stdout).trim().to_owned())
}
