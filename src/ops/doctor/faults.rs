//! What can be wrong with one job, and mending it.

use crate::error::{Result, refuse};
use crate::git::{Worktree, git};
use crate::job::{Claim, IfRunning, Job, JobId, Project, Subject};
use crate::workspace::{self, Damage};

pub enum Fault {
    DamagedRecord,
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
    for subject in store.journal().subjects()? {
        if let Subject::Job(id) = subject
            && Claim::try_take(store, &id)?.is_some()
        {
            faults.push((id, Fault::HalfDone));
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

pub(super) fn mend(project: &Project, id: &JobId, fault: &Fault) -> Result<()> {
    let claim = workspace::claim(project, id, IfRunning::Refuse)?;
    let mut job = match fault {
        // Taking the claim has seen to it.
        Fault::HalfDone => return Ok(()),
        Fault::DamagedRecord => workspace::rebuild_record(project, &claim)?,
        _ => project.store.require_live(id)?,
    };
    let worktree = workspace::mend(project, &claim, &mut job)?;
    match fault {
        Fault::BaseGone(_) => {
            job.base = project.base_seen_from(project.repo.common())?;
            project.store.save(&job)
        }
        Fault::OffBranch => switch_back(project, &job, &worktree),
        _ => Ok(()),
    }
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
