//! The git commands that add and remove worktrees and branches. They race with each other, so they
//! all run under the registry lock. Checking out files is slow, and runs without that lock.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use crate::error::{AtPath, Result, refusal, refuse};
use crate::files::{self, Lock};
use crate::git::{self, Location, Oid, Repo, Worktree, git};
use crate::job::Job;
use crate::process;
use crate::stage::{OUTBOX, StageContext};
use crate::store::{self, Project, RECORD_FILE, SharedLock};

/// More workers than this make a checkout no faster.
const CHECKOUT_WORKERS: usize = 8;

/// Fails if the job's id or folder is taken.
pub fn require_free_id_and_folder(project: &Project, job: &Job) -> Result<()> {
    let id = &job.id;
    for live in project.store.live_ids()? {
        if live.case_folded() != id.case_folded()
            || !project.store.live_dir(&live).join(RECORD_FILE).exists()
        {
            continue;
        }
        if live == *id {
            refuse!(
                "job '{id}' already exists";
                "'git agent show {id}' shows it, and 'git agent drop {id}' frees the id"
            );
        }
        refuse!(
            "job '{live}' already exists, and ids that differ only in case collide";
            "choose another id"
        );
    }
    let folder = project.folder_of(job);
    if files::exists_no_follow(&folder) && !files::is_empty_folder(&folder)? {
        refuse!(
            "'{}' is in the way of job '{id}'", folder.display();
            "move it, or choose another id"
        );
    }
    Ok(())
}

/// Registers a worktree without checking out its files. The worktree is on a new branch if `branch`
/// is given, and has a detached HEAD otherwise.
pub fn add_worktree(
    project: &Project,
    folder: &Path,
    branch: Option<&str>,
    start: &Oid,
) -> Result<Worktree> {
    let repo = &project.repo;
    let registry = project.lock(SharedLock::Registry)?;
    exclude_from_status(project, &registry, folder)?;
    hide_from_npm(repo, folder)?;
    record_main_checkout(repo)?;
    let add = git!(repo, "worktree", "add", relative_to_home(repo, folder));
    let add = match branch {
        // Without `--no-track`, a bare `git push` in the job could go to the base.
        Some(branch) => add.args(["-b", branch, "--no-track"]),
        None => add.arg("--detach"),
    };
    add.args(["--quiet", "--no-checkout"])
        .arg(start)
        // Relative paths would turn on an extension that makes older gits refuse the repository.
        .config("worktree.useRelativePaths", "false")
        .holding(&registry)
        .run()?;
    repo.linked_worktree(folder)
        .ok_or_else(|| refusal!("git made no worktree at '{}'", folder.display()))
}

/// Like [`add_worktree`] with a detached HEAD, but moves the git directory to `git_dir`, so that
/// `git worktree list` doesn't show the worktree. `git_dir` must be three levels below the common
/// git directory.
pub fn add_unlisted_worktree(
    project: &Project,
    folder: &Path,
    git_dir: &Path,
    start: &Oid,
) -> Result<Worktree> {
    let repo = &project.repo;
    let listed = add_worktree(project, folder, None, start)?;
    let registry = project.lock(SharedLock::Registry)?;
    files::rename(listed.git_dir(), git_dir)?;
    drop(registry);
    files::write(&git_dir.join("commondir"), "../../..\n")?;
    Worktree::link(folder, git_dir)?;
    repo.linked_worktree(folder)
        .ok_or_else(|| refusal!("cannot link '{}'", folder.display()))
}

/// Checks out a new worktree's files.
pub fn check_out_files(context: &StageContext) -> Result<()> {
    let workers = match context.project.repo.config()?.get("checkout.workers") {
        Some(chosen) => chosen.to_owned(),
        None => process::cores().min(CHECKOUT_WORKERS).to_string(),
    };
    git!(
        context.worktree,
        "reset",
        "--quiet",
        "--hard",
        "--no-recurse-submodules"
    )
    .config("checkout.workers", workers)
    .holding(context.lock)
    .run()
}

/// Runs the `post-checkout` hook as `git worktree add` would. `job` is `None` for a check worktree.
pub fn run_post_checkout(context: &StageContext, job: Option<&Job>, head: &Oid) -> Result<()> {
    if context.project.repo.may_have_hook("post-checkout")? {
        let hook = git!(
            context.worktree,
            "hook",
            "run",
            "--ignore-missing",
            "post-checkout",
            "--"
        )
        .args([&head.null(), head])
        .arg("1")
        .holding(context.lock);
        let output = context.with_hooks_and_rights(hook, context.setup_rights(job)?)?;
        if !output.succeeded() {
            refuse!("the post-checkout hook failed: {}", output.message());
        }
    }
    Ok(())
}

/// Removes a worktree without saving it. The worktree must hold nobody's work.
pub fn discard_worktree(project: &Project, folder: &Path) -> Result<()> {
    store::move_to_garbage(project, folder)?;
    unregister_worktree(project, folder)
}

/// Unregisters a worktree whose folder has already been moved away.
pub fn unregister_worktree(project: &Project, folder: &Path) -> Result<()> {
    let repo = &project.repo;
    let registry = project.lock(SharedLock::Registry)?;
    for git_dir in repo.linked_git_dirs()? {
        if !is_git_dir_for(&git_dir, folder) {
            continue;
        }
        if let Some(private) = git::private_git_dir(&git_dir).parent() {
            store::move_to_garbage(project, private)?;
        }
        let removed = git!(repo, "worktree", "remove", "--force")
            .arg_if(git_dir.join("locked").exists(), "--force")
            .arg(relative_to_home(repo, folder))
            .holding(&registry)
            .output()?;
        // Git can't read a git directory that a kill left half made.
        if !removed.succeeded() {
            files::remove(&git_dir)?;
        }
    }
    Ok(())
}

/// Returns whether `git_dir` names `folder` as its worktree, or was about to when git was killed.
fn is_git_dir_for(git_dir: &Path, folder: &Path) -> bool {
    let Some(dot_git) = git::read_path_file(&git_dir.join("gitdir"), "") else {
        return git_dir.file_name() == folder.file_name() && !git_dir.join("HEAD").exists();
    };
    let root = dot_git.parent().unwrap_or(&dot_git);
    root.file_name() == folder.file_name() && with_real_parent(root) == with_real_parent(folder)
}

/// Resolves the symlinks in the parent of `path`. The path itself need not exist.
fn with_real_parent(path: &Path) -> PathBuf {
    match (path.parent().map(Path::canonicalize), path.file_name()) {
        (Some(Ok(parent)), Some(name)) => parent.join(name),
        _ => path.to_owned(),
    }
}

pub fn create_branch(project: &Project, branch: &str, tip: &Oid) -> Result<()> {
    let registry = project.lock(SharedLock::Registry)?;
    git!(project.repo, "branch", "--no-track", branch, tip)
        .holding(&registry)
        .run()
}

/// Deletes a branch if it exists. A branch that the user has checked out elsewhere is kept.
pub fn delete_branch(project: &Project, branch: &str) -> Result<()> {
    let repo = &project.repo;
    let registry = project.lock(SharedLock::Registry)?;
    if !repo.has_branch(branch)? {
        return Ok(());
    }
    let output = git!(repo, "branch", "-D", branch)
        .holding(&registry)
        .output()?;
    if !output.succeeded() && repo.worktree_on(branch)?.is_none() {
        return Err(output.failure());
    }
    Ok(())
}

/// Returns `folder` relative to the repository's home folder, as a user would type it. The path is
/// unchanged if it is outside that folder, or if the relative form would look like an option.
fn relative_to_home<'a>(repo: &Repo, folder: &'a Path) -> &'a Path {
    match folder.strip_prefix(repo.home()) {
        Ok(short) if !files::path_bytes(short).starts_with(b"-") => short,
        _ => folder,
    }
}

/// Keeps the jobs out of a package that is made in the checkout. npm doesn't read `info/exclude`.
fn hide_from_npm(repo: &Repo, folder: &Path) -> Result<()> {
    let file = folder.with_file_name(".npmignore");
    let is_inside = file
        .strip_prefix(repo.home())
        .is_ok_and(|inside| files::stays_inside(inside) && inside.components().count() > 1);
    if is_inside && repo.home().join("package.json").exists() && !files::exists_no_follow(&file) {
        files::write(&file, "*\n")?;
    }
    Ok(())
}

/// Adds the parent of `folder`, and the outbox, to `info/exclude`. This keeps worktrees and their
/// outboxes out of `git status` without editing a tracked file.
pub fn exclude_from_status(project: &Project, _registry: &Lock, folder: &Path) -> Result<()> {
    let mut wanted = Vec::new();
    if let Some(parent) = folder.parent()
        && let Ok(inside) = parent.strip_prefix(project.repo.home())
        && files::stays_inside(inside)
    {
        wanted.push(files::exact_pattern(inside));
    }
    wanted.push(files::exact_pattern(Path::new(OUTBOX)));

    let path = project.repo.common().join("info/exclude");
    let present = files::read(&path)?.unwrap_or_default();
    for line in present.split_inclusive(|&byte| byte == b'\n') {
        wanted.retain(|pattern| pattern != line);
    }
    if wanted.is_empty() {
        return Ok(());
    }
    if !present.is_empty() && !present.ends_with(b"\n") {
        wanted.insert(0, b"\n".to_vec());
    }
    files::make_parent(&path)?;
    let mut file = fs::File::options()
        .append(true)
        .create(true)
        .open(&path)
        .at(&path)?;
    file.write_all(&wanted.concat()).at(&path)
}

/// Records the main checkout's path if the git directory is not directly inside it. With
/// `--separate-git-dir`, a job's worktree has no other way to find the main checkout.
fn record_main_checkout(repo: &Repo) -> Result<()> {
    if let Some(main) = repo.location.main.as_deref()
        && repo.common().parent() != Some(main)
    {
        files::write(
            &repo.common().join(Location::MAIN_CHECKOUT_FILE),
            files::path_bytes(main),
        )?;
    }
    Ok(())
}
