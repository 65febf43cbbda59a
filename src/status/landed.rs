//! Whether a job has landed, by whatever means: a merge, a rebase, a squash, a pull request.

use std::path::PathBuf;

use super::Surveyor;
use crate::error::Result;
use crate::git::{self, Oid, Repo, git};
use crate::job::Job;

/// How many of the base's commits to the job's files are looked at, oldest first.
const SEARCH_LIMIT: usize = 20;

impl Surveyor<'_> {
    /// Whether `tip` is work of the job's own, and `commit` has all of it.
    pub fn is_in(&self, job: &Job, tip: &Oid, commit: &Oid) -> Result<bool> {
        let repo = &self.project.repo;
        if job
            .landed
            .as_ref()
            .is_some_and(|landed| landed.tip == *tip && landed.is_in(repo, commit))
        {
            return Ok(true);
        }
        if *tip == job.start {
            return Ok(false);
        }
        let facts = self.facts_against(job, tip, commit)?;
        Ok(facts.absorbed || (facts.ahead == 0 && has_own_work(repo, job, tip)?))
    }

    /// Whether it is in the job's base, that base's local branch, or where `--into` put it.
    pub fn has_landed(&self, job: &Job, tip: &Oid) -> Result<bool> {
        let repo = &self.project.repo;
        let mut places: Vec<_> = job.base.tip(repo).ok().flatten().into_iter().collect();
        places.extend(
            job.base
                .branch()
                .and_then(|branch| repo.branch_tip(branch).ok().flatten()),
        );
        places.dedup();
        let found = places
            .iter()
            .map(|commit| self.is_in(job, tip, commit))
            .find(|it| !matches!(it, Ok(false)));
        Ok(job
            .landed
            .as_ref()
            .is_some_and(|landed| landed.holds(repo, Some(tip)))
            || found.transpose()?.is_some())
    }

    /// The same for a job at its last commit, finished or not.
    pub fn job_has_landed(&self, job: &Job) -> bool {
        job.last_commit(&self.project.repo)
            .is_some_and(|tip| self.has_landed(job, &tip).unwrap_or(false))
    }

    /// The commits that the job may build on and whose changes `onto` has, perhaps by a squash:
    /// its dependencies, theirs in turn, and its own work that landed before.
    pub fn foundations(&self, job: &Job, onto: &Oid) -> Vec<Oid> {
        let repo = &self.project.repo;
        let landed_before = |job: &Job| {
            Some(
                job.landed
                    .as_ref()
                    .filter(|it| it.is_in(repo, onto))?
                    .tip
                    .clone(),
            )
        };
        let mut found: Vec<_> = landed_before(job).into_iter().collect();
        let (mut unseen, mut seen) = (job.after.clone(), Vec::new());
        while let Some(next) = unseen.pop() {
            let Some(mut dependency) = self
                .project
                .store
                .dependency(&next)
                .filter(|_| !seen.contains(&next))
            else {
                continue;
            };
            seen.push(next);
            // Each is looked at alone, or the work would double with every link of a chain.
            unseen.append(&mut dependency.after);
            let whole = dependency
                .last_commit(repo)
                .filter(|tip| self.is_in(&dependency, tip, onto).unwrap_or(false));
            found.extend(whole.or_else(|| landed_before(&dependency)));
        }
        found
    }
}

/// A branch that the base contains has either landed, or only ever followed the base.
fn has_own_work(repo: &Repo, job: &Job, tip: &Oid) -> Result<bool> {
    if job
        .tip
        .as_ref()
        .is_some_and(|seen| *seen != job.start && repo.contains(tip, seen).unwrap_or(false))
    {
        return Ok(true);
    }
    // A finished job's branch is gone, and another of that name is not its own.
    if job.end.is_some() {
        return Ok(true);
    }
    let reflog = git!(
        repo,
        "log",
        "--walk-reflogs",
        "--format=%H %gs",
        git::heads(&job.id.branch()),
        "--"
    )
    .text()?;
    let mut was_reset = false;
    for (commit, action) in reflog.lines().filter_map(|line| line.split_once(' ')) {
        let made = [
            "commit:",
            "commit (amend):",
            "cherry-pick:",
            "revert:",
            "am:",
        ]
        .iter()
        .any(|it| action.starts_with(it));
        if let Some(commit) = Oid::parse(commit).filter(|commit| made && *commit != job.start) {
            return Ok(!was_reset || repo.contains(tip, &commit)?);
        }
        was_reset |= action.starts_with("reset:") || action.starts_with("branch: Reset");
    }
    Ok(false)
}

/// Whether the base had all of the job's changes at some commit, and has changed them since.
pub(super) fn was_absorbed(
    repo: &Repo,
    tip: &Oid,
    fork: &Oid,
    base: &Oid,
    paths: &[PathBuf],
) -> Result<bool> {
    let list = git!(
        repo,
        "rev-list",
        "--reverse",
        "--no-commit-header",
        "--format=%H %T",
        format!("{fork}..{base}"),
        "--"
    );
    let list = list
        .env("GIT_LITERAL_PATHSPECS", "1")
        .args(paths.iter().take(100))
        .text()?;
    let parse = |line: &str| {
        line.split_once(' ')
            .and_then(|(commit, tree)| Oid::parse(commit).zip(Oid::parse(tree)))
    };
    let commits: Vec<_> = list.lines().filter_map(parse).take(SEARCH_LIMIT).collect();
    let merges = repo.merges(
        &commits
            .iter()
            .map(|(commit, _)| (commit, tip))
            .collect::<Vec<_>>(),
    )?;
    Ok(merges
        .iter()
        .zip(&commits)
        .any(|(merge, (_, tree))| merge.is_clean_and_gives(tree)))
}
