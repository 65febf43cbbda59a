//! Finds the repository, the current worktree and the main checkout from the filesystem alone, with
//! no git process. The roots of the current worktree and of the main checkout have different types,
//! so that one can't be passed for the other.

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

/// The paths of a repository, as seen from the folder that the command was started in.
#[derive(Clone, Debug)]
pub struct Location {
    /// The current worktree, or `None` in a bare repository.
    pub here: Option<WorktreeRoot>,
    /// The main checkout, or `None` if the repository has none or it can't be found.
    pub main: Option<MainRoot>,
    /// The git directory of the current worktree.
    pub git_dir: PathBuf,
    /// The git directory that all worktrees share.
    pub common: PathBuf,
    pub bare: bool,
    /// Whether refs are stored in the reftable format, which gix can't read.
    pub reftable: bool,
}

impl Location {
    /// The file that records the path of the main checkout, for layouts in which git doesn't
    /// record it. Relative to the common git directory.
    pub const MAIN_CHECKOUT_FILE: &str = "git-agent/checkout";

    /// The folder with the private git directory of each running stage. Relative to the common git
    /// directory.
    pub const STAGES: &str = "git-agent/stages";

    /// The folder with the git directories of the check worktrees, relative to the common git
    /// directory. Git doesn't list worktrees that are kept here. Their names start with an
    /// underscore, which no job's id does.
    pub const POOL: &str = "git-agent/pool";

    /// Finds the repository as git would: by `GIT_DIR`, else from the current folder upwards.
    pub fn current() -> Result<Self> {
        let cwd = std::env::current_dir().wrap_err("cannot read the current folder")?;
        let found = search(&cwd);
        let Some(named) = std::env::var_os("GIT_DIR") else {
            let Some(found) = found else {
                refuse!(
                    "not a git repository (or any of the parent directories): {}", cwd.display();
                    "go into a repository, or make one with 'git init'"
                );
            };
            return Ok(Self::new(found.root, found.git_dir));
        };
        let named = cwd.join(named);
        let Some(git_dir) = git_dir_at(&named) else {
            refuse!("not a git repository: '{}'", named.display());
        };
        let root = match (std::env::var_os("GIT_WORK_TREE"), found) {
            (Some(tree), _) => cwd.join(tree).canonicalize().ok(),
            (None, Some(found)) if found.git_dir == git_dir => found.root,
            (None, _) => None,
        };
        Ok(Self::new(root, git_dir))
    }

    fn new(root: Option<PathBuf>, git_dir: PathBuf) -> Self {
        let common = common_dir_of(&git_dir);
        let layout = Layout::read(&common);
        let is_linked = git_dir != common;
        let main = if layout.bare {
            None
        } else if !is_linked && root.is_some() {
            root.clone()
        } else {
            find_main_checkout(&common, &layout)
        };
        let here = if is_linked {
            root.or_else(|| registered_root(&git_dir))
        } else {
            main.clone()
        };
        Self {
            here: here.map(WorktreeRoot),
            main: main.map(MainRoot),
            git_dir,
            common,
            bare: layout.bare,
            reftable: layout.reftable,
        }
    }

    /// Returns the folder that jobs go under: the main checkout if there is one, else the current
    /// worktree. For a bare repository it is the git directory, or the parent of `.bare` or `.git`.
    pub fn home(&self) -> &Path {
        if let Some(main) = &self.main {
            return main;
        }
        if let Some(here) = &self.here
            && !self.bare
        {
            return here;
        }
        match (files::name(&self.common), self.common.parent()) {
            (".bare" | ".git", Some(parent)) => parent,
            _ => &self.common,
        }
    }
}

/// Tries the likely places of the main checkout, and returns the first whose `.git` resolves to
/// `common`.
fn find_main_checkout(common: &Path, layout: &Layout) -> Option<PathBuf> {
    let noted = read_path_file(&common.join(Location::MAIN_CHECKOUT_FILE), "");
    let candidates = [
        noted.as_deref(),
        layout.worktree.as_deref(),
        common.parent(),
    ];
    for candidate in candidates.into_iter().flatten() {
        if let Ok(root) = candidate.canonicalize()
            && git_dir_at(&root.join(".git")).as_deref() == Some(common)
        {
            return Some(root);
        }
    }
    None
}

struct DiscoveredRepo {
    /// The top of the worktree, or `None` if the search started inside a git directory.
    root: Option<PathBuf>,
    git_dir: PathBuf,
}

/// Finds the nearest valid worktree or git directory at or above `start`.
fn search(start: &Path) -> Option<DiscoveredRepo> {
    let ceilings = std::env::var_os("GIT_CEILING_DIRECTORIES").unwrap_or_default();
    let ceilings: Vec<_> = std::env::split_paths(&ceilings)
        .filter_map(|dir| dir.canonicalize().ok())
        .collect();
    for dir in start.ancestors() {
        if dir != start && ceilings.iter().any(|ceiling| ceiling == dir) {
            break;
        }
        if let Some(git_dir) = git_dir_at(&dir.join(".git")) {
            // A copy of a linked worktree points at the original's git directory.
            let is_copy = registered_root(&git_dir).is_some_and(|root| root != dir);
            if !is_copy {
                return Some(DiscoveredRepo {
                    root: Some(dir.to_owned()),
                    git_dir,
                });
            }
        } else if is_git_dir(dir) {
            return Some(DiscoveredRepo {
                root: None,
                git_dir: dir.to_owned(),
            });
        }
    }
    None
}

/// Returns the git directory that git would find if it were started in `dir`.
pub(super) fn git_dir_above(dir: &Path) -> Option<PathBuf> {
    Some(search(dir)?.git_dir)
}

/// Resolves a `.git` folder or file to a valid git directory. A stage's private git directory
/// resolves to the worktree's real one.
pub(super) fn git_dir_at(dot_git: &Path) -> Option<PathBuf> {
    let dir = if dot_git.is_dir() {
        dot_git.canonicalize()
    } else {
        read_path_file(dot_git, "gitdir:")?.canonicalize()
    };
    let dir = dir.ok()?;
    Some(real_git_dir(&dir).unwrap_or(dir)).filter(|dir| is_git_dir(dir))
}

/// Returns the private git directory that stands in for `real` while a stage runs. The worktree's
/// `.git` file points there for that time. The directory is named `.git`, so that a hook which runs
/// `git init` on it doesn't make it bare.
pub fn private_git_dir(real: &Path) -> PathBuf {
    let is_of_pool = real
        .parent()
        .is_some_and(|parent| parent.ends_with(Location::POOL));
    let common = real
        .ancestors()
        .nth(if is_of_pool { 3 } else { 2 })
        .unwrap_or(real);
    let name = real.file_name().unwrap_or_default();
    common.join(Location::STAGES).join(name).join(".git")
}

/// The inverse of [`private_git_dir`], or `None` if `private` isn't a private git directory.
/// git-agent itself always works on the real git directory.
fn real_git_dir(private: &Path) -> Option<PathBuf> {
    let folder = private.parent()?;
    let stages = folder.parent()?;
    if !private.ends_with(".git") || !stages.ends_with(Location::STAGES) {
        return None;
    }
    let common = stages.ancestors().nth(2)?;
    let name = files::name(folder);
    let listed = common.join("worktrees").join(name);
    let unlisted = common.join(Location::POOL).join(name);
    Some(if unlisted.exists() { unlisted } else { listed })
}

fn is_git_dir(dir: &Path) -> bool {
    if !files::exists_no_follow(&dir.join("HEAD")) {
        return false;
    }
    let common = read_path_file(&dir.join("commondir"), "").unwrap_or(dir.to_owned());
    common.join("objects").is_dir() && common.join("refs").is_dir()
}

/// Returns the common git directory that `git_dir` belongs to, which may be `git_dir` itself.
pub(super) fn common_dir_of(git_dir: &Path) -> PathBuf {
    let common = read_path_file(&git_dir.join("commondir"), "")
        .and_then(|common| common.canonicalize().ok());
    common.unwrap_or_else(|| git_dir.to_owned())
}

/// Returns the root of the linked worktree that `git_dir` was made for, if that worktree still
/// points back at `git_dir`.
pub(super) fn registered_root(git_dir: &Path) -> Option<PathBuf> {
    let dot_git = read_path_file(&git_dir.join("gitdir"), "")?;
    if git_dir_at(&dot_git)? != git_dir {
        return None;
    }
    dot_git.parent()?.canonicalize().ok()
}

/// Whether `root` is an intact main checkout or linked worktree of any repository. git-agent must
/// not take over such a folder.
pub fn is_checkout(root: &Path) -> bool {
    let Some(git_dir) = git_dir_at(&root.join(".git")) else {
        return false;
    };
    let is_main = common_dir_of(&git_dir) == git_dir;
    is_main || registered_root(&git_dir) == root.canonicalize().ok()
}

/// Reads the path that follows `prefix` in a one-line file such as `.git` or `commondir`. A
/// relative path is resolved from the file's folder.
pub fn read_path_file(file: &Path, prefix: &str) -> Option<PathBuf> {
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
    if target.is_empty() {
        return None;
    }
    Some(file.parent()?.join(files::path_from_bytes(target)))
}

/// The config settings that say how a repository is laid out on disk.
#[derive(Default)]
struct Layout {
    bare: bool,
    worktree: Option<PathBuf>,
    reftable: bool,
}

impl Layout {
    /// Reads the settings as git does: only from the repository's own files, and without includes.
    fn read(common: &Path) -> Self {
        let mut layout = Self::default();
        for name in ["config", "config.worktree"] {
            let file = gix::config::File::from_path_no_includes(
                common.join(name),
                gix::config::Source::Local,
            );
            let Ok(file) = file else { continue };
            if let Ok(Some(bare)) = file.boolean("core.bare") {
                layout.bare = bare;
            }
            if let Some(dir) = file.string("core.worktree") {
                layout.worktree = Some(common.join(files::path_from_bytes(&dir)));
            }
            if let Some(storage) = file.string("extensions.refStorage") {
                layout.reftable = storage != "files";
            }
        }
        layout
    }
}
