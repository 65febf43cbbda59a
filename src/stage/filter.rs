//! A clean or smudge filter that one of git-agent's own git commands has started in a worktree.

use std::ffi::OsString;

use crate::error::{Result, refuse};
use crate::guard::{Guard, Rights, Scratch, Subject};
use crate::job::Project;
use crate::process::{self, Env};

use super::virtualenv;

/// Runs the filter's shell command in the guard, on this process's input and output, and returns
/// its exit code. `path` is the file that is being filtered, if git names one.
pub fn run_filter(project: &Project, script: &OsString, path: &[OsString]) -> Result<u8> {
    let Some(worktree) = project.repo.current_worktree() else {
        refuse!("a filter was started outside a worktree");
    };
    // A stage may be running here, so the filter gets a temporary folder of its own.
    let folder = tempfile::tempdir()?;
    let scratch = Scratch::in_folder(folder.path().join("filter"))?;
    let subject = Subject {
        project,
        settings: &*project.own_settings()?,
        worktree: &worktree,
        config: project.repo.config()?,
        scratch: &scratch,
        own_folders: Vec::new(),
        virtualenv: virtualenv::active(),
        rights: Rights::Minimal,
        agent: None,
        is_wrapped: false,
    };
    let mut env = Env::inherited();
    env.set("TMPDIR", scratch.tmpdir());
    let guard = Guard::prepare(&subject, &mut env)?;
    let mut argv = guard.map(|guard| guard.launcher).unwrap_or_default();
    argv.extend([
        "/bin/sh".into(),
        "-c".into(),
        script.clone(),
        "filter".into(),
    ]);
    argv.extend_from_slice(path);
    process::foreground(&env.apply(&duct::cmd(&argv[0], &argv[1..])))
}
