//! `.worktreeinclude`: the ignored files of the main checkout that every worktree gets a copy of.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::config::Settings;
use crate::error::Result;
use crate::files::{self, Copier, Patterns};
use crate::git::{self, Worktree, git};
use crate::stage::{StageContext, virtualenv};
use crate::store::{Event, Project};
use crate::text::KIB;

const INCLUDE_FILE: &str = ".worktreeinclude";
const INCLUDE_FILE_LIMIT: usize = 256 * KIB;
const ENV_FILE_LIMIT: usize = 256 * crate::text::KIB;

/// The files that `.worktreeinclude` selects in the main checkout, to be copied into worktrees.
pub struct Includes {
    main: Worktree,
    wanted: Patterns,
    /// The git directory and the worktrees, which are never copied even if a pattern matches.
    off_limits: HashSet<PathBuf>,
}

impl Includes {
    /// Reads `.worktreeinclude`. Returns `None` if there is no main checkout or no such file.
    pub fn of(project: &Project, settings: &Settings) -> Result<Option<Self>> {
        let repo = &project.repo;
        let Some(main) = repo.main_worktree() else {
            return Ok(None);
        };
        let Some(listed) = files::read_text(
            &main.root().join(INCLUDE_FILE),
            INCLUDE_FILE,
            INCLUDE_FILE_LIMIT,
        )?
        else {
            return Ok(None);
        };
        let jobs_folder = repo.home().join(settings.worktree_dir.get()?);
        let mut off_limits = HashSet::from([repo.common().to_owned(), jobs_folder]);
        for worktree in repo.linked_worktrees()? {
            off_limits.insert(worktree.root().to_owned());
        }
        Ok(Some(Self {
            main,
            wanted: Patterns::new(INCLUDE_FILE, listed.lines())?,
            off_limits,
        }))
    }

    /// Returns the path in the main checkout of every file that a worktree would get a copy of.
    pub fn source_files(&self) -> Result<Vec<PathBuf>> {
        let mut originals = Vec::new();
        for top in self.topmost_paths()? {
            let walk = WalkDir::new(self.main.root().join(top)).follow_root_links(false);
            let entries = walk.sort_by_file_name().into_iter();
            let wanted = entries
                .filter_entry(|entry| !self.is_excluded(entry.path(), entry.file_type().is_dir()));
            let found = wanted.flatten().filter(|entry| !entry.file_type().is_dir());
            originals.extend(found.map(walkdir::DirEntry::into_path));
        }
        Ok(originals)
    }

    /// Returns the included files of environment variables, each with its text. A file that can't be
    /// read as text is treated as empty.
    pub fn env_files(&self) -> Result<Vec<(PathBuf, String)>> {
        let mut found = Vec::new();
        for file in self.source_files()? {
            let name = files::name(&file);
            if name.starts_with(".env") || name.ends_with(".env") || name == ".dev.vars" {
                let content = files::read_text(&file, name, ENV_FILE_LIMIT).ok().flatten();
                found.push((file, content.unwrap_or_default()));
            }
        }
        Ok(found)
    }

    /// Copies the files into the context's worktree. Returns the topmost paths that the worktree
    /// did not have before.
    pub(super) fn copy_to(&self, context: &StageContext) -> Result<Vec<PathBuf>> {
        let copied = self.copy_paths(context);
        context.project.emit(Event::Ended {
            worktree: &context.event_subject,
        });
        copied
    }

    fn copy_paths(&self, context: &StageContext) -> Result<Vec<PathBuf>> {
        let skip = |path: &Path, is_dir: bool| self.is_excluded(path, is_dir);
        let progress = |files| {
            context.project.emit(Event::Copying {
                worktree: &context.event_subject,
                files,
            })
        };
        let copier = Copier::new().skipping(&skip).reporting(&progress);
        let mut new = Vec::new();
        for path in self.topmost_paths()? {
            if has_non_folder_parent(context.root(), &path) {
                continue;
            }
            let target = context.root().join(&path);
            // A path that already exists is either tracked in this worktree or was copied earlier.
            let is_new = !files::exists_no_follow(&target);
            copier.tree(&self.main.root().join(&path), &target)?;
            if is_new {
                virtualenv::relocate(&target, self.main.root(), context.root())?;
                new.push(path);
            }
        }
        Ok(new)
    }

    fn is_excluded(&self, full_path: &Path, is_dir: bool) -> bool {
        if is_dir && self.off_limits.contains(full_path) {
            return true;
        }
        let path = full_path.strip_prefix(self.main.root());
        path.is_ok_and(|path| self.wanted.is_negated(path, is_dir))
    }

    /// Returns the topmost paths that git ignores and the patterns match.
    pub fn topmost_paths(&self) -> Result<Vec<PathBuf>> {
        let root = self.main.root();
        let mut found: Vec<PathBuf> = Vec::new();
        for top in self.main.git().args(git::LIST_IGNORED).path_list()? {
            if found.last().is_some_and(|last| top.starts_with(last)) {
                continue;
            }
            let mut walk = WalkDir::new(root.join(top.components()))
                .follow_root_links(false)
                .into_iter();
            while let Some(entry) = walk.next() {
                // Skip an ignored folder that can't be read, such as one that a container owns.
                let Ok(entry) = entry else { continue };
                let path = entry.path().strip_prefix(root)?;
                let is_dir = entry.file_type().is_dir();
                let is_left_out = self.is_excluded(entry.path(), is_dir);
                let is_wanted = self.wanted.has(path, is_dir);
                if is_wanted && !is_left_out {
                    found.push(path.to_owned());
                }
                if is_dir && (is_wanted || is_left_out) {
                    walk.skip_current_dir();
                }
            }
        }
        Ok(found)
    }
}

/// Returns whether a parent of `path` in the worktree is a symlink or a file. Copying through a
/// tracked symlink could write outside the worktree.
fn has_non_folder_parent(root: &Path, path: &Path) -> bool {
    let mut folders = path.ancestors().skip(1).map(|folder| root.join(folder));
    folders.any(|folder| folder.is_symlink() || folder.is_file())
}

/// Copies the main checkout's untracked hooks into the worktree, if `core.hooksPath` is a folder
/// inside each worktree. Git would otherwise skip the missing hooks silently.
pub fn copy_hooks_folder(context: &StageContext) -> Result<()> {
    let repo = &context.project.repo;
    let (Some(main), Some(dir)) = (repo.main_worktree(), repo.config()?.get("core.hooksPath"))
    else {
        return Ok(());
    };
    let dir: PathBuf = Path::new(dir.trim_start_matches("./"))
        .components()
        .collect();
    let is_per_worktree =
        files::stays_inside(&dir) && !dir.starts_with("~") && !dir.starts_with(".git");
    if !is_per_worktree || !main.root().join(&dir).is_dir() {
        return Ok(());
    }
    let mut copied = Vec::new();
    for hook in git!(main, "ls-files", "-z", "--others", "--", &dir).path_list()? {
        let copy = context.root().join(&hook);
        if !files::exists_no_follow(&copy) && !has_non_folder_parent(context.root(), &hook) {
            Copier::new().tree(&main.root().join(&hook), &copy)?;
            copied.push(hook);
        }
    }
    context.worktree.exclude(&copied)
}
