//! `merge --dry-run`: predicting each job's verdict by merging in memory. No ref or file changes.

use std::collections::HashMap;

use super::clear::Suspects;
use super::screen::{Screened, Target, Work};
use super::{Candidate, Options, Passage, in_order};
use crate::error::Result;
use crate::flags;
use crate::git::{Base, Merge, Oid};
use crate::job::{Event, JobId, Project, Transition, Verdict};
use crate::status;

/// The predicted result of landing one job.
pub struct Rehearsed {
    pub id: JobId,
    pub target: String,
    /// The base whose settings would apply to the landing.
    pub base: Base,
    /// Whether the job would land, leaving aside the checks, which aren't run.
    pub passage: Passage,
}

/// Predicts the result of landing each candidate, with dependencies first.
pub fn rehearse(
    project: &Project,
    candidates: Vec<Candidate>,
    options: &Options,
) -> Result<Vec<Rehearsed>> {
    let mut candidates = in_order(candidates);
    for candidate in &mut candidates {
        imagine_leftovers_committed(project, candidate)?;
    }
    let mut rehearsal = Rehearsal {
        project,
        options,
        heads: HashMap::new(),
        merged: Vec::new(),
        suspects: Suspects::held(project)?,
    };
    let mut plan = Vec::new();
    for candidate in &candidates {
        plan.push(Rehearsed {
            id: candidate.job.id.clone(),
            target: candidate.target.clone(),
            base: candidate.base(),
            passage: rehearsal.try_next(candidate)?,
        });
    }
    Ok(plan)
}

/// Points the candidate's tip at a temporary commit that includes its uncommitted changes.
fn imagine_leftovers_committed(project: &Project, candidate: &mut Candidate) -> Result<()> {
    let repo = &project.repo;
    if let Some(worktree) = &candidate.worktree
        && worktree.is_dirty(repo)?
    {
        let files = worktree.snapshot(repo)?.files;
        candidate.tip = repo.internal_commit(&files, &[&candidate.tip], "leftovers")?;
    }
    Ok(())
}

struct Rehearsal<'a> {
    project: &'a Project,
    options: &'a Options,
    /// The commit that each target branch would be at, after the merges so far.
    heads: HashMap<String, Oid>,
    merged: Vec<&'a Candidate<'a>>,
    suspects: Suspects,
}

impl<'a> Rehearsal<'a> {
    /// Predicts whether the job would be held, by its own flags or by another job's commits in it.
    fn hold(&self, candidate: &Candidate) -> Result<Passage> {
        let project = self.project;
        let mut job = candidate.job.clone();
        let assessment = flags::flags_of(
            project,
            &*project.settings(&job.base)?,
            &job,
            &candidate.tip,
        )?;
        project.emit(Event::Flagged(&job.id, &assessment.flags));
        job.apply(Transition::Assessed(assessment));
        let held = candidate.held_flags(project, &job)?;
        if !held.is_empty() && !self.options.force {
            return Ok(Passage::Barred(Verdict::Held(job.id, held)));
        }
        let ahead: Vec<_> = self.merged.iter().map(|other| &other.job.id).collect();
        self.suspects.carried_by(project, candidate, &ahead)
    }

    fn try_next(&mut self, candidate: &'a Candidate) -> Result<Passage> {
        let repo = &self.project.repo;
        let target = Target::of(self.project, candidate)?;
        let work = match target.screen(candidate, self.options)? {
            Screened::Settled(verdict) => return Ok(Passage::Barred(verdict)),
            Screened::Needs(work) => work,
        };
        if let Some(id) = candidate.missing_dependency(&target.surveyor, &self.merged)? {
            return Ok(Passage::Barred(Verdict::Waits(id)));
        }
        if work == Work::ArchiveOnly {
            return Ok(Passage::Open);
        }
        if let Passage::Barred(verdict) = self.hold(candidate)? {
            return Ok(Passage::Barred(verdict));
        }
        let own = target.surveyor.own_change(&candidate.job, &candidate.tip)?;
        let tip = &own.linked_tip(repo)?;
        let head = self
            .heads
            .entry(candidate.target.clone())
            .or_insert(target.start);
        let mut foundations = target.surveyor.foundations(&candidate.job, tip, head)?;
        if !own.withdrawn.is_empty() {
            foundations.push(own.ground);
        }
        match repo.merge(&status::bridge(repo, head, tip, &foundations)?, tip)? {
            Merge::Conflict { paths, .. } => Ok(Passage::Barred(Verdict::Conflict(paths))),
            Merge::Clean { tree } => {
                *head = repo.internal_commit(&tree, &[head, tip], "rehearsal")?;
                self.merged.push(candidate);
                Ok(Passage::Open)
            }
        }
    }
}
