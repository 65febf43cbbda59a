//! `.worktreeinclude`: the ignored files of the main checkout that every worktree gets a copy of.

use std::fs::File;
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use walkdir::WalkDir;

use crate::error::{AtPath, Result, refusal};
use crate::files::{self, Copier};
use crate::git::{Worktree, git};
use crate::job::Event;
use crate::stage::Site;
use crate::text::{self, KIB};

const FILE: &str = ".worktreeinclude";

/// Patterns in gitignore syntax, for paths under `root`. `source` names them in an error.
pub(super) fn matcher<'a>(
    root: &Path,
    source: &str,
    lines: impl IntoIterator<Item = &'a str>,
) -> Result<Gitignore> {
    let mut builder = GitignoreBuilder::new(root);
    for line in lines {
        builder
            .add_line(None, line)
            .map_err(|error| refusal!("bad pattern in {source}: {error}"))?;
    }
    Ok(builder.build()?)
}

/// Whether there may be anything to copy.
pub(super) fn is_wanted(site: &Site) -> Result<bool> {
    Ok(site.project.repo.home().join(FILE).exists() || hooks_folder(site)?.is_some())
}

/// Returns the topmost paths that it copied.
pub(super) fn copy(site: &Site) -> Result<Vec<PathBuf>> {
    let Some(main) = site.project.repo.main_worktree() else {
        return Ok(Vec::new());
    };
    let path = main.root().join(FILE);
    let listed = files::optional(File::open(&path))
        .at(&path)?
        .map(|file| text::read(file, FILE, 256 * KIB))
        .transpose()?;
    let hooks = hooks_folder(site)?
        .filter(|dir| main.root().join(dir).is_dir() && !site.root().join(dir).exists());
    if listed.is_none() && hooks.is_none() {
        return Ok(Vec::new());
    }
    // Git would pass over the hooks in silence if their folder were missing, as husky's is.
    let hooks_line = hooks
        .iter()
        .map(|dir| format!("/{}", dir.display()))
        .collect::<String>();
    let wanted = matcher(
        main.root(),
        FILE,
        listed
            .iter()
            .flat_map(|it| it.lines())
            .chain([&*hooks_line]),
    )?;

    let worktrees: Vec<_> = site
        .project
        .repo
        .worktrees()
        .iter()
        .skip(1)
        .map(|it| it.root().to_owned())
        .collect();
    let jobs_folder = site.root().parent();
    let off_limits = |path: &Path| {
        jobs_folder == Some(path)
            || path == site.project.repo.common()
            || worktrees.iter().any(|root| root == path)
    };
    let skip = |path: &Path, is_dir: bool| {
        (is_dir && off_limits(path))
            || (wanted.num_whitelists() > 0 && wanted.matched(path, is_dir).is_whitelist())
    };
    let progress = |files| {
        site.project.emit(Event::Copying {
            site: &site.name,
            files,
        })
    };
    let copier = Copier::new().skipping(&skip).reporting(&progress);
    let mut paths = matches(&main, &wanted, &skip)?;
    // What is there already is tracked here, or was copied before.
    let present: Vec<_> = paths
        .iter()
        .filter(|path| files::occupied(&site.root().join(path)))
        .cloned()
        .collect();
    let result = paths.iter().try_for_each(|path| {
        // A tracked symlink on the way would lead the copy out of the worktree.
        let diverted = path
            .ancestors()
            .skip(1)
            .any(|dir| site.root().join(dir).is_symlink() || site.root().join(dir).is_file());
        if diverted {
            Ok(())
        } else {
            copier.tree(&main.root().join(path), &site.root().join(path))
        }
    });
    site.project.emit(Event::Ended { site: &site.name });
    if let Some(dir) = hooks.filter(|dir| !site.root().join(dir).exists()) {
        site.project.emit(Event::HooksMissing(&dir));
    }
    paths.retain(|path| !present.contains(path));
    result.map(|()| paths)
}

/// `core.hooksPath`, if it is a folder that each worktree has for itself.
fn hooks_folder(site: &Site) -> Result<Option<PathBuf>> {
    let dir = site
        .project
        .repo
        .config()?
        .get("core.hooksPath")
        .map(|dir| Path::new(dir.trim_start_matches("./")));
    Ok(dir
        .filter(|dir| dir.is_relative() && !dir.starts_with("..") && !dir.starts_with("~"))
        .map(Path::to_owned))
}

/// The topmost paths that git ignores and `wanted` matches.
fn matches(
    main: &Worktree,
    wanted: &Gitignore,
    skip: &dyn Fn(&Path, bool) -> bool,
) -> Result<Vec<PathBuf>> {
    let mut found: Vec<PathBuf> = Vec::new();
    for top in git!(
        main,
        "ls-files",
        "-z",
        "--others",
        "--ignored",
        "--exclude-standard",
        "--directory"
    )
    .path_list()?
    {
        let top: PathBuf = top.components().collect();
        if found.last().is_some_and(|last| top.starts_with(last)) {
            continue;
        }
        let mut walk = WalkDir::new(main.root().join(top))
            .follow_root_links(false)
            .into_iter();
        while let Some(entry) = walk.next() {
            let Ok(entry) = entry else { continue };
            let (path, is_dir) = (entry.path(), entry.file_type().is_dir());
            let excluded = skip(path, is_dir);
            let matched = match entry.depth() {
                0 => wanted.matched_path_or_any_parents(path, is_dir),
                _ => wanted.matched(path, is_dir),
            };
            if !excluded && matched.is_ignore() {
                found.push(path.strip_prefix(main.root())?.to_owned());
            }
            if is_dir && (excluded || matched.is_ignore()) {
                walk.skip_current_dir();
            }
        }
    }
    Ok(found)
}
