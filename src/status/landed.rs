//! Whether a job has landed, by whatever means: a merge, a rebase, a squash, a pull request.

use std::path::PathBuf;

use super::Surveyor;
use crate::error::Result;
use crate::git::{self, Oid, Repo, git};
use crate::job::{Dependency, Job, Landed, Transition};
use crate::process::lock;

/// How many of the base's commits to the job's files are looked at, oldest first.
const SEARCH_LIMIT: usize = 20;
/// How many of the job's files those commits are found by.
const PATH_LIMIT: usize = 100;

/// The reflog entries that tell of a new commit.
const COMMIT_ACTIONS: [&str; 5] = [
    "commit:",
    "commit (amend):",
    "cherry-pick:",
    "revert:",
    "am:",
];

/// Whether the record says that `tip` landed, and nobody has reset the branch to before that.
pub(super) fn is_recorded(repo: &Repo, job: &Job, tip: &Oid) -> Result<bool> {
    let Some(landed) = job.state().landed() else {
        return Ok(false);
    };
    if landed.tip != *tip {
        return Ok(false);
    }
    match repo.branch_tip(&landed.branch)? {
        Some(now) => repo.contains(&now, &landed.commit),
        None => Ok(true),
    }
}

/// Records that `tip` was found in the base, if nothing records that yet.
pub fn note_landed(repo: &Repo, job: &mut Job, tip: &Oid) -> Result<()> {
    if job
        .state()
        .landed()
        .is_some_and(|landed| landed.tip == *tip)
    {
        return Ok(());
    }
    if let Some(commit) = job.base.tip(repo)? {
        job.apply(Transition::Landed(Landed {
            tip: tip.clone(),
            fork: job.start.clone(),
            branch: job.base.to_string(),
            onto: None,
            commit,
        }));
    }
    Ok(())
}

impl Surveyor<'_> {
    /// Whether `tip` is work of the job's own, and `commit` has all of it.
    pub fn is_in(&self, job: &Job, tip: &Oid, commit: &Oid) -> Result<bool> {
        let repo = &self.project.repo;
        if self.landed_tip_in(job, commit)? == Some(tip) {
            return Ok(true);
        }
        if *tip == job.start || !repo.has_object(tip)? {
            return Ok(false);
        }
        match repo.merge_base(tip, commit)? {
            Some(fork) if fork == *tip => self.has_own_work(job, tip),
            Some(fork) if fork == *commit => Ok(false),
            _ => Ok(self.facts_against(job, tip, commit)?.absorbed),
        }
    }

    /// Whether `tip` is in the job's base, that base's local branch, or where `--into` put it.
    pub fn has_landed(&self, job: &Job, tip: &Oid) -> Result<bool> {
        let repo = &self.project.repo;
        if is_recorded(repo, job, tip)? {
            return Ok(true);
        }
        let mut places = Vec::from_iter(job.base.tip(repo)?);
        if let Some(local) = job.base.branch() {
            places.extend(repo.branch_tip(local)?);
        }
        places.dedup();
        for commit in &places {
            if self.is_in(job, tip, commit)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The same for a job at its last commit, finished or not.
    pub fn job_has_landed(&self, job: &Job) -> Result<bool> {
        // In the middle of a cleanup, the branch is gone and the record doesn't say so yet.
        let recorded = job.state().landed().map(|landed| landed.tip.clone());
        match job.last_commit(&self.project.repo)?.or(recorded) {
            Some(tip) => self.has_landed(job, &tip),
            None => Ok(false),
        }
    }

    /// The commits that `tip` may build on and whose changes `onto` has by a squash: the job's
    /// dependencies, theirs in turn, and its own work that landed before.
    pub fn foundations(&self, job: &Job, tip: &Oid, onto: &Oid) -> Result<Vec<Oid>> {
        if job.after.is_empty() && job.state().landed().is_none() && job.pushed.is_none() {
            return Ok(Vec::new());
        }
        // Where one has the other, nothing can be taken for a conflict.
        let fork = self.project.repo.merge_base(tip, onto)?;
        if fork.is_some_and(|fork| fork == *tip || fork == *onto) {
            return Ok(Vec::new());
        }
        let mut found = self.landed_parts(job, onto)?;
        found.extend(self.pushed_part_in(job, tip, onto)?);
        Ok(found)
    }

    /// The job's commit that was pushed before `tip`, if its pull request has landed in `commit`.
    pub(super) fn pushed_part_in(&self, job: &Job, tip: &Oid, commit: &Oid) -> Result<Option<Oid>> {
        let Some(pushed) = job.pushed.as_ref().filter(|pushed| pushed.tip != *tip) else {
            return Ok(None);
        };
        // What the job has taken since, this very landing among it, is no part of that commit.
        let mut as_pushed = job.clone();
        as_pushed.taken.clear();
        Ok(self
            .is_in(&as_pushed, &pushed.tip, commit)?
            .then(|| pushed.tip.clone()))
    }

    /// A branch that the base contains has landed, or was reset, or only ever followed the base.
    fn has_own_work(&self, job: &Job, tip: &Oid) -> Result<bool> {
        let repo = &self.project.repo;
        // A finished job's branch is gone, and another of that name is not its own.
        if job.is_finished() {
            return Ok(true);
        }
        let Some(last) = own_commits(repo, job)?.into_iter().next() else {
            return Ok(false);
        };
        if repo.contains(tip, &last)? {
            return Ok(true);
        }
        // A rebase leaves out the commits whose changes the base has already.
        Ok(repo.has_object(&last)?
            && !repo.contains(&last, tip)?
            && self.facts_against(job, &last, tip)?.absorbed)
    }

    /// For a commit that is known to have the job's `tip`, though no record says so yet.
    pub fn assume_in(&self, job: &Job, tip: &Oid, commit: &Oid) {
        let key = (job.as_dependency(), commit.clone());
        lock(&self.landed_work).insert(key, vec![tip.clone()]);
    }

    fn landed_parts(&self, job: &Job, onto: &Oid) -> Result<Vec<Oid>> {
        let mut found = Vec::from_iter(self.landed_tip_in(job, onto)?.cloned());
        for dependency in &job.after {
            found.extend(self.landed_work_of(dependency, onto)?);
        }
        found.sort();
        found.dedup();
        Ok(found)
    }

    /// A dependency that has landed whole stands for all that it came after, which ends the search.
    fn landed_work_of(&self, dependency: &Dependency, onto: &Oid) -> Result<Vec<Oid>> {
        let key = (dependency.clone(), onto.clone());
        if let Some(known) = lock(&self.landed_work).get(&key) {
            return Ok(known.clone());
        }
        let Some(job) = self.project.store.dependency(dependency)? else {
            return Ok(Vec::new());
        };
        let work = match job.last_commit(&self.project.repo)? {
            Some(tip) if self.is_in(&job, &tip, onto)? => vec![tip],
            _ => self.landed_parts(&job, onto)?,
        };
        lock(&self.landed_work).insert(key, work.clone());
        Ok(work)
    }

    /// The job's commit that last landed, if `commit` has that landing.
    fn landed_tip_in<'j>(&self, job: &'j Job, commit: &Oid) -> Result<Option<&'j Oid>> {
        match job.state().landed() {
            Some(landed) if self.project.repo.contains(commit, &landed.commit)? => {
                Ok(Some(&landed.tip))
            }
            _ => Ok(None),
        }
    }
}

/// The commits that the job's branch has been at by work of its own, latest first.
pub(super) fn own_commits(repo: &Repo, job: &Job) -> Result<Vec<Oid>> {
    let mut commits = Vec::new();
    for entry in repo.reflog(&git::heads(&job.id.branch()))? {
        let is_commit = COMMIT_ACTIONS
            .iter()
            .any(|action| entry.message.starts_with(action));
        // A rebase names the commit that it went onto, and ends there if it kept nothing.
        let is_rebase = entry.message.contains(" (finish): ")
            && !entry.message.ends_with(&entry.commit.to_string());
        if is_commit || is_rebase {
            commits.push(entry.commit);
        }
    }
    commits.extend(job.tip.clone());
    commits.extend(job.state().landed().map(|landed| landed.tip.clone()));
    commits.retain(|commit| *commit != job.start);
    Ok(commits)
}

/// Whether the base had all of the job's changes at some commit, and has changed them since.
pub(super) fn was_absorbed(
    repo: &Repo,
    tip: &Oid,
    fork: &Oid,
    base: &Oid,
    paths: &[PathBuf],
) -> Result<bool> {
    let listing = git!(
        repo,
        "rev-list",
        "--reverse",
        format!("{fork}..{base}"),
        "--"
    )
    .env("GIT_LITERAL_PATHSPECS", "1")
    .args(paths.iter().take(PATH_LIMIT))
    .text()?;
    let commits: Vec<_> = listing
        .lines()
        .filter_map(Oid::parse)
        .take(SEARCH_LIMIT)
        .collect();
    let pairs: Vec<_> = commits.iter().map(|commit| (commit, tip)).collect();
    for (commit, merge) in commits.iter().zip(repo.merges(&pairs)?) {
        if merge.is_clean_and_gives(&repo.tree_of(commit)?) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The landing that has undone the job's, unless it has been reset away.
pub fn standing_revert<'j>(repo: &Repo, job: &'j Job) -> Result<Option<&'j Landed>> {
    if let Some(revert) = job.state().reverted_by()
        && let Some(now) = repo.branch_tip(&revert.branch)?
        && repo.contains(&now, &revert.commit)?
    {
        return Ok(Some(revert));
    }
    Ok(None)
}
