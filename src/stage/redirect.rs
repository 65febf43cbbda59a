//! The user's environment is set up for their own checkout. Left as it is, it would have a job's
//! checks run that checkout's code, and have all jobs build into one folder.

use std::env::{join_paths, split_paths};
use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::files;
use crate::git::{self, Repo, Worktree};
use crate::process::Env;
use crate::text::MIB;

/// Variables that lead to code, beside those whose names end in `PATH`.
const LEAD_TO_CODE: [&str; 9] = [
    "BUNDLE_GEMFILE",
    "CONDA_PREFIX",
    "GEM_HOME",
    "GOBIN",
    "GOWORK",
    "PERL5LIB",
    "RUBYLIB",
    "UV_PROJECT_ENVIRONMENT",
    "VIRTUAL_ENV",
];

/// How the names of variables start that only say where a command was typed, or where an agent's
/// own files are.
const HARMLESS: [&str; 16] = [
    "_", "CARGO_", "CDPATH", "CLAUDE", "CODEX_", "DIRENV_", "GIT_", "HOME", "INIT_CWD", "MANPATH",
    "MISE_", "OLDPWD", "PWD", "VSCODE_", "XDG_", "npm_",
];

pub(super) fn to_worktree(
    env: &mut Env,
    repo: &Repo,
    worktree: &Worktree,
    name: &str,
) -> Result<()> {
    let mut moved = Vec::new();
    for (variable, value) in env.entries() {
        if !leads_to_code(&variable.to_string_lossy()) {
            continue;
        }
        let old: Vec<_> = split_paths(value).collect();
        let mut new = old.clone();
        for entry in &mut new {
            if let Some(own) = counterpart(repo, worktree, entry)
                && own.exists()
            {
                *entry = own;
            }
        }
        if new != old {
            moved.push((variable.to_owned(), join_paths(new)?));
        }
    }
    for (variable, value) in moved {
        env.set(variable, value);
    }

    if let Some(shared) = shared_cargo_target(env, worktree)? {
        let own =
            counterpart(repo, worktree, &shared).unwrap_or(shared.join("git-agent").join(name));
        env.set("CARGO_TARGET_DIR", own);
    }
    Ok(())
}

fn leads_to_code(variable: &str) -> bool {
    (variable.ends_with("PATH") || LEAD_TO_CODE.contains(&variable)) && !is_harmless(variable)
}

fn is_harmless(variable: &str) -> bool {
    HARMLESS.iter().any(|start| variable.starts_with(start))
}

/// The checkouts that the user's environment may be set up for, the innermost first.
pub(super) fn users_checkouts(repo: &Repo) -> Vec<&Path> {
    let location = &repo.location;
    let mut checkouts: Vec<_> = location
        .here
        .as_deref()
        .into_iter()
        .chain(location.main.as_deref())
        .collect();
    checkouts.dedup();
    // Under a home folder that is a checkout, nearly nothing is the project's code.
    checkouts.retain(|checkout| std::env::home_dir().as_deref() != Some(checkout));
    checkouts
}

/// Where `path` is from the top of the user's checkout, if it is in there.
pub(super) fn in_checkout(repo: &Repo, path: &Path) -> Option<PathBuf> {
    if !path.is_absolute() {
        return None;
    }
    // The user may have come to the checkout by way of a symlink.
    let checkouts = users_checkouts(repo);
    let top = path.ancestors().find(|folder| {
        folder
            .canonicalize()
            .is_ok_and(|real| checkouts.contains(&real.as_path()))
    })?;
    let rest = path.strip_prefix(top).ok()?;
    (!rest.starts_with(".git") && files::stays_inside(rest)).then(|| rest.to_owned())
}

/// The same place in the worktree, whether or not anything is there.
pub(super) fn counterpart(repo: &Repo, worktree: &Worktree, path: &Path) -> Option<PathBuf> {
    if path.starts_with(worktree.root()) {
        return None;
    }
    Some(
        worktree
            .root()
            .join(in_checkout(repo, path)?)
            .components()
            .collect(),
    )
}

/// Cargo's build folder, if it is outside the worktree.
fn shared_cargo_target(env: &Env, worktree: &Worktree) -> Result<Option<PathBuf>> {
    let root = worktree.root();
    let target = match env
        .get("CARGO_TARGET_DIR")
        .or(env.get("CARGO_BUILD_TARGET_DIR"))
    {
        Some(named) => Some(root.join(named)),
        None if root.join("Cargo.toml").exists() => configured_cargo_target(env, root)?,
        None => None,
    };
    Ok(target.filter(|target| !target.strip_prefix(root).is_ok_and(files::stays_inside)))
}

fn configured_cargo_target(env: &Env, root: &Path) -> Result<Option<PathBuf>> {
    let mut folders: Vec<_> = root
        .ancestors()
        .map(|folder| folder.join(".cargo"))
        .collect();
    folders.extend(env.get("CARGO_HOME").map(PathBuf::from));
    folders.extend(std::env::home_dir().map(|home| home.join(".cargo")));
    for folder in folders {
        let file = folder.join("config.toml");
        // Cargo itself says what is wrong with a broken file.
        let Ok(config) = files::read_text(&file, file.display(), MIB)?
            .unwrap_or_default()
            .parse::<toml::Table>()
        else {
            continue;
        };
        if let Some(dir) = config
            .get("build")
            .and_then(|build| build.get("target-dir")?.as_str())
        {
            return Ok(folder.parent().map(|top| top.join(dir)));
        }
    }
    Ok(None)
}

/// The folder that Cargo was given for this worktree alone, if that is outside it.
pub fn own_cargo_target(worktree: &Worktree, name: &str) -> Result<Option<PathBuf>> {
    Ok(shared_cargo_target(&git::environment(), worktree)?
        .map(|shared| shared.join("git-agent").join(name)))
}

/// The variables that will still lead to the user's checkout in a worktree of `commit`.
pub fn leaking_variables(repo: &Repo, commit: &git::Oid) -> Result<Vec<String>> {
    let mut leaking = Vec::new();
    for (variable, value) in git::environment().entries() {
        let variable = variable.to_string_lossy();
        if is_harmless(&variable) {
            continue;
        }
        for entry in split_paths(value) {
            let Some(place) = in_checkout(repo, &entry) else {
                continue;
            };
            let is_tracked = place.as_os_str().is_empty() || repo.has_path(commit, &place)?;
            let is_virtualenv = entry
                .ancestors()
                .take(2)
                .any(|folder| folder.join("pyvenv.cfg").exists());
            let is_redirected = is_virtualenv || (leads_to_code(&variable) && is_tracked);
            if !is_redirected {
                leaking.push(variable.to_string());
                break;
            }
        }
    }
    Ok(leaking)
}
