//! Estimates whether the worktrees of a plan's jobs fit on the disk, before any is created.

use indicatif::HumanBytes;

use crate::error::{Result, refuse};
use crate::git::git;
use crate::job::Job;
use crate::provision::Includes;
use crate::store::Project;
use crate::{files, guard, text};

/// Most filesystems store a file in whole blocks of this size.
const BLOCK: u64 = 4096;

/// Refuses jobs whose files would take more than is free.
pub(super) fn require_room(project: &Project, jobs: &[Job]) -> Result<()> {
    let repo = &project.repo;
    let Some(first) = jobs.first() else {
        return Ok(());
    };
    // A sparse worktree has an unknown part of the tree.
    if repo.config()?.is_true("core.sparseCheckout") {
        return Ok(());
    }
    let sizes = git!(
        repo,
        "ls-tree",
        "-r",
        "--format=%(objectsize)",
        &first.start
    )
    .text()?;
    let sizes = sizes.lines().filter_map(|size| size.parse::<u64>().ok());
    let needed = sizes.map(|size| size.next_multiple_of(BLOCK)).sum::<u64>() * jobs.len() as u64;
    if let Some(usable) = usable_bytes(project, first)
        && needed > usable
    {
        refuse!(
            "the worktrees of the plan's {} would take {}, and the disk has room for {}",
            text::count(jobs.len(), "job"), HumanBytes(needed), HumanBytes(usable);
            "free some space with 'git agent gc --now', split the plan, or set 'worktree_dir'"
        );
    }
    Ok(())
}

/// Returns whether each of `jobs` could get its copy of the included files now.
pub fn has_room_for_includes(project: &Project, jobs: &[&Job]) -> Result<bool> {
    let Some(first) = jobs.first() else {
        return Ok(true);
    };
    let Some(includes) = Includes::of(project, &*project.settings(&first.base)?)? else {
        return Ok(true);
    };
    let one_copy: u64 = includes
        .source_files()?
        .iter()
        .map(|file| files::size(file))
        .sum();
    Ok(usable_bytes(project, first).is_none_or(|usable| one_copy * jobs.len() as u64 <= usable))
}

/// Returns the free space where the job's worktree goes, less what the guard keeps free for the user.
fn usable_bytes(project: &Project, job: &Job) -> Option<u64> {
    let (free, total) = project
        .folder_of(job)
        .ancestors()
        .find_map(files::free_and_total_bytes)?;
    Some(free.saturating_sub(guard::disk_reserve(total)))
}
