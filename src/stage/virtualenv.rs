//! Python finds an editable install by an absolute path, which is the main checkout's. So a job
//! gets a start-up module that bends such paths to its worktree, and `setup` never gets the
//! checkout's virtualenv, which it would bend to the job for good.

use std::env::{join_paths, split_paths};
use std::path::{Path, PathBuf};

use gix::bstr::ByteSlice;

use super::checkout_paths::{in_checkout, replace_folder, users_checkouts};
use crate::error::{AtPath, Result};
use crate::files;
use crate::git::{self, Repo, Worktree};
use crate::job::Stage;
use crate::process::Env;

const START_UP: &str = include_str!("sitecustomize.py");

/// The files by which a project can be installed.
const PROJECT_FILES: [&str; 3] = ["pyproject.toml", "setup.py", "setup.cfg"];

/// The user's active virtualenv, if the stage goes on using it. One in the checkout gives way to the
/// worktree's own.
pub(super) fn kept(repo: &Repo, worktree: &Worktree, stage: Option<Stage>) -> Option<PathBuf> {
    let virtualenv = active()?;
    let own = worktree.root().join(in_checkout(repo, &virtualenv)?);
    (stage != Some(Stage::Setup) && !own.exists()).then_some(virtualenv)
}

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
    if files::read(&module)?.as_deref() != Some(START_UP.as_bytes()) {
        files::write(&module, START_UP)?;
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

/// The virtualenv that `python` and `pip` belong to, with or without `activate`.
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

/// The active virtualenv, if it is in the user's checkout or has that installed.
pub fn of_checkout(repo: &Repo) -> Result<Option<PathBuf>> {
    let Some(virtualenv) = active() else {
        return Ok(None);
    };
    if in_checkout(repo, &virtualenv).is_some() {
        return Ok(Some(virtualenv));
    }
    for file in path_files(&virtualenv)? {
        let content = files::read(&file)?.unwrap_or_default();
        if users_checkouts(repo)
            .iter()
            .any(|checkout| content.contains_str(files::bytes_of(checkout)))
        {
            return Ok(Some(virtualenv));
        }
    }
    Ok(None)
}

/// The files by which a virtualenv finds editable installs.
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

/// Puts the worktree's own virtualenv in its place, which `setup` may be about to make.
fn withhold(env: &mut Env, repo: &Repo, worktree: &Worktree, virtualenv: &Path) -> Result<()> {
    let own = worktree
        .root()
        .join(in_checkout(repo, virtualenv).unwrap_or(".venv".into()));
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

/// A virtualenv that was copied from the main checkout still runs and installs into the original.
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
