//! A job that has been asked to land, and found fit to try.

use super::checkout::Checkout;
use super::{Options, Verdict};
use crate::error::{Result, refusal, refuse};
use crate::git::{Base, Oid, Worktree};
use crate::job::{Claim, Dependency, Flag, Job, JobId, Project, Standing};
use crate::stage::{Site, guard};
use crate::status::Surveyor;
use crate::workspace::{self, submodules};
use crate::{openspec, text};

pub struct Candidate<'a> {
    pub claim: &'a Claim,
    pub job: Job,
    /// The local branch that it lands in.
    pub target: String,
    pub verdict: Option<Verdict>,
    /// None for a finished job that is only being archived.
    pub(super) worktree: Option<Worktree>,
    pub(super) tip: Oid,
    /// False if it has landed before, and only has a change to archive.
    pub(super) merges: bool,
    /// Whether it has an OpenSpec change to archive.
    pub(super) archives_change: bool,
}

impl<'a> Candidate<'a> {
    /// Refuses a job that can't be landed as asked. It changes nothing.
    pub fn new(project: &Project, claim: &'a Claim, options: &Options) -> Result<Self> {
        let (repo, id) = (&project.repo, &claim.id);
        let job = match project.store.require_any(id)? {
            // One that was merged and cleaned up can still be archived.
            job if options.archive && job.end.is_some() && job.landed.is_some() => job,
            _ => project.store.require_live(id)?,
        };
        let worktree = job
            .end
            .is_none()
            .then(|| project.require_on_branch(&job))
            .transpose()?;
        let target = Self::target(project, &job, options)?;
        let tip = if job.end.is_some() {
            job.landed.as_ref().map(|it| it.tip.clone())
        } else {
            repo.branch_tip(&id.branch()).ok().flatten()
        };
        let tip = tip.ok_or_else(|| refusal!("the branch '{}' was deleted", id.branch()))?;
        if let (Standing::Blocked(block), false) = (&job.standing, options.force)
            && !Surveyor::new(project).has_landed(&job, &tip)?
        {
            refuse!(
                "job '{id}' is blocked ({}): {}", block.reason, text::title(&block.detail, 200);
                "hand it back with 'git agent run {id}', or take it as it is with --force"
            );
        }
        let from_within = std::env::var("GIT_AGENT_ID").is_ok_and(|own| own == id.as_str());
        if Flag::Visited.is_up(&project.store, id) && !from_within && !options.force {
            refuse!("someone is working in job '{id}'"; "end that session first, or pass --force");
        }
        let settings = project.settings(&Self::base_for(&job, &target))?;
        if !options.no_checks && !settings.checks.get()?.is_empty() {
            let _ = (
                settings.setup.get()?,
                settings.wrap.get()?,
                guard::absence(&settings)?,
            );
        }
        settings.worktree_dir.get()?;
        let archives_change =
            options.archive
                && match &worktree {
                    Some(worktree) => openspec::exists(worktree.root(), id),
                    None => repo.branch_tip(&target).ok().flatten().is_some_and(|tip| {
                        repo.has_path(&tip, &openspec::folder(id)).unwrap_or(false)
                    }),
                };
        if archives_change {
            openspec::require_program(id)?;
            worktree.iter().try_for_each(|it| {
                openspec::require_done(it.root(), id, options.allow_incomplete)
            })?;
        }
        Ok(Self {
            claim,
            job,
            target,
            verdict: None,
            worktree,
            tip,
            merges: true,
            archives_change,
        })
    }

    fn target(project: &Project, job: &Job, options: &Options) -> Result<String> {
        let landed_in = job
            .landed
            .as_ref()
            .filter(|_| job.base.branch().is_none())
            .map(|landed| &*landed.branch);
        let Some(target) = options.into.as_deref().or(job.base.branch()).or(landed_in) else {
            refuse!("job '{}' started from '{}', which is not a branch", job.id, job.base; "name a branch to land in: --into <branch>");
        };
        let follows_remote = matches!(&job.base, Base::Remote { branch, .. } if branch == target);
        if project.repo.branch_tip(target).ok().flatten().is_none() && !follows_remote {
            refuse!("there is no branch '{target}' to land in"; "name one with --into <branch>");
        }
        if JobId::of_branch(target).is_some() {
            refuse!("'{target}' is a job's branch, and nothing lands in those"; "to build one job on another, use --after");
        }
        Ok(target.to_owned())
    }

    /// Settles the verdict of a job that needs no landing on `start`, or would touch the user's files.
    pub(super) fn screen(
        &mut self,
        surveyor: &Surveyor,
        start: &Oid,
        checkout: Option<&Checkout>,
        options: &Options,
    ) -> Result<()> {
        let (project, job, tip, id) = (surveyor.project, &self.job, &self.tip, &self.job.id);
        let facts = surveyor.facts_against(job, tip, start)?;
        let landed = job.end.is_some() || surveyor.is_in(job, tip, start)?;
        self.archives_change &= !landed
            || project
                .repo
                .has_path(start, &openspec::folder(id))
                .unwrap_or(false);
        self.merges = !landed;
        self.verdict = if landed {
            (!self.archives_change).then_some(Verdict::AlreadyLanded)
        } else if facts.fork.is_none() {
            Some(Verdict::Refused(refusal!(
                "it has no history in common with '{}'",
                self.target
            )))
        } else if facts.paths.is_empty() {
            Some(Verdict::Refused(
                refusal!("it has no changes to land"; "'git agent drop {id}' discards it"),
            ))
        } else if options.squash && self.carries_upstream(project, start)? {
            let (base, target) = (&job.base, &self.target);
            let why = refusal!("a squash would take in commits of '{base}' that '{target}' lacks"; "bring '{target}' up to date first");
            Some(Verdict::Refused(why))
        } else {
            let paths: Vec<_> = facts.paths.iter().map(Into::into).collect();
            checkout
                .and_then(|checkout| {
                    checkout
                        .check(project, std::slice::from_ref(job), &paths)
                        .err()
                })
                .map(Verdict::Refused)
        };
        Ok(())
    }

    /// Whether the job has commits of its remote base that `start` lacks.
    fn carries_upstream(&self, project: &Project, start: &Oid) -> Result<bool> {
        let (repo, base) = (&project.repo, Self::base_for(&self.job, &self.target));
        let upstream = base
            .tip(repo)
            .ok()
            .flatten()
            .filter(|_| matches!(base, Base::Remote { .. }));
        upstream
            .and_then(|it| repo.merge_base(&self.tip, &it).ok().flatten())
            .map_or(Ok(false), |shared| Ok(!repo.contains(start, &shared)?))
    }

    /// The commit that landing builds on. A local branch that is merely behind a remote base
    /// catches up as the job lands.
    pub(super) fn starting_point(&self, project: &Project, local: Option<&Oid>) -> Result<Oid> {
        let base = Self::base_for(&self.job, &self.target);
        let tip = base.require_tip(&project.repo)?;
        Ok(match local {
            Some(local)
                if !matches!(base, Base::Remote { .. })
                    || !project.repo.contains(&tip, local)? =>
            {
                local.clone()
            }
            _ => tip,
        })
    }

    /// The base whose settings rule the landing.
    pub(super) fn base_for(job: &Job, target: &str) -> Base {
        if job.base.branch() == Some(target) {
            job.base.clone()
        } else {
            Base::Branch(target.to_owned())
        }
    }

    /// Commits what is left in the worktree.
    pub(super) fn prepare(&mut self, project: &Project, options: &Options) {
        self.verdict = None;
        if let Err(error) = self.commit_leftovers(project, options) {
            self.verdict = Some(Verdict::Rejected(error));
        }
    }

    pub(super) fn commit_leftovers(&mut self, project: &Project, options: &Options) -> Result<()> {
        let Some(worktree) = self.worktree.clone() else {
            return Ok(());
        };
        let site = Site::of_job(project, self.claim, &self.job, worktree)?;
        workspace::undo_cut_off_stage(&site, &self.job)?;
        let message = self
            .job
            .brief
            .message
            .clone()
            .unwrap_or_else(|| self.job.title());
        if let Some((_, finding)) =
            workspace::commit(&site, &mut self.job, &message, !options.no_verify)?
        {
            refuse!(
                "what is left in its worktree cannot be committed: {}",
                finding.message
            );
        }
        self.tip = project
            .repo
            .branch_tip(&self.job.id.branch())
            .ok()
            .flatten()
            .unwrap_or(self.tip.clone());
        submodules::share(project, &site.worktree, &self.job.refs())
    }

    /// A dependency that has neither landed nor is among `ahead` of it in the queue.
    pub(super) fn missing_dependency(&self, project: &Project, ahead: &[&Job]) -> Option<JobId> {
        let queued = |it: &&Dependency| {
            ahead
                .iter()
                .any(|job| job.id == it.id && job.serial == it.serial)
        };
        let landed = |it: &&Dependency| {
            project
                .store
                .dependency(it)
                .is_some_and(|job| Surveyor::new(project).job_has_landed(&job))
        };
        self.job
            .after
            .iter()
            .find(|it| !queued(it) && !landed(it))
            .map(|it| it.id.clone())
    }
}
