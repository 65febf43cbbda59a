//! Decides whether a job has landed, from its record and from git. `squash.rs` recognises a landing
//! that left the job's commits out of the base.

use super::comparison::HistoryReader;
use crate::error::Result;
use crate::git::{self, Base, Oid, Repo};
use crate::job::{Job, JobKey, Landed};
use crate::process::lock;

/// The prefixes of the reflog messages that git writes when it creates a commit.
const COMMIT_ACTIONS: [&str; 5] = [
    "commit:",
    "commit (amend):",
    "cherry-pick:",
    "revert:",
    "am:",
];

/// Returns whether the job's record says that `tip` landed, and the target branch hasn't since been
/// reset to before that landing.
pub fn is_recorded_as_landed(repo: &Repo, job: &Job, tip: &Oid) -> Result<bool> {
    let Some(landed) = job.landing.last() else {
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

impl HistoryReader<'_> {
    /// Returns whether `tip` has work of the job's own, and `commit` contains all of that work.
    pub fn is_work_in(&self, job: &Job, tip: &Oid, commit: &Oid) -> Result<bool> {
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
            _ => Ok(self.compare_with(job, tip, commit)?.absorbed),
        }
    }

    /// Returns whether the work at `tip` is in the job's base, in the base's local branch, or in
    /// the branch that `merge --into` landed it in.
    pub fn has_landed(&self, job: &Job, tip: &Oid) -> Result<bool> {
        let repo = &self.project.repo;
        Ok(is_recorded_as_landed(repo, job, tip)? || self.branch_with_work(job, tip)?.is_some())
    }

    /// Returns the job's base if it has the work at `tip`, or else the base's local branch if that
    /// has it, with the commit that the branch is at.
    pub(super) fn branch_with_work(&self, job: &Job, tip: &Oid) -> Result<Option<(Base, Oid)>> {
        let mut branches = vec![job.base.clone()];
        if let Base::Remote { branch, .. } = &job.base {
            branches.push(Base::Branch(branch.clone()));
        }
        for branch in branches {
            if let Some(commit) = branch.tip(&self.project.repo)?
                && self.is_work_in(job, tip, &commit)?
            {
                return Ok(Some((branch, commit)));
            }
        }
        Ok(None)
    }

    /// Returns whether the job's last commit has landed. The job may be live or finished.
    pub fn job_has_landed(&self, job: &Job) -> Result<bool> {
        // During a cleanup, the branch is deleted before the record is marked as finished.
        let recorded = job.landing.last().map(|landed| landed.tip.clone());
        match job.last_commit(&self.project.repo)?.or(recorded) {
            Some(tip) => self.has_landed(job, &tip),
            None => Ok(false),
        }
    }

    /// Returns whether the job has landed and has not been reverted, so that others can build on it.
    pub fn is_in_base(&self, job: &Job) -> Result<bool> {
        Ok(self.job_has_landed(job)? && active_revert(&self.project.repo, job)?.is_none())
    }

    /// Returns the upstream commits that `tip` may build on and that may have been squashed into
    /// `onto`: the job's dependencies, their dependencies, and the job's own earlier landed work.
    pub fn landed_upstream_commits(&self, job: &Job, tip: &Oid, onto: &Oid) -> Result<Vec<Oid>> {
        if job.after.is_empty() && job.landing.last().is_none() && job.pushed.is_none() {
            return Ok(Vec::new());
        }
        // Squashed commits matter only because they could conflict with their originals in a merge.
        // No merge can conflict if one of the two commits contains the other.
        let fork = self.project.repo.merge_base(tip, onto)?;
        if fork.is_some_and(|fork| fork == *tip || fork == *onto) {
            return Ok(Vec::new());
        }
        let mut found = self.landed_parts(job, onto)?;
        found.extend(self.pushed_part_in(job, tip, onto)?);
        Ok(found)
    }

    /// Returns the job's pushed commit, if that isn't `tip` and its work has landed in `commit`, as
    /// it has when the pull request was merged.
    pub(super) fn pushed_part_in(&self, job: &Job, tip: &Oid, commit: &Oid) -> Result<Option<Oid>> {
        let Some(pushed) = job.pushed.as_ref().filter(|pushed| pushed.tip != *tip) else {
            return Ok(None);
        };
        // Forget the upstream commits that the job has taken. Those taken since the push, which may
        // include this very landing, are no part of the pushed commit.
        let mut as_pushed = job.clone();
        as_pushed.taken.clear();
        Ok(self
            .is_work_in(&as_pushed, &pushed.tip, commit)?
            .then(|| pushed.tip.clone()))
    }

    /// Returns whether `tip`, which the base contains, has work of the job's own. If it has none,
    /// the job's branch didn't land: it was reset, or has only ever followed the base.
    fn has_own_work(&self, job: &Job, tip: &Oid) -> Result<bool> {
        let repo = &self.project.repo;
        // A finished job's branch and reflog are gone. A branch of that name is another job's.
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
            && self.compare_with(job, &last, tip)?.absorbed)
    }

    /// Caches the fact that `commit` contains the job's `tip`, for a caller that knows so before
    /// the landing is recorded.
    pub fn assume_work_in(&self, job: &Job, tip: &Oid, commit: &Oid) {
        let key = (job.key(), commit.clone());
        lock(&self.landed_work).insert(key, vec![tip.clone()]);
    }

    /// Returns the commits of the job and of its dependencies whose work has landed in `onto`.
    fn landed_parts(&self, job: &Job, onto: &Oid) -> Result<Vec<Oid>> {
        let mut found = Vec::from_iter(self.landed_tip_in(job, onto)?.cloned());
        for dependency in &job.after {
            found.extend(self.landed_work_of(dependency, onto)?);
        }
        found.sort();
        found.dedup();
        Ok(found)
    }

    /// Returns the commits of a dependency whose work has landed in `onto`. If its last commit has
    /// landed, that commit covers its own dependencies too, so the recursion stops there.
    fn landed_work_of(&self, dependency: &JobKey, onto: &Oid) -> Result<Vec<Oid>> {
        let key = (dependency.clone(), onto.clone());
        if let Some(known) = lock(&self.landed_work).get(&key) {
            return Ok(known.clone());
        }
        let Some(job) = self.project.store.find_by_key(dependency)? else {
            return Ok(Vec::new());
        };
        let work = match job.last_commit(&self.project.repo)? {
            Some(tip) if self.is_work_in(&job, &tip, onto)? => vec![tip],
            _ => self.landed_parts(&job, onto)?,
        };
        lock(&self.landed_work).insert(key, work.clone());
        Ok(work)
    }

    /// Returns the job's commit that landed most recently, if `commit` contains that landing.
    fn landed_tip_in<'j>(&self, job: &'j Job, commit: &Oid) -> Result<Option<&'j Oid>> {
        match job.landing.last() {
            Some(landed) if self.project.repo.contains(commit, &landed.commit)? => {
                Ok(Some(&landed.tip))
            }
            _ => Ok(None),
        }
    }
}

/// Returns the commits that the job's own work has put at the tip of its branch: those in the
/// reflog, latest first, and then those in the job's record.
pub(super) fn own_commits(repo: &Repo, job: &Job) -> Result<Vec<Oid>> {
    let mut commits = Vec::new();
    for entry in repo.reflog(&git::branch_ref(&job.id.branch()))? {
        let is_commit = COMMIT_ACTIONS
            .iter()
            .any(|action| entry.message.starts_with(action));
        // The message of a finished rebase ends with the commit that was rebased onto. If the
        // branch is at that very commit, the rebase kept none of the job's commits.
        let is_rebase = entry.message.contains(" (finish): ")
            && !entry.message.ends_with(&entry.commit.to_string());
        if is_commit || is_rebase {
            commits.push(entry.commit);
        }
    }
    commits.extend(job.tip.clone());
    commits.extend(job.landing.last().map(|landed| landed.tip.clone()));
    commits.retain(|commit| *commit != job.start);
    Ok(commits)
}

/// Returns the landing of the revert that undid the job. Returns `None` if there is no revert, or
/// if its branch no longer contains it.
pub fn active_revert<'j>(repo: &Repo, job: &'j Job) -> Result<Option<&'j Landed>> {
    if let Some(revert) = job.landing.reverted_by()
        && let Some(now) = repo.branch_tip(&revert.branch)?
        && repo.contains(&now, &revert.commit)?
    {
        return Ok(Some(revert));
    }
    Ok(None)
}
