//! Operations on one worktree: running git there, its status, its ignore patterns and its
//! submodules.

use std::ffi::OsString;
use std::io::Read;
use std::path::{Path, PathBuf};

use gix::bstr::ByteSlice;

use super::{Git, Oid, Repo, discover, git};
use crate::error::{AtPath, Result};
use crate::files;

/// The file name of [`Worktree::own_excludes`] in the worktree's git directory.
pub const OWN_EXCLUDES: &str = "git-agent-exclude";

/// The git arguments that list ignored paths. A wholly ignored folder is listed as one path.
pub const LIST_IGNORED: [&str; 6] = [
    "ls-files",
    "-z",
    "--others",
    "--ignored",
    "--exclude-standard",
    "--directory",
];

/// A worktree's folder, paired with the git directory that it is known to belong to.
#[derive(Clone)]
pub struct Worktree {
    /// For a submodule, this is the superproject.
    repo: Repo,
    root: PathBuf,
    git_dir: PathBuf,
    common: PathBuf,
}

/// One line of `git status`.
pub struct StatusEntry {
    code: [u8; 2],
    pub path: PathBuf,
}

impl StatusEntry {
    fn parse(record: &[u8]) -> Option<Self> {
        Some(Self {
            code: *record.first_chunk()?,
            path: files::path_from_bytes(record.get(3..)?),
        })
    }

    pub fn is_untracked(&self) -> bool {
        &self.code == b"??"
    }

    pub fn is_new(&self) -> bool {
        self.is_untracked() || self.code.contains(&b'A')
    }

    pub fn is_unstaged(&self) -> bool {
        self.code[1] != b' '
    }

    pub fn is_unmerged(&self) -> bool {
        self.code.contains(&b'U') || matches!(&self.code, b"AA" | b"DD")
    }

    /// Whether the path is an untracked repository. Git lists untracked files one by one, so it
    /// lists a folder only if the folder is a repository.
    pub fn is_nested_repository(&self) -> bool {
        self.is_untracked() && files::path_bytes(&self.path).ends_with(b"/")
    }
}

impl Worktree {
    pub(super) fn new(repo: &Repo, root: &Path, git_dir: &Path, common: &Path) -> Self {
        Self {
            repo: repo.clone(),
            root: root.into(),
            git_dir: git_dir.into(),
            common: common.into(),
        }
    }

    /// Makes a folder and a linked git directory point at each other. `git worktree repair` isn't
    /// used because it also rewrites their previous targets. In a copied repository, those are the
    /// original's files.
    pub fn link(root: &Path, git_dir: &Path) -> Result<()> {
        let dot_git = root.canonicalize().at(root)?.join(".git");
        files::write(
            &git_dir.join("gitdir"),
            [files::path_bytes(&dot_git), b"\n"].concat(),
        )?;
        Self::write_dot_git(root, git_dir)
    }

    /// Writes the `.git` file by which git finds the git directory from the folder `root`.
    pub fn write_dot_git(root: &Path, git_dir: &Path) -> Result<()> {
        files::write(
            &root.join(".git"),
            [b"gitdir: ", files::path_bytes(git_dir), b"\n"].concat(),
        )
    }

    /// Returns the checkout of another repository, such as a submodule, at `path` in this worktree.
    pub fn nested(&self, path: &Path) -> Option<Self> {
        let root = self.root.join(path);
        let git_dir = discover::git_dir_at(&root.join(".git"))?;
        let common = discover::common_dir_of(&git_dir);
        Some(Self::new(&self.repo, &root, &git_dir, &common))
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn git_dir(&self) -> &Path {
        &self.git_dir
    }

    /// Starts a git command in this worktree. Except in the main checkout, hooks are off unless
    /// [`Git::allow_hooks`] is called.
    pub fn git(&self) -> Git {
        let mut git = Git::pinned(
            &self.common,
            &self.git_dir,
            &self.root,
            &self.repo.stop_conditions,
        );
        if self.git_dir != self.repo.common() {
            git = git.without_hooks(&self.repo);
        }
        let excludes = self.own_excludes();
        if excludes.exists() {
            git.config("core.excludesFile", excludes)
        } else {
            git
        }
    }

    /// Returns the path of the file of ignore patterns for this worktree alone, a feature that git
    /// lacks. If the file exists, it is used as `core.excludesFile` in place of the user's.
    pub fn own_excludes(&self) -> PathBuf {
        self.git_dir.join(OWN_EXCLUDES)
    }

    /// Makes git-agent, and the commands that it starts, ignore `paths` in this worktree.
    pub fn exclude(&self, paths: &[PathBuf]) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        let mut content = match self.effective_excludes_file()? {
            Some(file) => files::read(&file)?.unwrap_or_default(),
            None => Vec::new(),
        };
        content.push(b'\n');
        for path in paths {
            content.extend(files::exact_pattern(path));
        }
        files::write(&self.own_excludes(), content)
    }

    /// Returns the excludes file in effect: the worktree's own if it exists, else the user's global
    /// one. The worktree's file replaces the global one, so it must start as a copy of it.
    fn effective_excludes_file(&self) -> Result<Option<PathBuf>> {
        if let Some(file) =
            git!(self, "config", "--type=path", "--get", "core.excludesFile").text_if_any()?
        {
            return Ok(Some(file.into()));
        }
        Ok(Some(files::in_home(".config/git/ignore")))
    }

    /// Whether the checkout has finished. A new worktree has no index until all its files exist.
    pub fn is_checked_out(&self) -> bool {
        self.git_dir.join("index").exists()
    }

    /// Returns the per-worktree files that git locks by creating `<file>.lock`.
    pub fn lockable_files(&self) -> Vec<PathBuf> {
        ["index", "HEAD", "ORIG_HEAD"]
            .map(|name| self.git_dir.join(name))
            .into()
    }

    pub fn is_merging(&self) -> bool {
        self.git_dir.join("MERGE_HEAD").exists()
    }

    /// Returns every path that differs from HEAD and isn't ignored, whatever `status.*` is set to.
    pub fn status(&self) -> Result<Vec<StatusEntry>> {
        let records = git!(self, "status", "--porcelain", "-z", "--no-renames", "-uall")
            .arg("--ignore-submodules=none")
            .records()?;
        Ok(records
            .iter()
            .filter_map(|record| StatusEntry::parse(record))
            .collect())
    }

    /// Returns [`Self::status`] without nested repositories that contain only `.git`. Like empty
    /// folders, those don't count as changes.
    pub fn changes(&self) -> Result<Vec<StatusEntry>> {
        let mut changes = Vec::new();
        for change in self.status()? {
            let is_empty_repository = change.is_nested_repository()
                && files::children(&self.root.join(&change.path))?.len() == 1;
            if !is_empty_repository {
                changes.push(change);
            }
        }
        Ok(changes)
    }

    /// Returns the paths that have an unresolved conflict.
    pub fn unmerged_paths(&self) -> Result<Vec<PathBuf>> {
        let unmerged = self.status()?.into_iter().filter(StatusEntry::is_unmerged);
        Ok(unmerged.map(|change| change.path).collect())
    }

    /// Streams a blob as a checkout would write it at `path`, through Git LFS and other filters.
    pub fn read_filtered_blob(&self, blob: &Oid, path: &Path) -> Result<impl Read> {
        let mut option = OsString::from("--path=");
        option.push(path);
        git!(self, "cat-file", "--filters", option, blob).stream()
    }

    /// Returns the submodules that `.gitmodules` declares.
    pub fn submodules(&self) -> Result<Vec<Submodule>> {
        if !self.root.join(".gitmodules").is_file() {
            return Ok(Vec::new());
        }
        let settings = git!(self, "config", "-z", "--file", ".gitmodules", "--list").records()?;
        Ok(settings
            .iter()
            .filter_map(|setting| Submodule::parse(setting))
            .collect())
    }
}

pub struct Submodule {
    pub name: String,
    pub path: PathBuf,
}

impl Submodule {
    /// Parses a `submodule.<name>.path` setting. Returns `None` for any other setting, or if the
    /// name or the path could escape its parent folder.
    fn parse(setting: &[u8]) -> Option<Self> {
        let (key, path) = setting.split_once_str("\n")?;
        let name = key
            .to_str()
            .ok()?
            .strip_prefix("submodule.")?
            .strip_suffix(".path")?;
        let path = files::path_from_bytes(path);
        if !files::stays_inside(&path) || !files::stays_inside(Path::new(name)) {
            return None;
        }
        Some(Self {
            name: name.to_owned(),
            path,
        })
    }
}
