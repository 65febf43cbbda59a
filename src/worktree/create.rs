//! Creating a job atomically: its record, branch and worktree are all created, or none is.

use std::path::PathBuf;

use super::{proposal, registry};
use crate::error::{Result, WrapErr, refuse};
use crate::files;
use crate::git::{Base, Oid, Worktree, git};
use crate::job::{Brief, Job, JobId, JobKey};
use crate::provision::ports;
use crate::stage::StageContext;
use crate::store::{Claim, JournalEntry, Project, Recovery};

/// A template for new jobs: their base, starting commit, parent folder, brief and dependencies.
pub struct JobTemplate {
    base: Base,
    start: Oid,
    dir: PathBuf,
    brief: Brief,
    after: Vec<JobKey>,
}

impl JobTemplate {
    /// Builds the template. Fails, without changing anything, if no job could be created on `base`.
    pub fn new(project: &Project, base: Base, brief: Brief, after: Vec<JobKey>) -> Result<Self> {
        let repo = &project.repo;
        let start = base.require_tip(repo)?;
        let settings = project.settings(&base)?;
        settings.setup.require_trust()?;
        if repo.has_branch("agent")? {
            refuse!(
                "a branch named 'agent' is in the way of the jobs' branches, 'agent/<id>'";
                "git branch -m agent <new name>"
            );
        }
        let mut dir = settings.worktree_dir.get()?.clone();
        // If the main checkout can't be found, a relative path has no fixed starting point. Only an
        // absolute path names the same folder from every worktree.
        if repo.location.main.is_none() && !repo.location.bare {
            dir = repo.home().join(dir);
        }
        Ok(Self {
            base,
            start,
            dir,
            brief,
            after,
        })
    }

    /// Returns the initial record for a job with this id, with no ports assigned yet. Jobs run and
    /// land in the order in which they were drafted.
    pub fn draft(&self, project: &Project, id: &JobId) -> Result<Job> {
        let serial = project.store.next_serial(id)?;
        let folder = self.dir.join(id.as_str());
        let mut job = Job::new(
            id.clone(),
            serial,
            self.base.clone(),
            folder,
            self.start.clone(),
        );
        job.brief = self.brief.clone();
        job.brief.change = proposal::find(project, id, &self.start)?;
        job.brief.openspec = job.brief.change.is_some();
        job.after = self.after.clone();
        Ok(job)
    }

    /// Fails if the draft's id, branch or folder is taken, or if the job is for an OpenSpec change
    /// and git has no identity to commit with.
    pub fn require_available(project: &Project, draft: &Job) -> Result<()> {
        registry::require_free_id_and_folder(project, draft)?;
        let branch = draft.id.branch();
        if project.repo.has_branch(&branch)? {
            refuse!(
                "a branch named '{branch}' already exists";
                "choose another id, or rename it: git branch -m {branch} <new name>"
            );
        }
        if draft.brief.openspec {
            project.repo.require_identity()?;
        }
        Ok(())
    }
}

/// Creates the branch, worktree and record for a job from [`JobTemplate::draft`]. A failure rolls
/// them all back.
pub fn create(project: &Project, claim: &Claim, mut job: Job) -> Result<Job> {
    project.cancel().check()?;
    let journal = project.store.journal();
    let entry = JournalEntry::Creating(job.clone());
    journal.write(&entry)?;
    let built = build(project, claim, &mut job);
    if built.is_err() {
        roll_back(project, &job)?;
    }
    journal.clear(&entry.key())?;
    built.wrap_err_with(|| format!("cannot create job '{}'", job.id))?;
    Ok(job)
}

/// Returns the commit at which the job's branch is created. An attempt starts from the work that
/// its parent job already has.
fn first_commit(job: &Job) -> &Oid {
    job.tip.as_ref().unwrap_or(&job.start)
}

fn build(project: &Project, claim: &Claim, job: &mut Job) -> Result<()> {
    job.port = ports::assign(project, job.id.as_str(), None)?;
    let worktree = registry::add_worktree(
        project,
        &project.folder_of(job),
        Some(&job.id.branch()),
        first_commit(job),
    )?;
    job.git_dir_name = files::name(worktree.git_dir()).to_owned();
    let context = StageContext::in_worktree(project, claim, job, worktree)?;
    registry::check_out_files(&context)?;
    registry::run_post_checkout(&context, Some(job), first_commit(job))?;
    proposal::import_change(&context, job)?;
    super::carry::commit_carried(&context, job)?;
    claim.save(job)
}

/// Recovers from a kill during creation. The job is rolled back, unless someone has already begun
/// to work in its worktree.
pub fn keep_or_roll_back(project: &Project, claim: &Claim, job: &Job) -> Result<Recovery> {
    if let Some(worktree) = project.repo.linked_worktree(&project.folder_of(job))
        && is_in_use(project, job, &worktree)?
    {
        let mut job = job.clone();
        job.git_dir_name = files::name(worktree.git_dir()).to_owned();
        job.port = ports::assign(project, job.id.as_str(), None)?;
        claim.save(&job)?;
        return Ok(Recovery::Finished);
    }
    roll_back(project, job)?;
    Ok(Recovery::Undone)
}

/// Returns whether anyone has worked in a new job's worktree: HEAD has moved, or there are changed,
/// untracked or ignored files.
pub fn is_in_use(project: &Project, job: &Job, worktree: &Worktree) -> Result<bool> {
    if !worktree.is_checked_out() {
        return Ok(false);
    }
    if project.repo.head(worktree.git_dir())?.as_ref() != Some(first_commit(job)) {
        return Ok(true);
    }
    let status = git!(worktree, "status", "--porcelain", "--ignored", "-unormal").bytes()?;
    Ok(!status.is_empty())
}

/// Deletes a job that nobody has worked in, without saving it. If this is killed, recovery finishes
/// the deletion.
pub fn delete_new_job(project: &Project, job: &Job) -> Result<()> {
    let entry = JournalEntry::Creating(job.clone());
    project.store.journal().write(&entry)?;
    roll_back(project, job)?;
    project.store.journal().clear(&entry.key())
}

fn roll_back(project: &Project, job: &Job) -> Result<()> {
    let folder = project.folder_of(job);
    registry::discard_worktree(project, &folder)?;
    registry::delete_branch(project, &job.id.branch())?;
    files::remove(&project.store.live_dir(&job.id))?;
    files::remove_parent_if_empty(&folder);
    Ok(())
}
