//! Bringing a removed worktree back as it was.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::intent::{self, Intent};
use super::trash::{self, Pruned, Trash};
use super::{create, mend, ports, registry};
use crate::error::{AtPath, Result, WrapErr, refuse};
use crate::files;
use crate::git::{self, Git, Worktree, git};
use crate::job::{Claim, Job, Project};

/// Restores the latest finished job of the claim's id, or a live one whose worktree is gone.
pub fn restore(project: &Project, claim: &Claim) -> Result<Job> {
    intent::resume(project, claim)?;
    let (repo, id) = (&project.repo, &claim.id);
    let mut job = project.store.require_any(id)?;
    let Some(end) = job.end.clone() else {
        if mend::damage(project, &job).is_none() {
            refuse!("job '{id}' already has a worktree"; "'git agent path {id}' prints it");
        }
        return mend::mend(project, claim, &mut job).map(|_| job);
    };
    if repo.find_ref(&job.saved_ref()).ok().flatten().is_none() {
        refuse!("the saved work of job '{id}' has expired"; "the setting 'keep' says how long it lasts");
    }
    create::check_vacant(project, id, &project.folder_of(&job))?;
    if repo
        .branch_tip(&id.branch())
        .ok()
        .flatten()
        .is_some_and(|tip| Some(tip) != end.tip)
    {
        refuse!("another branch is named '{}' now", id.branch(); "rename it: git branch -m {} <new name>", id.branch());
    }
    let trash = Trash::of(project, &job);
    let _lock = trash.lock()?;
    refill(project, &trash).wrap_err_with(|| format!("cannot restore job '{id}'"))?;

    (job.end, job.tip) = (
        None,
        job.tip.or(end.tip.clone().filter(|tip| *tip != job.start)),
    );
    let registry = project.lock_registry()?;
    let names = std::iter::once(job.admin.clone()).chain((1..).map(|count| format!("{id}{count}")));
    job.admin = names
        .into_iter()
        .find(|name| !repo.common().join("worktrees").join(name).exists())
        .unwrap_or_default();
    registry::hide(project, &project.folder_of(&job))?;
    job.port = ports::assign(project, id.as_str(), Some(job.port))?;
    Intent::Restoring(job.clone()).declare(project)?;
    drop(registry);
    carry_out(project, claim, &job)?;
    project.store.require_live(id)
}

/// Writes again the files that the sweeper found it could do without.
fn refill(project: &Project, trash: &Trash) -> Result<()> {
    let mut pruned: Vec<Pruned> = files::read_json(&trash.manifest())?.unwrap_or_default();
    pruned.retain(|file| !files::occupied(&trash.files().join(&file.path)));
    let partial = trash.dir.join("partial");
    project.repo.read_blobs(
        &pruned.iter().map(|file| &file.blob).collect::<Vec<_>>(),
        |at, content| {
            let mut file = fs::File::create(&partial).at(&partial)?;
            std::io::copy(content, &mut file).at(&partial)?;
            file.set_permissions(fs::Permissions::from_mode(pruned[at].mode))?;
            files::rename(&partial, &trash.files().join(&pruned[at].path))
        },
    )?;
    files::remove(&trash.manifest())
}

/// Takes a restore to its end, from wherever it has got to.
pub(super) fn carry_out(project: &Project, claim: &Claim, job: &Job) -> Result<()> {
    let (repo, trash, mut job) = (&project.repo, Trash::of(project, job), job.clone());
    let (folder, git_dir) = (project.folder_of(&job), project.git_dir_of(&job));
    let registry = project.lock_registry()?;
    let branch = job.id.branch();
    if let (None, Some(tip)) = (
        repo.branch_tip(&branch).ok().flatten(),
        repo.find_ref(&format!("{}/branch", job.refs()))
            .ok()
            .flatten(),
    ) {
        git!(repo, "branch", "--no-track", &branch, tip)
            .holding(&registry)
            .run()?;
    }
    if trash.files().exists() {
        // An empty folder may have been made there meanwhile.
        let _ = fs::remove_dir(&folder);
        if files::occupied(&folder) && !folder.join(".git").is_file() {
            refuse!("'{}' is in the way of job '{}'", folder.display(), job.id; "move it away");
        }
        trash::relocate(project, &trash.files(), &folder)?;
    }
    if trash.git_dir().exists() && !git_dir.exists() && folder.exists() {
        files::rename(&trash.git_dir(), &git_dir)?;
    }
    let whole = folder.exists() && git_dir.exists() && !trash.git_dir().exists();
    if whole {
        // An entry from `git add -N` names the empty blob, which no saved tree keeps alive.
        git!(repo, "hash-object", "-w", "--stdin").run()?;
        Worktree::link(&folder, &git_dir)?;
        relink_submodules(&folder, &git_dir)?;
    }
    drop(registry);
    if !whole {
        let had_files = folder.exists();
        let worktree = mend::rebuild(project, claim, &mut job)?;
        if !had_files {
            unpack(&job, &worktree)?;
        }
    }
    project.store.refile(&job)?;
    trash::throw_away(project, &trash.dir)?;
    Intent::clear(project, &job.id)
}

/// Without the trash, the saved commit still has the index and all but the ignored files.
fn unpack(job: &Job, worktree: &Worktree) -> Result<()> {
    git!(worktree, "read-tree", "--reset", "-u", job.saved_ref()).run()?;
    git!(
        worktree,
        "read-tree",
        "--reset",
        format!("{}^2", job.saved_ref())
    )
    .run()
    .map(drop)
}

/// Points each submodule at its repository again, if the worktree's git directory has a new path.
pub(super) fn relink_submodules(root: &Path, git_dir: &Path) -> Result<()> {
    let Some(worktree) = Worktree::of_any_repository(root) else {
        return Ok(());
    };
    for crate::git::Submodule { name, path } in worktree.submodules()? {
        let (root, own) = (root.join(path), git_dir.join("modules").join(name));
        let dot_git = root.join(".git");
        let current = git::pointer(&dot_git, "gitdir:").map(|dir| dir.canonicalize().ok());
        if own.is_dir() && current.is_some_and(|current| current != own.canonicalize().ok()) {
            files::write(
                &dot_git,
                [b"gitdir: ", files::bytes_of(&own), b"\n"].concat(),
            )?;
            git!(
                Git::unpinned(git_dir),
                "config",
                "--file",
                own.join("config"),
                "core.worktree",
                &root
            )
            .run()?;
        }
        relink_submodules(&root, &own)?;
    }
    Ok(())
}
