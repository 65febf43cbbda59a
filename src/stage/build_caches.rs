//! Keeping worktrees from sharing build and test caches. With a shared cache, a check could pass on
//! the strength of something that was built or tested in another worktree.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::checkout_paths;
use crate::error::Result;
use crate::files;
use crate::git::{self, Repo, Worktree};
use crate::process::Env;

/// Gives the worktree its own Cargo target folder, if Cargo is configured to use one outside the
/// worktree.
pub(super) fn isolate_cargo_target(env: &mut Env, repo: &Repo, worktree: &Worktree, name: &str) {
    if let Some(shared) = shared_cargo_target(env, worktree) {
        env.set(
            "CARGO_TARGET_DIR",
            target_for(repo, worktree, &shared, name),
        );
    }
}

/// A folder in the user's checkout is replaced by the same folder in the worktree. Any other folder
/// gets a subfolder for each worktree.
fn target_for(repo: &Repo, worktree: &Worktree, shared: &Path, name: &str) -> PathBuf {
    match checkout_paths::relative_to_checkout(repo, shared) {
        Some(place) => worktree.root().join(place),
        None => shared.join("git-agent").join(name),
    }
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
fn shared_cargo_target(env: &Env, worktree: &Worktree) -> Option<PathBuf> {
    let root = worktree.root();
    let target = match env
        .get("CARGO_TARGET_DIR")
        .or(env.get("CARGO_BUILD_TARGET_DIR"))
    {
        Some(named) => Some(root.join(named)),
        None if root.join("Cargo.toml").exists() => configured_cargo_target(env, root),
        None => None,
    };
    target.filter(|target| !target.strip_prefix(root).is_ok_and(files::stays_inside))
}

/// A broken config counts as none, since Cargo reports the error itself.
fn configured_cargo_target(env: &Env, root: &Path) -> Option<PathBuf> {
    let mut options = cargo_config2::ResolveOptions::default();
    if let Some(home) = env.get("CARGO_HOME") {
        options = options.cargo_home(PathBuf::from(home));
    }
    cargo_config2::Config::load_with_options(root, options)
        .ok()?
        .build
        .target_dir
}

/// Returns the worktree's Cargo target folder, if that is outside the worktree.
pub fn own_cargo_target(repo: &Repo, worktree: &Worktree, name: &str) -> Option<PathBuf> {
    let shared = shared_cargo_target(&git::environment(), worktree)?;
    Some(target_for(repo, worktree, &shared, name)).filter(|own| !own.starts_with(worktree.root()))
}
