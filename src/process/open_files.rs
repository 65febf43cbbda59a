//! The limit on open files, which bounds how many jobs one process can claim and run.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Raises the limit to `wanted` if the hard limit allows, and returns the limit then in force.
pub fn raise_open_file_limit(wanted: u64) -> u64 {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    if current.is_some_and(|current| current < wanted) {
        let current = Some(wanted.min(maximum.unwrap_or(u64::MAX)));
        // If this fails, the old limit is returned.
        let _ = setrlimit(Resource::Nofile, Rlimit { current, maximum });
    }
    getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX)
}
