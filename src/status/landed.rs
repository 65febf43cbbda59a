//! Whether a job has landed, by whatever means: a merge, a rebase, a squash, a pull request.

use std::path::PathBuf;

use super::Surveyor;
use crate::error::Result;
use crate::git::{self, Oid, Repo, git};
use crate::job::Job;

/// How many of the base's commits to the job's files are looked at, oldest first.
const SEARCH_LIMIT: usize = 20;

impl Surveyor<'_> {
    /// Whether `tip` is work of the job's own, and all of it is in the base.
    pub fn has_landed(&self, job: &Job, tip: &Oid) -> Result<bool> {
        let repo = &self.project.repo;
        if job.landed.as_ref().is_some_and(|landed| landed.holds(repo, Some(tip))) {
            return Ok(true);
        }
        if *tip == job.start {
            return Ok(false);
        }
        let mut bases: Vec<_> =
            job.base.tip(repo).into_iter().chain(job.base.branch().and_then(|it| repo.branch_tip(it))).collect();
        bases.dedup();
        for base in bases {
            let facts = self.facts_against(job, tip, &base)?;
            if facts.absorbed || (facts.ahead == 0 && has_own_work(repo, job, tip)?) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// A branch that the base contains has either landed, or only ever followed the base.
fn has_own_work(repo: &Repo, job: &Job, tip: &Oid) -> Result<bool> {
    if job.tip.as_ref().is_some_and(|seen| *seen != job.start && repo.contains(tip, seen).unwrap_or(false)) {
        return Ok(true);
    }
    let reflog = git!(repo, "log", "--walk-reflogs", "--format=%H %gs", git::heads(&job.id.branch()), "--").text()?;
    let mut was_reset = false;
    for (commit, action) in reflog.lines().filter_map(|line| line.split_once(' ')) {
        let made =
            ["commit:", "commit (amend):", "cherry-pick:", "revert:", "am:"].iter().any(|it| action.starts_with(it));
        if let Some(commit) = Oid::parse(commit).filter(|commit| made && *commit != job.start) {
            return Ok(!was_reset || repo.contains(tip, &commit)?);
        }
        was_reset |= action.starts_with("reset:") || action.starts_with("branch: Reset");
    }
    Ok(false)
}

/// Whether the base had all of the job's changes at some commit, and has changed them since.
pub(super) fn was_absorbed(repo: &Repo, tip: &Oid, fork: &Oid, base: &Oid, paths: &[PathBuf]) -> Result<bool> {
    let list =
        git!(repo, "rev-list", "--reverse", "--no-commit-header", "--format=%H %T", format!("{fork}..{base}"), "--");
    let list = list.env("GIT_LITERAL_PATHSPECS", "1").args(paths.iter().take(100)).text()?;
    let parse = |line: &str| line.split_once(' ').and_then(|(commit, tree)| Oid::parse(commit).zip(Oid::parse(tree)));
    let commits: Vec<_> = list.lines().filter_map(parse).take(SEARCH_LIMIT).collect();
    let merges = repo.merges(&commits.iter().map(|(commit, _)| (commit, tip)).collect::<Vec<_>>())?;
    Ok(merges.iter().zip(&commits).any(|(merge, (_, tree))| merge.conflicts.is_none() && merge.tree == *tree))
}
