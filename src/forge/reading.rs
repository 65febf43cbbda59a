//! Reading a pull request: its state, what people have said on it, and how its CI stands.

use super::access::Writers;
use super::ci::{self, CiCheck};
use super::comments::{self, Comment};
use super::gh::{graphql_all_pages, nodes, printable_string};
use super::repository::Repository;
use crate::error::{Report, Result};
use crate::git::{Oid, Repo};
use crate::job::{PullRequest, PullRequestState};

const QUERY: &str = include_str!("pull_request.graphql");
const CHECKS: &str = "/commits/nodes/0/commit/statusCheckRollup/contexts";

pub struct PullRequestReading {
    pub state: PullRequestState,
    /// The branch that it is to be merged into.
    pub base: String,
    pub base_exists: bool,
    /// The comments that count, and that the job has not been given yet.
    pub comments: Vec<Comment>,
    /// The latest run of each check on the pushed commit.
    pub checks: Vec<CiCheck>,
    /// The error from looking up a commenter's access, whose comments are then left out.
    pub access_error: Option<Report>,
}

pub fn read_pull_request(
    repo: &Repo,
    request: &PullRequest,
    pushed: &Oid,
) -> Result<PullRequestReading> {
    let (repository, number) = Repository::of_pull_request(&request.url)?;
    let connections = [
        ("comments", "/comments"),
        ("reviews", "/reviews"),
        ("threads", "/reviewThreads"),
        ("checks", CHECKS),
    ];
    let variables = repository.variables("number", number);
    let pull = graphql_all_pages(
        repo,
        &repository.host,
        QUERY,
        variables,
        "/repository/pullRequest",
        &connections,
    )?;

    let mut reading = PullRequestReading {
        state: match pull["state"].as_str() {
            Some("MERGED") => PullRequestState::Merged,
            Some("CLOSED") => PullRequestState::Closed,
            _ => PullRequestState::Open,
        },
        base: printable_string(&pull["baseRefName"]),
        base_exists: !pull["baseRef"].is_null(),
        comments: Vec::new(),
        checks: Vec::new(),
        access_error: None,
    };
    if reading.state == PullRequestState::Open {
        let mut writers = Writers::of(repo, &repository);
        reading.comments = comments::unseen(&pull, &request.seen, &mut writers);
        reading.access_error = writers.error;
        if pull["commits"]["nodes"][0]["commit"]["oid"] == pushed.to_string() {
            let runs = pull.pointer(CHECKS).map(nodes).unwrap_or_default();
            reading.checks = ci::latest_runs(&repository, runs);
        }
    }
    Ok(reading)
}
