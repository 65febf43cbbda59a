//! "Which worktree am I in?" and "where is the project's main checkout?" have different answers,
//! so they have different types. Both are read from the filesystem alone, with no git process.

use std::fs;
use std::io::Read;
use std::ops::Deref;
use std::path::{Path, PathBuf};

use crate::error::{Result, WrapErr, refuse};
use crate::files;

/// The top of the worktree that a command was started in.
#[derive(Clone, Debug)]
pub struct WorktreeRoot(PathBuf);

/// The top of the checkout that the repository's other worktrees were added to.
#[derive(Clone, Debug)]
pub struct MainRoot(PathBuf);

impl Deref for WorktreeRoot {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}

impl Deref for MainRoot {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}

#[derive(Debug)]
pub struct Location {
    /// None in a bare repository.
    pub here: Option<WorktreeRoot>,
    /// None if there is no main checkout, or nothing leads back to it.
    pub main: Option<MainRoot>,
    /// The git directory of `here`.
    pub git_dir: PathBuf,
    /// The git directory that all worktrees share.
    pub common: PathBuf,
    pub bare: bool,
    /// gix can't read this kind of ref store.
    pub reftable: bool,
}

impl Location {
    /// Under the common directory: names the main checkout where no pointer leads back to it.
    pub const MAIN_NOTE: &str = "git-agent/checkout";

    /// Finds the repository as git would: by `GIT_DIR`, else from the current folder upwards.
    pub fn current() -> Result<Self> {
        let cwd = std::env::current_dir().wrap_err("cannot read the current folder")?;
        let found = search(&cwd);
        let Some(named) = std::env::var_os("GIT_DIR").map(|dir| cwd.join(dir)) else {
            let Some((root, git_dir)) = found else {
                refuse!(
                    "not a git repository (or any of the parent directories): {}", cwd.display();
                    "go into a repository, or make one with 'git init'"
                );
            };
            return Ok(Self::new(root, git_dir));
        };
        let Some(git_dir) = git_dir_at(&named) else {
            refuse!("not a git repository: '{}'", named.display())
        };
        let root = (std::env::var_os("GIT_WORK_TREE")
            .and_then(|tree| cwd.join(tree).canonicalize().ok()))
        .or_else(|| found.filter(|(_, dir)| *dir == git_dir)?.0);
        Ok(Self::new(root, git_dir))
    }

    fn new(root: Option<PathBuf>, git_dir: PathBuf) -> Self {
        let common = common_of(&git_dir);
        let layout = Layout::read(&common);
        let linked = git_dir != common;
        let leads_here =
            |candidate: &PathBuf| git_dir_at(&candidate.join(".git")).as_ref() == Some(&common);
        let main = match &root {
            _ if layout.bare => None,
            Some(root) if !linked => Some(root.clone()),
            _ => [
                pointer(&common.join(Self::MAIN_NOTE), ""),
                layout.worktree,
                common.parent().map(Path::to_owned),
            ]
            .into_iter()
            .filter_map(|candidate| candidate?.canonicalize().ok())
            .find(leads_here),
        };
        let here = if linked {
            root.or_else(|| registered_root(&git_dir))
        } else {
            main.clone()
        };
        let (bare, reftable) = (layout.bare, layout.reftable);
        Self {
            here: here.map(WorktreeRoot),
            main: main.map(MainRoot),
            git_dir,
            common,
            bare,
            reftable,
        }
    }

    /// The folder that jobs go under: the main checkout, or what stands in for it.
    pub fn home(&self) -> &Path {
        let hidden = matches!(files::name(&self.common), ".bare" | ".git");
        match (&self.main, &self.here) {
            (Some(main), _) => main,
            (None, Some(here)) if !self.bare => here,
            _ => self
                .common
                .parent()
                .filter(|_| hidden)
                .unwrap_or(&self.common),
        }
    }
}

/// The nearest valid worktree at or above `start` with its git directory, or a git directory alone.
fn search(start: &Path) -> Option<(Option<PathBuf>, PathBuf)> {
    let ceilings = std::env::var_os("GIT_CEILING_DIRECTORIES").unwrap_or_default();
    let ceilings: Vec<_> = std::env::split_paths(&ceilings)
        .filter_map(|dir| dir.canonicalize().ok())
        .collect();
    let mut dirs = start
        .ancestors()
        .take_while(|dir| *dir == start || !ceilings.iter().any(|ceiling| ceiling == dir));
    dirs.find_map(|dir| match git_dir_at(&dir.join(".git")) {
        // A copy of a linked worktree points at the original's git directory, which isn't its own.
        Some(git_dir) if registered_root(&git_dir).is_some_and(|root| root != dir) => None,
        Some(git_dir) => Some((Some(dir.to_owned()), git_dir)),
        None => is_git_dir(dir).then(|| (None, dir.to_owned())),
    })
}

/// The git directory that a `.git` folder is, or that a `.git` file points to.
pub(super) fn git_dir_at(dot_git: &Path) -> Option<PathBuf> {
    let dir = if dot_git.is_dir() {
        dot_git.canonicalize()
    } else {
        pointer(dot_git, "gitdir:")?.canonicalize()
    };
    dir.ok().filter(|dir| is_git_dir(dir))
}

fn is_git_dir(dir: &Path) -> bool {
    let has_store = |common: PathBuf| {
        ["objects", "refs"]
            .iter()
            .all(|part| common.join(part).is_dir())
    };
    files::occupied(&dir.join("HEAD"))
        && has_store(pointer(&dir.join("commondir"), "").unwrap_or(dir.to_owned()))
}

pub(super) fn common_of(git_dir: &Path) -> PathBuf {
    let common =
        pointer(&git_dir.join("commondir"), "").and_then(|common| common.canonicalize().ok());
    common.unwrap_or_else(|| git_dir.to_owned())
}

/// The linked worktree that a git directory was made for, if that still points back at it.
pub(super) fn registered_root(git_dir: &Path) -> Option<PathBuf> {
    let dot_git = pointer(&git_dir.join("gitdir"), "")?;
    (git_dir_at(&dot_git)? == git_dir).then(|| dot_git.parent()?.canonicalize().ok())?
}

/// Whether a folder is a whole checkout of any repository, and so not for the taking.
pub fn is_checkout(root: &Path) -> bool {
    let owns = |git_dir: PathBuf| {
        common_of(&git_dir) == git_dir || registered_root(&git_dir) == root.canonicalize().ok()
    };
    git_dir_at(&root.join(".git")).is_some_and(owns)
}

/// The path that a one-line file gives after `prefix`. A relative one starts at the file's folder.
pub fn pointer(file: &Path, prefix: &str) -> Option<PathBuf> {
    let mut bytes = Vec::new();
    fs::File::open(file)
        .ok()?
        .take(8192)
        .read_to_end(&mut bytes)
        .ok()?;
    let mut target = bytes.strip_prefix(prefix.as_bytes())?.trim_ascii_start();
    while let [rest @ .., b'\n' | b'\r'] = target {
        target = rest;
    }
    (!target.is_empty()).then(|| file.with_file_name("").join(files::path_of(target)))
}

#[derive(Default)]
struct Layout {
    bare: bool,
    worktree: Option<PathBuf>,
    reftable: bool,
}

impl Layout {
    /// Git takes these keys from the repository's own files only, with no includes.
    fn read(common: &Path) -> Self {
        let mut layout = Self::default();
        for name in ["config", "config.worktree"] {
            let file = gix::config::File::from_path_no_includes(
                common.join(name),
                gix::config::Source::Local,
            );
            let Ok(file) = file else { continue };
            layout.bare = file
                .boolean("core.bare")
                .ok()
                .flatten()
                .unwrap_or(layout.bare);
            layout.worktree = file
                .string("core.worktree")
                .map(|dir| common.join(files::path_of(&dir)))
                .or(layout.worktree);
            layout.reftable |= file
                .string("extensions.refStorage")
                .is_some_and(|kind| kind != "files");
        }
        layout
    }
}
