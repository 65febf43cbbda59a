//! Keeping worktrees from sharing build and test caches. With a shared cache, a check could pass on
//! the strength of something that was built or tested in another worktree.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::checkout_paths;
use crate::error::Result;
use crate::files;
use crate::git::{self, Repo, Worktree};
use crate::process::Env;
use crate::text::MIB;

/// Gives the worktree its own Cargo target folder, if Cargo is configured to use one outside the
/// worktree.
pub(super) fn isolate_cargo_target(
    env: &mut Env,
    repo: &Repo,
    worktree: &Worktree,
    name: &str,
) -> Result<()> {
    if let Some(shared) = shared_cargo_target(env, worktree)? {
        let own = match checkout_paths::relative_to_checkout(repo, &shared) {
            Some(place) => worktree.root().join(place),
            None => shared.join("git-agent").join(name),
        };
        env.set("CARGO_TARGET_DIR", own);
    }
    Ok(())
}

/// Makes Turborepo, Nx, Gradle and Go run tests again rather than reuse cached results.
pub(super) fn disable_test_caches(env: &mut Env, root: &Path) -> Result<()> {
    env.set("TURBO_FORCE", "true");
    env.set("NX_SKIP_NX_CACHE", "true");
    add_option(env, "GRADLE_OPTS", "-Dorg.gradle.caching=false");
    if root.join("go.mod").exists() || root.join("go.work").exists() {
        // Setting `GOFLAGS` overrides the flags stored by `go env -w`, so those are copied in.
        let stored = files::read_line(&files::in_home(".config/go/env"))?.unwrap_or_default();
        if let Some(flags) = stored
            .lines()
            .find_map(|line| line.strip_prefix("GOFLAGS="))
            && env.get("GOFLAGS").is_none()
        {
            env.set("GOFLAGS", flags);
        }
        add_option(env, "GOFLAGS", "-count=1");
    }
    Ok(())
}

fn add_option(env: &mut Env, variable: &str, option: &str) {
    let mut options = OsString::from(env.get(variable).unwrap_or_default());
    options.push(format!(" {option}"));
    env.set(variable, options);
}

/// Returns Cargo's configured target folder, if it is outside the worktree.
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
        // A broken config file is skipped, since Cargo reports the error itself.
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

/// Returns the worktree's own subfolder of a shared Cargo target folder, or `None` if the user has
/// not configured a target folder outside the worktree.
pub fn own_cargo_target(worktree: &Worktree, name: &str) -> Result<Option<PathBuf>> {
    Ok(shared_cargo_target(&git::environment(), worktree)?
        .map(|shared| shared.join("git-agent").join(name)))
}
