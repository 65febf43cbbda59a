//! The result of an operation that can succeed for some jobs and fail for others.

use crate::error::{Report, Result};

/// The outcome of an operation on several jobs: the results for the jobs where it succeeded, and
/// the errors for the rest.
pub struct PerJob<T> {
    pub done: Vec<T>,
    pub failures: Vec<Report>,
}

impl<T> PerJob<T> {
    /// Separates successes from failures. If the only job failed, returns that job's error instead.
    pub fn of(results: Vec<Result<T>>) -> Result<Self> {
        let mut each = Self {
            done: Vec::new(),
            failures: Vec::new(),
        };
        for result in results {
            match result {
                Ok(done) => each.done.push(done),
                Err(error) => each.failures.push(error),
            }
        }
        if each.done.is_empty() && each.failures.len() == 1 {
            return Err(each.failures.remove(0));
        }
        Ok(each)
    }
}
