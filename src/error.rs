//! Error types and macros. An error carries its hint as data, so that one function can print every
//! error in git's style.

use std::fmt;

pub use color_eyre::eyre::{Report, Result, WrapErr};

/// An error for something that git-agent won't or can't do, with an optional hint on what to do
/// next.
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

/// Returns early from the current function with a [`refusal!`] as the error.
macro_rules! refuse {
    ($($words:tt)+) => {
        return Err($crate::error::refusal!($($words)+))
    };
}

pub(crate) use refusal;
pub(crate) use refuse;

/// Copies an error's message and hint, so that one error can be reported for several jobs.
pub fn copy_of(error: &Report) -> Report {
    Refusal::report(format!("{error:#}"), hint_of(error).map(String::from))
}

/// Returns the error's hint, if it is a [`Refusal`] that has one.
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

/// The error that [`catch_panic`] makes from a panic, which is always a bug in git-agent.
#[derive(Debug)]
pub struct Panicked(String);

impl fmt::Display for Panicked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "git-agent panicked, which is a bug: {}", self.0)
    }
}

impl std::error::Error for Panicked {}

/// Adds the file's path to an I/O error, since the standard library leaves it out.
pub trait AtPath<T> {
    fn at(self, path: &std::path::Path) -> Result<T>;
}

impl<T> AtPath<T> for std::io::Result<T> {
    fn at(self, path: &std::path::Path) -> Result<T> {
        self.wrap_err_with(|| format!("cannot use '{}'", path.display()))
    }
}
