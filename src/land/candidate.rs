//! A job that has been asked to land, and found fit to try.

use super::{Options, Verdict};
use crate::error::{Result, refusal, refuse};
use crate::git::{Base, Oid, Worktree};
use crate::job::{Claim, Flag, Job, Project, Standing};
use crate::stage::{Site, guard};
use crate::status::{self, State, Surveyor};
use crate::workspace::{self, submodules};
use crate::{openspec, text};

pub struct Candidate<'a> {
    pub claim: &'a Claim,
    pub job: Job,
    /// The local branch that it lands in.
    pub target: String,
    pub verdict: Option<Verdict>,
    pub(super) worktree: Worktree,
    pub(super) tip: Oid,
    /// False if it has landed before, and only has a change to archive.
    pub(super) merges: bool,
    /// Whether it has an OpenSpec change to archive.
    pub(super) archives_change: bool,
}

impl<'a> Candidate<'a> {
    /// Refuses a job that can't be landed as asked. It changes nothing.
    pub fn new(project: &Project, claim: &'a Claim, job: Job, options: &Options) -> Result<Self> {
        let (repo, id) = (&project.repo, &job.id);
        let worktree = project.require_on_branch(&job)?;
        let Some(target) = options.into.as_deref().or(job.base.branch()).map(String::from) else {
            refuse!("job '{id}' started from '{}', which is not a branch", job.base; "name a branch to land in: --into <branch>");
        };
        let follows_remote = options.into.is_none() && matches!(job.base, Base::Remote { .. });
        if repo.branch_tip(&target).is_none() && !follows_remote {
            refuse!("there is no branch '{target}' to land in"; "name one with --into <branch>");
        }
        if crate::job::JobId::of_branch(&target).is_some() {
            refuse!("'{target}' is a job's branch, and nothing lands in those"; "to build one job on another, use --after");
        }
        let tip = repo.branch_tip(&id.branch()).ok_or_else(|| refusal!("the branch '{}' was deleted", id.branch()))?;
        if let (Standing::Blocked(block), false) = (&job.standing, options.force)
            && !Surveyor::new(project).has_landed(&job, &tip)?
        {
            refuse!(
                "job '{id}' is blocked ({}): {}", block.reason, text::title(&block.detail, 200);
                "hand it back with 'git agent run {id}', or land it as it is with --force"
            );
        }
        if Flag::Visited.is_up(&project.store, id) && !options.force {
            refuse!("someone is working in job '{id}'"; "end that session first, or pass --force");
        }
        let settings = project.settings(&Self::base_for(&job, &target))?;
        if !options.no_checks && !settings.checks.get()?.is_empty() {
            let _ = (settings.setup.get()?, settings.wrap.get()?, guard::absence(&settings)?);
        }
        settings.worktree_dir.get()?;
        let archives_change = options.archive && openspec::exists(worktree.root(), id);
        if archives_change {
            openspec::check_archivable(worktree.root(), id, options.allow_incomplete)?;
        }
        Ok(Self { claim, job, target, verdict: None, worktree, tip, merges: true, archives_change })
    }

    /// The base whose settings rule the landing.
    pub(super) fn base_for(job: &Job, target: &str) -> Base {
        if job.base.branch() == Some(target) { job.base.clone() } else { Base::Branch(target.to_owned()) }
    }

    /// Commits what is left in the worktree.
    pub(super) fn prepare(&mut self, project: &Project, options: &Options) {
        self.verdict = None;
        if let Err(error) = self.commit_leftovers(project, options) {
            self.verdict = Some(Verdict::Rejected(error));
        }
    }

    pub(super) fn commit_leftovers(&mut self, project: &Project, options: &Options) -> Result<()> {
        let site = Site::of_job(project, self.claim, &self.job, self.worktree.clone())?;
        let message = self.job.brief.message.clone().unwrap_or_else(|| self.job.title());
        if let Some((_, finding)) = workspace::commit(&site, &mut self.job, &message, !options.no_verify)? {
            refuse!("what is left in its worktree cannot be committed: {}", finding.message);
        }
        self.tip = project.repo.branch_tip(&self.job.id.branch()).unwrap_or(self.tip.clone());
        submodules::share(project, &self.worktree, &self.job.refs())
    }

    /// A dependency that has neither landed nor is among `ahead` of it in the queue.
    pub fn missing_dependency(&self, project: &Project, ahead: &[&crate::job::JobId]) -> Result<Option<crate::job::JobId>> {
        for dependency in self.job.after.iter().filter(|it| !ahead.contains(&&it.id)) {
            let job = project.store.dependency(dependency)?;
            let landed = |status: status::Status| status.state.has_landed() || (status.state == State::Dropped && status.job.landed.is_some());
            if !job.map(|job| status::of(project, job)).transpose()?.is_some_and(landed) {
                return Ok(Some(dependency.id.clone()));
            }
        }
        Ok(None)
    }
}
