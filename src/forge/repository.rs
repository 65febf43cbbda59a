//! Which repository on the forge a remote stands for. Every call of `gh` names one, because by itself
//! `gh` prefers a remote called `upstream`, whatever the job's base is.

use std::fmt;

use serde_json::{Value, json};

use crate::error::{Result, refusal, refuse};
use crate::git::{self, Repo, git};
use crate::process::Helper;

/// A repository on the forge. Its names are in lower case, since the forge ignores case.
#[derive(Clone, PartialEq)]
pub struct Repository {
    pub(super) host: String,
    pub(super) owner: String,
    name: String,
}

/// Which of a remote's URLs is meant.
#[derive(Clone, Copy, PartialEq)]
pub enum UrlKind {
    Fetch,
    Push,
}

impl Repository {
    /// Returns the repository that a remote leads to, or `None` if it is not on a forge.
    pub fn of_remote(repo: &Repo, remote: &str, kind: UrlKind) -> Result<Option<Self>> {
        let url = git!(repo, "remote", "get-url")
            .args((kind == UrlKind::Push).then_some("--push"))
            .args(["--", remote])
            .text()?;
        // `insteadOf` expands short names, but it may also lead to a mirror on disk.
        let as_written = repo.config()?.get(&format!("remote.{remote}.url"));
        for url in [Some(url.as_str()), as_written].into_iter().flatten() {
            if let Some(mut found) = Self::from_url(url) {
                if url.starts_with("ssh://") || !url.contains("://") {
                    found.host = ssh_host_name(repo, &found.host).unwrap_or(found.host);
                }
                if found.host.ends_with(".github.com") {
                    found.host = "github.com".to_owned();
                }
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    /// Returns the repository of the base's remote, or else the one that `GH_REPO` names. `None`
    /// means that no remote is on a forge, so that `gh` has no wrong one to choose.
    pub fn of_base_remote(repo: &Repo, remote: &str) -> Result<Option<Self>> {
        if let Some(found) =
            Self::of_remote(repo, remote, UrlKind::Fetch)?.or_else(Self::from_environment)
        {
            return Ok(Some(found));
        }
        for other in repo.config()?.remotes() {
            if Self::of_remote(repo, other, UrlKind::Fetch)?.is_some() {
                refuse!(
                    "the base's remote '{remote}' is not on a forge, though '{other}' is";
                    "use a base on '{other}', or name the repository in GH_REPO"
                );
            }
        }
        Ok(None)
    }

    fn from_environment() -> Option<Self> {
        let named = std::env::var("GH_REPO").ok()?;
        let host = std::env::var("GH_HOST").unwrap_or("github.com".to_owned());
        Self::from_url(&match named.matches('/').count() {
            1 => format!("https://{host}/{named}"),
            2 => format!("https://{named}"),
            _ => named,
        })
    }

    /// Parses a URL, with a scheme or in scp style. Returns `None` for a local path.
    fn from_url(url: &str) -> Option<Self> {
        let url = gix::url::parse(url.to_lowercase().as_str()).ok()?;
        let (host, path) = (url.host()?, url.path.to_string());
        let mut parts = path.trim_start_matches('/').split('/');
        let (owner, name) = (parts.next()?, parts.next()?.trim_end_matches(".git"));
        Some(Self {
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

    /// Returns the path of one of the repository's resources in the REST API.
    pub(super) fn path(&self, resource: &str) -> String {
        format!("repos/{}/{}/{resource}", self.owner, self.name)
    }

    /// Returns the variables of a GraphQL query about the repository, with one more.
    pub(super) fn variables(&self, name: &str, value: impl Into<Value>) -> Value {
        json!({ "owner": self.owner, "name": self.name, name: value.into() })
    }
}

impl fmt::Display for Repository {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.host, self.owner, self.name)
    }
}

/// Returns the host that a name stands for in the user's SSH config.
fn ssh_host_name(repo: &Repo, alias: &str) -> Option<String> {
    let mut ssh = Helper::new("ssh", repo.home(), git::environment());
    ssh.args = ["-G", "--", alias].map(Into::into).into();
    let output = ssh.run(&repo.stop_conditions).ok()?;
    let settings = String::from_utf8_lossy(&output.stdout);
    settings
        .lines()
        .find_map(|line| line.strip_prefix("hostname "))
        .map(str::to_lowercase)
}
