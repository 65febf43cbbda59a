//! Finds and repairs damage to individual jobs.

use crate::error::{Result, refuse};
use crate::git::{Base, Worktree, git};
use crate::job::{Job, JobId};
use crate::saved::{self, recover};
use crate::store::{Claim, IfRunning, JournalKey, Project};
use crate::worktree::{self, Damage};

/// Something wrong with one job, which `doctor --fix` tries to repair.
#[derive(PartialEq)]
pub enum Fault {
    /// The live job's record can't be read.
    DamagedRecord,
    /// The record of the finished job with this serial can't be read.
    DamagedFinishedRecord(u32),
    /// The job's entry in the journal can't be read.
    DamagedJournalEntry,
    /// The job's worktree or branch is missing, or the worktree isn't linked to the repository.
    Damaged(Damage),
    /// The worktree doesn't have the job's branch checked out.
    OffBranch,
    BaseGone(String),
    /// A killed command left a step in the journal that recovery could neither finish nor undo.
    HalfDone,
}

pub(super) fn find(project: &Project) -> Result<Vec<(JobId, Fault)>> {
    let store = &project.store;
    let live = store.all_live()?;
    let mut faults = Vec::new();
    for (id, _) in live.damaged {
        faults.push((id, Fault::DamagedRecord));
    }
    for (id, serial) in store.damaged_finished()? {
        faults.push((id, Fault::DamagedFinishedRecord(serial)));
    }
    for subject in store.journal().keys()? {
        if let JournalKey::Job(id) = &subject
            && Claim::try_take(store, id)?.is_some()
        {
            let is_readable = store.journal().read(&subject).is_ok();
            faults.push((
                id.clone(),
                if is_readable {
                    Fault::HalfDone
                } else {
                    Fault::DamagedJournalEntry
                },
            ));
        }
    }
    for job in live.jobs {
        if !store.journal().has_job(&job.id) {
            faults.extend(
                of_job(project, &job)?
                    .into_iter()
                    .map(|fault| (job.id.clone(), fault)),
            );
        }
    }
    Ok(faults)
}

fn of_job(project: &Project, job: &Job) -> Result<Vec<Fault>> {
    let mut faults = Vec::new();
    if let Some(damage) = worktree::find_damage(project, job)? {
        faults.push(Fault::Damaged(damage));
    }
    if let Some(worktree) = project.worktree_of(job)?
        && !project.is_on_branch(job, &worktree)?
    {
        faults.push(Fault::OffBranch);
    }
    if job.base.tip(&project.repo)?.is_none() {
        faults.push(Fault::BaseGone(job.base.to_string()));
    }
    Ok(faults)
}

/// Repairs one fault. Returns the job's new base, if the repair had to choose one.
pub(super) fn repair(project: &Project, id: &JobId, fault: &Fault) -> Result<Option<Base>> {
    let claim = Claim::take(project, id, IfRunning::Refuse)?;
    match fault {
        Fault::DamagedJournalEntry => {
            saved::salvage_journal_entry(project, &claim)?;
            return Ok(None);
        }
        Fault::DamagedFinishedRecord(serial) => {
            return Ok(Some(
                saved::salvage_finished(project, &claim, *serial)?.base,
            ));
        }
        Fault::DamagedRecord => return Ok(Some(saved::salvage_live(project, &claim)?.base)),
        _ => drop(claim),
    }

    // Unlike `Claim::take`, this also recovers any half-done step in the journal.
    let claim = recover::claim(project, id, IfRunning::Refuse)?;
    if let Fault::HalfDone = fault {
        return Ok(None);
    }
    let mut job = project.store.require_live(id)?;
    let worktree = worktree::repair(project, &claim, &mut job)?;
    match fault {
        Fault::BaseGone(_) => {
            job.base = project.base_seen_from(project.repo.common())?;
            claim.save(&job)?;
            return Ok(Some(job.base));
        }
        Fault::OffBranch => switch_back(project, &job, &worktree)?,
        _ => {}
    }
    Ok(None)
}

/// Checks out the job's branch in its worktree. Fails if git refuses to switch, as it does during a
/// rebase or when a local change would be overwritten.
fn switch_back(project: &Project, job: &Job, worktree: &Worktree) -> Result<()> {
    let repo = &project.repo;
    let branch = job.id.branch();
    let tip = job.require_last_commit(repo)?;
    let switch = git!(worktree, "switch", "--quiet", "--no-overwrite-ignore");
    // Commits on a detached HEAD would be left behind, so fast-forward the branch to them.
    if repo.head_branch(worktree.git_dir())?.is_none()
        && let Some(head) = repo.head(worktree.git_dir())?
        && !repo.contains(&tip, &head)?
    {
        if !repo.contains(&head, &tip)? {
            refuse!(
                "its detached HEAD has commits that '{branch}' lacks, and the other way round";
                "merge them by hand"
            );
        }
        return switch.args(["--no-track", "-C", &branch]).run();
    }
    switch.arg(branch).run()
}
