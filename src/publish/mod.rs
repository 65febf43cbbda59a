//! Pushing a job's branch, and opening or updating its pull request.

mod pull_request;
mod push;
mod remote;

pub use self::pull_request::feedback;
pub use self::push::{PushMode, push};
pub use self::remote::remote_for;
