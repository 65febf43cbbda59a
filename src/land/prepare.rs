//! Preparing a job for a merge or a push: committing what is left in its worktree, removing
//! withdrawn upstream commits from its branch, and checking that its flags are approved.

use std::collections::HashSet;
use std::path::Path;

use super::{Clearance, LandOptions, LandingCandidate};
use crate::cancel::Interrupted;
use crate::config;
use crate::error::{Result, refusal};
use crate::flags::{self, AssessmentDepth, Reassessed};
use crate::history::HistoryReader;
use crate::job::{ApprovalMethod, Flag, Job, JobId, LandingVerdict, Transition};
use crate::stage::{self, StageContext};
use crate::store::{Event, Project};

/// The jobs that may have unapproved flags. Another job must not land or push their commits.
pub struct FlaggedJobs(Vec<Job>);

impl FlaggedJobs {
    /// Finds the jobs that are held according to their last assessment.
    pub fn held(project: &Project) -> Result<Self> {
        let mut held = Vec::new();
        let mut jobs = project.store.all_finished()?.jobs;
        // Dropped jobs count, since dropping a job doesn't approve its flags. Finished attempts
        // don't, since their commits are assessed as part of the job that took them over.
        jobs.retain(|job| job.state().landed().is_none() && job.attempt_of.is_none());
        jobs.extend(project.store.all_live()?.jobs);
        for job in jobs {
            let has_flags = job
                .state()
                .assessment()
                .is_some_and(|assessment| !assessment.flags.is_empty());
            // If the job's settings can't be read, assume that it is held. That affects only the
            // jobs that contain its commits, whereas an error would stop every landing.
            let may_be_held = || {
                let settings = project.settings(&job.base).ok();
                settings.is_none_or(|settings| !flags::held_flags(&settings, &job).is_empty())
            };
            if has_flags && may_be_held() {
                held.push(job);
            }
        }
        Ok(Self(held))
    }

    /// Adds all of the job's direct and indirect dependencies, whatever their last assessment says.
    /// A push needs this because it doesn't wait for dependencies to land.
    pub fn with_dependencies_of(mut self, project: &Project, job: &Job) -> Result<Self> {
        let mut unvisited = job.after.clone();
        let mut seen = HashSet::new();
        while let Some(dependency) = unvisited.pop() {
            if seen.insert(dependency.clone())
                && let Some(other) = project.store.find_by_key(&dependency)?
            {
                unvisited.extend(other.after.iter().cloned());
                self.0.push(other);
            }
        }
        Ok(self)
    }

    /// Looks for an unapproved credential or change to CI, in the candidate or in a job whose
    /// commits it contains. Returns the id of the first job that has one, with those flags.
    pub fn flags_blocking_push(
        &self,
        project: &Project,
        candidate: &LandingCandidate,
    ) -> Result<Option<(JobId, Vec<Flag>)>> {
        let repo = &project.repo;
        let base = candidate.base().require_tip(repo)?;
        for job in std::iter::once(&candidate.job).chain(&self.0) {
            let Some(theirs) = job.last_commit(repo)? else {
                continue;
            };
            if repo.has_object(&theirs)?
                && let Some(shared) = repo.merge_base(&candidate.tip, &theirs)?
                && !HistoryReader::new(project).is_work_in(job, &shared, &base)?
                && !repo.contains(&base, &shared)?
            {
                let flags = flags::flags_blocking_push(project, job, &shared)?;
                if !flags.is_empty() {
                    return Ok(Some((job.id.clone(), flags)));
                }
            }
        }
        Ok(None)
    }

    /// Stops the candidate if it contains held commits of another job. The jobs `ahead` of it in
    /// the queue are skipped, because their flags have already been checked.
    pub fn check_inherited_holds(
        &self,
        project: &Project,
        candidate: &LandingCandidate,
        ahead: &[&JobId],
    ) -> Result<Clearance> {
        let mut others = self.0.clone();
        others.retain(|other| {
            other.family_key() != candidate.job.family_key() && !ahead.contains(&&other.id)
        });

        let base = candidate.base().require_tip(&project.repo)?;
        match flags::find_held_commits(project, &others, &candidate.tip, &base)? {
            Some((id, flags)) => Ok(Clearance::Stopped(LandingVerdict::Held(id, flags))),
            None => Ok(Clearance::Allowed),
        }
    }
}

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
            && let Some((_, finding)) = flags::find_forbidden_content(&context, &self.job, &own)?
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
            self.job.apply(Transition::Assessed(assessment));
        } else if let Reassessed::ChecksFailed(findings) =
            flags::reassess(&context, &mut self.job, depth)?
        {
            return Ok(Clearance::Stopped(LandingVerdict::Failed(findings)));
        }
        let held = self.held_flags(project, &self.job)?;
        if held.is_empty() {
            self.job.apply(Transition::Released);
        } else if options.force {
            stage::require_outside_stage(project)?;
            flags::approve(project, &mut self.job, ApprovalMethod::Force)?;
        } else {
            self.job.apply(Transition::Held {
                detail: Flag::summaries(&held),
            });
            project.store.save(&self.job)?;
            return Ok(Clearance::Stopped(LandingVerdict::Held(
                self.job.id.clone(),
                held,
            )));
        }
        project.store.save(&self.job)?;
        // Report the flags, with two exceptions. A run has already reported them. A plain revert
        // is expected to remove whatever tests the reverted job added.
        let is_plain_revert = self.job.reverts.is_some() && self.job.runs.is_empty();
        if self.rounds == 0
            && !is_plain_revert
            && let Some(assessment) = self.job.state().assessment()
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
