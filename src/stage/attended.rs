//! Runs what the user starts by hand in a job's worktree: `run -i` and `run --`.

use std::ffi::OsString;
use std::path::Path;

use super::environment::StageEnvironment;
use crate::error::Result;
use crate::job::{Job, Stage};
use crate::process;
use crate::store::{Presence, Project};

/// Runs the user's command in a job's worktree, on their terminal and without the guard, and
/// returns its exit code.
pub fn run_attended(
    project: &Project,
    job: &Job,
    argv: &[OsString],
    task_file: Option<&Path>,
) -> Result<u8> {
    let worktree = project.require_worktree(job)?;
    let _visit = Presence::Visited.acquire(project, &job.id)?;
    let branch = job.id.branch();
    let identity = StageEnvironment {
        worktree: &worktree,
        id: job.id.as_str(),
        branch: Some(&branch),
        base: &job.base,
        port: job.port,
        allowed: Vec::new(),
    };
    let mut env = identity.build(project, Stage::Command, 1)?;
    if let Some(file) = task_file {
        env.set("GIT_AGENT_TASK_FILE", file);
    }
    // The shell looks the program up from the worktree, and exits with 126 or 127 if it can't run
    // the program.
    let mut args = Vec::from(["-c", "exec \"$@\"", "git-agent"].map(OsString::from));
    args.extend_from_slice(argv);
    process::foreground(&env.apply(&duct::cmd("sh", args)).dir(worktree.root()))
}
