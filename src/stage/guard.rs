//! The guard: bubblewrap mounts that keep an agent's accidents inside its own worktree.
//!
//! A mount on a file goes when the user's git replaces that file, and only mounts on folders last.
//! So the git directory is rebuilt in a tmpfs: its folders are mounted one by one, and its files
//! are symlinks into a read-only mount of the real one.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use super::StageContext;
use crate::config::{GuardMode, Settings};
use crate::error::{AtPath, Result, refuse};
use crate::process::{Env, Helper, Oversight};
use crate::{files, git, text};

const SANDBOX: [&str; 8] = [
    "bwrap",
    "--dev-bind",
    "/",
    "/",
    "--unshare-pid",
    "--proc",
    "/proc",
    "--die-with-parent",
];

/// Where the real git directory shows, inside the rebuilt one.
const REAL: &str = ".read-only";

/// What a commit writes to, beside the worktree's own git directory.
const WRITABLE: [&str; 6] = [
    "objects",
    "refs/heads/agent",
    "logs/refs/heads/agent",
    "reftable",
    "lfs",
    "rr-cache",
];

/// Why the guard can't be used here, if it can't.
static OBSTACLE: LazyLock<Option<String>> = LazyLock::new(probe);

fn probe() -> Option<String> {
    if !cfg!(target_os = "linux") {
        return Some("it needs Linux".to_owned());
    }
    let mut trial = Helper::new(SANDBOX[0], Path::new("/"), git::environment());
    trial.args.extend(SANDBOX[1..].iter().map(OsString::from));
    trial.args.extend(["/bin/sh", "-c", ""].map(OsString::from));
    match trial.run(&Oversight::default()) {
        Ok(output) if output.succeeded() => None,
        Ok(output) => Some(text::title(&output.said(), 200)),
        Err(_) if which::which(SANDBOX[0]).is_err() => {
            Some("bubblewrap (bwrap) is not installed".to_owned())
        }
        Err(error) => Some(format!("{error:#}")),
    }
}

/// Why stages would run unguarded, if they would. With `guard = "on"`, that is refused.
pub fn absence(settings: &Settings) -> Result<Option<&'static str>> {
    let mode = *settings.guard.get()?;
    if mode == GuardMode::Off {
        return Ok(Some("it is turned off"));
    }
    match OBSTACLE.as_deref() {
        Some(why) if mode == GuardMode::On => refuse!(
            "the guard is on, and cannot be used: {why}";
            "install bubblewrap, or go without: git config agent.guard auto"
        ),
        obstacle => Ok(obstacle),
    }
}

pub(super) struct Guard {
    argv: Vec<OsString>,
    /// Keeps the user's `git gc` from removing the folder of job branches, and its mount with it.
    /// Git passes over a name that ends in `.lock`.
    keeper: PathBuf,
}

impl Guard {
    /// None if stages run unguarded.
    pub fn raise(context: &StageContext, env: &mut Env) -> Result<Option<Self>> {
        if absence(&context.settings)?.is_some() {
            return Ok(None);
        }
        let repo = &context.project.repo;
        let keeper = repo
            .common()
            .join(format!("refs/heads/agent/_{}.lock", context.id));
        if !repo.location.reftable {
            files::make_parent(&keeper)?;
            std::fs::write(&keeper, "").at(&keeper)?;
        }
        let mut guard = Self {
            argv: SANDBOX.map(OsString::from).into(),
            keeper,
        };
        for path in protected_paths(context)? {
            guard.mount("--ro-bind-try", &path);
        }
        guard.rebuild_git_dir(repo.common())?;
        // Without its reflog, git finds no stash of the user's to pop.
        let logs = repo.common().join("logs/refs");
        if logs.is_dir() {
            guard.add("--tmpfs", &[&logs]);
        }
        for part in WRITABLE {
            let dir = repo.common().join(part);
            if dir.is_dir() {
                guard.mount("--bind", &dir);
            }
        }
        guard.mount("--bind", context.worktree.git_dir());
        guard.mount("--bind", &context.private_git().git_dir());
        guard.mount("--bind", context.root());
        guard.add("--chdir", &[context.root()]);
        guard.add("--", &[]);
        // Upkeep that a commit sets off would fail on the read-only parts, and say so.
        git::add_config(env, "gc.auto", "0");
        git::add_config(env, "maintenance.auto", "false");
        Ok(Some(guard))
    }

    /// The words that go in front of a command.
    pub fn argv(&self) -> &[OsString] {
        &self.argv
    }

    fn add(&mut self, option: &str, values: &[&Path]) {
        self.argv.push(option.into());
        self.argv.extend(values.iter().map(OsString::from));
    }

    fn mount(&mut self, option: &str, path: &Path) {
        self.add(option, &[path, path]);
    }

    fn rebuild_git_dir(&mut self, common: &Path) -> Result<()> {
        self.add("--tmpfs", &[common]);
        self.add("--ro-bind", &[common, &common.join(REAL)]);
        for entry in files::children(common)? {
            let name = entry.file_name().unwrap_or_default();
            if name == "packed-refs" || entry.extension() == Some(OsStr::new("lock")) {
                continue;
            }
            // Git takes a symlinked HEAD for a symbolic ref.
            if name == "HEAD" || entry.is_dir() {
                self.mount("--ro-bind-try", &entry);
            } else {
                self.add("--symlink", &[&Path::new(REAL).join(name), &entry]);
            }
        }
        self.link_packed_refs(common);
        Ok(())
    }

    /// Every commit locks `packed-refs`, and complains if it can't. Git follows only five symlinks
    /// to place a lock, so a longer chain leaves the lock in the tmpfs. A folder in the way of each
    /// `.new` file stops `pack-refs` from moving the branches there.
    fn link_packed_refs(&mut self, common: &Path) {
        let mut link = common.join("packed-refs");
        for number in 1..=8 {
            let hop = format!(".packed-refs-{number}");
            self.add("--symlink", &[Path::new(&hop), &link]);
            self.add("--dir", &[&common.join(format!("{hop}.new"))]);
            link = common.join(hop);
        }
        self.add("--symlink", &[&Path::new(REAL).join("packed-refs"), &link]);
    }
}

/// The main checkout, every other worktree, and the user's global git config.
fn protected_paths(context: &StageContext) -> Result<Vec<PathBuf>> {
    let repo = &context.project.repo;
    let home = std::env::home_dir();
    let mut paths = Vec::new();
    if let Some(main) = &repo.location.main {
        paths.push(main.to_path_buf());
    }
    if let Some(jobs_folder) = context.root().parent() {
        // A folder like `..` or the home folder holds much else.
        let holds_home = home
            .as_ref()
            .is_some_and(|home| home.starts_with(jobs_folder));
        if !holds_home && !repo.common().starts_with(jobs_folder) {
            paths.push(jobs_folder.to_owned());
        }
    }
    if let Some(home) = &home {
        for config in [home.join(".gitconfig"), home.join(".config/git")] {
            if config.exists() {
                paths.push(config.canonicalize().at(&config)?);
            }
        }
    }
    for git_dir in repo.linked_git_dirs()? {
        let Some(dot_git) = git::pointer(&git_dir.join("gitdir"), "") else {
            continue;
        };
        let Some(root) = dot_git.parent() else {
            continue;
        };
        if !paths.iter().any(|covered| root.starts_with(covered)) {
            // A worktree that can't be reached needs no guarding.
            paths.extend(root.canonicalize().ok());
        }
    }
    Ok(paths)
}

impl Drop for Guard {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.keeper);
    }
}
