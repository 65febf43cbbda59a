//! A worktree that was made by hand, where a job's would be and on a job's branch, is a job.

use std::collections::HashSet;
use std::path::Path;

use super::{ports, registry};
use crate::error::{Report, Result};
use crate::files;
use crate::git::Worktree;
use crate::job::{Claim, Event, Job, JobId, Project};

pub(super) fn adopt_all(project: &Project) {
    let known: HashSet<_> = project
        .store
        .live_ids()
        .iter()
        .map(JobId::to_string)
        .collect();
    for git_dir in project
        .repo
        .linked_git_dirs()
        .unwrap_or_default()
        .iter()
        .filter(|dir| !known.contains(files::name(dir)))
    {
        // Whatever keeps a worktree from being adopted, it stays the user's own, as it was.
        if let Ok(Some(id)) = adopt(project, git_dir) {
            project.emit(Event::Adopted(&id));
        }
    }
}

fn adopt(project: &Project, git_dir: &Path) -> Result<Option<JobId>> {
    let id = project
        .repo
        .head_branch(git_dir)
        .ok()
        .flatten()
        .as_deref()
        .and_then(JobId::of_branch);
    let Some((id, worktree)) = id.zip(project.repo.worktree_of(git_dir)) else {
        return Ok(None);
    };
    let is_new = || {
        Ok::<_, Report>(project.store.live(&id)?.is_none() && !project.pending_file(&id).exists())
    };
    if !is_new()?
        || project
            .repo
            .linked_worktree(&usual_folder(project, &id)?.1)
            .is_none_or(|usual| usual.git_dir() != worktree.git_dir())
    {
        return Ok(None);
    }
    let Some(claim) = Claim::try_take(&project.store, &id)? else {
        return Ok(None);
    };
    if !is_new()? {
        return Ok(None);
    }
    record(project, &claim, Some(&worktree)).map(|job| Some(job.id))
}

/// Where a job of this id would go: as its record has it, and in full.
fn usual_folder(project: &Project, id: &JobId) -> Result<(std::path::PathBuf, std::path::PathBuf)> {
    let base = project.base_seen_from(project.repo.common())?;
    let folder = project
        .settings(&base)?
        .worktree_dir
        .get()?
        .join(id.as_str());
    Ok((folder.clone(), project.repo.home().join(folder)))
}

/// Writes a record from what git alone knows of a job.
fn record(project: &Project, claim: &Claim, worktree: Option<&Worktree>) -> Result<Job> {
    let (repo, id) = (&project.repo, &claim.id);
    let base = project.base_seen_from(repo.common())?;
    let base_tip = base.require_tip(repo)?;
    let start = repo
        .branch_tip(&id.branch())
        .ok()
        .flatten()
        .and_then(|tip| repo.merge_base(&tip, &base_tip).ok().flatten())
        .unwrap_or(base_tip);
    let (folder, full) = usual_folder(project, id)?;
    project
        .lock_registry()
        .and_then(|_registry| registry::hide(project, &full))?;
    let port = ports::assign(project, id.as_str(), None)?;
    let mut job = Job::new(
        id.clone(),
        project.store.next_serial(id),
        base,
        folder,
        port,
        start,
    );
    if let Some(worktree) = worktree {
        job.admin = files::name(worktree.git_dir()).to_owned();
    }
    project.store.save(&job)?;
    Ok(job)
}

/// Replaces a record that can't be read, and keeps its remains beside the new one.
pub fn rebuild_record(project: &Project, claim: &Claim) -> Result<Job> {
    let dir = project.store.live_dir(&claim.id);
    files::Copier::new().tree(&dir.join("job.json"), &dir.join("job.json.damaged"))?;
    let on_branch = |it: &Worktree| {
        project.repo.head_branch(it.git_dir()).ok().flatten() == Some(claim.id.branch())
    };
    let usual = project
        .repo
        .linked_worktree(&usual_folder(project, &claim.id)?.1);
    let linked = || {
        project
            .repo
            .worktrees()
            .into_iter()
            .filter(|it| it.git_dir() != project.repo.common())
            .find(on_branch)
    };
    record(project, claim, usual.or_else(linked).as_ref())
}
