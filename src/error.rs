//! Errors that carry their hints as data, so that one function can print them all in git's voice.

use std::fmt;

pub use color_eyre::eyre::{Report, Result, WrapErr};

/// Something git-agent won't or can't do, with what to type next.
#[derive(Debug)]
pub struct Refusal {
    message: String,
    pub hint: Option<String>,
}

impl Refusal {
    pub fn report(message: String, hint: Option<String>) -> Report {
        Report::new(Self { message, hint })
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Refusal {}

/// Builds a [`Refusal`]: `refusal!("no job {id}"; "see 'git agent list'")`. The hint is optional.
macro_rules! refusal {
    ($($message:expr),+ ; $($hint:expr),+) => {
        $crate::error::Refusal::report(format!($($message),+), Some(format!($($hint),+)))
    };
    ($($message:expr),+) => {
        $crate::error::Refusal::report(format!($($message),+), None)
    };
}

/// Returns a [`refusal!`] from the current function.
macro_rules! refuse {
    ($($words:tt)+) => {
        return Err($crate::error::refusal!($($words)+))
    };
}

pub(crate) use refusal;
pub(crate) use refuse;

/// A copy of an error, for when it is the fate of several jobs.
pub fn copy_of(error: &Report) -> Report {
    Refusal::report(format!("{error:#}"), hint_of(error).map(String::from))
}

/// What to type next, if the error knows.
pub fn hint_of(error: &Report) -> Option<&str> {
    error.downcast_ref::<Refusal>()?.hint.as_deref()
}

/// Runs `work`, and turns a panic in it into an error.
pub fn catch_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let payload = match std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)) {
        Ok(result) => return result,
        Err(payload) => payload,
    };
    let message = if let Some(message) = payload.downcast_ref::<String>() {
        message.clone()
    } else if let Some(message) = payload.downcast_ref::<&str>() {
        (*message).to_owned()
    } else {
        "it gave no reason".to_owned()
    };
    Err(Panicked(message).into())
}

/// A bug in git-agent.
#[derive(Debug)]
pub struct Panicked(String);

impl fmt::Display for Panicked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "git-agent panicked, which is a bug: {}", self.0)
    }
}

impl std::error::Error for Panicked {}

/// Names the file in an I/O error, which the standard library leaves out.
pub trait AtPath<T> {
    fn at(self, path: &std::path::Path) -> Result<T>;
}

impl<T> AtPath<T> for std::io::Result<T> {
    fn at(self, path: &std::path::Path) -> Result<T> {
        self.wrap_err_with(|| format!("cannot use '{}'", path.display()))
    }
}
