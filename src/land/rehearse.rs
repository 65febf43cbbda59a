//! `merge --dry-run`: predicting each job's verdict by merging in memory. No ref or file changes.

use std::collections::HashMap;

use super::flagged_jobs::FlaggedJobs;
use super::screen::{LandingWork, Screened, TargetBranch};
use super::{Clearance, LandOptions, LandingCandidate, dependencies_first};
use crate::error::Result;
use crate::git::{Base, MergeResult, Oid};
use crate::job::{JobId, LandingVerdict};
use crate::store::{Event, Project};
use crate::{flags, history};

/// The predicted result of landing one job.
pub struct DryRunResult {
    pub id: JobId,
    pub target: String,
    /// The base whose settings would apply to the landing.
    pub base: Base,
    /// Whether the job would land, leaving aside the checks, which aren't run.
    pub clearance: Clearance,
}

/// Predicts the result of landing each candidate, with dependencies first.
pub fn dry_run(
    project: &Project,
    candidates: Vec<LandingCandidate>,
    options: &LandOptions,
) -> Result<Vec<DryRunResult>> {
    let mut candidates = dependencies_first(candidates);
    for candidate in &mut candidates {
        include_uncommitted(project, candidate)?;
    }
    let mut rehearsal = DryRun {
        project,
        options,
        heads: HashMap::new(),
        merged: Vec::new(),
        flagged_jobs: FlaggedJobs::held(project)?,
    };
    let mut plan = Vec::new();
    for candidate in &candidates {
        plan.push(DryRunResult {
            id: candidate.job.id.clone(),
            target: candidate.target.clone(),
            base: candidate.base(),
            clearance: rehearsal.try_next(candidate)?,
        });
    }
    Ok(plan)
}

/// Points the candidate's tip at a temporary commit that includes its uncommitted changes.
fn include_uncommitted(project: &Project, candidate: &mut LandingCandidate) -> Result<()> {
    let repo = &project.repo;
    if let Some(worktree) = &candidate.worktree
        && worktree.is_dirty(repo)?
    {
        let files = worktree.snapshot(repo)?.files;
        candidate.tip = repo.internal_commit(&files, &[&candidate.tip], "leftovers")?;
    }
    Ok(())
}

struct DryRun<'a> {
    project: &'a Project,
    options: &'a LandOptions,
    /// The commit that each target branch would be at, after the merges so far.
    heads: HashMap<String, Oid>,
    merged: Vec<&'a LandingCandidate<'a>>,
    flagged_jobs: FlaggedJobs,
}

impl<'a> DryRun<'a> {
    /// Predicts whether the job would be held, by its own flags or by another job's commits in it.
    fn check_holds(&self, candidate: &LandingCandidate) -> Result<Clearance> {
        let project = self.project;
        let mut job = candidate.job.clone();
        let assessment = flags::flags_of(
            project,
            &*project.settings(&job.base)?,
            &job,
            &candidate.tip,
        )?;
        project.emit(Event::Flagged(&job.id, &assessment.flags));
        job.evidence.assessment = Some(assessment);
        let held = candidate.held_flags(project, &job)?;
        if !held.is_empty() && !self.options.force {
            return Ok(Clearance::Stopped(LandingVerdict::Held(job.id, held)));
        }
        let ahead: Vec<_> = self.merged.iter().map(|other| &other.job.id).collect();
        self.flagged_jobs
            .check_inherited_holds(project, candidate, &ahead)
    }

    fn try_next(&mut self, candidate: &'a LandingCandidate) -> Result<Clearance> {
        let repo = &self.project.repo;
        let target = TargetBranch::of(self.project, candidate)?;
        let work = match target.screen(candidate, self.options)? {
            Screened::Settled(verdict) => return Ok(Clearance::Stopped(verdict)),
            Screened::Needs(work) => work,
        };
        if let Some(id) = candidate.missing_dependency(&target.reader, &self.merged)? {
            return Ok(Clearance::Stopped(LandingVerdict::WaitsForDependency(id)));
        }
        if work == LandingWork::ArchiveOnly {
            return Ok(Clearance::Allowed);
        }
        if let Clearance::Stopped(verdict) = self.check_holds(candidate)? {
            return Ok(Clearance::Stopped(verdict));
        }
        let own = target.reader.own_change(&candidate.job, &candidate.tip)?;
        let tip = &own.linked_tip(repo)?;
        let head = self
            .heads
            .entry(candidate.target.clone())
            .or_insert(target.start);
        let mut foundations = target
            .reader
            .landed_upstream_commits(&candidate.job, tip, head)?;
        if !own.withdrawn.is_empty() {
            foundations.push(own.upstream);
        }
        match repo.merge(
            &history::link_squashed_upstreams(repo, head, tip, &foundations)?,
            tip,
        )? {
            MergeResult::Conflict { paths, .. } => {
                Ok(Clearance::Stopped(LandingVerdict::Conflict(paths)))
            }
            MergeResult::Clean { tree } => {
                *head = repo.internal_commit(&tree, &[head, tip], "rehearsal")?;
                self.merged.push(candidate);
                Ok(Clearance::Allowed)
            }
        }
    }
}
