//! Screening a candidate before anything is merged: has it already landed, or must it be refused?

use std::path::PathBuf;

use super::checkout::Checkout;
use super::{LandOptions, LandingCandidate};
use crate::error::{Report, Result, refusal};
use crate::git::{Base, Oid, Repo};
use crate::history::HistoryReader;
use crate::job::LandingVerdict;
use crate::store::Project;

/// A snapshot of the branch that jobs land in.
pub(super) struct TargetBranch<'a> {
    pub reader: HistoryReader<'a>,
    /// The tip of the local branch, or `None` if that branch doesn't exist yet.
    pub tip: Option<Oid>,
    /// The commit that the landing builds on.
    pub start: Oid,
    /// The worktree that has the branch checked out, if any.
    checkout: Option<Checkout<'a>>,
}

/// What has to be done to land a candidate.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum LandingWork {
    Merge,
    /// The job has already landed, and only its OpenSpec change is left to archive.
    ArchiveOnly,
}

/// The result of screening: the work that a candidate needs, or its final verdict.
pub(super) enum Screened {
    Needs(LandingWork),
    Settled(LandingVerdict),
}

impl<'a> TargetBranch<'a> {
    pub fn of(project: &'a Project, candidate: &LandingCandidate) -> Result<Self> {
        let repo = &project.repo;
        let tip = repo.branch_tip(&candidate.target)?;
        Ok(Self {
            reader: HistoryReader::new(project),
            start: candidate.starting_point(repo, tip.as_ref())?,
            tip,
            checkout: Checkout::of(repo, &candidate.target)?,
        })
    }

    pub fn screen(&self, candidate: &LandingCandidate, options: &LandOptions) -> Result<Screened> {
        let repo = &self.reader.project.repo;
        let job = &candidate.job;
        if job.is_finished() || self.reader.is_work_in(job, &candidate.tip, &self.start)? {
            if candidate.archives_change && job.openspec_change().is_in(repo, &self.start)? {
                return Ok(Screened::Needs(LandingWork::ArchiveOnly));
            }
            return Ok(Screened::Settled(LandingVerdict::AlreadyLanded));
        }
        if candidate.is_called_off(&self.reader.project.store)? {
            return Ok(Screened::Settled(LandingVerdict::FollowUpOpen));
        }
        match self.reason_to_refuse(candidate, options)? {
            Some(why) => Ok(Screened::Settled(LandingVerdict::Refused(why))),
            None => Ok(Screened::Needs(LandingWork::Merge)),
        }
    }

    /// Returns the reason to refuse the candidate, if there is one.
    fn reason_to_refuse(
        &self,
        candidate: &LandingCandidate,
        options: &LandOptions,
    ) -> Result<Option<Report>> {
        let LandingCandidate {
            job, target, tip, ..
        } = candidate;
        let comparison = self.reader.compare_with(job, tip, &self.start)?;
        if comparison.fork.is_none() {
            return Ok(Some(refusal!(
                "it has no history in common with '{target}'"
            )));
        }
        if comparison.paths.is_empty() {
            return Ok(Some(refusal!(
                "it has no changes to land";
                "'git agent drop {}' discards it", job.id
            )));
        }
        if options.squash && self.lacks_upstream_of(&self.reader.project.repo, candidate)? {
            return Ok(Some(refusal!(
                "a squash would take in commits of '{}' that '{target}' lacks", job.base;
                "bring '{target}' up to date first"
            )));
        }
        let Some(checkout) = &self.checkout else {
            return Ok(None);
        };
        let paths: Vec<_> = comparison.paths.iter().map(PathBuf::from).collect();
        Ok(checkout
            .require_no_overwrite(std::slice::from_ref(job), &paths)
            .err())
    }

    /// Returns whether the job contains commits of its remote base that the target branch lacks.
    fn lacks_upstream_of(&self, repo: &Repo, candidate: &LandingCandidate) -> Result<bool> {
        let base @ Base::Remote { .. } = candidate.base() else {
            return Ok(false);
        };
        match repo.merge_base(&candidate.tip, &base.require_tip(repo)?)? {
            Some(shared) => Ok(!repo.contains(&self.start, &shared)?),
            None => Ok(false),
        }
    }
}
