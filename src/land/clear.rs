//! Preparing a job for a merge or a push: committing what is left in its worktree, removing
//! withdrawn upstream commits from its branch, and checking that its flags are approved.

use std::collections::HashSet;
use std::path::Path;

use super::{Candidate, Options, Passage};
use crate::cancel::Interrupted;
use crate::config;
use crate::error::{Result, refusal};
use crate::flags::{self, Depth, Reassessed};
use crate::job::{Consent, Event, Flag, Job, JobId, Project, Transition, Verdict};
use crate::stage::{self, StageContext};
use crate::status::Surveyor;

/// The jobs that may have unapproved flags. Another job must not land or push their commits.
pub(super) struct Suspects(Vec<Job>);

impl Suspects {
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
                && let Some(other) = project.store.dependency(&dependency)?
            {
                unvisited.extend(other.after.iter().cloned());
                self.0.push(other);
            }
        }
        Ok(self)
    }

    /// Looks for an unapproved credential or change to CI, in the candidate or in a job whose
    /// commits it contains. Returns the id of the first job that has one, with those flags.
    pub fn unfit_to_publish(
        &self,
        project: &Project,
        candidate: &Candidate,
    ) -> Result<Option<(JobId, Vec<Flag>)>> {
        let repo = &project.repo;
        let base = candidate.base().require_tip(repo)?;
        for job in std::iter::once(&candidate.job).chain(&self.0) {
            let Some(theirs) = job.last_commit(repo)? else {
                continue;
            };
            if repo.has_object(&theirs)?
                && let Some(shared) = repo.merge_base(&candidate.tip, &theirs)?
                && !Surveyor::new(project).is_in(job, &shared, &base)?
                && !repo.contains(&base, &shared)?
            {
                let flags = flags::unfit_to_publish(project, job, &shared)?;
                if !flags.is_empty() {
                    return Ok(Some((job.id.clone(), flags)));
                }
            }
        }
        Ok(None)
    }

    /// Stops the candidate if it contains held commits of another job. The jobs `ahead` of it in
    /// the queue are skipped, because their flags have already been checked.
    pub fn carried_by(
        &self,
        project: &Project,
        candidate: &Candidate,
        ahead: &[&JobId],
    ) -> Result<Passage> {
        let mut others = self.0.clone();
        others.retain(|other| {
            other.family() != candidate.job.family() && !ahead.contains(&&other.id)
        });

        let base = candidate.base().require_tip(&project.repo)?;
        match flags::carried_hold(project, &others, &candidate.tip, &base)? {
            Some((id, flags)) => Ok(Passage::Barred(Verdict::Held(id, flags))),
            None => Ok(Passage::Open),
        }
    }
}

impl Candidate<'_> {
    /// Prepares the job to be merged or pushed, and decides whether it may go on. Any error is
    /// turned into a verdict.
    pub(super) fn clear(
        &mut self,
        project: &Project,
        options: &Options,
        suspects: &Suspects,
        ahead: &[&JobId],
    ) -> Passage {
        let cleared = match self.commit_leftovers(project, options.hooks) {
            Ok(()) => self.try_to_clear(project, options, suspects, ahead),
            Err(error) if error.is::<Interrupted>() => Err(error),
            Err(error) => return Passage::Barred(Verdict::Rejected(error)),
        };
        match cleared {
            Ok(passage) => passage,
            Err(error) if error.is::<Interrupted>() => Passage::Barred(Verdict::Interrupted),
            Err(error) => Passage::Barred(Verdict::Refused(error)),
        }
    }

    fn try_to_clear(
        &mut self,
        project: &Project,
        options: &Options,
        suspects: &Suspects,
        ahead: &[&JobId],
    ) -> Result<Passage> {
        if self.worktree.is_none() || self.is_in_target(project)? {
            return Ok(Passage::Open);
        }
        if let Passage::Barred(verdict) = self.realign(project)? {
            return Ok(Passage::Barred(verdict));
        }
        let context = StageContext::of_job(project, self.claim, &self.job)?;
        let own = Surveyor::new(project).own_change(&self.job, &self.tip)?;
        let file = Path::new(config::FILE);
        self.changes_settings = project.repo.object_at(&own.ground, file)?
            != project.repo.object_at(&self.tip, file)?;
        if !options.force
            && let Some((_, finding)) = flags::unfit(&context, &self.job, &own)?
        {
            return Ok(Passage::Barred(Verdict::Rejected(refusal!(
                "{}", finding.message;
                "'git agent run {}' hands it back to its agent", self.job.id
            ))));
        }

        let depth = if options.skip_checks {
            Depth::GitOnly
        } else {
            Depth::Checks
        };
        if options.force {
            let assessment = flags::flags_of(project, &context.settings, &self.job, &self.tip)?;
            self.job.apply(Transition::Assessed(assessment));
        } else if let Reassessed::ChecksFailed(findings) =
            flags::reassess(&context, &mut self.job, depth)?
        {
            return Ok(Passage::Barred(Verdict::Failed(findings)));
        }
        let held = self.held_flags(project, &self.job)?;
        if held.is_empty() {
            self.job.apply(Transition::Released);
        } else if options.force {
            stage::require_a_person(project)?;
            flags::approve(project, &mut self.job, Consent::Force)?;
        } else {
            self.job.apply(Transition::Held {
                detail: Flag::summaries(&held),
            });
            project.store.save(&self.job)?;
            return Ok(Passage::Barred(Verdict::Held(self.job.id.clone(), held)));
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
        suspects.carried_by(project, self, ahead)
    }

    fn is_in_target(&self, project: &Project) -> Result<bool> {
        let local = project.repo.branch_tip(&self.target)?;
        let start = self.starting_point(&project.repo, local.as_ref())?;
        Surveyor::new(project).is_in(&self.job, &self.tip, &start)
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
