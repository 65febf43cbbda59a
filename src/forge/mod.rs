//! Access to GitHub through `gh`: issues, pull requests, their comments and their CI results.

mod access;
mod ci;
mod comments;
mod gh;
mod issues;
mod pull_requests;
mod reading;
mod repository;

pub use self::ci::{CheckOutcome, CiCheck};
pub use self::comments::{Comment, post_reply};
pub use self::gh::{quoted, require_program};
pub use self::issues::{Doubt, Issue, issue, labelled};
pub use self::pull_requests::{
    BODY_LIMIT, PullRequestSpec, open_pull_request, update_pull_request,
};
pub use self::reading::{PullRequestReading, read_pull_request};
pub use self::repository::{Repository, UrlKind};
