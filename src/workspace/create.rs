//! Making a job: whole, or not at all.

use std::path::{Path, PathBuf};

use super::intent::{self, Intent};
use super::{ports, registry};
use crate::error::{Result, WrapErr, refuse};
use crate::files::{self, Copier};
use crate::git::{Base, Oid, Worktree, git};
use crate::job::{Brief, Claim, Dependency, Job, JobId, Project};
use crate::openspec;

/// What new jobs are made from.
pub struct Blueprint {
    base: Base,
    start: Oid,
    dir: PathBuf,
    brief: Brief,
    after: Vec<Dependency>,
}

impl Blueprint {
    /// Refuses, before anything has changed, if no job could be made from this base.
    pub fn new(
        project: &Project,
        base: Base,
        brief: Brief,
        after: Vec<Dependency>,
    ) -> Result<Self> {
        let start = base.require_tip(&project.repo)?;
        let settings = project.settings(&base)?;
        settings.setup.get()?;
        if project.repo.branch_tip("agent").ok().flatten().is_some() {
            refuse!("a branch named 'agent' is in the way of the jobs' branches, 'agent/<id>'"; "git branch -m agent <new name>");
        }
        let mut dir = settings.worktree_dir.get()?.clone();
        // Without a main checkout to start from, only an absolute path means the same everywhere.
        if project.repo.location.main.is_none() && !project.repo.location.bare {
            dir = project.repo.home().join(dir);
        }
        Ok(Self {
            base,
            start,
            dir,
            brief,
            after,
        })
    }

    /// The record that a job of this id would start with, but for its ports. Jobs run and land in
    /// the order in which they were sketched.
    pub fn sketch(&self, project: &Project, id: &JobId) -> Job {
        let (serial, folder) = (project.store.next_serial(id), self.dir.join(id.as_str()));
        let brief = Brief {
            openspec: self.has_proposal(project, id),
            ..self.brief.clone()
        };
        Job {
            brief,
            after: self.after.clone(),
            ..Job::new(
                id.clone(),
                serial,
                self.base.clone(),
                folder,
                0,
                self.start.clone(),
            )
        }
    }

    /// Refuses an id that is taken, or whose branch or folder is.
    pub fn check(&self, project: &Project, claim: &Claim) -> Result<()> {
        intent::resume(project, claim)?;
        check_vacant(
            project,
            &claim.id,
            &project.repo.home().join(&self.dir).join(claim.id.as_str()),
        )?;
        let branch = claim.id.branch();
        if project.repo.branch_tip(&branch).ok().flatten().is_some() {
            refuse!("a branch named '{branch}' already exists"; "choose another id, or rename it: git branch -m {branch} <new name>");
        }
        if self.has_proposal(project, &claim.id) {
            project.repo.require_identity()?;
        }
        Ok(())
    }

    /// Whether an OpenSpec change of this id is there to be the task, committed or not.
    fn has_proposal(&self, project: &Project, id: &JobId) -> bool {
        let committed = || {
            id.as_str() != "archive"
                && project
                    .repo
                    .has_path(&self.start, &openspec::folder(id))
                    .unwrap_or(false)
        };
        proposal_source(project, id).is_some() || committed()
    }
}

pub(super) fn check_vacant(project: &Project, id: &JobId, folder: &Path) -> Result<()> {
    let taken = |live: &JobId| {
        live.folded() == id.folded() && !matches!(project.store.live(live), Ok(None))
    };
    match project.store.live_ids().into_iter().find(taken) {
        Some(live) if live == *id => {
            refuse!("job '{id}' already exists"; "'git agent show {id}' shows it, and 'git agent drop {id}' frees the id")
        }
        Some(live) => {
            refuse!("job '{live}' already exists, and ids that differ only in case collide"; "choose another id")
        }
        None => {}
    }
    if files::occupied(folder)
        && (folder.is_symlink()
            || !folder.is_dir()
            || !files::children(folder).unwrap_or_default().is_empty())
    {
        refuse!("'{}' is in the way of job '{id}'", folder.display(); "move it, or choose another id");
    }
    Ok(())
}

/// Makes a job from its [`Blueprint::sketch`].
pub fn create(project: &Project, claim: &Claim, mut job: Job) -> Result<Job> {
    let id = &claim.id;
    Intent::Creating(job.clone()).declare(project)?;
    if let Err(error) = build(project, claim, &mut job) {
        roll_back(project, &job)?;
        return Err(error).wrap_err(format!("cannot create job '{id}'"));
    }
    Intent::clear(project, id)?;
    Ok(job)
}

fn build(project: &Project, claim: &Claim, job: &mut Job) -> Result<()> {
    job.port = ports::assign(project, job.id.as_str(), None)?;
    let worktree = registry::add_worktree(
        project,
        &project.folder_of(job),
        Some(&job.id.branch()),
        &job.start,
    )?;
    job.admin = files::name(worktree.git_dir()).to_owned();
    registry::fill(project, &worktree, &job.start, claim.lock())?;
    take_in_proposal(project, job, &worktree)?;
    project.store.save(job)
}

/// After a kill: rolls the job back, unless someone has found its worktree and begun to work there.
/// Says whether the job stays.
pub(super) fn recover(project: &Project, job: &Job) -> Result<bool> {
    let repo = &project.repo;
    let checked_out = repo
        .linked_worktree(&project.folder_of(job))
        .filter(|it| it.git_dir().join("index").exists());
    let in_use = |it: &Worktree| {
        let status = git!(it, "status", "--porcelain", "--ignored", "-unormal").bytes();
        repo.head(it.git_dir()).ok().flatten().as_ref() != Some(&job.start)
            || !status.is_ok_and(|lines| lines.is_empty())
    };
    let Some(worktree) = checked_out.filter(in_use) else {
        return roll_back(project, job).map(|()| false);
    };
    let (admin, port) = (
        files::name(worktree.git_dir()).to_owned(),
        ports::assign(project, job.id.as_str(), None)?,
    );
    project.store.save(&Job {
        admin,
        port,
        ..job.clone()
    })?;
    Intent::clear(project, &job.id).map(|()| true)
}

fn roll_back(project: &Project, job: &Job) -> Result<()> {
    registry::discard_worktree(project, &project.folder_of(job), Some(&job.id))?;
    files::remove(&project.store.live_dir(&job.id))?;
    // The folder for worktrees goes too if this was to be the first.
    project.folder_of(job).parent().map(std::fs::remove_dir);
    Intent::clear(project, &job.id)
}

/// Takes in the user's later edits to an uncommitted OpenSpec change, if no work on it has begun.
pub fn refresh_proposal(project: &Project, job: &mut Job) -> Result<()> {
    if job.brief.proposal.is_none() || job.brief.proposal != job.last_commit(&project.repo) {
        return Ok(());
    }
    let worktree = project.require_on_branch(job)?;
    if worktree.is_dirty(&project.repo)? {
        Ok(())
    } else {
        take_in_proposal(project, job, &worktree)
    }
}

/// The user's checkout that holds an OpenSpec change of this id.
fn proposal_source(project: &Project, id: &JobId) -> Option<Worktree> {
    let here = project
        .repo
        .current_worktree()
        .filter(|_| project.job_here().is_none());
    here.into_iter()
        .chain(project.repo.main_worktree())
        .find(|it| openspec::exists(it.root(), id))
}

/// Commits the user's copy of the job's OpenSpec change, where that differs from the base's.
fn take_in_proposal(project: &Project, job: &mut Job, worktree: &Worktree) -> Result<()> {
    let Some(source) = proposal_source(project, &job.id) else {
        return Ok(());
    };
    let folder = openspec::folder(&job.id);
    let uncommitted = source
        .changes()?
        .iter()
        .any(|change| change.path.starts_with(&folder));
    if !uncommitted && openspec::exists(worktree.root(), &job.id) {
        return Ok(());
    }
    files::remove(&worktree.root().join(&folder))?;
    Copier::new().tree(&source.root().join(&folder), &worktree.root().join(&folder))?;
    git!(worktree, "add", "--all", "--sparse", "--", &folder).run()?;
    if worktree.is_dirty(&project.repo)? {
        git!(
            worktree,
            "commit",
            "--quiet",
            "--no-verify",
            "-m",
            format!("propose: {}", job.id)
        )
        .run()?;
        job.start = git!(worktree, "rev-parse", "HEAD").oid()?;
        job.brief.proposal = Some(job.start.clone());
    }
    Ok(())
}
