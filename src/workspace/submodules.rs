//! Each worktree has repositories of its own for its submodules. They are cloned from the main
//! checkout's where that has them, which needs no network and shares the objects by hard link.

use std::path::{Path, PathBuf};

use crate::error::{Result, WrapErr};
use crate::git::{Git, Oid, Worktree, git};
use crate::job::Project;

#[derive(Clone, Copy, PartialEq)]
pub enum Which {
    /// Those that aren't checked out. The others may hold work.
    Missing,
    /// After a merge or a checkout, in a worktree that was clean.
    All,
}

/// Checks out the commits that the index names.
pub fn update(project: &Project, worktree: &Worktree, which: Which) -> Result<()> {
    update_from(project, worktree, project.repo.common(), which)
}

fn update_from(
    project: &Project,
    worktree: &Worktree,
    source_parent: &Path,
    which: Which,
) -> Result<()> {
    for crate::git::Submodule { name, path } in worktree.submodules()? {
        let root = worktree.root().join(&path);
        // Outside a sparse cone there is no folder for it.
        if !root.is_dir()
            || (which == Which::Missing && Worktree::of_any_repository(&root).is_some())
        {
            continue;
        }
        let source = source_of(project, source_parent, &name, &path);
        let update =
            || git!(worktree, "submodule", "--quiet", "update").env("GIT_TERMINAL_PROMPT", "0");
        let from_source = source.as_ref().is_some_and(|source| {
            if let (Some(own), Ok(commit)) =
                (Worktree::of_any_repository(&root), gitlink(worktree, &path))
            {
                let _ = git!(
                    local(own.git()),
                    "fetch",
                    "--quiet",
                    "--no-tags",
                    source,
                    commit
                )
                .run();
                return git!(update(), "--no-fetch", "--", &path).run().is_ok();
            }
            let key = |field: &str| format!("submodule.{name}.{field}");
            let cloned = git!(local(update()), "--", &path)
                .config(&key("url"), source)
                .config(&key("active"), "true")
                .run();
            let origin = git!(
                Git::unpinned(source),
                "config",
                "--file",
                "config",
                "remote.origin.url"
            )
            .text();
            if let (Some(own), Ok(url)) = (Worktree::of_any_repository(&root), origin) {
                let _ = git!(own, "config", "remote.origin.url", url).run();
            }
            cloned.is_ok()
        });
        if !from_source {
            let context = || format!("cannot check out the submodule '{}'", path.display());
            // This writes the shared config.
            let registry = project.lock_registry()?;
            git!(worktree, "submodule", "--quiet", "init", "--", &path)
                .run()
                .wrap_err_with(context)?;
            drop(registry);
            git!(update(), "--", &path).run().wrap_err_with(context)?;
        }
        if let Some(own) = Worktree::of_any_repository(&root) {
            update_from(project, &own, &source.unwrap_or_default(), which)?;
        }
    }
    Ok(())
}

/// Gives the main checkout's submodules the commits that this worktree's are at, under `refs`.
/// Without that, a merge would land links to commits that go away with the job.
pub fn share(project: &Project, worktree: &Worktree, refs: &str) -> Result<()> {
    for crate::git::Submodule { name, path } in worktree.submodules()? {
        let own = Worktree::of_any_repository(&worktree.root().join(&path));
        if let Some((own, source)) =
            own.zip(source_of(project, project.repo.common(), &name, &path))
        {
            let refspec = format!("+HEAD:{refs}/head");
            git!(
                local(own.git()),
                "push",
                "--quiet",
                "--no-verify",
                source,
                refspec
            )
            .run()?;
        }
    }
    Ok(())
}

/// The git directory of the main checkout's copy of a submodule.
fn source_of(project: &Project, parent: &Path, name: &str, path: &Path) -> Option<PathBuf> {
    let absorbed = Some(parent.join("modules").join(name))
        .filter(|dir| dir.is_absolute() && dir.join("HEAD").exists());
    let main = project
        .repo
        .location
        .main
        .as_ref()
        .filter(|_| parent == project.repo.common());
    absorbed.or_else(|| {
        Some(
            Worktree::of_any_repository(&main?.join(path))?
                .git_dir()
                .to_owned(),
        )
    })
}

fn gitlink(worktree: &Worktree, path: &Path) -> Result<Oid> {
    git!(worktree, "rev-parse", format!(":0:{}", path.display())).oid()
}

/// Git refuses local paths for submodules, since `.gitmodules` could name any. This one is ours.
fn local(git: Git) -> Git {
    git.config("protocol.file.allow", "always")
}
