//! Rebuilding job records and journal entries that can't be read, as after a power cut, from what
//! is in git and in the trash.

use std::path::Path;

use super::trash::Trash;
use super::{remove, restore};
use crate::error::Result;
use crate::files::Copier;
use crate::git::{self, Base, Oid};
use crate::job::{Job, Removal};
use crate::store::{Claim, JournalKey, Project, RECORD_FILE};
use crate::worktree::{default_folder, record_from_git};

/// Rebuilds a live job's record. The damaged file is kept beside the new one.
pub fn salvage_live(project: &Project, claim: &Claim) -> Result<Job> {
    let repo = &project.repo;
    let id = &claim.id;
    back_up_damaged_file(&project.store.live_dir(id).join(RECORD_FILE))?;
    let worktree = match repo.linked_worktree(&repo.home().join(default_folder(project, id)?)) {
        Some(worktree) => Some(worktree),
        None => repo
            .worktree_on(&id.branch())?
            .filter(|worktree| worktree.git_dir() != repo.common()),
    };
    let base = guess_base(project, repo.branch_tip(&id.branch())?.as_ref())?;
    let mut job = record_from_git(project, id, base, worktree.as_ref())?;
    job.brief.had_session = project.store.live_dir(id).join("runs").exists();
    claim.save(&job)?;
    Ok(job)
}

/// Rebuilds a finished job's record, and keeps the damaged file beside it. The job is recorded as
/// dropped, and its `keep` period starts again.
pub fn salvage_finished(project: &Project, claim: &Claim, serial: u32) -> Result<Job> {
    let id = &claim.id;
    let repo = &project.repo;
    let dir = project.store.finished_dir(id, serial);
    back_up_damaged_file(&dir.join(RECORD_FILE))?;
    let tip = repo.find_ref(&format!("refs/git-agent/{id}/{serial}/branch"))?;
    let base = guess_base(project, tip.as_ref())?;
    let base_tip = base.require_tip(repo)?;
    let fork = match &tip {
        Some(tip) => repo.merge_base(tip, &base_tip)?,
        None => None,
    };
    let mut job = Job::new(
        id.clone(),
        serial,
        base,
        default_folder(project, id)?,
        fork.unwrap_or(base_tip),
    );
    job.brief.had_session = dir.join("runs").exists();
    remove::mark_removed(project, &mut job, Removal::Dropped, tip)?;
    claim.save(&job)?;
    Ok(job)
}

fn back_up_damaged_file(file: &Path) -> Result<()> {
    Copier::new().tree(file, &file.with_added_extension("damaged"))
}

/// Guesses the base of a job whose branch is at `tip`. Returns the default base if no other branch
/// could have been the job's. Otherwise returns the latest commit at which the job forks from any
/// of the user's branches, and the user has to name a branch.
fn guess_base(project: &Project, tip: Option<&Oid>) -> Result<Base> {
    let repo = &project.repo;
    let usual = project.base_seen_from(repo.common())?;
    let Some(tip) = tip else {
        return Ok(usual);
    };
    let mut forks = Vec::new();
    let mut is_doubtful = false;
    for name in repo.refs_under("refs/heads/")? {
        if name.starts_with("refs/heads/agent/") {
            continue;
        }
        if let Some(theirs) = repo.find_ref(&name)?
            && let Some(fork) = repo.merge_base(tip, &theirs)?
        {
            forks.push(fork);
            is_doubtful |= usual
                .branch()
                .is_none_or(|branch| git::branch_ref(branch) != name);
        }
    }
    Ok(match repo.independent_commits(forks)?.pop() {
        Some(commit) if is_doubtful => Base::Fixed {
            name: commit.short().to_owned(),
            commit,
        },
        _ => usual,
    })
}

/// Recovers from a job's unreadable journal entry, and clears it. The entry was for a creation, a
/// removal or a restore, and the location of the job's files shows which.
pub fn salvage_journal_entry(project: &Project, claim: &Claim) -> Result<()> {
    let store = &project.store;
    match store.newest(&claim.id)? {
        Some(mut job) if !job.is_finished() && Trash::of(project, &job).files().exists() => {
            let tip = project.repo.find_ref(&job.saved_branch_ref())?;
            remove::mark_removed(project, &mut job, Removal::Dropped, tip)?;
            remove::finish(project, claim, &job)?;
        }
        Some(mut job) if job.is_finished() && project.folder_of(&job).join(".git").is_file() => {
            job.end = None;
            restore::finish(project, claim, job)?;
        }
        // A worktree that was being created is adopted later, if creation got far enough.
        _ => {}
    }
    store.journal().clear(&JournalKey::Job(claim.id.clone()))
}
