//! Validating a job that is to be landed or pushed, and preparing its branch.

use super::LandOptions;
use crate::checks::{self, CheckSuite};
use crate::error::{Result, refuse};
use crate::git::{Base, Hooks, Oid, Repo, Worktree};
use crate::history::{self, CommitMessage, HistoryReader};
use crate::job::{BlockReason, Finding, Job, JobId, LandingVerdict, Transition};
use crate::provision::submodules;
use crate::stage::{Caller, StageContext};
use crate::store::{Claim, Inbox, Presence, Project, Store};
use crate::text;
use crate::worktree::{self, CommitOutcome, RealignOutcome};

/// A claimed job that has passed the first validation for a landing or a push.
pub struct LandingCandidate<'a> {
    pub job: Job,
    /// The local branch that the job lands in.
    pub target: String,
    /// How many code stages the job's run allows. It is zero outside a run.
    pub rounds: u32,
    pub claim: &'a Claim,
    /// The job's worktree, or `None` for a finished job that is only being archived.
    pub(super) worktree: Option<Worktree>,
    pub tip: Oid,
    /// Whether the job has an OpenSpec change to archive in a commit.
    pub archives_change: bool,
    /// Whether the job changes `.ithyno.toml`. It is set by [`Self::prepare`].
    pub(super) changes_settings: bool,
    /// With `--force`: how many unread follow-ups the job had when the user asked to land it.
    forced_past: Option<usize>,
}

impl<'a> LandingCandidate<'a> {
    /// Loads the claimed job, and returns an error if it can't be landed with these options.
    /// Nothing is written.
    pub fn new(project: &Project, claim: &'a Claim, options: &LandOptions) -> Result<Self> {
        let newest = project.store.require_any(&claim.id)?;
        require_landable(&newest)?;
        let (job, worktree, tip) = match newest.landing.last() {
            // A job that was merged and cleaned up can still be archived.
            Some(landed) if options.archive && newest.is_finished() => {
                (newest.clone(), None, landed.tip.clone())
            }
            _ => {
                let job = project.store.require_live(&claim.id)?;
                let worktree = project.require_on_branch(&job)?;
                let tip = job.require_last_commit(&project.repo)?;
                (job, Some(worktree), tip)
            }
        };
        let target = target_of(&project.repo, &job, options)?;
        let mut job = job;
        job.brief.had_session |= options.for_an_agent;
        // If the job merged in a different target branch for a rework, that branch's commits must
        // not land in this target with it.
        if job.bound_for.as_ref() != Some(&target) {
            job.bound_for = None;
        }
        let mut candidate = Self {
            job,
            target,
            rounds: 0,
            claim,
            worktree,
            tip,
            archives_change: false,
            changes_settings: false,
            forced_past: None,
        };
        if let Some(shown) = options.shown.get(&candidate.job.id) {
            project.require_unchanged(&candidate.job, shown)?;
        }
        if options.force {
            candidate.forced_past = Some(Inbox::of(&project.store, &candidate.job).unread()?.len());
        } else {
            candidate.require_unblocked(project)?;
            candidate.require_no_open_session(project)?;
        }
        let settings = project.settings(&candidate.base())?;
        if !options.skip_checks && !CheckSuite::of_jobs(&settings, [&candidate.job]).is_empty()? {
            checks::require_usable(&settings)?;
        }
        settings.check_dir.require_trust()?;
        settings.wrap.require_trust()?;
        if options.archive && candidate.has_openspec_change(&project.repo)? {
            candidate.require_archivable(options)?;
            candidate.archives_change = !candidate.job.openspec_change().is_ignored;
        }
        Ok(candidate)
    }

    fn require_unblocked(&self, project: &Project) -> Result<()> {
        let id = &self.job.id;
        // A hold is not refused here, because the flags are recomputed from the commits later.
        if let Some(block) = self.job.progress.blocked()
            && block.reason != BlockReason::Approval
            && !HistoryReader::new(project).has_landed(&self.job, &self.tip)?
        {
            let otherwise = if self.tip == self.job.start {
                format!("discard it with 'git agent drop {id}'")
            } else {
                "land it as it is with --force".to_owned()
            };
            refuse!(
                "job '{id}' is blocked ({}): {}", block.reason, text::title(&block.detail, 200);
                "hand it back with 'git agent run {id}', or {otherwise}"
            );
        }
        Ok(())
    }

    /// Returns an error if someone has a session open in the job's worktree, unless this command
    /// was run from inside that job.
    fn require_no_open_session(&self, project: &Project) -> Result<()> {
        let id = &self.job.id;
        let is_inside_job = Caller::of(&project.repo.location)
            == Caller::Session {
                job: id.to_string(),
            };
        if !is_inside_job && Presence::Visited.is_present(&project.store, id)? {
            refuse!("someone is working in job '{id}'"; "end that session first, or pass --force");
        }
        Ok(())
    }

    fn has_openspec_change(&self, repo: &Repo) -> Result<bool> {
        if let Some(worktree) = &self.worktree {
            return Ok(self.job.openspec_change().exists(worktree.root()));
        }
        match repo.branch_tip(&self.target)? {
            Some(tip) => self.job.openspec_change().is_in(repo, &tip),
            None => Ok(false),
        }
    }

    fn require_archivable(&self, options: &LandOptions) -> Result<()> {
        self.job.openspec_change().require_program()?;
        if let Some(worktree) = &self.worktree
            && !options.allow_incomplete
        {
            self.job.openspec_change().require_done(worktree.root())?;
        }
        Ok(())
    }

    /// Returns whether a follow-up keeps the job from landing. `--force` overrides those that the job
    /// had already, and not one that is sent while it lands.
    pub(super) fn is_called_off(&self, store: &Store) -> Result<bool> {
        let inbox = Inbox::of(store, &self.job);
        match self.forced_past {
            Some(known) => Ok(inbox.unread()?.len() > known),
            None => inbox.has_open_follow_up(),
        }
    }

    /// Returns the base whose settings apply to the landing.
    pub fn base(&self) -> Base {
        if self.job.base.branch() == Some(&self.target) {
            self.job.base.clone()
        } else {
            Base::Branch(self.target.clone())
        }
    }

    /// Returns the commit that the landing builds on, given the local branch's tip. If the local
    /// branch is only behind a remote base, this is the remote's tip, so landing fast-forwards it.
    pub(super) fn starting_point(&self, repo: &Repo, local: Option<&Oid>) -> Result<Oid> {
        let base = self.base();
        let tip = base.require_tip(repo)?;
        let Some(local) = local else { return Ok(tip) };
        if matches!(base, Base::Remote { .. }) && repo.contains(&tip, local)? {
            return Ok(tip);
        }
        Ok(local.clone())
    }

    /// Commits any uncommitted changes in the job's worktree.
    pub(super) fn commit_uncommitted(&mut self, project: &Project, hooks: Hooks) -> Result<()> {
        if self.worktree.is_none() {
            return Ok(());
        }
        project.cancel().check()?;
        let context = StageContext::of_job(project, self.claim, &self.job)?;
        worktree::undo_interrupted_read_only_stage(&context, self.claim, &mut self.job)?;
        let (given, generated) = (
            self.job.brief.commit_message.clone(),
            history::message_from_task(&self.job),
        );
        let routine = format!("Edit {} by hand", self.job.id);
        let message = match &given {
            Some(given) => CommitMessage::Given(given),
            None if self.tip == self.job.start => CommitMessage::Generated(&generated),
            None => CommitMessage::Routine(&routine),
        };
        if let CommitOutcome::Refused(_, finding) =
            worktree::commit(&context, &mut self.job, message, hooks)?
        {
            refuse!(
                "the changes left in its worktree cannot be committed: {}",
                finding.message
            );
        }
        self.job.brief.commit_message = None;
        worktree::reapply(&context, self.claim, &mut self.job)?;
        self.tip = self.job.require_last_commit(&project.repo)?;
        submodules::push_to_main_checkout(project, &context.worktree, &self.job.ref_prefix())
    }

    /// For a dry run: points the tip at a temporary commit that has the uncommitted changes too.
    pub(super) fn include_uncommitted(&mut self, repo: &Repo) -> Result<()> {
        if let Some(worktree) = &self.worktree
            && worktree.is_dirty(repo)?
        {
            let files = worktree.snapshot(repo)?.files;
            self.tip = repo.internal_commit(&files, &[&self.tip], "uncommitted changes")?;
        }
        Ok(())
    }

    /// Removes from the job's branch the upstream commits that have been rewritten or dropped.
    pub(super) fn realign(&mut self, project: &Project) -> Result<Clearance> {
        if self.worktree.is_none() {
            return Ok(Clearance::Allowed);
        }
        let context = StageContext::of_job(project, self.claim, &self.job)?;
        let own = worktree::refresh_own_change(&context, &mut self.job)?;
        // A dropped dependency may still be restored, so the job waits with its branch unchanged.
        let reader = HistoryReader::new(project);
        if !own.can_merge_directly()
            && let Some(dropped) = history::lost_dependencies(&reader, &self.job)?.pop()
        {
            return Ok(Clearance::Stopped(LandingVerdict::WaitsForDependency(
                dropped.id,
            )));
        }
        let realigned = worktree::realign(&context, self.claim, &mut self.job, own)?;
        self.claim.save(&self.job)?;
        self.tip = self.job.require_last_commit(&project.repo)?;
        Ok(match realigned {
            RealignOutcome::Aligned => Clearance::Allowed,
            RealignOutcome::Conflict { paths, .. } => {
                Clearance::Stopped(LandingVerdict::Conflict(paths))
            }
            RealignOutcome::Pushed(why) => Clearance::Stopped(LandingVerdict::Refused(why)),
        })
    }

    /// Returns a dependency that has not landed and is not among the jobs `ahead` in the queue.
    pub(super) fn missing_dependency(
        &self,
        reader: &HistoryReader,
        ahead: &[&LandingCandidate],
    ) -> Result<Option<JobId>> {
        for dependency in &self.job.after {
            if ahead.iter().any(|other| other.job.key() == *dependency) {
                continue;
            }
            match reader.project.store.find_by_key(dependency)? {
                Some(job) if reader.is_in_base(&job)? => {}
                _ => return Ok(Some(dependency.id.clone())),
            }
        }
        Ok(None)
    }

    /// Returns the job to its agent with `findings`, or blocks it if no round is left. A target
    /// other than the job's base is recorded, so that the rework catches up with that branch too.
    pub fn send_back(&mut self, reason: BlockReason, findings: Vec<Finding>) -> Result<()> {
        if self.job.base.branch() != Some(&self.target) {
            self.job.bound_for = Some(self.target.clone());
        }
        self.job.progress.apply(Transition::SentBack {
            reason,
            findings,
            rounds: self.rounds,
        })?;
        self.claim.save(&self.job)
    }
}

fn target_of(repo: &Repo, job: &Job, options: &LandOptions) -> Result<String> {
    let landed_in = job.landing.last().map(|landed| landed.branch.as_str());
    let Some(target) = options.into.as_deref().or(job.base.branch()).or(landed_in) else {
        refuse!(
            "job '{}' started from '{}', which is not a branch", job.id, job.base;
            "name a branch to land in: --into <branch>"
        );
    };
    let follows_remote = matches!(&job.base, Base::Remote { branch, .. } if branch == target);
    if !follows_remote && !repo.has_branch(target)? {
        refuse!("there is no branch '{target}' to land in"; "name one with --into <branch>");
    }
    if JobId::of_branch(target).is_some() {
        refuse!(
            "'{target}' is a job's branch, so no job can land in it";
            "to build one job on another, use --after"
        );
    }
    Ok(target.to_owned())
}

fn require_landable(job: &Job) -> Result<()> {
    let id = &job.id;
    if let Some(parent) = &job.attempt_of {
        refuse!(
            "job '{id}' is an attempt, which must be picked before it can land";
            "git agent pick {id} && git agent merge {}", parent.id
        );
    }
    if job.is_plan() {
        refuse!(
            "job '{id}' is a plan, which has no work to land";
            "'git agent approve {id}' creates its jobs"
        );
    }
    if job.is_undecided() {
        refuse!(
            "job '{id}' has attempts, and none has been chosen yet";
            "'git agent run {id}' goes on with them, and 'git agent pick {id}.<n>' chooses one"
        );
    }
    Ok(())
}

/// Whether a job may go on past one step of landing.
#[must_use]
pub enum Clearance {
    Allowed,
    /// The job goes no further, and this is its verdict.
    Stopped(LandingVerdict),
}
