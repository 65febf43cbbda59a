//! What can be wrong with one job, and mending it.

use crate::error::{Result, refuse};
use crate::git::{Base, Worktree, git};
use crate::job::{Claim, IfRunning, Job, JobId, Project, Subject};
use crate::workspace::{self, Damage};

#[derive(PartialEq)]
pub enum Fault {
    DamagedRecord,
    /// The finished job that has this serial.
    DamagedFinishedRecord(u32),
    /// The journal's entry for the job.
    DamagedStep,
    Damaged(Damage),
    OffBranch,
    BaseGone(String),
    /// A killed command's step that could be neither finished nor undone.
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
    for subject in store.journal().subjects()? {
        if let Subject::Job(id) = &subject
            && Claim::try_take(store, id)?.is_some()
        {
            let is_readable = store.journal().read(&subject).is_ok();
            faults.push((
                id.clone(),
                if is_readable {
                    Fault::HalfDone
                } else {
                    Fault::DamagedStep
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
    if let Some(damage) = workspace::damage(project, job)? {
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

/// Returns the job's base, if mending has had to give it one.
pub(super) fn mend(project: &Project, id: &JobId, fault: &Fault) -> Result<Option<Base>> {
    let claim = Claim::take(project, id, IfRunning::Refuse)?;
    match fault {
        Fault::DamagedStep => {
            workspace::salvage_step(project, &claim)?;
            return Ok(None);
        }
        Fault::DamagedFinishedRecord(serial) => {
            return Ok(Some(
                workspace::salvage_finished(project, id, *serial)?.base,
            ));
        }
        Fault::DamagedRecord => return Ok(Some(workspace::salvage_live(project, &claim)?.base)),
        _ => drop(claim),
    }

    // Taking the claim this way sees to what is half done.
    let claim = workspace::claim(project, id, IfRunning::Refuse)?;
    if let Fault::HalfDone = fault {
        return Ok(None);
    }
    let mut job = project.store.require_live(id)?;
    let worktree = workspace::mend(project, &claim, &mut job)?;
    match fault {
        Fault::BaseGone(_) => {
            job.base = project.base_seen_from(project.repo.common())?;
            project.store.save(&job)?;
            return Ok(Some(job.base));
        }
        Fault::OffBranch => switch_back(project, &job, &worktree)?,
        _ => {}
    }
    Ok(None)
}

/// Git refuses to switch in the middle of a rebase, or over a change.
fn switch_back(project: &Project, job: &Job, worktree: &Worktree) -> Result<()> {
    let repo = &project.repo;
    let branch = job.id.branch();
    let tip = job.require_last_commit(repo)?;
    let switch = git!(worktree, "switch", "--quiet", "--no-overwrite-ignore");
    // Commits on a detached HEAD would be left behind, so the branch is moved up to them.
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
