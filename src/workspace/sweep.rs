//! The slow half of removal, which runs after the command has returned. From a worktree in the
//! trash it deletes only what can be had again: files that a saved blob holds, and caches.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use walkdir::WalkDir;

use super::trash::{self, Pruned, Trash};
use super::{expire, include, provision};
use crate::error::Result;
use crate::files::{self, Lock};
use crate::git::{TreeEntry, git};
use crate::job::{Job, JobId, Project};
use crate::{git, process};

/// The hidden command that makes this program the sweeper.
pub const SWEEP_COMMAND: &str = "__sweep";

const CACHES: [&str; 3] = ["node_modules", "__pycache__", ".venv"];
const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// If it can't be started, the next one does its work.
pub fn start_sweeper(project: &Project) -> Option<duct::Handle> {
    let command = git::environment()
        .apply(&process::myself([SWEEP_COMMAND]).ok()?)
        .dir(project.repo.home());
    command
        .stdin_null()
        .stdout_null()
        .stderr_null()
        .start()
        .ok()
}

/// Saved work expires even if nobody removes another job.
pub fn sweep_if_due(project: &Project) {
    let keep = || {
        project
            .own_settings()
            .map_or(DAY, |settings| settings.keep.0)
    };
    if age(&project.store.path("swept")).is_some_and(|age| age > keep().min(DAY)) {
        start_sweeper(project);
    }
}

pub fn sweep(project: &Project) -> Result<()> {
    process::leave_terminal();
    let _ = rustix::process::nice(19);
    // One sweeper works and one waits, which is enough to see everything that was removed so far.
    let Some(waiting) = Lock::try_take(&project.store.path("locks/next-sweep"))? else {
        return Ok(());
    };
    let _working = Lock::wait(
        &project.store.path("locks/sweep"),
        &crate::cancel::Cancel::default(),
    )?;
    drop(waiting);
    for dir in files::children(&project.store.path("trash")).unwrap_or_default() {
        // What can't be slimmed stays whole, which loses nothing.
        let _ = job_in(project, &dir).map(|job| slim(project, &job));
        trash::delete_garbage(project);
    }
    let swept = project.store.path("swept");
    if let Ok(keep) = project.own_settings().map(|settings| settings.keep.0)
        && age(&swept).is_none_or(|age| age >= keep.min(DAY))
    {
        files::write(&swept, "")?;
        expire::expire(project, &expire::expired(project, keep)?)?;
        expire::expire_landing_edits(project, keep)?;
        let marks = files::children(&project.store.path("cache/passed")).unwrap_or_default();
        marks
            .iter()
            .filter(|mark| age(mark).is_some_and(|age| age > 30 * DAY))
            .try_for_each(|it| files::remove(it))?;
    }
    trash::delete_garbage(project);
    Ok(())
}

fn age(path: &Path) -> Option<Duration> {
    path.metadata().ok()?.modified().ok()?.elapsed().ok()
}

/// The finished job that a folder in the trash belongs to, if that has yet to be slimmed.
fn job_in(project: &Project, dir: &Path) -> Option<Job> {
    let (id, serial) = files::name(dir)
        .rsplit_once('.')
        .filter(|_| !Trash { dir: dir.into() }.manifest().exists())?;
    project
        .store
        .finished_in(
            &project
                .store
                .path(format!("finished/{}/{serial}", id.parse::<JobId>().ok()?)),
        )
        .ok()?
}

fn slim(project: &Project, job: &Job) -> Result<()> {
    let trash = Trash::of(project, job);
    let _lock = Lock::wait(&trash.dir, &crate::cancel::Cancel::default())?;
    let Some(saved) = project.repo.find_ref(&job.saved_ref()).ok().flatten() else {
        return Ok(());
    };
    if project.pending_file(&job.id).exists() || !trash.files().exists() {
        return Ok(());
    }
    for cache in caches(project, job, &trash)? {
        files::remove(&trash.git_dir().join(provision::MARK))?;
        trash::throw_away(project, &cache)?;
    }
    let root = trash.files();
    let redundant = |entry: TreeEntry| {
        let file = root.join(&entry.path);
        // The way there must be free of symlinks, or the file is somebody else's.
        let metadata = file
            .symlink_metadata()
            .ok()
            .filter(|_| file.canonicalize().is_ok_and(|real| real == file))?;
        let same = entry.is_file()
            && metadata.is_file()
            && entry.oid.is_content_of(&file).unwrap_or(false);
        let path = entry.path.to_str().filter(|_| same)?.to_owned();
        Some(Pruned {
            path,
            blob: entry.oid,
            mode: metadata.permissions().mode(),
        })
    };
    let pruned: Vec<_> = project
        .repo
        .entries(&saved, None)?
        .into_iter()
        .filter_map(redundant)
        .collect();
    files::write(&trash.manifest(), serde_json::to_vec(&pruned)?)?;
    // One in a read-only folder stays.
    pruned
        .iter()
        .for_each(|file| drop(std::fs::remove_file(root.join(&file.path))));
    Ok(())
}

/// The rebuildable paths that git ignores, less any that hold a repository.
fn caches(project: &Project, job: &Job, trash: &Trash) -> Result<Vec<PathBuf>> {
    let (root, scratch) = (trash.files(), tempfile::tempdir()?);
    let index = scratch.path().join("index");
    let git = || {
        project
            .repo
            .git()
            .index(&index)
            .env("GIT_WORK_TREE", &root)
            .config("core.sparseCheckout", "false")
            .at(&root)
    };
    git!(git(), "read-tree", job.saved_ref()).run()?;
    let own = Some(trash.git_dir().join("git-agent-exclude")).filter(|file| file.exists());
    let list = git!(
        git(),
        "ls-files",
        "-z",
        "--others",
        "--ignored",
        "--exclude-standard",
        "--directory"
    );
    let ignored = own
        .iter()
        .fold(list, |list, file| list.config("core.excludesFile", file))
        .path_list()?;

    let patterns = project
        .settings(&job.base)
        .map(|settings| settings.disposable.clone())
        .unwrap_or_default();
    let disposable = include::matcher(&root, "disposable", patterns.iter().map(String::as_str))?;
    let holds_repository = |dir: &Path| {
        WalkDir::new(dir)
            .into_iter()
            .flatten()
            .any(|it| it.file_name() == ".git")
    };
    let mut found = Vec::new();
    for top in ignored {
        let top: PathBuf = root.join(top).components().collect();
        let mut walk = WalkDir::new(top).follow_root_links(false).into_iter();
        while let Some(Ok(entry)) = walk.next() {
            let (path, is_dir) = (entry.path(), entry.file_type().is_dir());
            // What an ignored repository holds is its own business.
            let repository = is_dir && files::occupied(&path.join(".git"));
            let cache = (is_dir
                && (CACHES.contains(&files::name(path)) || path.join("CACHEDIR.TAG").is_file()))
                || disposable
                    .matched_path_or_any_parents(path, is_dir)
                    .is_ignore();
            if cache && !(is_dir && holds_repository(path)) {
                found.push(path.to_owned());
            }
            if is_dir && (cache || repository) {
                walk.skip_current_dir();
            }
        }
    }
    Ok(found)
}
