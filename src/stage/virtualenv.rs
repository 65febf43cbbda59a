//! Making Python use a job's code rather than the main checkout's.
//!
//! Python finds an editable install by an absolute path, which points into the main checkout. So a
//! stage gets a start-up module that redirects such paths to its worktree. `setup` never gets the
//! checkout's virtualenv, since installing there would point it at the job permanently.

use std::env::{join_paths, split_paths};
use std::path::{Path, PathBuf};

use gix::bstr::ByteSlice;

use super::checkout_paths::{relative_to_checkout, replace_folder, users_checkouts};
use crate::error::{AtPath, Result};
use crate::files;
use crate::git::{self, Repo, Worktree};
use crate::job::Stage;
use crate::process::Env;

const SITECUSTOMIZE: &str = include_str!("sitecustomize.py");

/// The files that mark a folder as an installable Python project.
const PROJECT_FILES: [&str; 3] = ["pyproject.toml", "setup.py", "setup.cfg"];

/// Returns the user's active virtualenv if it is inside the checkout and the stage should keep
/// using it. Returns `None` for `setup`, and if the worktree has its own at the same relative path.
pub(super) fn kept_for_stage(
    repo: &Repo,
    worktree: &Worktree,
    stage: Option<Stage>,
) -> Option<PathBuf> {
    let virtualenv = active()?;
    let own = worktree
        .root()
        .join(relative_to_checkout(repo, &virtualenv)?);
    (stage != Some(Stage::Setup) && !own.exists()).then_some(virtualenv)
}

/// Withholds the checkout's virtualenv from `setup`. If there may be an editable install, also puts
/// the start-up module on `PYTHONPATH`.
pub(super) fn redirect(
    env: &mut Env,
    repo: &Repo,
    worktree: &Worktree,
    stage: Option<Stage>,
) -> Result<()> {
    if stage == Some(Stage::Setup)
        && let Some(virtualenv) = of_checkout(repo)?
    {
        withhold(env, repo, worktree, &virtualenv)?;
    }
    if !may_have_editable_install(repo) {
        return Ok(());
    }
    let folder = worktree.git_dir().join("git-agent-python");
    let module = folder.join("sitecustomize.py");
    if files::read(&module)?.as_deref() != Some(SITECUSTOMIZE.as_bytes()) {
        files::write(&module, SITECUSTOMIZE)?;
    }
    let mut entries = vec![folder];
    if let Some(own) = env.get("PYTHONPATH")
        && !own.is_empty()
    {
        entries.extend(split_paths(own));
    }
    env.set("PYTHONPATH", join_paths(entries)?);
    env.set("GIT_AGENT_CHECKOUTS", join_paths(users_checkouts(repo))?);
    Ok(())
}

fn may_have_editable_install(repo: &Repo) -> bool {
    let is_python = |checkout: &&Path| {
        PROJECT_FILES
            .iter()
            .any(|name| checkout.join(name).exists())
    };
    active().is_some()
        || std::env::var_os("CONDA_PREFIX").is_some()
        || users_checkouts(repo).iter().any(is_python)
}

/// Returns the virtualenv that `python` and `pip` belong to. It is found from `VIRTUAL_ENV` or from
/// `PATH`, so `activate` need not have been run.
pub fn active() -> Option<PathBuf> {
    let env = git::environment();
    let on_path = split_paths(env.get("PATH")?).filter_map(|bin| bin.parent().map(Path::to_owned));
    let mut candidates = env
        .get("VIRTUAL_ENV")
        .map(PathBuf::from)
        .into_iter()
        .chain(on_path);
    candidates.find(|folder| folder.is_absolute() && folder.join("pyvenv.cfg").is_file())
}

/// Returns the active virtualenv if it is inside the user's checkout, or has an editable install of
/// that checkout.
pub fn of_checkout(repo: &Repo) -> Result<Option<PathBuf>> {
    let Some(virtualenv) = active() else {
        return Ok(None);
    };
    if relative_to_checkout(repo, &virtualenv).is_some() {
        return Ok(Some(virtualenv));
    }
    for file in path_files(&virtualenv)? {
        let content = files::read(&file)?.unwrap_or_default();
        if users_checkouts(repo)
            .iter()
            .any(|checkout| content.contains_str(files::path_bytes(checkout)))
        {
            return Ok(Some(virtualenv));
        }
    }
    Ok(None)
}

/// Returns the files in which a virtualenv records the paths of its editable installs.
fn path_files(virtualenv: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for python in files::children(&virtualenv.join("lib"))? {
        if !python.is_dir() {
            continue;
        }
        for file in files::children(&python.join("site-packages"))? {
            let name = files::name(&file);
            if file.is_file()
                && (name.ends_with(".pth")
                    || name.ends_with(".egg-link")
                    || name.contains("_editable"))
            {
                found.push(file);
            }
        }
    }
    Ok(found)
}

/// Replaces `virtualenv` in the environment with the worktree's own virtualenv, which `setup` may
/// be about to create.
fn withhold(env: &mut Env, repo: &Repo, worktree: &Worktree, virtualenv: &Path) -> Result<()> {
    let own = worktree
        .root()
        .join(relative_to_checkout(repo, virtualenv).unwrap_or(".venv".into()));
    let mut entries = vec![own.join("bin")];
    entries.extend(
        split_paths(env.get("PATH").unwrap_or_default())
            .filter(|entry| !entry.starts_with(virtualenv)),
    );
    env.set("PATH", join_paths(entries)?);
    env.remove("VIRTUAL_ENV");
    if own.exists() {
        env.set("VIRTUAL_ENV", &own);
    }
    if env.get("UV_PROJECT_ENVIRONMENT") == Some(virtualenv.as_os_str()) {
        env.set("UV_PROJECT_ENVIRONMENT", own);
    }
    // Otherwise pip would fall back on the system's Python.
    env.set("PIP_REQUIRE_VIRTUALENV", "1");
    Ok(())
}

/// Rewrites the main checkout's path to the worktree's in a virtualenv that was copied from the
/// checkout. Otherwise the copy's scripts would still run, and install into, the original.
pub fn relocate(copy: &Path, main: &Path, worktree: &Path) -> Result<()> {
    if copy.is_symlink() || !copy.join("pyvenv.cfg").is_file() {
        return Ok(());
    }
    for file in [files::children(&copy.join("bin"))?, path_files(copy)?].concat() {
        if file.is_symlink() || !file.is_file() {
            continue;
        }
        let content = std::fs::read(&file).at(&file)?;
        if !content.contains(&0) {
            let relocated = replace_folder(&content, main, worktree, &[worktree.to_owned()]);
            std::fs::write(&file, relocated).at(&file)?;
        }
    }
    Ok(())
}
