//! Pushing a job's branch, and opening or updating its pull request.

mod feedback;
mod pull_request;
mod push;
mod remote;

pub use self::feedback::Feedback;
pub use self::pull_request::needs_publishing;
pub use self::push::{PushMode, push};
pub use self::remote::{remote_for, repository_of};
