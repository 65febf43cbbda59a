//! The guard: bubblewrap mounts that keep an agent's accidents inside its own worktree.
//!
//! A mount on a file goes when the user's git replaces that file, and only mounts on folders last.
//! So the git directory is rebuilt in a tmpfs: its folders are mounted one by one, and its files are
//! symlinks into a read-only mount of the real one.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use super::Site;
use crate::config::{GuardMode, Settings};
use crate::error::{AtPath, Result, refuse};
use crate::process::Env;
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
static OBSTACLE: LazyLock<Option<String>> = LazyLock::new(|| {
    if !cfg!(target_os = "linux") {
        return Some("it needs Linux".to_owned());
    }
    let probe = duct::cmd(
        SANDBOX[0],
        SANDBOX[1..].iter().chain(&["/bin/sh", "-c", ""]),
    );
    match probe
        .stdin_null()
        .stdout_null()
        .stderr_capture()
        .unchecked()
        .run()
    {
        Ok(output) if output.status.success() => None,
        Ok(output) => Some(text::title(&String::from_utf8_lossy(&output.stderr), 200)),
        Err(_) => Some("bubblewrap (bwrap) is not installed".to_owned()),
    }
});

/// Why stages would run unguarded, if they would. With `guard = "on"`, that is refused.
pub fn absence(settings: &Settings) -> Result<Option<&'static str>> {
    match settings.guard.get()? {
        GuardMode::Off => Ok(Some("it is turned off")),
        GuardMode::Auto => Ok(OBSTACLE.as_deref()),
        GuardMode::On => match OBSTACLE.as_deref() {
            None => Ok(None),
            Some(why) => refuse!(
                "the guard is on, and cannot be used: {why}";
                "install bubblewrap, or go without: git config agent.guard auto"
            ),
        },
    }
}

pub(super) struct Guard {
    pub argv: Vec<OsString>,
    /// Keeps the user's `git gc` from removing the folder of job branches, and its mount with it.
    /// Git passes over a name that ends in `.lock`.
    keeper: PathBuf,
}

pub(super) fn raise(site: &Site, env: &mut Env) -> Result<Option<Guard>> {
    if absence(&site.settings)?.is_some() {
        return Ok(None);
    }
    let (repo, common) = (&site.project.repo, site.project.repo.common());
    let keeper = common.join(format!("refs/heads/agent/_{}.lock", site.name));
    let mut guard = Guard {
        argv: SANDBOX.map(OsString::from).into(),
        keeper,
    };
    if !repo.location.reftable {
        files::make_parent(&guard.keeper)?;
        std::fs::write(&guard.keeper, "").at(&guard.keeper)?;
    }

    // Unless it is a folder like `..` or the home folder, which holds much else.
    let holds_more = |dir: &&Path| {
        [Some(common.to_owned()), std::env::home_dir()]
            .iter()
            .flatten()
            .any(|it| it.starts_with(dir))
    };
    let jobs_folder = site.root().parent().filter(|dir| !holds_more(dir));
    let checkouts = repo
        .location
        .main
        .as_deref()
        .into_iter()
        .chain(jobs_folder)
        .map(Path::to_owned);
    let own_config = std::env::home_dir()
        .into_iter()
        .flat_map(|it| [it.join(".gitconfig"), it.join(".config/git")]);
    let mut protected: Vec<_> = checkouts
        .chain(own_config.filter_map(|path| path.canonicalize().ok()))
        .collect();
    for git_dir in repo.linked_git_dirs().unwrap_or_default() {
        let root = git::pointer(&git_dir.join("gitdir"), "")
            .and_then(|dot_git| Some(dot_git.parent()?.to_owned()));
        let root = root.filter(|root| !protected.iter().any(|covered| root.starts_with(covered)));
        protected.extend(root.and_then(|root| root.canonicalize().ok()));
    }
    protected
        .iter()
        .for_each(|path| guard.mount("--ro-bind-try", path));

    guard.rebuild(common);
    WRITABLE
        .iter()
        .map(|part| common.join(part))
        .filter(|dir| dir.is_dir())
        .for_each(|dir| guard.mount("--bind", &dir));
    guard.mount("--bind", site.worktree.git_dir());
    guard.mount("--bind", site.root());
    guard.add("--chdir", [site.root()]);
    guard.argv.push("--".into());
    // Upkeep that a commit sets off would fail on the read-only parts, and say so.
    git::add_config(env, "gc.auto", "0");
    git::add_config(env, "maintenance.auto", "false");
    Ok(Some(guard))
}

impl Guard {
    fn add<const N: usize>(&mut self, option: &str, values: [&Path; N]) {
        self.argv.extend(
            [OsStr::new(option)]
                .into_iter()
                .chain(values.map(Path::as_os_str))
                .map(OsString::from),
        );
    }

    fn mount(&mut self, option: &str, path: &Path) {
        self.add(option, [path, path]);
    }

    fn rebuild(&mut self, common: &Path) {
        self.add("--tmpfs", [common]);
        self.add("--ro-bind", [common, &common.join(REAL)]);
        for entry in files::children(common).unwrap_or_default() {
            match entry.file_name().unwrap_or_default() {
                name if name == "packed-refs" || entry.extension() == Some("lock".as_ref()) => {}
                // Git takes a symlinked HEAD for a symbolic ref.
                name if name == "HEAD" || entry.is_dir() => self.mount("--ro-bind-try", &entry),
                name => self.add("--symlink", [&Path::new(REAL).join(name), &entry]),
            }
        }
        // Every commit locks `packed-refs`, and complains if it can't. Git follows only five
        // symlinks to place a lock, so a longer chain leaves the lock in the tmpfs. A folder in the
        // way of each `.new` file stops `pack-refs` from moving the branches there.
        let mut link = common.join("packed-refs");
        for hop in (1..=8).map(|hop| format!(".packed-refs-{hop}")) {
            self.add("--symlink", [hop.as_ref(), &link]);
            self.add("--dir", [&common.join(format!("{hop}.new"))]);
            link = common.join(hop);
        }
        self.add("--symlink", [&Path::new(REAL).join("packed-refs"), &link]);
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.keeper);
    }
}
