//! Checking out submodules in a worktree. Each worktree has its own repositories for its
//! submodules. They are cloned from the main checkout's copies where possible, which needs no
//! network.

use std::path::{Path, PathBuf};

use crate::error::{Result, WrapErr};
use crate::git::{self, Git, Submodule, Worktree, git};
use crate::store::{Project, SharedLock};
use crate::text;

/// Which submodules [`update`] checks out.
#[derive(Clone, Copy, PartialEq)]
pub enum SubmoduleScope {
    /// Only the submodules that aren't checked out, since the others may hold work.
    Missing,
    /// Every submodule. For use after a merge or a checkout in a worktree that was clean.
    All,
}

/// Checks out submodules, recursively, at the commits that the index names.
pub fn update(project: &Project, worktree: &Worktree, which: SubmoduleScope) -> Result<()> {
    update_from(project, worktree, Some(project.repo.common()), which)
}

/// Updates the submodules of `worktree`, which may itself be a submodule. `sources` is the git
/// directory of the corresponding repository in the main checkout, if there is one.
fn update_from(
    project: &Project,
    worktree: &Worktree,
    sources: Option<&Path>,
    which: SubmoduleScope,
) -> Result<()> {
    for submodule in worktree.submodules()? {
        let is_outside_sparse_cone = !worktree.root().join(&submodule.path).is_dir();
        let is_checked_out = worktree.nested(&submodule.path).is_some();
        if is_outside_sparse_cone || (is_checked_out && which == SubmoduleScope::Missing) {
            continue;
        }
        let source =
            sources.and_then(|sources| main_checkout_git_dir(project, sources, &submodule));
        let copied = match (&source, worktree.nested(&submodule.path)) {
            (None, _) => Copied::No,
            (Some(source), Some(own)) => fetch_from(worktree, &submodule, &own, source)?,
            (Some(source), None) => clone_from(worktree, &submodule, source)?,
        };
        if copied == Copied::No {
            update_from_remote(project, worktree, &submodule).wrap_err_with(|| {
                format!(
                    "cannot check out the submodule '{}' (to do without it: git config {} none)",
                    submodule.path.display(),
                    text::shell_quoted(&format!("submodule.{}.update", submodule.name))
                )
            })?;
        }
        if let Some(own) = worktree.nested(&submodule.path) {
            update_from(project, &own, source.as_deref(), which)?;
        }
    }
    Ok(())
}

/// Whether a submodule could be checked out from the main checkout's copy, without its remote.
#[derive(PartialEq)]
enum Copied {
    Yes,
    No,
}

fn update_command(worktree: &Worktree) -> Git {
    git!(worktree, "submodule", "--quiet", "update").env("GIT_TERMINAL_PROMPT", "0")
}

fn fetch_from(
    worktree: &Worktree,
    submodule: &Submodule,
    own: &Worktree,
    source: &Path,
) -> Result<Copied> {
    let in_index = format!(":0:{}", submodule.path.display());
    let Some(commit) = git!(worktree, "rev-parse", "--verify", "-q", in_index).oid_if_any()? else {
        return Ok(Copied::No);
    };
    // A failed fetch is ignored, since the commit may be here already. If not, the update fails.
    allow_local(git!(own, "fetch", "--quiet", "--no-tags", source, commit)).output()?;
    let updated = update_command(worktree)
        .args(["--no-fetch", "--"])
        .arg(&submodule.path)
        .output()?;
    Ok(if updated.succeeded() {
        Copied::Yes
    } else {
        Copied::No
    })
}

fn clone_from(worktree: &Worktree, submodule: &Submodule, source: &Path) -> Result<Copied> {
    let name = &submodule.name;
    // Use a `file://` URL. With a plain path git would hard-link the objects, and a stage could
    // then modify the main checkout's objects through the links.
    let url = format!("file://{}", source.to_string_lossy().replace('%', "%25"));
    let cloned = allow_local(update_command(worktree))
        .arg("--")
        .arg(&submodule.path)
        .config(&format!("submodule.{name}.url"), url)
        .config(&format!("submodule.{name}.active"), "true")
        .output()?;
    let origin = git!(
        worktree,
        "config",
        "--file",
        source.join("config"),
        "remote.origin.url"
    );
    if let (Some(own), Some(url)) = (worktree.nested(&submodule.path), origin.text_if_any()?) {
        git!(own, "config", "remote.origin.url", url).run()?;
    }
    Ok(if cloned.succeeded() {
        Copied::Yes
    } else {
        Copied::No
    })
}

fn update_from_remote(project: &Project, worktree: &Worktree, submodule: &Submodule) -> Result<()> {
    // `git submodule init` writes the shared config, so it needs the registry lock.
    let registry = project.lock(SharedLock::Registry)?;
    git!(
        worktree,
        "submodule",
        "--quiet",
        "init",
        "--",
        &submodule.path
    )
    .run()?;
    drop(registry);
    update_command(worktree)
        .arg("--")
        .arg(&submodule.path)
        .run()
}

/// Pushes each submodule's HEAD, recursively, to the main checkout's copy of that submodule, under
/// `refs`. Otherwise a merge would land gitlinks to commits that are deleted with the job.
pub fn push_to_main_checkout(project: &Project, worktree: &Worktree, refs: &str) -> Result<()> {
    push_to(project, worktree, project.repo.common(), refs)
}

/// `copy` is the git directory that corresponds to `worktree` in the main checkout.
fn push_to(project: &Project, worktree: &Worktree, copy: &Path, refs: &str) -> Result<()> {
    for submodule in worktree.submodules()? {
        if let Some(own) = worktree.nested(&submodule.path)
            && let Some(target) = main_checkout_git_dir(project, copy, &submodule)
        {
            let refspec = format!("+HEAD:{refs}/head");
            allow_local(git!(
                own,
                "push",
                "--quiet",
                "--no-verify",
                &target,
                refspec
            ))
            .run()?;
            push_to(project, &own, &target, refs)?;
        }
    }
    Ok(())
}

/// Points each submodule at its repository again, if the worktree's git directory has a new path.
pub fn relink(worktree: &Worktree) -> Result<()> {
    for Submodule { name, path } in worktree.submodules()? {
        let root = worktree.root().join(&path);
        let dot_git = root.join(".git");
        let git_dir = worktree.git_dir().join("modules").join(name);
        if let Some(current) = git::read_path_file(&dot_git, "gitdir:")
            && git_dir.is_dir()
            && current.canonicalize().ok() != git_dir.canonicalize().ok()
        {
            Worktree::write_dot_git(&root, &git_dir)?;
            git!(worktree, "config", "--file", git_dir.join("config"))
                .arg("core.worktree")
                .arg(&root)
                .run()?;
        }
        if let Some(own) = worktree.nested(&path) {
            relink(&own)?;
        }
    }
    Ok(())
}

/// Returns the git directory of the main checkout's copy of a submodule, if it has a copy.
fn main_checkout_git_dir(
    project: &Project,
    sources: &Path,
    submodule: &Submodule,
) -> Option<PathBuf> {
    let absorbed = sources.join("modules").join(&submodule.name);
    if absorbed.join("HEAD").exists() {
        return Some(absorbed);
    }
    if sources != project.repo.common() {
        return None;
    }
    let in_main = project.repo.main_worktree()?.nested(&submodule.path)?;
    Some(in_main.git_dir().to_owned())
}

/// Lets a git command use local paths. Git refuses them for submodules, since `.gitmodules` could
/// name any path, but here git-agent chooses the path.
fn allow_local(git: Git) -> Git {
    git.config("protocol.file.allow", "always")
}
