//! Prepares a job for a merge or a push: commits what is left, realigns its branch and computes its
//! flags.

use std::path::Path;

use super::flagged_jobs::FlaggedJobs;
use super::{Clearance, LandOptions, LandingCandidate};
use crate::cancel::Interrupted;
use crate::{config, worktree};
use crate::error::{Result, refusal};
use crate::flags::{self, AssessmentDepth, Reassessed};
use crate::history::HistoryReader;
use crate::job::{ApprovalMethod, Flag, Job, JobId, LandingVerdict, Transition};
use crate::stage::{self, StageContext};
use crate::store::{Event, Project};


impl LandingCandidate<'_> {
    /// Prepares the job to be merged or pushed, and decides whether it may go on. Any error is
    /// turned into a verdict.
    pub fn prepare(
        &mut self,
        project: &Project,
        options: &LandOptions,
        suspects: &FlaggedJobs,
        ahead: &[&JobId],
    ) -> Clearance {
        let cleared = match self.commit_uncommitted(project, options.hooks) {
            Ok(()) => self.try_to_prepare(project, options, suspects, ahead),
            Err(error) if error.is::<Interrupted>() => Err(error),
            Err(error) => return Clearance::Stopped(LandingVerdict::Rejected(error)),
        };
        match cleared {
            Ok(passage) => passage,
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
        suspects: &FlaggedJobs,
        ahead: &[&JobId],
    ) -> Result<Clearance> {
        if self.worktree.is_none() || self.is_in_target(project)? {
            return Ok(Clearance::Allowed);
        }
        if let Clearance::Stopped(verdict) = self.realign(project)? {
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
        if options.force {
            let assessment = flags::flags_of(project, &context.settings, &self.job, &self.tip)?;
            self.job.evidence.assessment = Some(assessment);
        } else if let Reassessed::ChecksFailed(findings) =
            flags::reassess(&context, &mut self.job, depth)?
        {
            return Ok(Clearance::Stopped(LandingVerdict::Failed(findings)));
        }
        let held = self.held_flags(project, &self.job)?;
        if held.is_empty() {
            if self.job.progress.is_held() {
                self.job.progress.apply(Transition::Released)?;
            }
        } else if options.force {
            stage::require_user(project)?;
            flags::approve(project, self.claim, &mut self.job, ApprovalMethod::Force)?;
        } else {
            if self.job.progress.is_ready() {
                let detail = Flag::summaries(&held);
                self.job.progress.apply(Transition::Held { detail })?;
            }
            self.claim.save(&self.job)?;
            return Ok(Clearance::Stopped(LandingVerdict::Held(
                self.job.id.clone(),
                held,
            )));
        }
        self.claim.save(&self.job)?;
        // Report the flags, with two exceptions. A run has already reported them. A plain revert
        // is expected to remove whatever tests the reverted job added.
        let is_plain_revert = self.job.reverts.is_some() && self.job.runs.is_empty();
        if self.rounds == 0
            && !is_plain_revert
            && let Some(assessment) = self.job.evidence.assessment.as_ref()
        {
            project.emit(Event::Flagged(&self.job.id, &assessment.flags));
        }
        suspects.check_inherited_holds(project, self, ahead)
    }

    fn is_in_target(&self, project: &Project) -> Result<bool> {
        let local = project.repo.branch_tip(&self.target)?;
        let start = self.starting_point(&project.repo, local.as_ref())?;
        HistoryReader::new(project).is_work_in(&self.job, &self.tip, &start)
    }

    /// Returns the flags of `assessed` that hold it, under the settings of either the job's base or
    /// the branch that it lands in.
    pub(super) fn held_flags(&self, project: &Project, assessed: &Job) -> Result<Vec<Flag>> {
        let mut held = flags::held_flags(&*project.settings(&self.job.base)?, assessed);
        held.extend(flags::held_flags(
            &*project.settings(&self.base())?,
            assessed,
        ));
        held.sort_by_key(|flag| flag.name);
        held.dedup();
        Ok(held)
    }
}
