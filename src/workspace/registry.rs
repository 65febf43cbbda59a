//! The git commands that add and remove worktrees and branches. They race with each other, so they
//! take turns under one lock. Checking files out is slow and needs no lock.

use std::fs;
use std::io::Write;
use std::path::{Component, Path, PathBuf};

use crate::error::{AtPath, Result, refusal};
use crate::files::{self, Lock};
use crate::git::{self, Location, Oid, Worktree, git};
use crate::job::{JobId, Project};
use crate::process;
use crate::stage::OUTBOX;

/// Registers a worktree with no files in it yet: on a new branch, or else detached.
pub fn add_worktree(
    project: &Project,
    folder: &Path,
    branch: Option<&str>,
    start: &Oid,
) -> Result<Worktree> {
    let (repo, registry) = (&project.repo, project.lock_registry()?);
    hide(project, folder)?;
    note_main_checkout(project)?;
    let add = git!(repo, "worktree", "add", as_typed(project, folder));
    // Without `--no-track`, a bare `git push` in the job could go to the base.
    let add = match branch {
        Some(branch) => git!(add, "-b", branch, "--no-track"),
        None => git!(add, "--detach"),
    };
    // Relative paths would turn on an extension that makes older gits refuse the whole repository.
    git!(add, "--quiet", "--no-checkout", start)
        .config("worktree.useRelativePaths", "false")
        .holding(&registry)
        .run()?;
    repo.linked_worktree(folder)
        .ok_or_else(|| refusal!("git made no worktree at '{}'", folder.display()))
}

/// Checks out a new worktree's files, and fires `post-checkout` as `git worktree add` would.
pub fn fill(project: &Project, worktree: &Worktree, head: &Oid, lock: &Lock) -> Result<()> {
    let config = project.repo.config()?;
    let workers = config
        .get("checkout.workers")
        .map_or(process::cores().min(8).to_string(), String::from);
    let reset = git!(
        worktree,
        "reset",
        "--quiet",
        "--hard",
        "--no-recurse-submodules"
    );
    reset
        .config("checkout.workers", workers)
        .holding(lock)
        .run()?;
    if config
        .entries()
        .any(|(key, _)| key == "core.hookspath" || key.starts_with("hook."))
        || project.repo.common().join("hooks/post-checkout").exists()
    {
        let hook = git!(
            worktree,
            "hook",
            "run",
            "--ignore-missing",
            "post-checkout",
            "--",
            head.null(),
            head,
            "1"
        );
        let output = hook.holding(lock).output()?;
        if output.code != 0 {
            return Err(refusal!("the post-checkout hook failed: {}", output.said()));
        }
    }
    Ok(())
}

/// Has git forget a worktree whose folder has been moved away, and deletes a job's branch.
pub(super) fn unregister(project: &Project, folder: &Path, id: Option<&JobId>) -> Result<()> {
    let (repo, registry) = (&project.repo, project.lock_registry()?);
    for git_dir in git_dirs_for(project, folder) {
        let remove = git!(repo, "worktree", "remove", "--force")
            .arg_if(git_dir.join("locked").exists(), "--force");
        // Git can't read a git directory that a kill left half made.
        if git!(remove, as_typed(project, folder))
            .holding(&registry)
            .run()
            .is_err()
        {
            files::remove(&git_dir)?;
        }
    }
    // A branch that the user has checked out somewhere else is theirs now.
    let in_use = |branch: &String| {
        repo.worktrees()
            .iter()
            .any(|it| repo.head_branch(it.git_dir()).ok().flatten().as_ref() == Some(branch))
    };
    if let Some(branch) = id
        .map(JobId::branch)
        .filter(|branch| repo.branch_tip(branch).ok().flatten().is_some())
    {
        let deleted = git!(repo, "branch", "-D", &branch).holding(&registry).run();
        if deleted.is_err() && !in_use(&branch) {
            return deleted.map(drop);
        }
    }
    Ok(())
}

/// Removes a worktree that holds nobody's work.
pub fn discard_worktree(project: &Project, folder: &Path, id: Option<&JobId>) -> Result<()> {
    super::trash::throw_away(project, folder)?;
    unregister(project, folder, id)
}

/// The git directories that name `folder` as their worktree, or were about to when git was killed.
fn git_dirs_for(project: &Project, folder: &Path) -> Vec<PathBuf> {
    let real = |path: &Path| Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    let wanted = real(folder).unwrap_or_else(|| folder.to_owned());
    let names_it = |git_dir: &PathBuf| match git::pointer(&git_dir.join("gitdir"), "") {
        Some(dot_git) if dot_git.parent().and_then(Path::file_name) != wanted.file_name() => false,
        Some(dot_git) => dot_git
            .parent()
            .is_some_and(|root| root == wanted || real(root).as_ref() == Some(&wanted)),
        None => git_dir.file_name() == folder.file_name() && !git_dir.join("HEAD").exists(),
    };
    project
        .repo
        .linked_git_dirs()
        .unwrap_or_default()
        .into_iter()
        .filter(names_it)
        .collect()
}

/// The folder as a person at the top of the checkout would name it.
fn as_typed(project: &Project, folder: &Path) -> PathBuf {
    let short = folder.strip_prefix(project.repo.home()).ok();
    short
        .filter(|short| !files::bytes_of(short).starts_with(b"-"))
        .unwrap_or(folder)
        .to_owned()
}

/// Keeps the worktrees and their outboxes out of `git status`, with no tracked file edited.
pub(super) fn hide(project: &Project, folder: &Path) -> Result<()> {
    let inside = folder
        .parent()
        .and_then(|dir| dir.strip_prefix(project.repo.home()).ok());
    let inside = inside.filter(|dir| {
        dir.components()
            .all(|part| matches!(part, Component::Normal(_)))
    });
    let path = project.repo.common().join("info/exclude");
    let present = files::optional(fs::read(&path))
        .at(&path)?
        .unwrap_or_default();
    let wanted = inside
        .into_iter()
        .chain([Path::new(OUTBOX)])
        .map(exact_pattern);
    let missing: Vec<_> = wanted
        .filter(|line| {
            !present
                .split_inclusive(|&byte| byte == b'\n')
                .any(|it| it == line)
        })
        .flatten()
        .collect();
    if missing.is_empty() {
        return Ok(());
    }
    files::make_parent(&path)?;
    let gap: &[u8] = if present.last().is_none_or(|&byte| byte == b'\n') {
        b""
    } else {
        b"\n"
    };
    let file = fs::File::options().append(true).create(true).open(&path);
    file.and_then(|mut file| file.write_all(&[gap, &missing].concat()))
        .at(&path)
}

/// A line for an ignore file that matches this path and no other.
pub(super) fn exact_pattern(path: &Path) -> Vec<u8> {
    let escaped = files::bytes_of(path).iter().flat_map(|&byte| match byte {
        b'\\' | b'*' | b'?' | b'[' | b' ' => vec![b'\\', byte],
        b'\n' | b'\r' => vec![b'?'],
        _ => vec![byte],
    });
    [b'/'].into_iter().chain(escaped).chain([b'\n']).collect()
}

/// With `--separate-git-dir`, nothing else leads from a job back to the main checkout.
fn note_main_checkout(project: &Project) -> Result<()> {
    let common = project.repo.common();
    match project
        .repo
        .location
        .main
        .as_deref()
        .filter(|main| common.parent() != Some(main))
    {
        Some(main) => files::write(&common.join(Location::MAIN_NOTE), files::bytes_of(main)),
        None => Ok(()),
    }
}
