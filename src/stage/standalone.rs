//! Running a command in the guard outside any stage, and so without a private git directory.

use std::ffi::OsString;
use std::path::Path;

use super::virtualenv;
use crate::config::Settings;
use crate::error::{Result, refuse};
use crate::guard::{Guard, GuardedCommand, Rights, Scratch};
use crate::process::{self, Env, Helper, HelperOutput};
use crate::store::Project;

/// Runs a clean or smudge filter's shell command in the guard, on this process's standard input and
/// output, and returns its exit code. One of git-agent's own git commands has started the filter.
/// `path` is the file being filtered, if git names one.
pub fn run_filter(project: &Project, script: &OsString, path: &[OsString]) -> Result<u8> {
    let Some(worktree) = project.repo.current_worktree() else {
        refuse!("a filter was started outside a worktree");
    };
    let folder = tempfile::tempdir()?;
    let mut env = Env::inherited();
    let place = (worktree.root(), folder.path());
    let mut argv = guard_prefix(
        project,
        &*project.default_settings()?,
        place,
        Rights::Minimal,
        &mut env,
    )?;
    argv.extend([
        "/bin/sh".into(),
        "-c".into(),
        script.clone(),
        "filter".into(),
    ]);
    argv.extend_from_slice(path);
    process::foreground(&env.apply(&duct::cmd(&argv[0], &argv[1..])))
}

/// Runs one command of `teardown` in a check worktree whose repository no longer exists. `project`
/// is the project that is doing the cleanup, not the one that the worktree belonged to.
pub fn run_without_repository(
    project: &Project,
    settings: &Settings,
    root: &Path,
    command: &str,
    env: Env,
) -> Result<HelperOutput> {
    let folder = tempfile::tempdir()?;
    let mut shell = Helper::new("/bin/sh", root, env);
    shell.args = vec!["-c".into(), command.into()];
    let place = (root, folder.path());
    shell.launcher = guard_prefix(project, settings, place, Rights::Containers, &mut shell.env)?;
    let project = project.unattended(project.cancel(), settings.timeout);
    shell.run(&project.repo.stop_conditions)
}

/// Prepares the guard for a command in the worktree at `root`, and returns the command prefix that
/// enters it. A stage may be using the worktree's temporary folder, so the command's temporary
/// files go in `folder`.
fn guard_prefix(
    project: &Project,
    settings: &Settings,
    (root, folder): (&Path, &Path),
    rights: Rights,
    env: &mut Env,
) -> Result<Vec<OsString>> {
    let scratch = Scratch::in_folder(folder.join("command"))?;
    env.set("TMPDIR", scratch.tmpdir());
    let subject = GuardedCommand {
        project,
        settings,
        root,
        config: project.repo.config()?,
        scratch: &scratch,
        own_folders: Vec::new(),
        virtualenv: virtualenv::active(),
        rights,
        agent: None,
        is_wrapped: false,
    };
    let guard = Guard::prepare(&subject, env)?;
    Ok(guard.map(|guard| guard.command_prefix).unwrap_or_default())
}
