//! Keeps one job from landing or pushing the commits of another job that is held for approval.

use super::{Clearance, LandingCandidate};
use crate::error::Result;
use crate::flags;
use crate::history::HistoryReader;
use crate::job::{DependencyOrder, Flag, Job, JobId, LandingVerdict};
use crate::store::Project;

/// The jobs that may have unapproved flags. Another job must not land or push their commits.
pub struct FlaggedJobs(Vec<Job>);

impl FlaggedJobs {
    /// Finds the jobs that are held according to their last assessment.
    pub fn held(project: &Project) -> Result<Self> {
        let mut held = Vec::new();
        let mut jobs = project.store.all_finished()?.jobs;
        // Dropped jobs count, since dropping a job doesn't approve its flags. Finished attempts
        // don't, since their commits are assessed as part of the job that took them over.
        jobs.retain(|job| job.landing.last().is_none() && job.attempt_of.is_none());
        jobs.extend(project.store.all_live()?.jobs);
        for job in jobs {
            let has_flags = job
                .evidence
                .assessment
                .as_ref()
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
        DependencyOrder::of(job.after.clone(), |key| -> Result<_> {
            let Some(dependency) = project.store.find_by_key(key)? else {
                return Ok(Vec::new());
            };
            let after = dependency.after.clone();
            self.0.push(dependency);
            Ok(after)
        })?;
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
