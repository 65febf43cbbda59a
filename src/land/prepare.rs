//! Prepares a job for a merge or a push: commits what is left, realigns its branch and computes its
//! flags.

use std::path::Path;

use super::flagged_jobs::FlaggedJobs;
use super::{Clearance, LandOptions, LandingCandidate};
use crate::cancel::Interrupted;
use crate::error::{Result, refusal};
use crate::flags::{self, AssessmentDepth, Reassessed};
use crate::history::HistoryReader;
use crate::job::{ApprovalMethod, Flag, JobId, LandingVerdict, Transition};
use crate::stage::{self, StageContext};
use crate::store::{Event, Project};
use crate::{config, worktree};

impl LandingCandidate<'_> {
    /// Prepares the job to be merged or pushed, and decides whether it may go on. Any error is
    /// turned into a verdict.
    pub fn prepare(
        &mut self,
        project: &Project,
        options: &LandOptions,
        flagged_jobs: &FlaggedJobs,
        ahead: &[&JobId],
    ) -> Clearance {
        let committed = if options.dry_run {
            self.include_uncommitted(&project.repo)
        } else {
            self.commit_uncommitted(project, options.hooks)
        };
        let cleared = match committed {
            Ok(()) => self.try_to_prepare(project, options, flagged_jobs, ahead),
            Err(error) if error.is::<Interrupted>() => Err(error),
            Err(error) => return Clearance::Stopped(LandingVerdict::Rejected(error)),
        };
        match cleared {
            Ok(clearance) => clearance,
            Err(error) if error.is::<Interrupted>() => {
                Clearance::Stopped(LandingVerdict::Interrupted)
            }
            Err(error) => Clearance::Stopped(LandingVerdict::Refused(error)),
        }
    }

    fn try_to_prepare(
        &mut self,
        project: &Project,
        options: &LandOptions,
        flagged_jobs: &FlaggedJobs,
        ahead: &[&JobId],
    ) -> Result<Clearance> {
        if self.worktree.is_none() || self.is_in_target(project)? {
            return Ok(Clearance::Allowed);
        }
        if !options.dry_run
            && let Clearance::Stopped(verdict) = self.realign(project)?
        {
            return Ok(Clearance::Stopped(verdict));
        }
        let context = StageContext::of_job(project, self.claim, &self.job)?;
        let own = HistoryReader::new(project).own_change(&self.job, &self.tip)?;
        let file = Path::new(config::FILE);
        self.changes_settings = project.repo.object_at(&own.upstream, file)?
            != project.repo.object_at(&self.tip, file)?;
        if !options.force
            && let Some((_, finding)) = worktree::forbidden_in_commits(&context, &self.job, &own)?
        {
            return Ok(Clearance::Stopped(LandingVerdict::Rejected(refusal!(
                "{}", finding.message;
                "'git agent run {}' hands it back to its agent", self.job.id
            ))));
        }

        let depth = if options.skip_checks {
            AssessmentDepth::GitOnly
        } else {
            AssessmentDepth::Checks
        };
        if options.force || options.dry_run {
            let assessment = flags::flags_of(project, &context.settings, &self.job, &self.tip)?;
            self.job.evidence.assessment = Some(assessment);
        } else if let Reassessed::ChecksFailed(findings) =
            flags::reassess(&context, &mut self.job, depth)?
        {
            return Ok(Clearance::Stopped(LandingVerdict::Failed(findings)));
        }
        let held = self.held_flags(project)?;
        if !options.dry_run {
            self.save_hold(project, &held, options)?;
        }
        let is_held = !held.is_empty() && !options.force;
        // A run has already reported the flags, and so does the verdict on a held job. A plain revert
        // is expected to remove whatever tests the reverted job added.
        let is_plain_revert = self.job.reverts.is_some() && self.job.runs.is_empty();
        if self.rounds == 0 && !is_plain_revert && (options.dry_run || !is_held) {
            project.emit(Event::Flagged(&self.job.id, self.job.evidence.flags()));
        }
        if is_held {
            return Ok(Clearance::Stopped(LandingVerdict::Held(
                self.job.id.clone(),
                held,
            )));
        }
        flagged_jobs.check_inherited_holds(project, self, ahead)
    }

    /// Saves the job as held or released, according to `held`. With `--force`, the flags are approved.
    fn save_hold(&mut self, project: &Project, held: &[Flag], options: &LandOptions) -> Result<()> {
        let progress = &mut self.job.progress;
        if held.is_empty() {
            if progress.is_held() {
                progress.apply(Transition::Released)?;
            }
        } else if options.force {
            stage::require_user(project)?;
            flags::approve(project, self.claim, &mut self.job, ApprovalMethod::Force)?;
        } else if progress.is_ready() {
            let detail = Flag::summaries(held);
            progress.apply(Transition::Held { detail })?;
        }
        self.claim.save(&self.job)
    }

    fn is_in_target(&self, project: &Project) -> Result<bool> {
        let local = project.repo.branch_tip(&self.target)?;
        let start = self.starting_point(&project.repo, local.as_ref())?;
        HistoryReader::new(project).is_work_in(&self.job, &self.tip, &start)
    }

    /// Returns the flags that hold the job, under the settings of either its base or the branch
    /// that it lands in.
    fn held_flags(&self, project: &Project) -> Result<Vec<Flag>> {
        let mut held = flags::held_flags(&*project.settings(&self.job.base)?, &self.job);
        held.extend(flags::held_flags(
            &*project.settings(&self.base())?,
            &self.job,
        ));
        held.sort_by_key(|flag| flag.name);
        held.dedup();
        Ok(held)
    }
}
